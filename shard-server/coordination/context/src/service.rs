//! What a node's services have in common: calling the same service on other nodes, and acting for
//! a caller with limited rights.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::{BoxFuture, join_all};
use sakuin_cluster::PodName;
use sakuin_dsl::{Error, Result};
use sakuin_state::Permit;
use sakuin_transport::{CallError, Handle, RequestId};

use crate::NodeContext;

const BROADCAST_TIMEOUT: Duration = Duration::from_secs(10);

/// One part of a node's work, such as searching or writing documents.
pub trait NodeService: Sized + Send + Sync + 'static {
    fn context(&self) -> &NodeContext;

    /// A copy that shares this one's data. Its context, and every service that it holds, must get
    /// `permit`, or a caller's rights would go unchecked there.
    fn clone_with_permit(&self, permit: Option<&Permit>) -> Self;

    /// This service for a request that holds `permit`, or with `None` for one that needs none.
    fn with_permit(self: &Arc<Self>, permit: Option<&Permit>) -> Arc<Self> {
        if permit.is_none() && self.context().permit().is_none() {
            return Arc::clone(self);
        }
        Arc::new(self.clone_with_permit(permit))
    }

    /// Has `pod` answer `call`. A call to this node takes no network hop. Dropping the future
    /// cancels the handler.
    fn call<C: Handle<Service = Self>>(
        self: &Arc<Self>,
        pod: &PodName,
        call: C,
        timeout: Duration,
    ) -> BoxFuture<'static, Result<C::Reply, CallError>> {
        if pod != self.context().name() {
            return self.context().call_peer(pod, &call, timeout);
        }
        // A handler sees the same here as it would on a peer.
        let service = self.with_permit(None);
        Box::pin(async move {
            let reply = tokio::time::timeout(timeout, call.handle(service)).await;
            reply.map_err(|_| CallError::TimedOut(timeout))
        })
    }

    /// Sends `call` to every live node, and returns the replies of those that give one.
    fn broadcast<C: Handle<Service = Self> + Clone>(
        self: &Arc<Self>,
        call: C,
    ) -> impl Future<Output = BTreeMap<PodName, C::Reply>> + Send {
        async move {
            let context = self.context();
            let asked = context.live_pods().into_iter().map(|pod| {
                let reply = self.call(&pod, call.clone(), BROADCAST_TIMEOUT);
                async move { context.while_live(&pod, reply).await?.ok().map(|reply| (pod, reply)) }
            });
            let asked: Vec<_> = asked.collect();
            join_all(asked).await.into_iter().flatten().collect()
        }
    }

    /// Runs writes that belong together to their end, even if the client goes away.
    fn to_completion<T: Send + 'static, F>(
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
