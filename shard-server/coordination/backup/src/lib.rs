//! Snapshot and restore: repositories, snapshots, schedules and restores.
//!
//! A request for a snapshot only writes a resource to the state store. The snapshot controller, on
//! one pod, then runs it, and another pod can resume it if that one fails. A snapshot is complete
//! only if the repository's catalog says so.

mod controller;
mod create;
mod errors;
mod expiry;
mod listing;
mod repositories;
mod restore;
mod schedules;
mod snapshots;

use std::sync::Arc;

use jiff::Timestamp;
use sakuin_cluster_store::ClusterStore;
use sakuin_context::{NodeContext, NodeService};
use sakuin_metadata::MetadataService;
use sakuin_state::Authorization;
use sakuin_transport::{AnswersCalls, CallVisitor, Handlers};

use self::errors::{invalid_request, repository_error, resource_error};
pub use self::errors::{repository_missing, snapshot_missing};
pub use self::listing::{SnapshotInfo, SnapshotState};
pub use self::repositories::RepositoryHandle;
pub use self::restore::{RepositorySource, RestoreRequest};

/// Takes, lists, deletes and restores snapshots.
pub struct BackupService {
    context: NodeContext,
    store: ClusterStore,
    metadata: Arc<MetadataService>,
    access: Arc<sakuin_snapshot::RepositoryAccess>,
}

impl BackupService {
    /// Registers the handlers of calls from other nodes, and starts the snapshot controller.
    pub fn start(
        context: NodeContext,
        store: ClusterStore,
        metadata: Arc<MetadataService>,
        access: Arc<sakuin_snapshot::RepositoryAccess>,
        handlers: &mut Handlers,
    ) -> Arc<Self> {
        let service = Arc::new(Self { context, store, metadata, access });
        handlers.add_service(&service);
        service.context.spawn(Arc::clone(&service).run_controller());
        service
    }
}

impl NodeService for BackupService {
    fn context(&self) -> &NodeContext {
        &self.context
    }

    fn clone_with_authorization(&self, authorization: Option<&Authorization>) -> Self {
        Self {
            context: self.context.with_authorization(authorization),
            store: self.store.clone(),
            metadata: self.metadata.with_authorization(authorization),
            access: self.access.clone(),
        }
    }
}

impl AnswersCalls for BackupService {
    fn visit_calls(visitor: &mut impl CallVisitor<Self>) {
        visitor.visit::<repositories::RefreshResource>();
        visitor.visit::<repositories::VerifyRepository>();
        visitor.visit::<create::SaveShard>();
    }
}

fn format_time(time: Timestamp) -> String {
    format!("{time:.3}")
}

fn parse_time(text: Option<&String>) -> Option<Timestamp> {
    text?.parse().ok()
}
