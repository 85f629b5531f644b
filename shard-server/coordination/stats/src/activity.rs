//! What each node has done since it started. Two readings give the cluster's rates.

use std::collections::BTreeMap;
use std::sync::Arc;

use sakuin_cluster::PodName;
use sakuin_context::NodeService;
use sakuin_telemetry::Distribution;
use sakuin_transport::{Call, Handle};
use serde::{Deserialize, Serialize};

use crate::{RequestKind, RequestOutcome, StatsService};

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

impl StatsService {
    /// Of the nodes that answer.
    pub async fn activity(self: &Arc<Self>) -> BTreeMap<PodName, Activity> {
        self.broadcast(ReadActivity).await
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ReadActivity;

impl Call for ReadActivity {
    const NAME: &'static str = "admin.activity";
    type Reply = Activity;
}

impl Handle for ReadActivity {
    type Service = StatsService;

    async fn handle(self, service: Arc<StatsService>) -> Activity {
        let (traffic, writes) = (&service.counters.requests, service.counters.documents.total());
        let count = |outcome| RequestKind::ALL.iter().map(|it| traffic.count(*it, outcome)).sum();
        Activity {
            uptime_millis: service.info.started.elapsed().as_millis() as u64,
            documents_written: writes.indexed + writes.deleted,
            rejected: count(RequestOutcome::Rejected),
            failed: count(RequestOutcome::ServerError),
            durations: RequestKind::ALL
                .map(|it| (it.as_str().into(), traffic.durations(it)))
                .into(),
        }
    }
}
