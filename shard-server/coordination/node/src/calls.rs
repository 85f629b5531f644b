//! Calls between the nodes of a cluster. A call to this node takes no network hop.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::FutureExt;
use futures::future::{BoxFuture, ready};
use sakuin_cluster::PodName;
use sakuin_transport::{Call, CallError, Handlers, decode};

use crate::Node;

/// How a node answers a call. It runs on the tokio workers, so CPU work goes to a pool, and it is
/// dropped if the caller goes away, so work that must finish is spawned.
pub(crate) trait Handle: Call {
    fn handle(self, node: Arc<Node>) -> impl Future<Output = Self::Reply> + Send + 'static;
}

/// The table that each module adds its calls to.
pub(crate) struct Calls(Vec<Kind>);

struct Kind {
    install: fn(&mut Handlers, Arc<Node>),
    decode: fn(&Bytes),
    #[cfg(test)]
    pin: fn(&mut sakuin_golden::Golden),
}

impl Calls {
    pub(crate) fn all() -> Self {
        let mut calls = Self(Vec::new());
        crate::admin::register(&mut calls);
        crate::search::register(&mut calls);
        crate::documents::register(&mut calls);
        crate::tasks::register(&mut calls);
        crate::reshard::register(&mut calls);
        crate::backup::register(&mut calls);
        crate::host::register(&mut calls);
        calls
    }

    pub(crate) fn add<C: Handle>(&mut self) {
        self.0.push(Kind {
            install: |handlers, node| handlers.add(move |call: C| call.handle(Arc::clone(&node))),
            decode: |message| drop((decode::<C>(message), decode::<C::Reply>(message))),
            #[cfg(test)]
            pin: |golden| {
                golden.postcard::<C>(C::NAME);
                golden.postcard::<C::Reply>(&format!("{} reply", C::NAME));
            },
        });
    }

    pub(crate) fn handlers(&self, node: &Arc<Node>) -> Handlers {
        let mut handlers = Handlers::new(node.name().as_str());
        self.0.iter().for_each(|kind| (kind.install)(&mut handlers, Arc::clone(node)));
        handlers
    }

    #[cfg(test)]
    pub(crate) fn pin(&self, golden: &mut sakuin_golden::Golden) {
        self.0.iter().for_each(|kind| (kind.pin)(golden));
    }

    /// For fuzzing: reads a message as every call and every reply.
    pub(crate) fn decode_as_each(&self, message: &Bytes) {
        self.0.iter().for_each(|kind| (kind.decode)(message));
    }
}

impl Node {
    /// Has `pod` answer `call`. Dropping the future cancels the handler.
    pub(crate) fn call<C: Handle>(
        self: &Arc<Self>,
        pod: &PodName,
        call: C,
        timeout: Duration,
    ) -> BoxFuture<'static, Result<C::Reply, CallError>> {
        if pod != self.name() {
            return self.call_peer(pod, &call, timeout);
        }
        // A handler sees the same here as it would on a peer.
        let node = self.with_permit(None);
        Box::pin(async move {
            let reply = tokio::time::timeout(timeout, call.handle(node)).await;
            reply.map_err(|_| CallError::TimedOut(timeout))
        })
    }

    /// Like [`Self::call`], but always over the network, so the caller keeps `call` for a retry.
    pub(crate) fn call_peer<C: Call>(
        &self,
        pod: &PodName,
        call: &C,
        timeout: Duration,
    ) -> BoxFuture<'static, Result<C::Reply, CallError>> {
        match self.state().cluster.members.get(pod) {
            Some(member) => self.client.call(member.peer, pod.as_str(), call, timeout),
            None => ready(Err(CallError::NoAddress)).boxed(),
        }
    }
}
