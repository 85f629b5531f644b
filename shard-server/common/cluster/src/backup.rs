//! The specs and statuses of snapshot repositories, snapshots, snapshot schedules and restores.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Definition, HashRange, IndexMeta, IndexUuid, JsonObject, PodName, Routing, ShardId, ShardState,
    ShardTable, Term, free_form, internal_settings,
};

/// Where snapshots are kept. The S3 endpoint and credentials are set on the cluster, not here.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct RepositorySettings {
    /// `fs`: a directory that every pod has mounted. `s3`: a bucket on the cluster's S3 endpoint.
    #[serde(rename = "type")]
    pub kind: RepositoryKind,
    /// For `fs`, a directory under a path that the cluster allows. A relative one is under the
    /// first such path.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub location: Option<String>,
    /// For `s3`, the bucket.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bucket: Option<String>,
    /// For `s3`, the prefix within the bucket.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base_path: Option<String>,
    /// Allows only listing and restoring.
    pub read_only: bool,
    /// How fast each pod may upload. The default is `40mb`, and `0` is no limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_snapshot_bytes_per_sec: Option<String>,
    /// How fast each pod may download. By default there is no limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_restore_bytes_per_sec: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum RepositoryKind {
    #[default]
    Fs,
    S3,
}

/// What to save, and where.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SnapshotRequest {
    /// The repository, by the name that clients use.
    pub repository: String,
    /// Indices, aliases and data streams, with wildcards and exclusions. By default, all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub indices: Vec<String>,
    /// Skips names that do not exist.
    #[serde(default)]
    pub ignore_unavailable: bool,
    /// Leaves out an index that cannot be saved, where the whole snapshot would otherwise fail.
    #[serde(default)]
    pub partial: bool,
    /// Saves the templates and lifecycle policies too.
    #[serde(default = "yes")]
    pub include_global_state: bool,
    /// Up to 1,024 bytes of JSON to keep with the snapshot.
    #[schemars(schema_with = "free_form")]
    #[serde(default, skip_serializing_if = "JsonObject::is_empty")]
    pub metadata: JsonObject,
}

fn yes() -> bool {
    true
}

/// One snapshot to take.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SnapshotSpec {
    #[serde(flatten)]
    pub request: SnapshotRequest,
    /// Deletes the snapshot from the repository this long after it ends, such as `30d`, or `0s`
    /// for now. Deleting the object does not.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub delete_after: Option<String>,
    /// The SearchSnapshotSchedule whose retention applies.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub schedule: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum SnapshotPhase {
    #[default]
    Pending,
    Running,
    Succeeded,
    Partial,
    Failed,
    Deleted,
}

impl SnapshotPhase {
    pub fn is_over(self) -> bool {
        !matches!(self, Self::Pending | Self::Running)
    }
}

/// The progress of a snapshot.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct SnapshotProgress {
    /// `Partial`: it can be restored from, but lacks some indices.
    pub phase: SnapshotPhase,
    /// What has happened.
    pub message: String,
    /// The snapshot's UUID in the repository.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uuid: Option<String>,
    /// The pod that coordinates it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub runner: Option<PodName>,
    /// How often it has been started or resumed.
    pub attempts: u32,
    /// When it started. The snapshot holds every write that was acknowledged before then.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub started_at: Option<String>,
    /// When it ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finished_at: Option<String>,
    /// The shards to save.
    pub shards: u32,
    /// The shards that have been saved.
    pub shards_done: u32,
    /// The size of the saved shards.
    pub bytes: u64,
    /// The bytes that no earlier snapshot had.
    pub added_bytes: u64,
}

/// When snapshots are taken, and how long they are kept.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SnapshotSchedule {
    /// Five fields as in cron, `@hourly`, `@daily`, `@weekly`, `@monthly`, or `@every 30m`.
    pub schedule: String,
    /// The zone of the schedule, such as `Asia/Tokyo`. UTC by default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time_zone: Option<String>,
    /// Stops taking snapshots, and stops deleting them.
    #[serde(default)]
    pub suspend: bool,
    #[serde(flatten)]
    pub request: SnapshotRequest,
    /// Which of the schedule's snapshots are deleted. By default, none.
    #[serde(default)]
    pub retention: SnapshotRetention,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct SnapshotRetention {
    /// The age at which a snapshot is deleted, such as `30d`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delete_after: Option<String>,
    /// This many of the newest are kept whatever their age. The default is 1.
    #[schemars(range(min = 1))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_count: Option<u32>,
    /// No more than this many are kept.
    #[schemars(range(min = 1))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_count: Option<u32>,
}

/// What a schedule has done, and will do.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ScheduleProgress {
    /// When the next snapshot is due.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_at: Option<String>,
    /// When the last snapshot was due.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_scheduled_at: Option<String>,
    /// The name of a snapshot that is due, until its object exists.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub owed: Option<String>,
    /// The newest snapshot that succeeded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_success: Option<String>,
    /// When that snapshot started.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_success_at: Option<String>,
    /// What is wrong with the schedule, or went wrong with its last snapshot.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
}

/// The snapshot that a new index starts from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RestoreSource {
    /// The repository, by the name that clients use.
    pub repository: String,
    /// The snapshot's name there.
    pub snapshot: String,
    /// The index's name in the snapshot. By default, its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub index: Option<String>,
    /// Settings of the saved index to leave out. Wildcards are allowed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ignore_settings: Vec<String>,
}

/// What a pod has read from the snapshot for the operator, which cannot reach repositories.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct RestorePlan {
    /// The generation of the spec that it was read for.
    pub generation: i64,
    /// Why the index cannot be restored.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
    /// The settings and mappings to start with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub definition: Option<Definition>,
    /// The shards to start with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub layout: Option<ShardRanges>,
}

/// How an index's documents are divided between shards, without the shards' placement.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ShardRanges {
    /// How documents are hashed.
    pub routing: Routing,
    /// The shards in the order of their ranges.
    pub shards: Vec<ShardRange>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ShardRange {
    /// The shard's number.
    pub id: ShardId,
    /// The hash slots of its documents.
    pub range: HashRange,
}

impl ShardRanges {
    /// A table of these shards, not yet assigned to pods.
    pub fn table(&self) -> ShardTable {
        ShardTable::of(
            self.routing,
            self.shards.iter().map(|it| ShardState::new(it.id, it.range)).collect(),
        )
    }
}

/// Where a restored index came from. It is stored in [`internal_settings::ORIGIN`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RestoreOrigin {
    pub repository: String,
    pub snapshot: String,
    /// The name of the snapshot's manifest.
    pub manifest: String,
    /// The index that was saved.
    pub index: IndexUuid,
    /// Shards with higher numbers were made later, and are not in the snapshot.
    pub last_shard: ShardId,
}

impl RestoreOrigin {
    pub fn of(definition: &Definition) -> Option<Self> {
        serde_json::from_str(internal_settings::text(
            &definition.settings,
            internal_settings::ORIGIN,
        )?)
        .ok()
    }

    /// Whether the shard has yet to be filled from the snapshot.
    pub fn has_yet_to_fill(&self, shard: &ShardState) -> bool {
        shard.term == Term(0) && shard.id <= self.last_shard
    }
}

impl IndexMeta {
    /// The snapshot from which some shards have yet to be restored. Until they all are, the index
    /// takes no writes.
    pub fn restoring_from(&self) -> Option<RestoreOrigin> {
        let is_awaited =
            |it: &RestoreOrigin| self.table.shards.iter().any(|shard| it.has_yet_to_fill(shard));
        RestoreOrigin::of(&self.definition).filter(is_awaited)
    }
}
