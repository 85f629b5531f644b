//! The fetch phase on the coordinator: gets the JSON of a page's hits from the data nodes, in
//! batches.

use std::collections::VecDeque;
use std::sync::Arc;

use bytes::Bytes;
use foldhash::{HashMap, HashSet};
use sakuin_dsl::Error;
use sakuin_dsl::settings::SearchPhase;

use super::fan_out::{Phase, fan_out};
use super::prepare::CompiledSearch;
use super::query_phase::Failures;
use super::replica_selection::CostClass;
use super::scope::SearchScope;
use crate::SearchService;
use crate::merge::{DocRef, HitKey, ShardOrdinal};
use crate::messages::{FetchCall, RenderedHits};

/// The most hits that are fetched at once. A longer page is sent while the rest is fetched.
pub(super) const FETCH_BATCH_SIZE: usize = 1_000;
const MAX_LIGHT_HITS: usize = 128;

/// The hits of a page that have not yet been returned to the caller.
#[derive(Default)]
pub(super) struct Page {
    pub(super) keys: VecDeque<HitKey>,
    rendered: HashMap<DocRef, Bytes>,
}

impl Page {
    pub(super) fn add(
        &mut self,
        scope: &mut SearchScope,
        RenderedHits { json, hits, nanos }: RenderedHits,
    ) {
        scope.profiler.fetched(&nanos);
        scope.record_slow_log_level(SearchPhase::Fetch, nanos);
        self.rendered.reserve(hits.len());
        for (doc_ref, range) in hits {
            self.rendered.extend(json.get(range).map(|hit| (doc_ref, json.slice_ref(hit))));
        }
    }

    /// The next hits in order: at least one, if any is left.
    pub(super) async fn next(
        &mut self,
        service: &Arc<SearchService>,
        scope: &mut SearchScope,
        compiled: &CompiledSearch,
    ) -> Result<Vec<Bytes>, Failures> {
        let mut ordinals: Vec<_> = self.unfetched().map(|key| key.ordinal).collect();
        let cost_class =
            if ordinals.len() > MAX_LIGHT_HITS { CostClass::Heavy } else { CostClass::Light };
        ordinals.sort_unstable();
        ordinals.dedup();
        // Skip shards that still have fetched hits waiting here, or those would pile up in memory.
        let has_waiting_hits: HashSet<_> =
            self.rendered.keys().map(|(ordinal, _)| *ordinal).collect();
        ordinals.retain(|ordinal| {
            !has_waiting_hits.contains(ordinal) || self.next_unfetched_is_on(*ordinal)
        });
        if !ordinals.is_empty() {
            let mut round = FetchRound { page: self, compiled, cost_class };
            let failures = fan_out(service, scope, &mut round, ordinals).await;
            if !failures.is_empty() {
                return Err(failures);
            }
        }
        let mut hits = Vec::with_capacity(self.rendered.len());
        while let Some(hit) = self.keys.front().and_then(|key| self.rendered.remove(&key.doc_ref()))
        {
            self.keys.pop_front();
            hits.push(hit);
        }
        match self.keys.front().filter(|_| hits.is_empty()) {
            Some(key) => Err(vec![(key.ordinal, Error::internal("a pod left out a hit").into())]),
            None => Ok(hits),
        }
    }

    fn unfetched(&self) -> impl Iterator<Item = &HitKey> {
        self.keys
            .iter()
            .take(FETCH_BATCH_SIZE)
            .filter(|key| !self.rendered.contains_key(&key.doc_ref()))
    }

    fn next_unfetched_is_on(&self, ordinal: ShardOrdinal) -> bool {
        self.unfetched().next().is_some_and(|key| key.ordinal == ordinal)
    }
}

struct FetchRound<'a> {
    page: &'a mut Page,
    compiled: &'a CompiledSearch,
    cost_class: CostClass,
}

impl Phase for FetchRound<'_> {
    type Answer = RenderedHits;
    type Call = FetchCall;
    const NAME: &'static str = "fetch";

    fn cost_class(&self) -> CostClass {
        self.cost_class
    }

    fn call(&self, scope: &SearchScope, ordinals: &[ShardOrdinal], _: bool) -> FetchCall {
        let spec =
            |target: usize| self.compiled.searches[target].as_ref().map(|it| Arc::clone(&it.fetch));
        let keys = self.page.unfetched().filter(|key| ordinals.binary_search(&key.ordinal).is_ok());
        FetchCall {
            shards: scope.shard_requests(ordinals, spec),
            keys: keys.cloned().collect(),
            params: Arc::clone(&self.compiled.params),
        }
    }

    fn accept(&mut self, scope: &mut SearchScope, answer: RenderedHits) {
        self.page.add(scope, answer);
    }
}
