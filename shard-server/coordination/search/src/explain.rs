//! `_explain`: why one document does or does not match a query, as a search sees it.

use std::sync::Arc;

use futures::future::BoxFuture;
use sakuin_dsl::query::AutomatonCache;
use sakuin_dsl::search::SearchRequest;
use sakuin_dsl::{Error, Result};
use sakuin_engine::search::{SearchControl, Searcher};
use sakuin_plan::{Explanation, Plan};
use sakuin_state::{Access, Index, IndexOptions, route};
use sakuin_transport::{Call, Handle};
use serde::{Deserialize, Serialize};

use crate::coordinator::{
    CostClass, IndexAliases, Phase, SearchScope, SearchShard, bind, fan_out, resolve_lookups,
};
use crate::data_node::{WithMapping, engine_error, pod_answer, run_cancellable};
use crate::merge::ShardOrdinal;
use crate::messages::{PodReply, ShardError, ShardRequests};
use crate::{Preference, SearchService};

#[derive(Serialize, Deserialize)]
pub struct ExplainedDoc {
    /// `None` if the document does not match.
    pub explanation: Option<Explanation>,
    pub versioning: sakuin_engine::segment::Versioning,
    pub routing: Option<String>,
    /// The source as it was indexed, before the mapping's `_source` filters.
    pub source: Vec<u8>,
}

impl SearchService {
    /// Returns the index that `name` resolves to, and the explanation if it has the document.
    pub fn explain<'a>(
        self: &'a Arc<Self>,
        name: &'a str,
        id: &'a str,
        routing: Option<&'a str>,
        preference: Preference,
        request: &'a SearchRequest,
    ) -> BoxFuture<'a, Result<(Arc<Index>, Option<ExplainedDoc>)>> {
        Box::pin(async move {
            let searched = || self.context.state().resolve(name, &IndexOptions::OPEN);
            resolve_lookups(self, request, searched).await?;
            self.context.await_current_routing(name, &IndexOptions::OPEN).await?;
            let state = self.context.state();
            let destination = state
                .destination(name, Access::Read)?
                .ok_or_else(|| Error::index_not_found(name))?;
            let (index, (shard, _)) =
                (Arc::clone(destination.index), route(&destination, id, routing)?);
            let mut scope =
                SearchScope::new(state.resolve(name, &IndexOptions::OPEN)?, Some(&[]), preference);
            scope.targets.retain(|target| target.index.meta.uuid == index.meta.uuid);
            scope.shards.push(SearchShard::new(0, index.meta.key(shard)));
            let patterns = AutomatonCache::default();
            let bound = bind(
                self,
                &scope,
                request,
                sakuin_host::now_ms() as i64,
                &IndexAliases::new(self.context.state()),
                &patterns,
            )?
            .pop();
            let bound = bound
                .ok_or_else(|| Error::index_not_found(name))?
                .map_err(|error| index.annotate_error(error))?;

            let mut round = ExplainRound { id, plan: Arc::new(bound.query.plan), found: None };
            match fan_out(self, &mut scope, &mut round, vec![0]).await.pop() {
                Some((_, failure)) => Err(index.annotate_error(failure.error)),
                None => Ok((index, round.found)),
            }
        })
    }
}

struct ExplainRound<'a> {
    id: &'a str,
    plan: Arc<Plan>,
    found: Option<ExplainedDoc>,
}

impl Phase for ExplainRound<'_> {
    type Answer = Option<ExplainedDoc>;
    type Call = ExplainCall;
    const NAME: &'static str = "explain";

    fn cost_class(&self) -> CostClass {
        CostClass::Light
    }

    fn call(&self, scope: &SearchScope, ordinals: &[ShardOrdinal], _: bool) -> ExplainCall {
        ExplainCall {
            shards: scope.shard_requests(ordinals, |_| Some(Arc::clone(&self.plan))),
            id: self.id.to_owned(),
        }
    }

    fn accept(&mut self, _: &mut SearchScope, answer: Option<ExplainedDoc>) {
        self.found = answer;
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct ExplainCall {
    shards: ShardRequests<Plan>,
    id: String,
}

impl Call for ExplainCall {
    const NAME: &'static str = "search.explain";
    type Reply = PodReply<Option<ExplainedDoc>>;
}

impl Handle for ExplainCall {
    type Service = SearchService;

    async fn handle(self, service: Arc<SearchService>) -> Self::Reply {
        let found =
            run_cancellable(&service, move |service, control| self.explain(service, control))
                .await??;
        Ok(pod_answer(&service, found, Vec::new(), 0))
    }
}

impl ExplainCall {
    fn explain(
        &self,
        service: &SearchService,
        control: &SearchControl,
    ) -> Result<Option<ExplainedDoc>, ShardError> {
        let Some(shard) = self.shards.shards.first() else { return Ok(None) };
        let (list_view, plan) = self.shards.open(service, shard)?;
        let view = list_view.view();
        let read = || -> sakuin_engine::search::Result<_> {
            let Some(doc) = view.find(&self.id)? else { return Ok(None) };
            let stored = view.stored(doc)?;
            let stored = stored.doc()?;
            Ok(Some(ExplainedDoc {
                explanation: Searcher::new(view, control, None)
                    .with_mapping_of(service, &shard.key)
                    .explain(plan, doc)?,
                versioning: view.versioning(doc)?,
                routing: stored.routing.map(Into::into),
                source: stored.source.to_vec(),
            }))
        };
        Ok(read().map_err(engine_error)?)
    }
}
