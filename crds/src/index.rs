//! `SearchIndex`: one index.

use std::sync::Arc;

use kube::CustomResource;
use sakuin_cluster::backup::{RestorePlan, RestoreSource};
use sakuin_cluster::{
    Definition, Health, IndexSize, IndexUuid, JsonObject, NewIndex, NextStep, marks,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::names::{is_allowed, made_name};
use crate::{Condition, Conditions, ShardCount, annotation, free_form, keys};

/// What the index should be.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "sakuin.dev",
    version = "v1alpha1",
    kind = "SearchIndex",
    plural = "searchindices",
    namespaced,
    category = "sakuin",
    status = "SearchIndexStatus",
    derive = "PartialEq",
    doc = "An index in a SearchCluster of the same namespace.",
    scale(spec_replicas_path = ".spec.replicas", status_replicas_path = ".status.replicas"),
    printcolumn(name = "Index", type_ = "string", json_path = ".spec.indexName", priority = "1"),
    printcolumn(name = "Cluster", type_ = "string", json_path = ".status.cluster"),
    printcolumn(name = "Shards", type_ = "integer", json_path = ".status.shards"),
    printcolumn(name = "Replicas", type_ = "integer", json_path = ".status.replicas"),
    printcolumn(name = "Health", type_ = "string", json_path = ".status.health"),
    printcolumn(
        name = "Status",
        type_ = "string",
        json_path = ".status.conditions[?(@.type==\"Ready\")].reason"
    ),
    printcolumn(
        name = "Spec",
        type_ = "string",
        json_path = ".status.conditions[?(@.type==\"Accepted\")].reason"
    ),
    printcolumn(name = "Next", type_ = "string", json_path = ".status.next.action"),
    printcolumn(name = "At", type_ = "string", json_path = ".status.next.at"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(rename_all = "camelCase", default)]
pub struct SearchIndexSpec {
    /// The SearchCluster that holds the index. Optional while the namespace has only one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster: Option<String>,
    /// The name that clients use, where Kubernetes forbids it as the object's name.
    #[schemars(length(min = 1, max = 255))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub index_name: Option<String>,
    /// How many shards the documents are divided between, from 1 to 1024. It can be changed at any
    /// time. With `auto`, it follows the index's size and the cluster's `shardSizeMiB`.
    pub shards: ShardCount,
    /// How many copies each shard has besides its primary.
    #[schemars(range(max = 999))]
    pub replicas: u32,
    /// Elasticsearch's mappings. They are merged into those in force, so no field is ever removed.
    #[schemars(schema_with = "free_form")]
    #[serde(skip_serializing_if = "JsonObject::is_empty")]
    pub mappings: JsonObject,
    /// Elasticsearch's index settings, apart from the numbers of shards and replicas.
    #[schemars(schema_with = "free_form")]
    #[serde(skip_serializing_if = "JsonObject::is_empty")]
    pub settings: JsonObject,
    /// What deleting this object does. `Retain` keeps the data, and applying the object again
    /// brings the index back. `Delete` purges the data.
    pub deletion_policy: DeletionPolicy,
    /// Fills a new index from a snapshot, which must have as many shards as this spec. It has no
    /// effect on an index that exists, or whose data was retained.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restore_from: Option<RestoreSource>,
}

impl Default for SearchIndexSpec {
    fn default() -> Self {
        Self {
            cluster: None,
            index_name: None,
            shards: ShardCount::Fixed(1),
            replicas: 1,
            mappings: JsonObject::new(),
            settings: JsonObject::new(),
            deletion_policy: DeletionPolicy::Retain,
            restore_from: None,
        }
    }
}

impl SearchIndexSpec {
    pub fn counts(&self) -> Counts {
        Counts { shards: self.shards, replicas: self.replicas }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum DeletionPolicy {
    Retain,
    Delete,
}

/// The numbers of shards and replicas that an index is meant to have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Counts {
    /// As in the spec of a SearchIndex.
    pub shards: ShardCount,
    /// The copies of each shard besides its primary.
    pub replicas: u32,
}

/// What an accepted spec says besides its settings and mappings.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct InForce {
    /// The name that clients use.
    pub index_name: String,
    #[serde(flatten)]
    pub counts: Counts,
    /// What deleting the object does.
    pub deletion_policy: DeletionPolicy,
    /// Whether it came from a manifest.
    pub declared: bool,
}

/// What the index is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct SearchIndexStatus {
    /// The cluster that the index is bound to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster: Option<String>,
    /// The index's UUID, which is also the name of its ShardMap.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uuid: Option<IndexUuid>,
    /// The settings and mappings that pods use: the spec's, with dynamic fields and REST changes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub accepted: Option<Arc<Definition>>,
    /// The rest of the spec that was last accepted. It stays while a later spec is refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub in_force: Option<InForce>,
    /// A digest of the spec that was last accepted.
    pub spec_digest: String,
    /// The settings that the accepted spec declares.
    pub declared_settings: Vec<String>,
    /// The number of shards that serve.
    pub shards: u32,
    /// The number of replicas that the copies were last placed for.
    pub replicas: u32,
    /// The number that `auto_expand_replicas` has put in place of the spec's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expanded_replicas: Option<u32>,
    /// Green if every copy serves, yellow if every shard does, and otherwise red.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub health: Option<Health>,
    /// The size when it last passed a threshold of its rollover. It is not kept up to date.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size: Option<IndexSize>,
    /// What rollover or retention will do next.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<NextStep>,
    /// What the snapshot says of the index, until the index exists.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restore: Option<Box<RestorePlan>>,
    /// `Accepted`: the spec is in force. `Ready`: every shard takes writes, or serves searches if the
    /// index is meant to be read-only. `Replicated`: every copy is in sync.
    /// `Sharded`: it has the shards that it should, or else how far a reshard has come.
    /// `Restored`: it holds the snapshot in `restoreFrom`.
    pub conditions: Conditions,
}

impl SearchIndex {
    /// The names to try for a new index's object, in order. They follow from the index, so that
    /// the Store decides a race.
    pub fn object_names(cluster: &str, new: &NewIndex) -> Vec<String> {
        // Two that race across midnight differ in their dates, and must still be one.
        if let Some((stream, generation)) = marks::membership(&new.settings)
            && marks::text(&new.settings, marks::ADDED).is_none()
        {
            return vec![made_name(cluster, &format!("{stream} {generation:06}"))];
        }
        Self::plain_object_names(cluster, &new.name)
    }

    /// The same for an index that backs no stream.
    pub fn plain_object_names(cluster: &str, index: &str) -> Vec<String> {
        let own = is_allowed(index).then(|| index.to_owned());
        own.into_iter().chain([made_name(cluster, index)]).collect()
    }

    /// Whether REST made it in order to restore a snapshot. It may be waiting to take the name of
    /// a closed index.
    pub fn is_restored_on_request(&self) -> bool {
        self.spec.restore_from.is_some() && !self.is_declared()
    }

    /// An object that is in no manifest.
    pub fn undeclared(name: &str, cluster: &str, new: NewIndex) -> Self {
        let spec = SearchIndexSpec {
            cluster: Some(cluster.into()),
            index_name: (name != new.name).then_some(new.name),
            shards: ShardCount::Fixed(new.shards),
            replicas: new.replicas,
            mappings: new.mappings,
            settings: new.settings,
            ..SearchIndexSpec::default()
        };
        Self { metadata: crate::undeclared(name.into()), spec, status: None }
    }

    /// The name that clients use.
    pub fn index_name(&self) -> &str {
        self.spec.index_name.as_deref().or(self.metadata.name.as_deref()).unwrap_or_default()
    }

    /// The name that the object claims. An edit does not change it once the index exists.
    pub fn claimed_name(&self) -> &str {
        self.in_force().map_or_else(|| self.index_name(), |it| &it.index_name)
    }

    pub fn in_force(&self) -> Option<&InForce> {
        self.status.as_ref()?.in_force.as_ref()
    }

    /// Those of the accepted spec. Release 0.1 recorded none, and went by the spec.
    pub fn counts(&self) -> Counts {
        self.in_force().map_or(self.spec.counts(), |it| it.counts)
    }

    /// How many replicas each shard is to have.
    pub fn replicas(&self) -> u32 {
        self.status.as_ref().and_then(|it| it.expanded_replicas).unwrap_or(self.counts().replicas)
    }

    /// The `Accepted` condition, if it refuses the spec as it now is.
    pub fn refusal(&self) -> Option<&Condition> {
        let conditions = &self.status.as_ref()?.conditions;
        conditions.current(Condition::ACCEPTED, &self.metadata).filter(|it| !it.holds())
    }

    pub fn uuid(&self) -> Option<&IndexUuid> {
        self.status.as_ref()?.uuid.as_ref()
    }

    pub fn accepted(&self) -> Option<&Definition> {
        self.status.as_ref()?.accepted.as_deref()
    }

    /// What a pod has read from the snapshot that the spec now names.
    pub fn restore_plan(&self) -> Option<&RestorePlan> {
        let plan = self.status.as_ref()?.restore.as_deref();
        plan.filter(|plan| Some(plan.generation) == self.metadata.generation)
    }

    /// Whether the object comes from a manifest, or has since been taken over by one.
    pub fn is_declared(&self) -> bool {
        crate::is_declared(&self.metadata)
    }

    /// The text of the [`keys::PROMOTE_STALE`] annotation.
    pub fn stale_promotions(&self) -> &str {
        annotation(&self.metadata, keys::PROMOTE_STALE).unwrap_or_default()
    }
}
