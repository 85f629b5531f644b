//! A JSON string, number or boolean from a document or a query, kept as its original text.

use std::borrow::Cow;

use serde_json::Value;

use crate::{Error, Result, json};

#[derive(Debug, Clone)]
pub(crate) struct Scalar<'a> {
    pub kind: ScalarKind,
    pub text: Cow<'a, str>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum ScalarKind {
    String,
    Number,
    Boolean,
}

impl<'a> Scalar<'a> {
    pub fn new(value: &'a Value) -> Result<Self> {
        let kind = match value {
            Value::String(_) => ScalarKind::String,
            Value::Number(_) => ScalarKind::Number,
            Value::Bool(_) => ScalarKind::Boolean,
            _ => {
                let found = json::token_name(value);
                return Err(Error::illegal_argument(format!("expected a value but found {found}")));
            }
        };
        Ok(Self { kind, text: json::display(value) })
    }

    /// The start of the text, for an error message.
    pub fn preview(&self) -> &str {
        &self.text[..self.text.floor_char_boundary(256)]
    }
}
