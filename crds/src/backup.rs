//! The backup resources `SearchRepository`, `SearchSnapshot` and `SearchSnapshotSchedule`, and
//! `SearchCluster.spec.backups`, which gives the pods access to backup storage.

use kube::CustomResource;
use sakuin_cluster::backup::{
    RepositorySettings, ScheduleProgress, SnapshotProgress, SnapshotSchedule, SnapshotSpec,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Conditions;

/// The backup storage that a cluster's pods may use. Only the cluster's owner can change it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Backups {
    /// A ReadWriteMany PersistentVolumeClaim for `fs` repositories. Every pod mounts it at
    /// `/backups`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub claim_name: Option<String>,
    /// The S3 service that holds the buckets of `s3` repositories.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub s3: Option<S3Access>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct S3Access {
    /// The URL of the S3 service. By default, Amazon's for the region.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub endpoint: Option<String>,
    /// The region. The default is `us-east-1`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub region: Option<String>,
    /// A Secret with `AWS_ACCESS_KEY_ID`, `AWS_SECRET_ACCESS_KEY` and optionally
    /// `AWS_SESSION_TOKEN`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret_name: Option<String>,
    /// If there is no such Secret, get credentials from the pod's web identity token or from the
    /// instance metadata service.
    pub ambient_credentials: bool,
}

/// The repository's type and location.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "sakuin.dev",
    version = "v1alpha1",
    kind = "SearchRepository",
    plural = "searchrepositories",
    namespaced,
    category = "sakuin",
    status = "SearchRepositoryStatus",
    derive = "PartialEq",
    doc = "A bucket or directory that holds snapshots. Deleting the object leaves them there.",
    printcolumn(name = "Type", type_ = "string", json_path = ".spec.type"),
    printcolumn(
        name = "Status",
        type_ = "string",
        json_path = ".status.conditions[?(@.type==\"Ready\")].reason"
    ),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(rename_all = "camelCase", default)]
pub struct SearchRepositorySpec {
    /// The SearchCluster that the repository belongs to. By default, all those in the namespace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster: Option<String>,
    /// The repository name that clients use. By default, the object's name.
    #[schemars(length(min = 1, max = 255))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repository_name: Option<String>,
    #[serde(flatten)]
    pub settings: RepositorySettings,
}

/// Whether a repository declared in a manifest is usable. One that is created through REST is
/// verified during that request instead.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SearchRepositoryStatus {
    /// `Ready`: every pod could access the repository at the last check. It is checked when it
    /// changes, and when a snapshot fails.
    pub conditions: Conditions,
}

/// The snapshot to take. The spec is read once, when the snapshot starts.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "sakuin.dev",
    version = "v1alpha1",
    kind = "SearchSnapshot",
    namespaced,
    category = "sakuin",
    status = "SearchSnapshotStatus",
    derive = "PartialEq",
    doc = "One snapshot, taken once. Deleting the object leaves it in the repository.",
    printcolumn(name = "Repository", type_ = "string", json_path = ".spec.repository"),
    printcolumn(name = "Snapshot", type_ = "string", json_path = ".spec.snapshotName"),
    printcolumn(name = "Phase", type_ = "string", json_path = ".status.phase"),
    printcolumn(name = "Shards", type_ = "integer", json_path = ".status.shards"),
    printcolumn(name = "Done", type_ = "integer", json_path = ".status.shardsDone"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(rename_all = "camelCase")]
pub struct SearchSnapshotSpec {
    /// The SearchCluster to back up. Optional while the namespace has only one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster: Option<String>,
    /// The snapshot's name in the repository. By default, the object's name.
    #[schemars(length(min = 1, max = 255))]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub snapshot_name: Option<String>,
    #[serde(flatten)]
    pub order: SnapshotSpec,
}

/// The snapshot's progress and result. The repository, not this status, determines what can be
/// restored.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct SearchSnapshotStatus {
    /// The SearchCluster that the snapshot is bound to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster: Option<String>,
    #[serde(flatten)]
    pub progress: SnapshotProgress,
    /// `Ready`: the snapshot is complete.
    pub conditions: Conditions,
}

/// What to back up, and when.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "sakuin.dev",
    version = "v1alpha1",
    kind = "SearchSnapshotSchedule",
    namespaced,
    category = "sakuin",
    status = "SearchSnapshotScheduleStatus",
    derive = "PartialEq",
    doc = "Creates SearchSnapshots on a cron schedule, and deletes the old ones.",
    printcolumn(name = "Schedule", type_ = "string", json_path = ".spec.schedule"),
    printcolumn(
        name = "Status",
        type_ = "string",
        json_path = ".status.conditions[?(@.type==\"Ready\")].reason"
    ),
    printcolumn(name = "Last success", type_ = "date", json_path = ".status.lastSuccessAt"),
    printcolumn(name = "Next", type_ = "string", json_path = ".status.nextAt"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(rename_all = "camelCase")]
pub struct SearchSnapshotScheduleSpec {
    /// The SearchCluster to back up. Optional while the namespace has only one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster: Option<String>,
    #[serde(flatten)]
    pub plan: SnapshotSchedule,
}

/// The results of the schedule's runs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct SearchSnapshotScheduleStatus {
    /// The SearchCluster that the schedule is bound to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster: Option<String>,
    #[serde(flatten)]
    pub progress: ScheduleProgress,
    /// `Ready`: the schedule is valid, and its last snapshot succeeded.
    pub conditions: Conditions,
}

impl SearchRepository {
    /// The name that clients use.
    pub fn repository_name(&self) -> &str {
        self.spec.repository_name.as_deref().or(self.metadata.name.as_deref()).unwrap_or_default()
    }
}

impl SearchSnapshot {
    /// Its name in the repository.
    pub fn snapshot_name(&self) -> &str {
        self.spec.snapshot_name.as_deref().or(self.metadata.name.as_deref()).unwrap_or_default()
    }
}
