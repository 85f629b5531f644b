//! The `SearchIndex` resource: one index, with its shard and replica counts, mappings and settings.

use std::sync::Arc;

use kube::CustomResource;
use sakuin_cluster::backup::{RestorePlan, RestoreSource};
use sakuin_cluster::{
    Definition, Health, IndexSize, IndexUuid, JsonObject, NewIndex, NextStep, internal_settings,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::names::{generated_name, is_valid_object_name};
use crate::{Condition, Conditions, ShardCount, annotation, free_form, keys};

/// The desired state of the index.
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
    /// The index name that clients use. By default, the object's name. Set it if the index name is
    /// not a valid Kubernetes name.
    #[schemars(length(min = 1, max = 255))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub index_name: Option<String>,
    /// The number of shards, from 1 to 1024. Changing it reshards the index, and is allowed at any
    /// time. With `auto`, it follows the index's size and the cluster's `shardSizeMiB`.
    pub shards: ShardCount,
    /// The number of replicas of each shard, not counting its primary.
    #[schemars(range(max = 999))]
    pub replicas: u32,
    /// Elasticsearch mappings. They are merged into the index's current mappings, so no field is
    /// ever removed.
    #[schemars(schema_with = "free_form")]
    #[serde(skip_serializing_if = "JsonObject::is_empty")]
    pub mappings: JsonObject,
    /// Elasticsearch index settings, except the numbers of shards and replicas.
    #[schemars(schema_with = "free_form")]
    #[serde(skip_serializing_if = "JsonObject::is_empty")]
    pub settings: JsonObject,
    /// What happens to the data when this object is deleted. `Retain` keeps it, and applying the
    /// object again brings the index back. `Delete` deletes it permanently.
    pub deletion_policy: DeletionPolicy,
    /// Restores a new index from a snapshot, which must have as many shards as this spec. It has no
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
    pub fn counts(&self) -> ShardsAndReplicas {
        ShardsAndReplicas { shards: self.shards, replicas: self.replicas }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum DeletionPolicy {
    Retain,
    Delete,
}

/// The desired numbers of shards and replicas of an index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ShardsAndReplicas {
    /// The number of shards, or `auto`.
    pub shards: ShardCount,
    /// The number of replicas of each shard, not counting its primary.
    pub replicas: u32,
}

/// The fields of the last accepted spec other than its settings and mappings.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct InForceSpec {
    /// The name that clients use.
    pub index_name: String,
    #[serde(flatten)]
    pub counts: ShardsAndReplicas,
    /// The accepted `deletionPolicy`.
    pub deletion_policy: DeletionPolicy,
    /// Whether the spec came from a manifest, and not from a REST call.
    pub declared: bool,
}

/// The observed state of the index.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct SearchIndexStatus {
    /// The cluster that the index is bound to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster: Option<String>,
    /// The index's UUID, which is also the name of its ShardMap.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uuid: Option<IndexUuid>,
    /// The settings and mappings that the pods use: those of the spec, plus dynamically mapped
    /// fields and changes made through REST.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub accepted: Option<Arc<Definition>>,
    /// The other fields of the last accepted spec. They stay in effect while a later spec is
    /// refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub in_force: Option<InForceSpec>,
    /// A digest of the settings and mappings of the last accepted spec.
    pub spec_digest: String,
    /// The names of the settings that the accepted spec declares.
    pub declared_settings: Vec<String>,
    /// The current number of shards.
    pub shards: u32,
    /// The replica count that shard placement last used.
    pub replicas: u32,
    /// The replica count that `auto_expand_replicas` chose. It overrides `spec.replicas`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expanded_replicas: Option<u32>,
    /// Green if every shard copy is available, yellow if every shard is, and otherwise red.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub health: Option<Health>,
    /// The index's size when it last crossed a rollover threshold. It is not kept up to date.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size: Option<IndexSize>,
    /// The next rollover or retention action.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<NextStep>,
    /// The index's metadata as read from the snapshot in `restoreFrom`, until the index exists.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restore: Option<Box<RestorePlan>>,
    /// `Accepted`: the spec is valid and in effect. `Ready`: every shard takes writes, or serves
    /// searches if the index is meant to be read-only. `Replicated`: every shard copy is in sync.
    /// `Sharded`: the index has the desired number of shards; during a reshard, the message gives
    /// the progress. `Restored`: the snapshot in `restoreFrom` has been restored.
    pub conditions: Conditions,
}

impl SearchIndexStatus {
    /// A status with only a definition, for checking a spec as an edit of that definition.
    pub fn from_definition(definition: impl Into<Arc<Definition>>) -> Self {
        Self { accepted: Some(definition.into()), ..Self::default() }
    }
}

impl SearchIndex {
    /// The object names to try for a new index, in order. They are derived from the index, so that
    /// only one of two concurrent creations succeeds.
    pub fn object_names(cluster: &str, new: &NewIndex) -> Vec<String> {
        // Two concurrent rollovers on either side of midnight give different index names, but must
        // get the same object name.
        if let Some((stream, generation)) = internal_settings::membership(&new.settings)
            && internal_settings::text(&new.settings, internal_settings::ADDED).is_none()
        {
            return vec![generated_name(cluster, &format!("{stream} {generation:06}"))];
        }
        Self::plain_object_names(cluster, &new.name)
    }

    /// [`Self::object_names`] for an index that is not a backing index of a data stream.
    pub fn plain_object_names(cluster: &str, index: &str) -> Vec<String> {
        let own = is_valid_object_name(index).then(|| index.to_owned());
        own.into_iter().chain([generated_name(cluster, index)]).collect()
    }

    /// Whether a REST restore call created the object. It may be waiting to replace a closed index
    /// of the same name.
    pub fn is_restored_through_rest(&self) -> bool {
        self.spec.restore_from.is_some() && !self.is_declared()
    }

    /// The object for an index that a REST call or a rollover creates.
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

    /// The index name that the object claims. An edit does not change it once the index exists.
    pub fn claimed_name(&self) -> &str {
        self.in_force().map_or_else(|| self.index_name(), |it| &it.index_name)
    }

    pub fn in_force(&self) -> Option<&InForceSpec> {
        self.status.as_ref()?.in_force.as_ref()
    }

    /// The counts of the accepted spec. Release 0.1 recorded none, so the current spec is the
    /// fallback.
    pub fn counts(&self) -> ShardsAndReplicas {
        self.in_force().map_or(self.spec.counts(), |it| it.counts)
    }

    /// The desired number of replicas, after `auto_expand_replicas`.
    pub fn replicas(&self) -> u32 {
        self.status.as_ref().and_then(|it| it.expanded_replicas).unwrap_or(self.counts().replicas)
    }

    /// The `Accepted` condition, if it refuses the current spec.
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

    /// The metadata that a pod has read from the snapshot named in the current spec.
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
