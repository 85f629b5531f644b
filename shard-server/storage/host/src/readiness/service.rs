//! Removes unreachable pods from the Kubernetes Service by marking them not ready, following the
//! [`rules`](super::rules).
//!
//! The pods do this themselves, since the operator may have been on the machine that stopped. Only
//! a kubelet ever makes a pod ready, so no mark outlasts its cause.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use sakuin_cluster_store::{PodList, StoreError};
use tokio::time::{sleep, timeout};

use super::rules::Step;
use crate::Host;
use crate::failure_detector::Connectivity;

/// Pods stagger their writes by this much, so that in a large pool only one of them writes.
const STAGGER: Duration = Duration::from_millis(500);
const MAX_STAGGER_STEPS: usize = 5;
const WRITE_TIMEOUT: Duration = Duration::from_secs(2);
/// A pod that could not reach the API server may have had no network at all. This is long enough to
/// hear from its peers again before it marks them.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(3);

impl Host {
    pub(crate) async fn remove_unreachable_pods(self: Arc<Self>) {
        let (mut objects, mut connectivity) =
            (self.store.changes(), self.failure_detector.connectivity());
        let mut has_waited = false;
        // A live kubelet makes these pods ready again until their probe fails, so they are marked
        // again with no delay.
        let mut marked = BTreeSet::new();
        loop {
            marked.retain(|pod| connectivity.borrow().get(pod) == Some(&Connectivity::Lost));
            let pod_list = self.store.pod_list();
            let view = self.service_view(&pod_list).filter(|_| !self.shutting_down.is_cancelled());
            let Some((step, view)) = view.and_then(|view| Some((view.next_step()?, view))) else {
                has_waited = false;
                // Both senders live as long as `self`.
                tokio::select! {
                    _ = objects.changed() => {}
                    _ = connectivity.changed() => {}
                }
                continue;
            };
            let has_newly_lost = view.lost().any(|peer| !marked.contains(&peer.name));
            if view.me.reaches.is_none() && has_newly_lost && !has_waited {
                sleep(STAGGER * (view.report_order() + 1).min(MAX_STAGGER_STEPS) as u32).await;
                has_waited = true;
                continue;
            }
            self.take_step(&pod_list, &step).await;
            if let Step::MarkNotReady(pod) = step {
                marked.insert(pod);
            }
        }
    }

    async fn take_step(&self, pod_list: &PodList, step: &Step) {
        let write = async {
            match step {
                Step::ReportReachable(reaches) => pod_list.report(*reaches).await,
                Step::MarkNotReady(pod) => pod_list.mark_unreachable(pod).await,
            }
        };
        let late = |_| StoreError::Unavailable("it did not answer in time".into());
        match (timeout(WRITE_TIMEOUT, write).await.map_err(late).flatten(), step) {
            (Ok(()), Step::MarkNotReady(pod)) => {
                tracing::warn!(%pod, "took a pod out of the Service")
            }
            (Ok(()), Step::ReportReachable(_)) => {}
            // The watch will deliver the conflicting write.
            (Err(StoreError::Conflict | StoreError::NotFound | StoreError::Throttled), _) => {
                sleep(STAGGER).await;
            }
            (Err(error), _) => {
                tracing::warn!(?step, %error, "cannot record which pods are unreachable");
                sleep(PAUSE_AFTER_FAILURE).await;
            }
        }
    }
}
