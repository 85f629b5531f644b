//! Snapshots and restores.
//!
//! Whoever asks for one only writes an object. One pod, the steward, takes it up, and any other
//! can go on where that one stopped. The repository alone says which snapshots are complete.

mod repositories;
mod restores;
mod schedules;
mod shards;
mod snapshots;
mod steward;
mod taking;
mod writing;

use jiff::Timestamp;
use sakuin_cluster_store::StoreError;
use sakuin_dsl::Error;
use sakuin_snapshot::ValidationError;

pub use self::repositories::Shelf;
pub(crate) use self::restores::restored_definition;
pub use self::snapshots::{Listed, SnapshotState, snapshot_missing};
use crate::calls::Calls;

pub(crate) fn register(calls: &mut Calls) {
    calls.add::<repositories::Notice>();
    calls.add::<repositories::Probe>();
    calls.add::<shards::SaveShard>();
}

/// What a client is told of a repository's failure. Only a 503 is worth another attempt.
pub(crate) fn blame(repository: &str, error: sakuin_snapshot::Error) -> Error {
    use sakuin_snapshot::Error::{
        CalledOff, NameTaken, ReadOnly, Settings, Unavailable, Unreadable,
    };
    let (status, kind) = match error {
        NameTaken(_) => (400, "invalid_snapshot_name_exception"),
        Settings(_) | ReadOnly => (400, "repository_exception"),
        Unavailable(_) | CalledOff | Unreadable(_) => (503, "repository_exception"),
        _ => (500, "repository_exception"),
    };
    Error::new(status, kind, format!("[{repository}] {error}"))
}

fn invalid_request(error: ValidationError) -> Error {
    let kind = match error {
        ValidationError::RepositoryName { .. } => "repository_exception",
        ValidationError::SnapshotName { .. } => "invalid_snapshot_name_exception",
        ValidationError::MetadataTooLarge => return Error::validation(error),
    };
    Error::new(400, kind, error.to_string())
}

fn store_failure(error: StoreError) -> Error {
    match error {
        StoreError::NotFound => Error::resource_not_found("the object has been deleted"),
        other => crate::admin::refusal("", other),
    }
}

fn time_text(time: Timestamp) -> String {
    format!("{time:.3}")
}

fn time_of(text: Option<&String>) -> Option<Timestamp> {
    text?.parse().ok()
}
