//! Changes the cluster's metadata for REST requests and dynamic mapping: indices, mappings, settings,
//! aliases, templates and data streams. Each change is a write to the state store, which is
//! acknowledged once every live node sees it.

mod acknowledge;
mod aliases;
mod backing;
mod capacity;
mod definition;
mod indices;
mod new_fields;
mod rollover;
mod routing_epochs;
mod settings;
mod streams;
mod templates;
mod write_barrier;

use std::sync::Arc;

use sakuin_cluster_store::{Batches, ClusterStore};
use sakuin_context::dispatch::ToPrimaries;
use sakuin_context::{NodeContext, NodeService};
use sakuin_state::Permit;
use sakuin_stats::StatsService;
use sakuin_transport::{AnswersCalls, CallVisitor, Handlers};

pub use self::acknowledge::{Change, applied_in_part};
pub use self::aliases::{AliasAction, AliasEdits};
pub use self::indices::{CONCURRENT_WRITES, Created};
use self::new_fields::FieldRequest;
pub use self::rollover::{Rollover, RolloverOutcome};
use self::routing_epochs::KnownEpochs;
pub use self::templates::Simulation;

/// Creates, changes and deletes indices, aliases, templates and data streams.
pub struct MetadataService {
    context: NodeContext,
    store: ClusterStore,
    stats: Arc<StatsService>,
    new_fields: Arc<Batches<FieldRequest>>,
    known_epochs: Arc<KnownEpochs>,
}

impl MetadataService {
    /// Starts answering other nodes.
    pub fn start(
        context: NodeContext,
        store: ClusterStore,
        stats: Arc<StatsService>,
        handlers: &mut Handlers,
    ) -> Arc<Self> {
        let service = Arc::new(Self {
            context,
            store,
            stats,
            new_fields: Arc::default(),
            known_epochs: Arc::default(),
        });
        handlers.add_service(&service);
        service
    }
}

impl NodeService for MetadataService {
    fn context(&self) -> &NodeContext {
        &self.context
    }

    fn clone_with_permit(&self, permit: Option<&Permit>) -> Self {
        Self {
            context: self.context.with_permit(permit),
            store: self.store.clone(),
            stats: self.stats.with_permit(permit),
            new_fields: self.new_fields.clone(),
            known_epochs: self.known_epochs.clone(),
        }
    }
}

impl AnswersCalls for MetadataService {
    fn visit_calls(visitor: &mut impl CallVisitor<Self>) {
        visitor.visit::<acknowledge::Confirm>();
        visitor.visit::<ToPrimaries<write_barrier::Barrier>>();
    }
}
