//! The DFS phase of `dfs_query_then_fetch` on the coordinator: sums the term statistics of all the
//! shards, so that they score as a single shard would.

use std::sync::Arc;

use sakuin_plan::Statistics;

use super::{CompiledSearch, CostClass, Failures, Phase, SearchScope, fan_out};
use crate::SearchService;
use crate::merge::ShardOrdinal;
use crate::messages::DfsCall;

/// Gathers the statistics into `compiled`. Returns the shards for which no copy replied.
pub(super) async fn run_dfs_phase(
    service: &Arc<SearchService>,
    scope: &mut SearchScope,
    compiled: &mut CompiledSearch,
) -> Failures {
    let mut round = DfsRound { compiled, statistics: Statistics::default() };
    let failed = fan_out(service, scope, &mut round, compiled.ordinals.clone()).await;
    Arc::make_mut(&mut compiled.params).statistics = Some(round.statistics);
    failed
}

struct DfsRound<'a> {
    compiled: &'a CompiledSearch,
    statistics: Statistics,
}

impl Phase for DfsRound<'_> {
    type Answer = Statistics;
    type Call = DfsCall;
    const NAME: &'static str = "dfs";

    fn cost_class(&self) -> CostClass {
        CostClass::Light
    }

    fn call(&self, scope: &SearchScope, ordinals: &[ShardOrdinal], _: bool) -> DfsCall {
        DfsCall(scope.shard_requests(ordinals, |target| self.compiled.searches[target].clone()))
    }

    fn accept(&mut self, _: &mut SearchScope, answer: Statistics) {
        self.statistics.merge(answer);
    }
}
