//! An index as pods see it: its identity, accepted definition and shards.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Health, IndexUuid, PodName, ShardId, ShardKey, ShardTable};

pub type JsonObject = serde_json::Map<String, serde_json::Value>;

/// The schema of a [`JsonObject`] that is passed through as it is written.
pub fn free_form(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}

/// The settings and mappings in force, dynamic fields included.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Definition {
    /// Rises with every change.
    pub version: u64,
    /// Flat settings, such as `index.refresh_interval`, as JSON text. The numbers of shards and
    /// replicas are not among them.
    #[serde(with = "json_text")]
    #[schemars(with = "String")]
    pub settings: JsonObject,
    /// The mappings, as JSON text.
    #[serde(with = "json_text")]
    #[schemars(with = "String")]
    pub mappings: JsonObject,
    /// A closed index keeps its data, and takes no reads or writes.
    #[serde(default)]
    pub closed: bool,
}

impl Definition {
    /// Keeps a `SearchIndex`, which may hold the definition twice, within what etcd stores.
    const MAX_BYTES: usize = 640 << 10;

    pub fn check_size(&self) -> Result<(), String> {
        let (bytes, limit) = (serde_json::to_vec(self).map_or(0, |it| it.len()), Self::MAX_BYTES);
        if bytes > limit {
            return Err(format!(
                "settings and mappings take [{bytes}] bytes; the limit is [{limit}]"
            ));
        }
        Ok(())
    }
}

/// An index that is in service.
#[derive(Clone, Debug, PartialEq)]
pub struct IndexMeta {
    pub name: Arc<str>,
    pub uuid: IndexUuid,
    /// Milliseconds since the Unix epoch.
    pub created_at: i64,
    /// The copies wanted of each shard, besides its primary.
    pub replicas: u32,
    /// The same allocation for as long as its version stays the same.
    pub definition: Arc<Definition>,
    pub table: ShardTable,
}

impl IndexMeta {
    pub fn key(&self, shard: ShardId) -> ShardKey {
        ShardKey { index: self.uuid.clone(), shard }
    }

    pub fn min_in_sync(&self) -> usize {
        min_in_sync(self.replicas)
    }

    /// The health of the worst shard, given which pods are up.
    pub fn health(&self, is_up: impl Fn(&PodName) -> bool) -> Health {
        let each = self.table.shards.iter().map(|shard| shard.health(self.replicas, &is_up));
        each.min().unwrap_or(Health::Red)
    }
}

/// The size below which a shard's in-sync set is never shrunk to get past a failure.
pub fn min_in_sync(replicas: u32) -> usize {
    if replicas >= 2 { 2 } else { 1 }
}

/// Objects travel as text: Kubernetes would sort their keys and drop their nulls, and binary
/// encodings cannot hold free-form JSON.
mod json_text {
    use serde::{Deserialize, Deserializer, Serializer, de, ser};

    use super::JsonObject;

    pub fn serialize<S: Serializer>(object: &JsonObject, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(&serde_json::to_string(object).map_err(ser::Error::custom)?)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<JsonObject, D::Error> {
        serde_json::from_str(&String::deserialize(from)?).map_err(de::Error::custom)
    }
}
