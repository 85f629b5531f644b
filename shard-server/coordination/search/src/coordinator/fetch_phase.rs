//! The fetch phase on the coordinator: gets a page's hits, already rendered, a batch at a time.

use std::collections::VecDeque;
use std::sync::Arc;

use bytes::Bytes;
use foldhash::{HashMap, HashSet};
use sakuin_dsl::Error;
use sakuin_dsl::settings::SearchPhase;
use sakuin_plan::DocId;

use super::fan_out::{Phase, scatter};
use super::prepare::Program;
use super::query_phase::Failures;
use super::replica_selection::Weight;
use super::scope::Scope;
use crate::SearchService;
use crate::merge::{Key, Place};
use crate::messages::{FetchCall, Rendered};

/// The most hits that are fetched at once. A longer page is sent while the rest is fetched.
pub(super) const BATCH: usize = 1_000;
const MAX_LIGHT_HITS: usize = 128;

/// The hits of a page that have not been handed out yet.
#[derive(Default)]
pub(super) struct Page {
    pub(super) keys: VecDeque<Key>,
    rendered: HashMap<(Place, DocId), Bytes>,
}

impl Page {
    pub(super) fn add(&mut self, scope: &mut Scope, Rendered { json, hits, nanos }: Rendered) {
        scope.trace.fetched(&nanos);
        scope.note_slowness(SearchPhase::Fetch, nanos);
        self.rendered.reserve(hits.len());
        for (address, range) in hits {
            self.rendered.extend(json.get(range).map(|hit| (address, json.slice_ref(hit))));
        }
    }

    /// The next hits in order: at least one, if any is left.
    pub(super) async fn next(
        &mut self,
        service: &Arc<SearchService>,
        scope: &mut Scope,
        program: &Program,
    ) -> Result<Vec<Bytes>, Failures> {
        let mut places: Vec<_> = self.wanted().map(|key| key.place).collect();
        let weight = if places.len() > MAX_LIGHT_HITS { Weight::Heavy } else { Weight::Light };
        places.sort_unstable();
        places.dedup();
        // A shard that is ahead of the page waits, or its hits would pile up here.
        let ahead: HashSet<_> = self.rendered.keys().map(|(place, _)| *place).collect();
        places.retain(|place| !ahead.contains(place) || self.starts_on(*place));
        if !places.is_empty() {
            let mut round = FetchRound { page: self, program, weight };
            let failures = scatter(service, scope, &mut round, places).await;
            if !failures.is_empty() {
                return Err(failures);
            }
        }
        let mut hits = Vec::with_capacity(self.rendered.len());
        while let Some(hit) = self.keys.front().and_then(|key| self.rendered.remove(&key.address()))
        {
            self.keys.pop_front();
            hits.push(hit);
        }
        match self.keys.front().filter(|_| hits.is_empty()) {
            Some(key) => Err(vec![(key.place, Error::internal("a pod left out a hit").into())]),
            None => Ok(hits),
        }
    }

    fn wanted(&self) -> impl Iterator<Item = &Key> {
        self.keys.iter().take(BATCH).filter(|key| !self.rendered.contains_key(&key.address()))
    }

    fn starts_on(&self, place: Place) -> bool {
        self.wanted().next().is_some_and(|key| key.place == place)
    }
}

struct FetchRound<'a> {
    page: &'a mut Page,
    program: &'a Program,
    weight: Weight,
}

impl Phase for FetchRound<'_> {
    type Answer = Rendered;
    type Call = FetchCall;
    const NAME: &'static str = "fetch";

    fn weight(&self) -> Weight {
        self.weight
    }

    fn call(&self, scope: &Scope, places: &[Place], _: bool) -> FetchCall {
        let spec =
            |target: usize| self.program.searches[target].as_ref().map(|it| Arc::clone(&it.fetch));
        let keys = self.page.wanted().filter(|key| places.binary_search(&key.place).is_ok());
        FetchCall {
            shards: scope.describe(places, spec),
            keys: keys.cloned().collect(),
            rules: Arc::clone(&self.program.rules),
        }
    }

    fn accept(&mut self, scope: &mut Scope, answer: Rendered) {
        self.page.add(scope, answer);
    }
}
