//! Drives a reshard: has the target shards catch up from the source shards' logs, pauses writes,
//! and switches the index over. The operator plans a reshard, and `sakuin_host` builds the target
//! shards.

mod catch_up;
mod driver;
mod source_calls;

use std::sync::Arc;

use sakuin_cluster_store::ClusterStore;
use sakuin_context::{NodeContext, NodeService};
use sakuin_state::Authorization;
use sakuin_transport::{AnswersCalls, CallVisitor, Handlers};

/// This node's part in reshards. No client calls it.
pub struct ReshardService {
    context: NodeContext,
    store: ClusterStore,
}

impl ReshardService {
    /// Registers the handlers of calls from other nodes, and starts the reshard driver.
    pub fn start(context: NodeContext, store: ClusterStore, handlers: &mut Handlers) -> Arc<Self> {
        let service = Arc::new(Self { context, store });
        handlers.add_service(&service);
        service.context.spawn(Arc::clone(&service).drive_reshards());
        service
    }
}

impl NodeService for ReshardService {
    fn context(&self) -> &NodeContext {
        &self.context
    }

    fn clone_with_authorization(&self, authorization: Option<&Authorization>) -> Self {
        Self { context: self.context.with_authorization(authorization), store: self.store.clone() }
    }
}

impl AnswersCalls for ReshardService {
    fn visit_calls(visitor: &mut impl CallVisitor<Self>) {
        visitor.visit::<catch_up::CatchUp>();
        visitor.visit::<source_calls::Pause>();
        visitor.visit::<source_calls::ReadLog>();
    }
}
