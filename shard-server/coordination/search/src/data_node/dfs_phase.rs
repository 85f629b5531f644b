//! The first phase of `dfs_query_then_fetch` on a pod: adds up its shards' term statistics.

use std::sync::Arc;

use sakuin_context::pool_error;
use sakuin_engine::search::{Control, Searcher};
use sakuin_plan::Statistics;
use sakuin_transport::Handle;

use super::{answered, engine_error};
use crate::SearchService;
use crate::messages::{PodReply, ShardError, ShardRef, StatisticsCall};

impl Handle for StatisticsCall {
    type Service = SearchService;

    async fn handle(self, service: Arc<SearchService>) -> PodReply<Statistics> {
        let (pod, control) = (Arc::clone(&service), Control::new(None));
        let _cancel = control.cancellation().on_drop();
        let work = move || {
            let (mut sum, mut failures) = (Statistics::default(), Vec::new());
            for shard in &self.0.shards {
                match self.statistics(&pod, shard, &control) {
                    Ok(statistics) => sum.merge(statistics),
                    Err(error) => failures.push((shard.place, error)),
                }
            }
            (sum, failures)
        };
        let (sum, failures) =
            service.context.pools().search.try_run(work).await.map_err(pool_error)?;
        Ok(answered(&service, sum, failures, 0))
    }
}

impl StatisticsCall {
    fn statistics(
        &self,
        service: &SearchService,
        shard: &ShardRef,
        control: &Control,
    ) -> Result<Statistics, ShardError> {
        let (listed, search) = self.0.open(service, shard)?;
        let rescorers = search.query.rescore.iter().map(|rescore| &rescore.plan);
        let plans: Vec<_> = rescorers.chain([&search.query.plan]).collect();
        Ok(Searcher::new(listed.view(), control, None).statistics(&plans).map_err(engine_error)?)
    }
}
