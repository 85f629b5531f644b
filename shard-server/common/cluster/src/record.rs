//! The copy record: metadata that a volume stores beside each shard copy, so that lost resources
//! can be rebuilt from the disks.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{CopyId, Definition, IndexMeta, IndexUuid, ShardLayout, ShardState, encoded};

/// A copy's identity, and the latest state of its index and shard that it has seen.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CopyRecord {
    pub copy: CopyId,
    pub index_name: Arc<str>,
    pub uuid: IndexUuid,
    pub created_at: i64,
    #[serde(with = "encoded")]
    pub definition: Arc<Definition>,
    /// The shards that were serving. A target shard of an unfinished reshard is not among them.
    #[serde(with = "encoded")]
    pub layout: ShardLayout,
    #[serde(with = "encoded")]
    pub shard: ShardState,
}

impl CopyRecord {
    pub fn new(copy: CopyId, index: &IndexMeta, shard: &ShardState) -> Self {
        Self {
            copy,
            index_name: index.name.clone(),
            uuid: index.uuid.clone(),
            created_at: index.created_at,
            definition: index.definition.clone(),
            layout: index.table.layout(),
            shard: shard.clone(),
        }
    }
}
