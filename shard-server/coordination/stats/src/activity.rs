//! Each node's request and write totals since it started. The console computes rates from two
//! readings.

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
    /// The totals of each node that answers.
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
        let (requests, writes) = (&service.counters.requests, service.counters.documents.total());
        let count = |outcome| RequestKind::ALL.iter().map(|it| requests.count(*it, outcome)).sum();
        Activity {
            uptime_millis: service.info.started.elapsed().as_millis() as u64,
            documents_written: writes.indexed + writes.deleted,
            rejected: count(RequestOutcome::Rejected),
            failed: count(RequestOutcome::ServerError),
            durations: RequestKind::ALL
                .map(|it| (it.as_str().into(), requests.durations(it)))
                .into(),
        }
    }
}
