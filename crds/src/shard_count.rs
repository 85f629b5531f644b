//! `SearchIndex.spec.shards`: a number of shards, or `auto`.

use std::{borrow::Cow, fmt};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ShardCount {
    #[serde(rename = "auto")]
    Auto,
    #[serde(untagged)]
    Fixed(u32),
}

impl ShardCount {
    /// The number of shards that a new index starts with.
    pub fn initial(self) -> u32 {
        match self {
            Self::Auto => 1,
            Self::Fixed(count) => count,
        }
    }
}

impl fmt::Display for ShardCount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Auto => f.write_str("auto"),
            Self::Fixed(count) => count.fmt(f),
        }
    }
}

impl JsonSchema for ShardCount {
    fn schema_name() -> Cow<'static, str> {
        "ShardCount".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "x-kubernetes-int-or-string": true,
            "x-kubernetes-validations": [{
                "rule": "type(self) == string ? self == 'auto' : self >= 1 && self <= 1024",
                "message": "must be from 1 to 1024, or auto",
            }],
        })
    }
}
