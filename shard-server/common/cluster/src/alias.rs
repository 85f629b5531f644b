//! Aliases and data streams: other names for one or more indices.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{DataStream, IndexMeta, IndexUuid, JsonObject, Retention, free_form};

/// An alias and everything that it points to, so that a swap is one change.
#[derive(Clone, Debug, PartialEq)]
pub struct AliasMeta {
    pub name: Arc<str>,
    /// Rises with every change.
    pub version: u64,
    pub target: AliasTarget,
}

/// What an alias points to: a list of members, or a data stream.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct AliasTarget {
    /// The indices or data streams that it points to. One that does not exist is ignored.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub members: Vec<AliasMember>,
    /// Makes it a data stream. A stream lists no members: its indices come from its template.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data_stream: Option<DataStream>,
    /// A data stream's own retention, in place of its template's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retention: Option<Retention>,
}

/// One index of an alias.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AliasMember {
    /// The name of the index or data stream.
    pub index: String,
    /// If set, a later index of the same name is not a member.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub uuid: Option<IndexUuid>,
    #[serde(flatten)]
    pub properties: AliasProperties,
}

/// How an alias points to an index.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct AliasProperties {
    /// A query. Searches of the alias see only the documents that match it.
    #[schemars(schema_with = "free_form")]
    #[serde(skip_serializing_if = "JsonObject::is_empty")]
    pub filter: JsonObject,
    /// The routing value of writes and gets through the alias.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub index_routing: Option<String>,
    /// The routing values of searches of the alias, separated by commas.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub search_routing: Option<String>,
    /// Whether writes to the alias go to this index. By default they do if it is the only member.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub is_write_index: Option<bool>,
    /// Whether wildcards skip the alias.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub is_hidden: Option<bool>,
}

impl AliasMember {
    pub fn refers_to(&self, index: &IndexMeta) -> bool {
        *self.index == *index.name && self.uuid.as_ref().is_none_or(|uuid| *uuid == index.uuid)
    }
}
