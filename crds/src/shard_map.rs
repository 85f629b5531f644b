//! `ShardMap`: the routing and replication state of one index, named by its UUID.

use std::collections::BTreeSet;

use kube::CustomResource;
use sakuin_cluster::{CopyRecord, Definition, IndexUuid, Layout, PodName, ShardState, ShardTable};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Conditions, Counts, ShardCount};

/// Which index this is.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "sakuin.dev",
    version = "v1alpha1",
    kind = "ShardMap",
    namespaced,
    status = "ShardMapStatus",
    derive = "PartialEq",
    doc = "Where an index's copies are, and which are current. Only sakuin writes it.",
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

/// What has been decided. Backup tools drop it, and it is then rebuilt from the volumes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ShardMapStatus {
    /// The shards.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub table: Option<ShardTable>,
    /// Present while the volumes are asked what they hold. The index is out of service meanwhile.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recovery: Option<Recovery>,
    /// Present if deleting the SearchIndex purges the data.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub purge_order: Option<PurgeOrder>,
    /// Present while the copies of a retained index are open, so that they can be moved.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dormant: Option<Dormant>,
    /// Makes this a tombstone, which stays until every volume has purged the index.
    pub deleted: bool,
    /// The volumes that have purged the index.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub purged: BTreeSet<PodName>,
    /// What its SearchIndex last asked for. A retained index comes back with these.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub counts: Option<Counts>,
    /// `Ready`: a SearchIndex has the data in service. That object reports on the shards.
    pub conditions: Conditions,
}

/// What pods need in order to open an index that has no SearchIndex.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Dormant {
    /// The newest definition on any volume.
    pub definition: Definition,
    /// The replicas that it had.
    pub replicas: u32,
}

/// Both objects are named by UID, so that an order restored from a backup purges nothing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PurgeOrder {
    /// The name of the SearchIndex.
    pub owner: String,
    /// The UID of the SearchIndex.
    pub owner_uid: String,
    /// The UID of the ShardMap that the order was given to.
    pub map_uid: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Recovery {
    /// The volumes that have answered.
    pub reported: BTreeSet<PodName>,
    /// The newest definition on any of them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub definition: Option<Definition>,
    /// The newest layout on any of them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub layout: Option<Layout>,
    /// The newest state of each shard on any of them, whatever its layout.
    pub shards: Vec<ShardState>,
}

impl Recovery {
    /// Takes in what one volume holds of the index, which may be nothing.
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

    pub fn dormant(&self) -> Option<&Dormant> {
        self.status.as_ref()?.dormant.as_ref()
    }

    /// What the index last was meant to have. If that was not recorded, what its shards show.
    pub fn counts(&self) -> Option<Counts> {
        self.status.as_ref()?.counts.or_else(|| {
            let (count, shards) = match (self.table(), self.recovery()) {
                (Some(table), _) => (table.shards.len() as u32, &table.shards),
                (None, found) => (found?.layout?.shards, &found?.shards),
            };
            // A shard that is being moved has one copy too many.
            let copies = shards.iter().map(|it| it.assigned.len()).filter(|it| *it > 0).min()?;
            Some(Counts { shards: ShardCount::Fixed(count), replicas: copies as u32 - 1 })
        })
    }

    /// Whether a person has annotated this very object to be purged.
    pub fn is_marked_for_purge(&self) -> bool {
        let mark = crate::annotation(&self.metadata, crate::keys::PURGE);
        mark.is_some() && mark == self.metadata.uid.as_deref()
    }

    /// The purge order, unless it was given to another object and came here with a backup.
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
