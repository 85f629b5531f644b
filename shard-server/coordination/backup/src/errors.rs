//! Maps the errors of repositories and of backup resources to Elasticsearch's errors.

use sakuin_cluster_store::StoreError;
use sakuin_dsl::Error;
use sakuin_snapshot::ValidationError;

/// The client's error for a repository's failure. Only a 503 is worth a retry.
pub(crate) fn repository_error(repository: &str, error: sakuin_snapshot::Error) -> Error {
    use sakuin_snapshot::Error::{
        Cancelled, NameTaken, ReadOnly, Settings, Unavailable, Unreadable,
    };
    let (status, kind) = match error {
        NameTaken(_) => (400, "invalid_snapshot_name_exception"),
        Settings(_) | ReadOnly => (400, "repository_exception"),
        Unavailable(_) | Cancelled | Unreadable(_) => (503, "repository_exception"),
        _ => (500, "repository_exception"),
    };
    Error::new(status, kind, format!("[{repository}] {error}"))
}

pub(crate) fn invalid_request(error: ValidationError) -> Error {
    let kind = match error {
        ValidationError::RepositoryName { .. } => "repository_exception",
        ValidationError::SnapshotName { .. } => "invalid_snapshot_name_exception",
        ValidationError::MetadataTooLarge => return Error::validation(error),
    };
    Error::new(400, kind, error.to_string())
}

pub(crate) fn resource_error(error: StoreError) -> Error {
    match error {
        StoreError::NotFound => Error::resource_not_found("the object has been deleted"),
        other => sakuin_context::store_error("", other),
    }
}

pub fn repository_missing(name: &str) -> Error {
    Error::new(404, "repository_missing_exception", format!("[{name}] missing"))
}

pub fn snapshot_missing(repository: &str, name: &str) -> Error {
    Error::new(404, "snapshot_missing_exception", format!("[{repository}:{name}] is missing"))
}
