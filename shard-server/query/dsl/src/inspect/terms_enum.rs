//! The request of the `_terms_enum` API, and what it means for one index's mapping.

use std::time::Duration;

use sakuin_limits::BUCKETS;
use sakuin_plan::MAX_TERM_BYTES;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::json::Object;
use crate::mapping::{FieldKind, ip_bytes, ip_text, version_bytes, version_text};
use crate::{Error, Result, Schema};

const DEFAULT_SIZE: usize = 10;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(1);
const MAX_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Debug, Clone)]
pub struct TermsEnum {
    field: String,
    prefix: String,
    ignore_case: bool,
    after: Option<String>,
    pub size: usize,
    pub timeout: Duration,
    pub index_filter: Option<Value>,
}

/// A `_terms_enum` request, bound to one index.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct FieldTerms {
    pub field: String,
    /// The value of a `constant_keyword`, which segments do not store.
    pub constant: Option<String>,
    pub encoding: TermEncoding,
    pub prefix: String,
    pub ignore_case: bool,
    /// As it would be stored.
    pub after: Option<Vec<u8>>,
}

/// How a field stores its terms. They are listed in the order of the stored bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum TermEncoding {
    Text,
    Ip,
    Version,
}

impl TermsEnum {
    pub fn parse(body: &Value) -> Result<Self> {
        let mut body = Object::new("terms_enum_request", body)?;
        let mut text = |key: &str| body.text(key).map(|it| it.map(|text| text.into_owned()));
        let field = text("field")?.ok_or_else(|| Error::validation("field cannot be null"))?;
        let (prefix, after) = (text("string")?.unwrap_or_default(), text("search_after")?);
        let timeout = text("timeout")?.map(|it| sakuin_units::parse_duration("timeout", &it));
        let request = Self {
            field,
            prefix,
            after,
            timeout: timeout.transpose()?.unwrap_or(DEFAULT_TIMEOUT),
            ignore_case: body.boolean("case_insensitive")?.unwrap_or(false),
            size: body.integer("size")?.unwrap_or(DEFAULT_SIZE),
            index_filter: body.get("index_filter").cloned(),
        };
        body.finish()?;
        if request.timeout > MAX_TIMEOUT {
            return Err(Error::validation("Timeout cannot be > 1 minute"));
        }
        if request.prefix.len() > MAX_TERM_BYTES {
            return Err(Error::validation(format_args!(
                "prefix string larger than {MAX_TERM_BYTES} characters, which is the maximum \
                 allowed term length for keyword fields"
            )));
        }
        if request.size > BUCKETS.get() {
            return Err(Error::validation(format_args!("[size] must be at most {BUCKETS}")));
        }
        Ok(request)
    }

    /// `None` if the index lacks the field, or its type has no terms to list.
    pub fn bind(&self, schema: &Schema) -> Result<Option<FieldTerms>> {
        let Some(field) = schema.field(&self.field) else { return Ok(None) };
        let (encoding, constant) = match &field.kind {
            _ if field.is_version() => (TermEncoding::Version, None),
            FieldKind::Keyword(_) | FieldKind::Flattened(_) => (TermEncoding::Text, None),
            FieldKind::Constant(Some(value)) => (TermEncoding::Text, Some(value.clone())),
            FieldKind::Ip => (TermEncoding::Ip, None),
            _ => return Ok(None),
        };
        Ok(Some(FieldTerms {
            field: field.name.clone(),
            constant,
            encoding,
            prefix: self.prefix.clone(),
            ignore_case: self.ignore_case,
            after: self.after.as_deref().map(|text| encoding.encode(text)).transpose()?,
        }))
    }
}

impl FieldTerms {
    /// The bytes that every wanted term is stored with at its start.
    pub fn stored_prefix(&self) -> &[u8] {
        if self.encoding == TermEncoding::Text { self.prefix.as_bytes() } else { &[] }
    }

    /// Tests the prefix on a term for which [`Self::stored_prefix`] cannot.
    pub fn accepts(&self, term: &[u8]) -> bool {
        if self.encoding == TermEncoding::Text {
            return true;
        }
        self.encoding.decode(term).get(..self.prefix.len()).is_some_and(|start| {
            start == self.prefix || self.ignore_case && start.eq_ignore_ascii_case(&self.prefix)
        })
    }
}

impl TermEncoding {
    fn encode(self, text: &str) -> Result<Vec<u8>> {
        Ok(match self {
            Self::Text => text.into(),
            Self::Ip => ip_bytes(text)?.into(),
            Self::Version => version_bytes(text),
        })
    }

    pub fn decode(self, term: &[u8]) -> String {
        match self {
            Self::Text => String::from_utf8_lossy(term).into_owned(),
            Self::Ip => term.try_into().map(ip_text).unwrap_or_default(),
            Self::Version => version_text(term),
        }
    }
}
