//! The `term` query: matches one exact value.

use sakuin_plan::Plan;
use serde_json::Value;

use crate::Result;
use crate::json::{self, Object};
use crate::query::context::normalize_keyword;
use crate::query::parser::scalar;
use crate::query::pattern::{Pattern, Syntax};
use crate::query::{Context, QueryKind};

#[derive(Debug)]
pub struct Term {
    field: String,
    value: Value,
    ignore_case: bool,
}

impl Term {
    pub fn parse(field: &str, args: &mut Object) -> Result<Self> {
        let value = args.get("term").map_or_else(|| args.required("value"), Ok)?;
        Ok(Self {
            field: field.to_owned(),
            value: scalar("value", value)?,
            ignore_case: args.boolean("case_insensitive")?.unwrap_or(false),
        })
    }
}

impl QueryKind for Term {
    fn lower(&self, cx: &mut Context) -> Result<Plan> {
        let Some(field) = cx.field(&self.field) else { return Ok(Plan::MatchNone) };
        if !self.ignore_case {
            return cx.term(&field, &self.value);
        }
        let text = normalize_keyword(&field, &json::display(&self.value))?;
        Pattern { ignore_case: true, ..Pattern::new(Syntax::Literal) }.lower(cx, &field, &text)
    }
}
