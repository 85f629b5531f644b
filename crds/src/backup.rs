//! `SearchRepository`, `SearchSnapshot` and `SearchSnapshotSchedule`, and the part of a
//! `SearchCluster` that says what they may reach.

use kube::CustomResource;
use sakuin_cluster::backup::{
    RepositorySettings, ScheduleProgress, SnapshotOrder, SnapshotProgress, SnapshotSchedule,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Conditions;

/// What a cluster's pods may reach. Only the cluster's owner can change it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Backups {
    /// A ReadWriteMany claim for `fs` repositories. Every pod mounts it at `/backups`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub claim_name: Option<String>,
    /// The service that holds the buckets of `s3` repositories.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub s3: Option<S3Access>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct S3Access {
    /// Its URL. By default, Amazon's for the region.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub endpoint: Option<String>,
    /// The region. The default is `us-east-1`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub region: Option<String>,
    /// A Secret with `AWS_ACCESS_KEY_ID`, `AWS_SECRET_ACCESS_KEY` and perhaps `AWS_SESSION_TOKEN`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret_name: Option<String>,
    /// Without such a Secret, use the pod's web identity, or ask the machine's metadata service.
    pub ambient_credentials: bool,
}

/// Where the repository is.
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
    /// The SearchCluster that has the repository. By default, every one in the namespace has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster: Option<String>,
    /// The name that clients use, where it is not the object's name.
    #[schemars(length(min = 1, max = 255))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repository_name: Option<String>,
    #[serde(flatten)]
    pub settings: RepositorySettings,
}

/// Whether a manifest's repository can be used. REST checks its own when they are put.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SearchRepositoryStatus {
    /// `Ready`: every pod could use it when it was last changed, or a snapshot last failed.
    pub conditions: Conditions,
}

/// The snapshot to take. What it saves is read when it starts.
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
    /// The SearchCluster to save. Optional while the namespace has only one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster: Option<String>,
    /// Its name in the repository, where that is not the object's name.
    #[schemars(length(min = 1, max = 255))]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub snapshot_name: Option<String>,
    #[serde(flatten)]
    pub order: SnapshotOrder,
}

/// What has become of it. The repository has the last word on what can be restored.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct SearchSnapshotStatus {
    /// The cluster that it is bound to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster: Option<String>,
    #[serde(flatten)]
    pub progress: SnapshotProgress,
    /// `Ready`: the snapshot is complete.
    pub conditions: Conditions,
}

/// What to save, and when.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "sakuin.dev",
    version = "v1alpha1",
    kind = "SearchSnapshotSchedule",
    namespaced,
    category = "sakuin",
    status = "SearchSnapshotScheduleStatus",
    derive = "PartialEq",
    doc = "Makes SearchSnapshots at set times, and deletes the old ones.",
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
    /// The SearchCluster to save. Optional while the namespace has only one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster: Option<String>,
    #[serde(flatten)]
    pub plan: SnapshotSchedule,
}

/// What the schedule has done.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct SearchSnapshotScheduleStatus {
    /// The cluster that it is bound to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster: Option<String>,
    #[serde(flatten)]
    pub progress: ScheduleProgress,
    /// `Ready`: the schedule can be read, and its last snapshot succeeded.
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
