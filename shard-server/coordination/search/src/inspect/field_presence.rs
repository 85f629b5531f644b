//! For `_field_caps`: finds the indices where a filter can match, and their fields that have values.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::future::BoxFuture;
use sakuin_dsl::{Error, Result, Schema};
use sakuin_engine::search::{SearchControl, Searcher};
use sakuin_plan::Plan;
use sakuin_state::{Index, Target};
use sakuin_transport::{Call, Handle};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::plans;
use crate::coordinator::{CostClass, Phase, SearchScope, fan_out};
use crate::data_node::{
    WithMapping, admit_search, can_match, engine_error, pod_answer, run_cancellable,
};
use crate::merge::ShardOrdinal;
use crate::messages::{PodReply, ShardError, ShardRef, ShardRequests};
use crate::{Preference, SearchService};

#[derive(Default)]
pub struct FieldPresence {
    /// The indices where the filter can match, each with those of the tested fields that have values.
    pub matched: Vec<(Arc<Index>, BTreeSet<String>)>,
    /// The indices for which a shard did not answer, by name.
    pub failures: BTreeMap<String, Error>,
}

impl SearchService {
    /// `tested` names the fields of an index to look for values in, with their `exists` queries.
    pub fn field_presence<'a>(
        self: &'a Arc<Self>,
        indices: Vec<Arc<Index>>,
        filter: Option<&'a Value>,
        tested: &'a (dyn Fn(&Schema) -> Vec<(String, Plan)> + Sync),
    ) -> BoxFuture<'a, Result<FieldPresence>> {
        Box::pin(async move {
            admit_search(self.context.pools())?;
            let targets =
                indices.into_iter().map(|index| Target { index, filter: None, routing: None });
            let mut scope = SearchScope::new(targets.collect(), None, Preference::default());
            let (mut presence, mut specs) = (FieldPresence::default(), Vec::new());
            let filters = plans(self, &scope, filter).await?;
            for (Target { index, .. }, filter) in scope.targets.iter().zip(filters) {
                let fields = tested(index.schema()?);
                let filter = filter.map_err(|error| {
                    presence.failures.insert(index.name().into(), index.annotate_error(error))
                });
                specs.push(filter.ok().map(|filter| Arc::new(IndexProbe { filter, fields })));
            }
            let is_bound = |it: &ShardOrdinal| specs[scope.shard(*it).target].is_some();
            let ordinals = scope.ordinals().filter(is_bound).collect();
            let mut round = PresenceRound { specs, found: BTreeMap::new() };
            for (ordinal, failure) in fan_out(self, &mut scope, &mut round, ordinals).await {
                let index = &scope.targets[scope.shard(ordinal).target].index;
                presence.failures.insert(index.name().into(), index.annotate_error(failure.error));
            }
            let matched = round.found.into_iter();
            presence.matched = matched
                .map(|(it, fields)| (Arc::clone(&scope.targets[it].index), fields))
                .collect();
            Ok(presence)
        })
    }
}

#[derive(Serialize, Deserialize)]
struct IndexProbe {
    filter: Plan,
    fields: Vec<(String, Plan)>,
}

/// Each shard where the filter can match, with fields that it has values for.
type Matches = Vec<(ShardOrdinal, Vec<String>)>;

struct PresenceRound {
    specs: Vec<Option<Arc<IndexProbe>>>,
    /// By the index's position among the targets.
    found: BTreeMap<usize, BTreeSet<String>>,
}

impl Phase for PresenceRound {
    type Answer = Matches;
    type Call = FieldPresenceCall;
    const NAME: &'static str = "field_presence";

    fn cost_class(&self) -> CostClass {
        CostClass::Light
    }

    fn call(&self, scope: &SearchScope, ordinals: &[ShardOrdinal], _: bool) -> FieldPresenceCall {
        FieldPresenceCall(scope.shard_requests(ordinals, |target| self.specs[target].clone()))
    }

    fn accept(&mut self, scope: &mut SearchScope, answer: Matches) {
        for (ordinal, fields) in answer {
            if let Some(shard) = scope.shards.get(ordinal as usize) {
                self.found.entry(shard.target).or_default().extend(fields);
            }
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct FieldPresenceCall(ShardRequests<IndexProbe>);

impl Call for FieldPresenceCall {
    const NAME: &'static str = "search.field_presence";
    type Reply = PodReply<Matches>;
}

impl Handle for FieldPresenceCall {
    type Service = SearchService;

    async fn handle(self, service: Arc<SearchService>) -> Self::Reply {
        let work = move |service: &SearchService, control: &SearchControl| {
            let (mut matches, mut failures) = (Matches::new(), Vec::new());
            for shard in &self.0.shards {
                match self.probe(service, shard, control) {
                    Ok(fields) => matches.extend(fields.map(|fields| (shard.ordinal, fields))),
                    Err(error) => failures.push((shard.ordinal, error)),
                }
            }
            (matches, failures)
        };
        let (matches, failures) = run_cancellable(&service, work).await?;
        Ok(pod_answer(&service, matches, failures, 0))
    }
}

impl FieldPresenceCall {
    /// `None` if the filter cannot match in the shard.
    fn probe(
        &self,
        service: &SearchService,
        shard: &ShardRef,
        control: &SearchControl,
    ) -> Result<Option<Vec<String>>, ShardError> {
        let (list, probe) = self.0.open(service, shard)?;
        if !can_match(&probe.filter, list.view()) {
            return Ok(None);
        }
        let searcher =
            Searcher::new(list.view(), control, None).with_mapping_of(service, &shard.key);
        let mut present = Vec::new();
        for (name, exists) in &probe.fields {
            if searcher.has_live_match(exists).map_err(engine_error)? {
                present.push(name.clone());
            }
        }
        Ok(Some(present))
    }
}
