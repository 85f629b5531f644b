//! `SearchCluster`: a pool of shard-server pods.

use std::collections::BTreeSet;

use kube::CustomResource;
use sakuin_cluster::{JsonObject, PodName};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Conditions, Security, free_form};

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
    printcolumn(name = "Pods", type_ = "integer", json_path = ".status.pods"),
    printcolumn(name = "Ready", type_ = "integer", json_path = ".status.readyPods"),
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
    /// The requests and limits of each pod's container. By default it requests 100m and 256Mi.
    #[schemars(schema_with = "free_form")]
    #[serde(skip_serializing_if = "JsonObject::is_empty")]
    pub resources: JsonObject,
    /// The volume of each pod.
    #[schemars(extend("x-kubernetes-validations" = [
        {"rule": "self == oldSelf", "message": "storage cannot be changed"}
    ]))]
    pub storage: Storage,
    /// A partial pod template that is merged over the operator's, for labels, tolerations, a node
    /// selector and the like. Lists of named items, such as containers, merge by name.
    #[schemars(schema_with = "free_form")]
    #[serde(skip_serializing_if = "JsonObject::is_empty")]
    pub pod_template: JsonObject,
    /// How long a pod may stay away before its copies are rebuilt on other pods.
    pub rebuild_after_seconds: u32,
    /// Who may connect.
    pub security: Security,
    /// Each pod's limits by their settings, as in `search.max_buckets: 100000`.
    #[schemars(schema_with = "free_form")]
    #[serde(skip_serializing_if = "JsonObject::is_empty")]
    pub limits: JsonObject,
}

impl Default for SearchClusterSpec {
    fn default() -> Self {
        Self {
            image: None,
            image_pull_policy: "IfNotPresent".into(),
            image_pull_secrets: Vec::new(),
            pods: PodCount::default(),
            resources: JsonObject::new(),
            storage: Storage::default(),
            pod_template: JsonObject::new(),
            rebuild_after_seconds: 300,
            security: Security::default(),
            limits: JsonObject::new(),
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
    /// The size to claim, such as `10Gi`.
    #[schemars(regex(pattern = r"^[0-9]+(\.[0-9]+)?([KMGTP]i|[kMGTP])?$"))]
    pub size: String,
    /// The storage class. By default, the Kubernetes cluster's default.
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
    /// How many pods are ready.
    pub ready_pods: u32,
    /// Whether every shard could spare a pod now. The disruption budget follows this.
    pub disruption_allowed: bool,
    /// The pods whose volumes may hold data.
    pub volumes: BTreeSet<PodName>,
    /// The search of the volumes for indices that have no `ShardMap`.
    pub survey: Survey,
    /// Indices whose data is kept without a `SearchIndex`. Applying one brings the index back.
    pub retained_indices: BTreeSet<String>,
    /// `Ready`: the pool takes requests and new indices.
    pub conditions: Conditions,
}

impl SearchClusterStatus {
    /// The size of the smallest pool that includes every pod with a volume.
    pub fn pods_with_volumes(&self) -> u32 {
        let ordinal = |pod: &PodName| pod.as_str().rsplit('-').next()?.parse::<u32>().ok();
        self.volumes.iter().filter_map(ordinal).max().map_or(0, |last| last.saturating_add(1))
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
