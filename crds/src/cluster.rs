//! `SearchCluster`: a pool of shard-server pods.

use std::collections::{BTreeMap, BTreeSet};

use kube::CustomResource;
use sakuin_cluster::{Advice, JsonObject, PodName, RestSettings, Settings, VolumeSpace};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Backups, Conditions, Counts, Security, free_form};
use crate::{ServiceAccountOptions, ServiceOptions, quantity};

const DEFAULT_SHARD_BYTES: u64 = 20 << 30;
/// `shards: auto` splits a shard at 1.5 times the aim, by a size that can be a quarter out of date.
/// The reshard doubles that to 3.75 times the aim, and the rest is for merges and the log.
const SHARDS_PER_VOLUME: u64 = 5;

/// What the pool should be.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "sakuin.dev",
    version = "v1alpha1",
    kind = "SearchCluster",
    namespaced,
    category = "sakuin",
    status = "SearchClusterStatus",
    derive = "PartialEq",
    doc = "A pool of shard-server pods behind a Service of the same name.",
    validation = Rule::new("self.metadata.name.matches('^[a-z]([-a-z0-9]{0,43}[a-z0-9])?$')")
        .message("the name must be a DNS label of at most 45 characters that starts with a letter"),
    scale(
        spec_replicas_path = ".spec.pods.min",
        status_replicas_path = ".status.pods",
        label_selector_path = ".status.selector"
    ),
    printcolumn(name = "Pods", type_ = "integer", json_path = ".status.pods"),
    printcolumn(name = "Ready", type_ = "integer", json_path = ".status.readyPods"),
    printcolumn(name = "Version", type_ = "integer", json_path = ".status.clusterVersion"),
    printcolumn(
        name = "Spec",
        type_ = "string",
        json_path = ".status.conditions[?(@.type==\"Accepted\")].reason"
    ),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(rename_all = "camelCase", default)]
pub struct SearchClusterSpec {
    /// The image of the pods. By default, the operator's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub image: Option<String>,
    /// When the image is pulled.
    #[schemars(extend("enum" = ["Always", "IfNotPresent", "Never"]))]
    pub image_pull_policy: String,
    /// The names of Secrets to pull the image with.
    pub image_pull_secrets: Vec<String>,
    /// The bounds within which the operator sizes the pool.
    pub pods: PodCount,
    /// The requests and limits of each pod's container. By default it requests 100m of CPU, and 1Gi
    /// of memory with an equal limit. A memory limit alone is the request too. A memory request alone
    /// is the limit too, if it is above 1Gi.
    #[schemars(schema_with = "free_form")]
    #[serde(skip_serializing_if = "JsonObject::is_empty")]
    pub resources: JsonObject,
    /// The directory and the S3 service that repositories may use.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backups: Option<Backups>,
    /// The volume of each pod.
    #[schemars(extend("x-kubernetes-validations" = [
        {
            "rule": "!quantity(self.size).isLessThan(quantity(oldSelf.size))",
            "message": "volumes cannot shrink",
        },
        {
            "rule": "has(self.className) == has(oldSelf.className) && (!has(self.className) || self.className == oldSelf.className)",
            "message": "className cannot be changed",
        },
    ]))]
    pub storage: Storage,
    /// A partial pod template that is merged over the operator's, for labels, tolerations, a node
    /// selector and the like. Lists of named items, such as containers, merge by name.
    #[schemars(schema_with = "free_form")]
    #[serde(skip_serializing_if = "JsonObject::is_empty")]
    pub pod_template: JsonObject,
    /// The Service that clients connect to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service: Option<ServiceOptions>,
    /// The pods' ServiceAccount, `NAME-shard-server`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service_account: Option<ServiceAccountOptions>,
    /// How long a pod may stay away before its copies are rebuilt on other pods.
    pub rebuild_after_seconds: u32,
    /// Who may connect.
    #[schemars(extend("x-kubernetes-validations" = [{
        "rule": "self.tls == oldSelf.tls",
        "message": "tls cannot be changed: delete the SearchCluster, which keeps its data, and apply it again",
    }]))]
    pub security: Security,
    /// Each pod's limits by their settings, as in `search.max_buckets: 100000`.
    #[schemars(schema_with = "free_form")]
    #[serde(skip_serializing_if = "JsonObject::is_empty")]
    pub limits: JsonObject,
    /// Cluster settings, which REST then cannot change.
    pub settings: Settings,
    /// Stops moves, reshards, restarts, scale-in and retention. Failover goes on.
    pub paused: bool,
    /// The cluster version is not raised past this, so that an upgrade can be rolled back.
    #[schemars(range(min = 1))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_cluster_version: Option<u32>,
    /// Pods to move every copy off. They go on running.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub exclude_pods: BTreeSet<PodName>,
    /// How fast each pod may receive copies that are rebuilt, moved or resharded. 0 means no limit.
    #[serde(rename = "copyMiBPerSecond")]
    pub copy_mib_per_second: u32,
    /// The size of shard that advice and `shards: auto` aim for: by default 20480, and never more
    /// than a fifth of `storage.size`.
    #[schemars(range(min = 1))]
    #[serde(rename = "shardSizeMiB", skip_serializing_if = "Option::is_none")]
    pub shard_size_mib: Option<u32>,
}

impl SearchClusterSpec {
    /// The size of shard to aim for, which leaves a volume room to split one.
    pub fn target_shard_bytes(&self) -> u64 {
        let wanted = self.shard_size_mib.map_or(DEFAULT_SHARD_BYTES, |mib| u64::from(mib) << 20);
        let volume = quantity::bytes(&self.storage.size).unwrap_or(u64::MAX);
        wanted.min(volume / SHARDS_PER_VOLUME).max(1 << 20)
    }
}

impl Default for SearchClusterSpec {
    fn default() -> Self {
        Self {
            image: None,
            image_pull_policy: "IfNotPresent".into(),
            image_pull_secrets: Vec::new(),
            pods: PodCount::default(),
            resources: JsonObject::new(),
            backups: None,
            storage: Storage::default(),
            pod_template: JsonObject::new(),
            service: None,
            service_account: None,
            rebuild_after_seconds: 300,
            security: Security::default(),
            limits: JsonObject::new(),
            settings: Settings::default(),
            paused: false,
            max_cluster_version: None,
            exclude_pods: BTreeSet::new(),
            copy_mib_per_second: 100,
            shard_size_mib: None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [
        {"rule": "!has(self.max) || self.max >= self.min", "message": "max must not be below min"}
    ]))]
#[serde(default)]
pub struct PodCount {
    /// The pool has at least this many pods, and one more than any index has replicas.
    #[schemars(range(min = 1, max = 1000))]
    pub min: u32,
    /// The pool does not grow past this many pods.
    #[schemars(range(min = 1, max = 1000))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max: Option<u32>,
}

impl Default for PodCount {
    fn default() -> Self {
        Self { min: 1, max: None }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Storage {
    /// The size to claim, such as `10Gi`. It can be raised.
    #[schemars(length(max = 24))]
    #[schemars(regex(pattern = r"^[0-9]+(\.[0-9]+)?([KMGTP]i|[kMGTP])?$"))]
    pub size: String,
    /// The storage class. By default, the Kubernetes cluster's default.
    #[schemars(length(max = 253))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub class_name: Option<String>,
}

impl Default for Storage {
    fn default() -> Self {
        Self { size: "10Gi".into(), class_name: None }
    }
}

/// What the pool is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct SearchClusterStatus {
    /// How many pods the pool should have.
    pub pods: u32,
    /// How many the StatefulSet has been asked for. It rises by one as each new pod gets a node.
    pub requested_pods: u32,
    /// How many pods are ready.
    pub ready_pods: u32,
    /// The label selector of the pods, for an autoscaler.
    pub selector: String,
    /// A digest of the template that pods should be made from.
    pub revision: String,
    /// The generation of the spec that the StatefulSet was last made from.
    pub applied_generation: i64,
    /// The image of the operator that made it. An upgrade can change that and not the spec.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub operator_image: String,
    /// The UID of the object that this status was written for. A restored copy has another.
    pub cluster_uid: String,
    /// Whether every shard could spare any one pod now. The disruption budget follows this.
    pub disruption_allowed: bool,
    /// Pods that could all go now, and so are left out of the budget.
    pub evictable: BTreeSet<PodName>,
    /// The one pod that is next to be restarted. It is evicted once it is `evictable`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restart: Option<Restart>,
    /// Pods that are restarted at once, because their release cannot talk to the spec's.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub restart_together: Vec<Restart>,
    /// What every pod can read. No pod writes or sends anything later. It never goes down.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster_version: Option<u32>,
    /// The cluster versions that each pod has said it supports.
    pub pod_versions: BTreeMap<PodName, PodVersions>,
    /// The pods that have run, and so whose volumes may hold data.
    pub volumes: BTreeSet<PodName>,
    /// What each pod has reported of its volume.
    pub space: BTreeMap<PodName, VolumeSpace>,
    /// The pods on a node that could take a pod with a lower number, which has none.
    pub blocking: BTreeSet<PodName>,
    /// The pods that are being emptied, because they are excluded or the pool is to shrink.
    pub draining: BTreeSet<PodName>,
    /// Those of them that have said that their volumes hold nothing.
    pub emptied: BTreeSet<PodName>,
    /// The pods whose volumes are tied to a node that no longer exists, or that another pod has.
    pub lost_volumes: BTreeSet<PodName>,
    /// The pods whose claims may be deleted.
    pub released: BTreeSet<PodName>,
    /// Why some claim could not be given the size in the spec.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resize_refusal: Option<String>,
    /// The spec that is in force, and why a later one is not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub acceptance: Option<crate::Acceptance>,
    /// The search of the volumes for indices that have no `ShardMap`.
    pub survey: Survey,
    /// Indices whose data is kept without a `SearchIndex`. Applying one brings the index back.
    pub retained_indices: Vec<RetainedIndex>,
    /// The cluster settings that were made through REST.
    pub settings: RestSettings,
    /// What the pods have noticed in the requests that they serve.
    pub observations: Vec<Advice>,
    /// Edits worth making, those observations among them.
    pub advice: Vec<Advice>,
    /// `Accepted`: the spec is in force, and its objects have been made.
    /// `Ready`: the pool takes requests and new indices. `Scaled`: no pod is being added or emptied.
    /// `UpToDate`: every pod runs the spec. `Storage`: every volume is there, at the spec's size, and has room.
    pub conditions: Conditions,
}

/// What a pod's release supports.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PodVersions {
    /// The UID of the pod that said so.
    pub uid: String,
    /// The lowest cluster version that it can speak.
    pub oldest: u32,
    /// The highest.
    pub newest: u32,
}

/// A pod that is to be replaced.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Restart {
    /// Its name.
    pub pod: PodName,
    /// Its UID, which its successor will not have.
    pub uid: String,
}

/// Data that no `SearchIndex` declares.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RetainedIndex {
    /// The index's name.
    pub name: String,
    /// Roughly what all its copies take.
    pub bytes: u64,
    /// The `shards` and `replicas` that it had. A manifest with other numbers changes it to match.
    // The API server refuses the validation rule of `shards` in a list of unbounded length.
    #[schemars(schema_with = "free_form")]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub counts: Option<Counts>,
    /// The command that deletes it for good.
    pub purge: String,
}

/// A pod's place in its StatefulSet.
pub fn ordinal(pod: &PodName) -> Option<u32> {
    pod.as_str().rsplit('-').next()?.parse().ok()
}

impl SearchClusterStatus {
    /// The pods that have run, and are to stay.
    pub fn kept_volumes(&self) -> impl Iterator<Item = &PodName> {
        self.volumes.iter().filter(|pod| self.keeps(pod))
    }

    /// Whether the pod is one of them.
    pub fn keeps(&self, pod: &PodName) -> bool {
        let is_leaving = self.released.contains(pod) && !self.lost_volumes.contains(pod);
        self.volumes.contains(pod) && !is_leaving
    }

    /// The size of the smallest pool that includes them all.
    pub fn pods_with_volumes(&self) -> u32 {
        self.kept_volumes().filter_map(ordinal).max().map_or(0, |last| last.saturating_add(1))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Survey {
    /// Rises when a `ShardMap` is lost, and the volumes must be searched again.
    pub round: u64,
    /// The volumes that have reported in this round.
    pub reported: BTreeSet<PodName>,
    /// Whether all had reported. No index is created before that: its name may be on a disk.
    pub complete: bool,
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_target_size_of_a_shard_fits_the_volume() {
        for (spec, mib) in [
            (json!({}), 2048),
            (json!({"shardSizeMiB": 20480}), 2048),
            (json!({"shardSizeMiB": 100}), 100),
            (json!({"storage": {"size": "50Gi"}}), 10240),
            (json!({"storage": {"size": "1Ti"}}), 20480),
            (json!({"storage": {"size": "1Ti"}, "shardSizeMiB": 51200}), 51200),
            (json!({"storage": {"size": "0"}}), 1),
        ] {
            let parsed = SearchClusterSpec::deserialize(&spec).unwrap();
            assert_eq!(parsed.target_shard_bytes(), mib << 20, "{spec}");
        }
    }
}
