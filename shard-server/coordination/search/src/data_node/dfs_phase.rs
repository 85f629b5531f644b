//! The DFS phase of `dfs_query_then_fetch` on a data node: sums its shards' term statistics.

use std::sync::Arc;

use sakuin_engine::search::{SearchControl, Searcher};
use sakuin_plan::Statistics;
use sakuin_transport::Handle;

use super::{engine_error, pod_answer, run_cancellable};
use crate::SearchService;
use crate::messages::{DfsCall, PodReply, ShardError, ShardRef};

impl Handle for DfsCall {
    type Service = SearchService;

    async fn handle(self, service: Arc<SearchService>) -> PodReply<Statistics> {
        let work = move |service: &SearchService, control: &SearchControl| {
            let (mut sum, mut failures) = (Statistics::default(), Vec::new());
            for shard in &self.0.shards {
                match self.statistics(service, shard, control) {
                    Ok(statistics) => sum.merge(statistics),
                    Err(error) => failures.push((shard.ordinal, error)),
                }
            }
            (sum, failures)
        };
        let (sum, failures) = run_cancellable(&service, work).await?;
        Ok(pod_answer(&service, sum, failures, 0))
    }
}

impl DfsCall {
    fn statistics(
        &self,
        service: &SearchService,
        shard: &ShardRef,
        control: &SearchControl,
    ) -> Result<Statistics, ShardError> {
        let (list_view, search) = self.0.open(service, shard)?;
        let rescorers = search.query.rescore.iter().map(|rescore| &rescore.plan);
        let plans: Vec<_> = rescorers.chain([&search.query.plan]).collect();
        Ok(Searcher::new(list_view.view(), control, None)
            .statistics(&plans)
            .map_err(engine_error)?)
    }
}
