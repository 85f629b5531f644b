//! The `ShardMap` resource: the routing table and replication state of one index. Its name is the
//! index's UUID.

use std::collections::BTreeSet;

use kube::CustomResource;
use sakuin_cluster::{
    CopyRecord, Definition, IndexUuid, PodName, ShardLayout, ShardState, ShardTable,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Conditions, ShardCount, ShardsAndReplicas};

/// The identity of the index.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "sakuin.dev",
    version = "v1alpha1",
    kind = "ShardMap",
    namespaced,
    status = "ShardMapStatus",
    derive = "PartialEq",
    doc = "Which pods hold an index's shard copies, and which copies are in sync. Only sakuin writes it.",
    printcolumn(name = "Index", type_ = "string", json_path = ".spec.indexName"),
    printcolumn(name = "Cluster", type_ = "string", json_path = ".spec.cluster"),
    printcolumn(name = "Deleted", type_ = "boolean", json_path = ".status.deleted"),
    printcolumn(
        name = "Status",
        type_ = "string",
        json_path = ".status.conditions[?(@.type==\"Ready\")].reason"
    ),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(rename_all = "camelCase")]
pub struct ShardMapSpec {
    /// The SearchCluster whose volumes hold the index.
    pub cluster: String,
    /// The name that clients use.
    pub index_name: String,
    /// When the index was created, in milliseconds since the Unix epoch.
    pub created_at: i64,
}

/// The routing table and replication state. Backup tools drop a status, and it is then rebuilt from
/// the volumes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ShardMapStatus {
    /// The routing table: each shard's hash range, primary and in-sync copies.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub table: Option<ShardTable>,
    /// Present while the map is being rebuilt from the pods' reports of their volumes. The index is
    /// unavailable meanwhile.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recovery: Option<Recovery>,
    /// Present if deleting the SearchIndex also deletes the data.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub purge_order: Option<PurgeOrder>,
    /// Present while the shard copies of a retained index are open, so that they can be moved off a
    /// draining pod.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dormant: Option<DormantIndex>,
    /// Marks the index as deleted. The map stays as a tombstone until every pod has deleted its
    /// copies.
    pub deleted: bool,
    /// The pods that have deleted their copies of the index.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub purged: BTreeSet<PodName>,
    /// The last accepted shard and replica counts. A retained index comes back with these.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub counts: Option<ShardsAndReplicas>,
    /// `Ready`: a SearchIndex owns the data and serves it. That object's status has the health of
    /// the shards.
    pub conditions: Conditions,
}

/// What the pods need to open a retained index, which has no SearchIndex.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct DormantIndex {
    /// The newest settings and mappings found on any volume.
    pub definition: Definition,
    /// The number of replicas that the index had.
    pub replicas: u32,
}

/// Permission to delete the data once the SearchIndex is gone. It names both objects by UID, so
/// that it has no effect after being restored from a backup.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PurgeOrder {
    /// The name of the SearchIndex.
    pub owner: String,
    /// The UID of the SearchIndex.
    pub owner_uid: String,
    /// The UID of the ShardMap that this applies to.
    pub map_uid: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Recovery {
    /// The pods that have reported their volume's contents.
    pub reported: BTreeSet<PodName>,
    /// The newest settings and mappings reported.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub definition: Option<Definition>,
    /// The newest shard layout reported.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub layout: Option<ShardLayout>,
    /// The newest reported state of each shard, of any layout.
    pub shards: Vec<ShardState>,
}

impl Recovery {
    /// Merges in one pod's report of its copies of the index, which may be empty.
    pub fn report(&mut self, pod: &PodName, records: &[CopyRecord]) {
        self.reported.insert(pod.clone());
        for record in records {
            if self.definition.as_ref().is_none_or(|old| old.version < record.definition.version) {
                self.definition = Some((*record.definition).clone());
            }
            if self.layout.is_none_or(|old| old.routing.epoch < record.layout.routing.epoch) {
                self.layout = Some(record.layout);
            }
            match self.shards.iter_mut().find(|old| old.id == record.shard.id) {
                Some(old) if old.decisions >= record.shard.decisions => {}
                Some(old) => *old = record.shard.clone(),
                None => self.shards.push(record.shard.clone()),
            }
        }
    }
}

impl ShardMap {
    pub fn uuid(&self) -> IndexUuid {
        self.metadata.name.as_deref().unwrap_or_default().into()
    }

    pub fn is_tombstone(&self) -> bool {
        self.status.as_ref().is_some_and(|status| status.deleted)
    }

    pub fn table(&self) -> Option<&ShardTable> {
        self.status.as_ref()?.table.as_ref()
    }

    pub fn recovery(&self) -> Option<&Recovery> {
        self.status.as_ref()?.recovery.as_ref()
    }

    pub fn dormant(&self) -> Option<&DormantIndex> {
        self.status.as_ref()?.dormant.as_ref()
    }

    /// The last accepted shard and replica counts. If none were recorded, they are inferred from
    /// the shards.
    pub fn counts(&self) -> Option<ShardsAndReplicas> {
        self.status.as_ref()?.counts.or_else(|| {
            let (count, shards) = match (self.table(), self.recovery()) {
                (Some(table), _) => (table.shards.len() as u32, &table.shards),
                (None, found) => (found?.layout?.shards, &found?.shards),
            };
            // A shard that is being moved has one copy too many.
            let copies = shards.iter().map(|it| it.assigned.len()).filter(|it| *it > 0).min()?;
            Some(ShardsAndReplicas {
                shards: ShardCount::Fixed(count),
                replicas: copies as u32 - 1,
            })
        })
    }

    /// Whether the user has requested a purge, with an annotation that has this object's UID.
    pub fn is_marked_for_purge(&self) -> bool {
        let mark = crate::annotation(&self.metadata, crate::keys::PURGE);
        mark.is_some() && mark == self.metadata.uid.as_deref()
    }

    /// The purge order, unless it names another map's UID, as it does after a restore from a
    /// backup.
    pub fn purge_order(&self) -> Option<&PurgeOrder> {
        let order = self.status.as_ref()?.purge_order.as_ref();
        order.filter(|order| self.metadata.uid.as_ref() == Some(&order.map_uid))
    }

    /// The shards, unless the index is deleted or being recovered.
    pub fn serving_table(&self) -> Option<&ShardTable> {
        let in_service = !self.is_tombstone() && self.recovery().is_none();
        self.table().filter(|table| in_service && table.is_complete())
    }
}
