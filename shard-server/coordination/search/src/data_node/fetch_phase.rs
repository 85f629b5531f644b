//! The fetch phase on a data node: reads the hits' documents, and renders the JSON that the client
//! gets.

use std::sync::Arc;
use std::time::Instant;

use sakuin_cluster::ShardKey;
use sakuin_dsl::Result;
use sakuin_dsl::fetch::FetchSpec;
use sakuin_dsl::settings::SearchPhase;
use sakuin_engine::search::{SearchControl, Searcher};
use sakuin_limits::memory::{self, Reservation};
use sakuin_plan::Hit;
use sakuin_transport::Handle;

use super::hit_reader::HitReader;
use super::inline_eligibility::MAX_INLINE_HITS;
use super::scheduler::{self, JobSize, ParallelJob, Step};
use super::{ListView, WithMapping, pod_answer};
use crate::SearchService;
use crate::merge::{HitKey, ShardOrdinal};
use crate::messages::{FetchCall, PodReply, RenderedHits, ShardError, ShardRef, SharedParams};
use crate::slow_log::log_shards;

/// A reply stops growing at about this size, and the coordinator asks for the rest later.
const REPLY_BYTES: usize = 16 << 20;
/// The size of a shard's first batch of hits. Later batches are sized from the largest hit so far.
const FIRST_HITS: usize = 16;
const USUAL_HIT_BYTES: usize = 512;
/// Output up to this size needs no reservation, since each request reserves memory on arrival.
const UNCOUNTED_BYTES: usize = 64 << 10;

/// Renders the hits of several shards into one buffer.
pub(super) struct Renderer<'a> {
    service: &'a SearchService,
    params: &'a SharedParams,
    control: &'a SearchControl,
    /// When a fetch that is running inline must stop.
    until: Option<Instant>,
    keys: &'a [&'a HitKey],
    bytes_per_shard: usize,
    json: Vec<u8>,
    memory: Reservation,
    rendered: RenderedHits,
    /// The shard of each of `rendered.nanos`.
    fetched: Vec<ShardKey>,
}

impl<'a> Renderer<'a> {
    /// `keys` are in the order of the page.
    pub(super) fn new(
        service: &'a SearchService,
        params: &'a SharedParams,
        control: &'a SearchControl,
        until: Option<Instant>,
        keys: &'a [&'a HitKey],
        shards: usize,
    ) -> Self {
        let (bytes_per_shard, json) =
            (REPLY_BYTES.min(memory::budget() / 64) / shards.max(1), Vec::new());
        let (memory, rendered, fetched) = Default::default();
        Self {
            service,
            params,
            control,
            until,
            keys,
            bytes_per_shard,
            json,
            memory,
            rendered,
            fetched,
        }
    }

    /// Renders those of the keys that are `shard`'s, or the first of them if they are large.
    pub(super) fn add(
        &mut self,
        shard: &ShardRef,
        list_view: &ListView,
        spec: &FetchSpec,
    ) -> Result<()> {
        let own = self.keys.iter().filter(|key| key.ordinal == shard.ordinal);
        let hits: Vec<&Hit> = own.map(|key| &key.hit).collect();
        if hits.is_empty() {
            return Ok(());
        }
        let (started, first_byte) = (Instant::now(), self.json.len());
        let searcher =
            &Searcher::new(list_view.view(), self.control, self.params.statistics.as_ref())
                .with_mapping_of(self.service, &shard.key)
                .until(self.until.filter(|_| !spec.copies_source()));
        let reader = HitReader { service: self.service, shard, searcher };
        let (mut rest, mut count, mut largest) = (&hits[..], FIRST_HITS, 1);
        if self.json.is_empty() {
            self.json.reserve(self.keys.len() * USUAL_HIT_BYTES);
            self.rendered.hits.reserve(self.keys.len());
        }
        while let Some(next) =
            rest.split_off(..count.min(rest.len())).filter(|next| !next.is_empty())
        {
            reader.render(spec, next, &mut self.json, &mut |number, range| {
                largest = range.len().max(largest);
                if range.end > UNCOUNTED_BYTES.max(self.memory.bytes()) {
                    self.memory.cover(range.end + range.end / 2)?;
                }
                self.rendered.hits.push(((shard.ordinal, next[number].doc), range));
                Ok(())
            })?;
            count = self.bytes_per_shard.saturating_sub(self.json.len() - first_byte) / largest;
        }
        self.rendered.nanos.push((shard.ordinal, started.elapsed().as_nanos() as u64));
        self.fetched.push(shard.key.clone());
        Ok(())
    }

    pub(super) fn finish(self) -> RenderedHits {
        for (shard, (_, nanos)) in self.fetched.iter().zip(&self.rendered.nanos) {
            self.service.count(shard, |stats| {
                stats.count(&self.params.groups, |it| {
                    (it.fetches, it.fetch_nanos) = (it.fetches + 1, it.fetch_nanos + nanos)
                });
            });
        }
        RenderedHits { json: self.memory.attach(self.json.into()), ..self.rendered }
    }
}

impl Handle for FetchCall {
    type Service = SearchService;

    async fn handle(self, service: Arc<SearchService>) -> PodReply<RenderedHits> {
        let is_plain = self.shards.specs.iter().all(|spec| spec.is_light());
        let size = if is_plain && self.keys.len() <= MAX_INLINE_HITS {
            JobSize::Inline
        } else {
            JobSize::Small
        };
        let call = Arc::new(self);
        let job = || FetchJob {
            service: Arc::clone(&service),
            call: Arc::clone(&call),
            control: SearchControl::new(None),
        };
        let (rendered, failures) = scheduler::run(service.context.pools(), size, job).await?;
        log_shards(
            &service,
            &call.shards.shards,
            SearchPhase::Fetch,
            rendered.nanos.iter().copied(),
        );
        Ok(pod_answer(&service, rendered, failures, 0))
    }
}

struct FetchJob {
    service: Arc<SearchService>,
    call: Arc<FetchCall>,
    control: SearchControl,
}

impl ParallelJob for FetchJob {
    type Output = (RenderedHits, Vec<(ShardOrdinal, ShardError)>);

    fn steps(&self) -> usize {
        1
    }

    fn step(&self, _: usize, until: Option<Instant>) -> Step<Self::Output> {
        let FetchCall { shards, keys, params } = &*self.call;
        let keys = &Vec::from_iter(keys);
        let mut renderer =
            Renderer::new(&self.service, params, &self.control, until, keys, shards.shards.len());
        let mut failures = Vec::new();
        for shard in &shards.shards {
            let opened = shards.open(&self.service, shard);
            let added =
                opened.and_then(|(list_view, spec)| Ok(renderer.add(shard, &list_view, spec)?));
            failures.extend(added.err().map(|error| (shard.ordinal, error)));
        }
        if !failures.is_empty() && until.is_some_and(|until| Instant::now() >= until) {
            return Step::Interrupted;
        }
        Step::Last((renderer.finish(), failures))
    }

    fn cancel(&self) {
        self.control.cancel();
    }
}
