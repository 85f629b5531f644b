//! Snapshots and restores.
//!
//! Whoever asks for one only writes an object. One pod, the steward, takes it up, and any other
//! can go on where that one stopped. The repository alone says which snapshots are complete.

mod repositories;
mod restore;
mod schedules;
mod shards;
mod snapshots;
mod steward;
mod taking;
mod writing;

use std::sync::Arc;

use jiff::Timestamp;
use sakuin_cluster_store::{ClusterStore, StoreError};
use sakuin_context::{NodeContext, NodeService};
use sakuin_dsl::Error;
use sakuin_metadata::MetadataService;
use sakuin_snapshot::ValidationError;
use sakuin_state::Permit;
use sakuin_transport::{AnswersCalls, CallVisitor, Handlers};

pub use self::repositories::{Shelf, repository_missing};
pub use self::restore::{RepositorySource, Restore};
pub use self::snapshots::{Listed, SnapshotState, snapshot_missing};

/// Takes, lists, deletes and restores snapshots.
pub struct BackupService {
    context: NodeContext,
    store: ClusterStore,
    metadata: Arc<MetadataService>,
    access: Arc<sakuin_snapshot::RepositoryAccess>,
}

impl BackupService {
    /// Starts answering other nodes, and the snapshot controller.
    pub fn start(
        context: NodeContext,
        store: ClusterStore,
        metadata: Arc<MetadataService>,
        access: Arc<sakuin_snapshot::RepositoryAccess>,
        handlers: &mut Handlers,
    ) -> Arc<Self> {
        let service = Arc::new(Self { context, store, metadata, access });
        handlers.add_service(&service);
        service.context.spawn(Arc::clone(&service).tend_backups());
        service
    }
}

impl NodeService for BackupService {
    fn context(&self) -> &NodeContext {
        &self.context
    }

    fn clone_with_permit(&self, permit: Option<&Permit>) -> Self {
        Self {
            context: self.context.with_permit(permit),
            store: self.store.clone(),
            metadata: self.metadata.with_permit(permit),
            access: self.access.clone(),
        }
    }
}

impl AnswersCalls for BackupService {
    fn visit_calls(visitor: &mut impl CallVisitor<Self>) {
        visitor.visit::<repositories::Notice>();
        visitor.visit::<repositories::Probe>();
        visitor.visit::<shards::SaveShard>();
    }
}

/// What a client is told of a repository's failure. Only a 503 is worth another attempt.
pub(crate) fn blame(repository: &str, error: sakuin_snapshot::Error) -> Error {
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
        other => sakuin_context::store_error("", other),
    }
}

fn time_text(time: Timestamp) -> String {
    format!("{time:.3}")
}

fn time_of(text: Option<&String>) -> Option<Timestamp> {
    text?.parse().ok()
}
