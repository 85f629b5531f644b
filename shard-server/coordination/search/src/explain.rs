//! `_explain`: why one document does or does not match a query, as a search sees it.

use std::sync::Arc;

use sakuin_context::pool_error;
use sakuin_dsl::query::AutomatonCache;
use sakuin_dsl::search::SearchRequest;
use sakuin_dsl::{Error, Result};
use sakuin_engine::search::{Control, Searcher};
use sakuin_plan::{Explanation, Plan};
use sakuin_state::{Access, Index, IndexOptions, route};
use sakuin_transport::{Call, Handle};
use serde::{Deserialize, Serialize};

use crate::coordinator::{Names, Phase, Scope, Shard, Weight, bind, resolve_lookups, scatter};
use crate::data_node::{answered, engine_error};
use crate::merge::Place;
use crate::messages::{PodReply, ShardError, Shards};
use crate::{Preference, SearchService, now_millis};

#[derive(Serialize, Deserialize)]
pub struct Explained {
    /// `None` if the document does not match.
    pub explanation: Option<Explanation>,
    pub versioning: sakuin_engine::segment::Versioning,
    pub routing: Option<String>,
    /// As it was indexed, whatever the mapping hides of it.
    pub source: Vec<u8>,
}

impl SearchService {
    /// The index that `name` stands for, and the explanation if it has the document.
    pub async fn explain(
        self: &Arc<Self>,
        name: &str,
        id: &str,
        routing: Option<&str>,
        preference: Preference,
        request: &SearchRequest,
    ) -> Result<(Arc<Index>, Option<Explained>)> {
        resolve_lookups(self, request).await?;
        let state = self.context.state();
        let destination =
            state.destination(name, Access::Read)?.ok_or_else(|| Error::index_not_found(name))?;
        let (index, (shard, _)) =
            (Arc::clone(destination.index), route(&destination, id, routing)?);
        let mut scope =
            Scope::new(state.resolve(name, &IndexOptions::OPEN)?, Some(&[]), preference);
        scope.targets.retain(|target| target.index.meta.uuid == index.meta.uuid);
        scope.shards.push(Shard::new(0, index.meta.key(shard)));
        let patterns = AutomatonCache::default();
        let bound = bind(
            self,
            &scope,
            request,
            now_millis(),
            &Names::new(self.context.state()),
            &patterns,
        )?
        .pop();
        let bound = bound
            .ok_or_else(|| Error::index_not_found(name))?
            .map_err(|error| index.blame(error))?;

        let mut round = ExplainRound { id, plan: Arc::new(bound.query.plan), found: None };
        match scatter(self, &mut scope, &mut round, vec![0]).await.pop() {
            Some((_, failure)) => Err(index.blame(failure.error)),
            None => Ok((index, round.found)),
        }
    }
}

struct ExplainRound<'a> {
    id: &'a str,
    plan: Arc<Plan>,
    found: Option<Explained>,
}

impl Phase for ExplainRound<'_> {
    type Answer = Option<Explained>;
    type Call = ExplainCall;
    const NAME: &'static str = "explain";

    fn weight(&self) -> Weight {
        Weight::Light
    }

    fn call(&self, scope: &Scope, places: &[Place], _: bool) -> ExplainCall {
        ExplainCall {
            shards: scope.describe(places, |_| Some(Arc::clone(&self.plan))),
            id: self.id.to_owned(),
        }
    }

    fn accept(&mut self, _: &mut Scope, answer: Option<Explained>) {
        self.found = answer;
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct ExplainCall {
    shards: Shards<Plan>,
    id: String,
}

impl Call for ExplainCall {
    const NAME: &'static str = "search.explain";
    type Reply = PodReply<Option<Explained>>;
}

impl Handle for ExplainCall {
    type Service = SearchService;

    async fn handle(self, service: Arc<SearchService>) -> Self::Reply {
        let (pod, control) = (Arc::clone(&service), Control::new(None));
        let _cancel = control.cancellation().on_drop();
        let found = service
            .context
            .pools()
            .search
            .try_run(move || self.explain(&pod, &control))
            .await
            .map_err(pool_error)??;
        Ok(answered(&service, found, Vec::new(), 0))
    }
}

impl ExplainCall {
    fn explain(
        &self,
        service: &SearchService,
        control: &Control,
    ) -> Result<Option<Explained>, ShardError> {
        let Some(shard) = self.shards.shards.first() else { return Ok(None) };
        let (listed, plan) = self.shards.open(service, shard)?;
        let view = listed.view();
        let read = || -> sakuin_engine::search::Result<_> {
            let Some(doc) = view.find(&self.id)? else { return Ok(None) };
            let stored = view.stored(doc)?;
            let stored = stored.doc()?;
            Ok(Some(Explained {
                explanation: Searcher::new(view, control, None).explain(plan, doc)?,
                versioning: view.versioning(doc)?,
                routing: stored.routing.map(Into::into),
                source: stored.source.to_vec(),
            }))
        };
        Ok(read().map_err(engine_error)?)
    }
}
