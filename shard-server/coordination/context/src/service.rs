//! The `NodeService` trait: how a service calls its counterpart on other nodes, and how it is
//! limited to a caller's rights.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::{BoxFuture, join_all};
use sakuin_cluster::PodName;
use sakuin_dsl::{Error, Result};
use sakuin_state::Authorization;
use sakuin_transport::{CallError, Handle, RequestId};

use crate::NodeContext;

const BROADCAST_TIMEOUT: Duration = Duration::from_secs(10);

/// One part of a node's work, such as searching or writing documents.
pub trait NodeService: Sized + Send + Sync + 'static {
    fn context(&self) -> &NodeContext;

    /// A clone that shares this service's data. It must pass `authorization` to its context and to
    /// every service that it holds, or the caller's rights would go unchecked there.
    fn clone_with_authorization(&self, authorization: Option<&Authorization>) -> Self;

    /// This service, limited to the rights in `authorization`. With `None`, it checks no rights.
    fn with_authorization(self: &Arc<Self>, authorization: Option<&Authorization>) -> Arc<Self> {
        if authorization.is_none() && self.context().authorization().is_none() {
            return Arc::clone(self);
        }
        Arc::new(self.clone_with_authorization(authorization))
    }

    /// Sends `call` to `pod`. A call to this node skips the network. Dropping the future cancels
    /// the handler.
    fn call<C: Handle<Service = Self>>(
        self: &Arc<Self>,
        pod: &PodName,
        call: C,
        timeout: Duration,
    ) -> BoxFuture<'static, Result<C::Reply, CallError>> {
        if pod != self.context().name() {
            return self.context().call_peer(pod, &call, timeout);
        }
        // A peer's handler runs without the caller's rights, so a local one does too.
        let service = self.with_authorization(None);
        Box::pin(async move {
            let reply = tokio::time::timeout(timeout, call.handle(service)).await;
            reply.map_err(|_| CallError::TimedOut(timeout))
        })
    }

    /// Sends `call` to every live node, and returns the replies. Nodes that fail are left out.
    fn broadcast<C: Handle<Service = Self> + Clone>(
        self: &Arc<Self>,
        call: C,
    ) -> impl Future<Output = BTreeMap<PodName, C::Reply>> + Send {
        async move {
            let context = self.context();
            let replies = context.live_pods().into_iter().map(|pod| {
                let reply = self.call(&pod, call.clone(), BROADCAST_TIMEOUT);
                async move { context.while_live(&pod, reply).await?.ok().map(|reply| (pod, reply)) }
            });
            let replies: Vec<_> = replies.collect();
            join_all(replies).await.into_iter().flatten().collect()
        }
    }

    /// Runs a sequence of writes in a task of its own, so that a client that disconnects cannot
    /// cancel it halfway.
    fn run_to_completion<T: Send + 'static, F>(
        self: &Arc<Self>,
        writes: impl FnOnce(Arc<Self>) -> F,
    ) -> impl Future<Output = Result<T>> + Send
    where
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let writes: BoxFuture<'static, _> = Box::pin(writes(Arc::clone(self)));
        async move {
            let task = tokio::spawn(RequestId::current().scope(writes));
            task.await.map_err(|error| Error::internal(error.to_string()))?
        }
    }
}
