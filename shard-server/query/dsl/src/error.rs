//! The error type that clients see, in Elasticsearch's form: type, reason, HTTP status and chain of
//! causes.

use std::borrow::Cow;
use std::fmt;

use sakuin_limits::QUERY_DEPTH;
use sakuin_limits::memory::BudgetError;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Error types that only wrap another error, and that `root_cause` skips.
const WRAPPERS: [&str; 2] = ["search_phase_execution_exception", "remote_transport_exception"];

/// An error as a client sees it. It is one pointer wide, and can be serialized for another node.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Error(Box<Inner>);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Inner {
    status: u16,
    kind: Cow<'static, str>,
    reason: String,
    details: Vec<(Cow<'static, str>, Detail)>,
    cause: Option<Error>,
}

/// A value shown beside the reason, such as the index, shard or line that caused the error.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Detail {
    Text(String),
    Number(i64),
    /// Any other JSON, kept as text because the peer encoding is not self-describing.
    Json(String),
}

macro_rules! constructors {
    ($($name:ident => $status:literal $kind:literal,)*) => {$(
        #[doc = concat!("A ", $status, " `", $kind, "`.")]
        pub fn $name(reason: impl Into<String>) -> Self {
            Self::new($status, $kind, reason)
        }
    )*};
}

impl Error {
    #[cold]
    pub fn new(status: u16, kind: &'static str, reason: impl Into<String>) -> Self {
        let (kind, reason) = (Cow::Borrowed(kind), reason.into());
        Self(Box::new(Inner { status, kind, reason, details: Vec::new(), cause: None }))
    }

    /// For a type of error that is known only at run time.
    pub(crate) fn of_kind(status: u16, kind: String, reason: String) -> Self {
        Self(Box::new(Inner {
            status,
            kind: kind.into(),
            reason,
            details: Vec::new(),
            cause: None,
        }))
    }

    constructors! {
        illegal_argument => 400 "illegal_argument_exception",
        parsing => 400 "parsing_exception",
        parse => 400 "parse_exception",
        x_content_parse => 400 "x_content_parse_exception",
        number_format => 400 "number_format_exception",
        mapper_parsing => 400 "mapper_parsing_exception",
        query_shard => 400 "query_shard_exception",
        resource_not_found => 404 "resource_not_found_exception",
        rejected => 429 "es_rejected_execution_exception",
        internal => 500 "exception",
        unavailable_shards => 503 "unavailable_shards_exception",
    }

    /// A 400 for something that Elasticsearch has and sakuin lacks: `unsupported("query [percolate]")`.
    pub fn unsupported(what: impl fmt::Display) -> Self {
        Self::illegal_argument(format!("{what} is not supported by sakuin"))
    }

    /// A request that is well formed but incomplete or contradictory.
    pub fn validation(problem: impl fmt::Display) -> Self {
        let reason = format!("Validation Failed: 1: {problem};");
        Self::new(400, "action_request_validation_exception", reason)
    }

    pub fn index_not_found(index: &str) -> Self {
        Self::new(404, "index_not_found_exception", format!("no such index [{index}]"))
            .with("resource.type", "index_or_alias")
            .with("resource.id", index)
            .with_index(index, "_na_")
    }

    /// Sets a detail, replacing one of the same name.
    pub fn with(mut self, name: &'static str, detail: impl Into<Detail>) -> Self {
        self.0.details.retain(|(known, _)| known != name);
        self.0.details.push((Cow::Borrowed(name), detail.into()));
        self
    }

    pub fn with_index(self, name: &str, uuid: &str) -> Self {
        self.with("index_uuid", uuid).with("index", name)
    }

    pub fn with_status(mut self, status: u16) -> Self {
        self.0.status = status;
        self
    }

    pub fn with_reason(mut self, reason: String) -> Self {
        self.0.reason = reason;
        self
    }

    pub fn caused_by(mut self, cause: Error) -> Self {
        self.0.cause = Some(cause);
        self
    }

    pub fn status(&self) -> u16 {
        self.0.status
    }

    /// Whether the node ran out of memory. Such an error does not mean that the input was invalid.
    pub(crate) fn is_shortage(&self) -> bool {
        self.kind() == "circuit_breaking_exception"
    }

    /// Elasticsearch's name for the error, such as `parsing_exception`.
    pub fn kind(&self) -> &str {
        &self.0.kind
    }

    pub fn reason(&self) -> &str {
        &self.0.reason
    }

    /// The index that the error is about.
    pub fn index(&self) -> Option<&str> {
        self.0.details.iter().find_map(|(name, detail)| match detail {
            Detail::Text(index) if name == "index" => Some(index.as_str()),
            _ => None,
        })
    }

    pub fn cause(&self) -> Option<&Error> {
        self.0.cause.as_ref()
    }

    /// The error alone, as in a bulk item or a shard failure: `{"type", "reason", ...}`.
    pub fn to_json(&self) -> Value {
        Value::Object(self.with_causes())
    }

    /// A whole response body: `{"error": {"root_cause": [...], ...}, "status": N}`.
    pub fn to_response(&self) -> Value {
        let mut error = Map::new();
        error.insert("root_cause".into(), json!([self.root_cause().without_causes()]));
        error.extend(self.with_causes());
        json!({"error": error, "status": self.status()})
    }

    fn root_cause(&self) -> &Error {
        match self.cause() {
            Some(cause) if WRAPPERS.contains(&self.kind()) => cause.root_cause(),
            _ => self,
        }
    }

    fn without_causes(&self) -> Map<String, Value> {
        let mut object = Map::new();
        object.insert("type".into(), self.kind().into());
        object.insert("reason".into(), self.reason().into());
        object.extend(self.0.details.iter().map(|(name, it)| (name.to_string(), it.to_json())));
        object
    }

    fn with_causes(&self) -> Map<String, Value> {
        let mut object = self.without_causes();
        if let Some(cause) = self.cause() {
            object.insert("caused_by".into(), cause.to_json());
        }
        object
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.kind(), self.reason())?;
        self.cause().map_or(Ok(()), |cause| write!(f, "; caused by {cause}"))
    }
}

impl std::error::Error for Error {}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        let mut reason = format!("[{}:{}] {error}", error.line(), error.column());
        if reason.contains("recursion limit exceeded") {
            reason += &format!(": JSON may nest [127] deep, and a query {QUERY_DEPTH}");
        }
        Self::x_content_parse(reason)
    }
}

impl From<BudgetError> for Error {
    fn from(shortage: BudgetError) -> Self {
        let (status, durability) = match shortage {
            BudgetError::Exhausted(_) => (429, "TRANSIENT"),
            BudgetError::TooLarge { .. } => (413, "PERMANENT"),
            BudgetError::Cancelled => return Self::internal(shortage.to_string()),
            BudgetError::TimedOut => {
                return Self::new(504, "search_timeout_exception", shortage.to_string());
            }
        };
        Self::new(status, "circuit_breaking_exception", shortage.to_string())
            .with("durability", durability)
    }
}

impl From<sakuin_units::ParseError> for Error {
    fn from(error: sakuin_units::ParseError) -> Self {
        match error {
            sakuin_units::ParseError::Duration { .. } => Self::illegal_argument(error.to_string()),
            sakuin_units::ParseError::ByteSize { .. } => Self::parse(error.to_string()),
        }
    }
}

impl From<sakuin_analysis::Error> for Error {
    fn from(error: sakuin_analysis::Error) -> Self {
        match error {
            sakuin_analysis::Error::Memory(shortage) => shortage.into(),
            error => Self::illegal_argument(error.to_string()),
        }
    }
}

impl Detail {
    fn to_json(&self) -> Value {
        match self {
            Self::Text(text) => text.as_str().into(),
            Self::Number(number) => (*number).into(),
            Self::Json(text) => serde_json::from_str(text).unwrap_or_default(),
        }
    }
}

impl From<&str> for Detail {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl From<String> for Detail {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<i64> for Detail {
    fn from(number: i64) -> Self {
        Self::Number(number)
    }
}

impl From<Value> for Detail {
    fn from(value: Value) -> Self {
        Self::Json(value.to_string())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_root_cause_looks_through_wrappers_only() {
        let shard = Error::query_shard("bad").with("line", 3).caused_by(Error::parse("deep"));
        let error = Error::new(400, "search_phase_execution_exception", "all").caused_by(shard);
        let body = error.to_response();
        assert_eq!(
            body["error"]["root_cause"],
            json!([{"type": "query_shard_exception", "reason": "bad", "line": 3}])
        );
        assert_eq!(body["error"]["caused_by"]["caused_by"]["reason"], "deep");
        assert_eq!(body["status"], 400);
    }
}
