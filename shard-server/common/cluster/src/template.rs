//! Index templates, component templates and lifecycle policies: what a new index starts with,
//! chosen by its name.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{AliasProperties, DataStream, JsonObject, Retention, Rollover, free_form};

/// How a template applies. Each kind has names of its own.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub enum TemplateKind {
    #[default]
    Index,
    Component,
    Legacy,
    Policy,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct TemplateKey {
    pub kind: TemplateKind,
    pub name: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct TemplateMeta {
    /// Rises with every change.
    pub version: u64,
    pub template: Template,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Template {
    /// The index names that it is for. `*` stands for any run of characters.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub patterns: Vec<String>,
    /// Of the templates that match a name, the highest wins. The default is 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority: Option<i64>,
    /// Component templates that are applied first, in this order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub composed_of: Vec<String>,
    /// Those of `composedOf` that need not exist.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub optional_components: Vec<String>,
    /// What the index starts with.
    pub index: IndexConfig,
    /// Makes each name that matches a data stream, and not an index.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data_stream: Option<DataStream>,
    /// When a data stream rolls over to a new index.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rollover: Option<Rollover>,
    /// What becomes of the indices that this template made, as they age.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retention: Option<Retention>,
    /// A `Policy`'s phases, as in Elasticsearch's index lifecycle management.
    #[schemars(schema_with = "free_form")]
    #[serde(skip_serializing_if = "JsonObject::is_empty")]
    pub phases: JsonObject,
    /// Whether a write may create an index or stream from it. By default it may.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allow_auto_create: Option<bool>,
    /// A flag for its owner's use.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deprecated: Option<bool>,
    /// A number for its owner's use.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<i64>,
    /// Notes for its owner's use.
    #[schemars(schema_with = "free_form")]
    #[serde(skip_serializing_if = "JsonObject::is_empty")]
    pub meta: JsonObject,
}

/// The settings, mappings and aliases that a template or a request gives a new index.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct IndexConfig {
    /// Elasticsearch's index settings, `number_of_shards` and `number_of_replicas` among them.
    #[schemars(schema_with = "free_form")]
    #[serde(skip_serializing_if = "JsonObject::is_empty")]
    pub settings: JsonObject,
    /// Elasticsearch's mappings.
    #[schemars(schema_with = "free_form")]
    #[serde(skip_serializing_if = "JsonObject::is_empty")]
    pub mappings: JsonObject,
    /// The aliases that the index joins. `{index}` in a name stands for the index's own.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub aliases: BTreeMap<String, AliasProperties>,
}
