//! The first phase of `dfs_query_then_fetch` on a pod: adds up its shards' term statistics.

use std::sync::Arc;

use sakuin_engine::search::{Control, Searcher};
use sakuin_plan::Statistics;

use super::{answered, engine_error};
use crate::Node;
use crate::calls::Handle;
use crate::search::messages::{PodReply, ShardError, ShardRef, StatisticsCall};

impl Handle for StatisticsCall {
    async fn handle(self, node: Arc<Node>) -> PodReply<Statistics> {
        let (pod, control) = (Arc::clone(&node), Control::new(None));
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
        let (sum, failures) = node.pools.search.try_run(work).await?;
        Ok(answered(&node, sum, failures, 0))
    }
}

impl StatisticsCall {
    fn statistics(
        &self,
        node: &Node,
        shard: &ShardRef,
        control: &Control,
    ) -> Result<Statistics, ShardError> {
        let (listed, search) = self.0.open(node, shard)?;
        let rescorers = search.query.rescore.iter().map(|rescore| &rescore.plan);
        let plans: Vec<_> = rescorers.chain([&search.query.plan]).collect();
        Ok(Searcher::new(listed.view(), control, None).statistics(&plans).map_err(engine_error)?)
    }
}
