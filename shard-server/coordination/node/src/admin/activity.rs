//! What each node has done since it started. Two readings give the cluster's rates.

use std::collections::BTreeMap;
use std::sync::Arc;

use sakuin_cluster::PodName;
use sakuin_telemetry::Distribution;
use sakuin_transport::Call;
use serde::{Deserialize, Serialize};

use crate::calls::Handle;
use crate::{Node, RequestKind, RequestOutcome};

#[derive(Serialize, Deserialize)]
pub struct Activity {
    pub uptime_millis: u64,
    pub documents_written: u64,
    /// Requests that got a 429.
    pub rejected: u64,
    /// Requests that got a 5xx.
    pub failed: u64,
    /// By the kind of request.
    pub durations: BTreeMap<String, Distribution>,
}

impl Node {
    /// Of the nodes that answer.
    pub async fn activity(self: &Arc<Self>) -> BTreeMap<PodName, Activity> {
        self.ask_all(ReadActivity).await
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct ReadActivity;

impl Call for ReadActivity {
    const NAME: &'static str = "admin.activity";
    type Reply = Activity;
}

impl Handle for ReadActivity {
    async fn handle(self, node: Arc<Node>) -> Activity {
        let (traffic, writes) = (&node.traffic, node.documents.counters.total());
        let count = |outcome| RequestKind::ALL.iter().map(|it| traffic.count(*it, outcome)).sum();
        Activity {
            uptime_millis: node.started.elapsed().as_millis() as u64,
            documents_written: writes.indexed + writes.deleted,
            rejected: count(RequestOutcome::Rejected),
            failed: count(RequestOutcome::ServerError),
            durations: RequestKind::ALL
                .map(|it| (it.as_str().into(), traffic.durations(it)))
                .into(),
        }
    }
}
