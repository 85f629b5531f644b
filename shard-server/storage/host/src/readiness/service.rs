//! Takes pods that cannot be reached out of the Service, by the [`rules`](super::rules).
//!
//! The pods do it themselves, since the operator may have been on the node that stopped. Only a
//! kubelet ever makes a pod ready, so no mark outlasts its cause.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use sakuin_cluster_store::{PodList, StoreError};
use tokio::time::{sleep, timeout};

use super::rules::Step;
use crate::Host;
use crate::liveness::Contact;

/// Pods take turns this far apart, so that in a large pool one of them writes and not all.
const TURN: Duration = Duration::from_millis(500);
const MAX_TURNS: usize = 5;
const WRITE_TIMEOUT: Duration = Duration::from_secs(2);
/// A pod that has had no API server may have had no network. This is long enough to hear from its
/// peers again before it blames them.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(3);

impl Host {
    pub(crate) async fn remove_unreachable_pods(self: Arc<Self>) {
        let (mut objects, mut contacts) = (self.store.changes(), self.liveness.contacts());
        let mut has_waited = false;
        // Until its probe has failed, a live kubelet puts these back. They are marked again at once.
        let mut marked = BTreeSet::new();
        loop {
            marked.retain(|pod| contacts.borrow().get(pod) == Some(&Contact::Lost));
            let roster = self.store.pod_list();
            let view = self.service_view(&roster).filter(|_| !self.leaving.is_cancelled());
            let Some((step, view)) = view.and_then(|view| Some((view.next_step()?, view))) else {
                has_waited = false;
                // Both senders live as long as `self`.
                tokio::select! {
                    _ = objects.changed() => {}
                    _ = contacts.changed() => {}
                }
                continue;
            };
            let is_news = view.lost().any(|peer| !marked.contains(&peer.name));
            if view.me.reaches.is_none() && is_news && !has_waited {
                sleep(TURN * (view.turn() + 1).min(MAX_TURNS) as u32).await;
                has_waited = true;
                continue;
            }
            self.take_step(&roster, &step).await;
            if let Step::Mark(pod) = step {
                marked.insert(pod);
            }
        }
    }

    async fn take_step(&self, roster: &PodList, step: &Step) {
        let write = async {
            match step {
                Step::Report(reaches) => roster.report(*reaches).await,
                Step::Mark(pod) => roster.mark_unreachable(pod).await,
            }
        };
        let late = |_| StoreError::Unavailable("it did not answer in time".into());
        match (timeout(WRITE_TIMEOUT, write).await.map_err(late).flatten(), step) {
            (Ok(()), Step::Mark(pod)) => tracing::warn!(%pod, "took a pod out of the Service"),
            (Ok(()), Step::Report(_)) => {}
            // The watch brings the other write.
            (Err(StoreError::Conflict | StoreError::NotFound | StoreError::Throttled), _) => {
                sleep(TURN).await;
            }
            (Err(error), _) => {
                tracing::warn!(?step, %error, "cannot record which pods are unreachable");
                sleep(PAUSE_AFTER_FAILURE).await;
            }
        }
    }
}
