//! The suggest phase on a data node: runs a search's suggesters on its shards, merges what they find,
//! and renders the documents of the best completions.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use sakuin_dsl::search::{IndexSuggest, SuggestShard, Suggestion};
use sakuin_dsl::{Error, Result};
use sakuin_engine::search::{SearchControl, Searcher};
use sakuin_engine::suggest::SuggestReader;
use sakuin_limits::Tracker;
use sakuin_plan::completion::{CompletionHit, CompletionQuery};
use sakuin_plan::{Hit, Plan};
use sakuin_transport::Handle;

use super::hit_reader::HitReader;
use super::scheduler::{self, JobSize, ParallelJob, Step};
use super::{ListView, WithMapping, engine_error, pod_answer};
use crate::SearchService;
use crate::merge::ShardOrdinal;
use crate::messages::{PodReply, ShardError, ShardRef, SuggestAnswer, SuggestCall};

type Outcome = Result<(SuggestAnswer, Vec<(ShardOrdinal, ShardError)>)>;

impl Handle for SuggestCall {
    type Service = SearchService;

    async fn handle(self, service: Arc<SearchService>) -> PodReply<SuggestAnswer> {
        scheduler::admit_query(service.context.pools())?;
        let is_light = self.shards.specs.iter().all(|suggest| suggest.is_light());
        let size = if is_light { JobSize::Inline } else { JobSize::Small };
        let deadline = self.timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        let call = Arc::new(self);
        let job = || SuggestJob {
            service: Arc::clone(&service),
            call: Arc::clone(&call),
            control: SearchControl::new(deadline),
        };
        let (answer, failures) = scheduler::run(service.context.pools(), size, job).await??;
        Ok(pod_answer(&service, answer, failures, 0))
    }
}

struct SuggestJob {
    service: Arc<SearchService>,
    call: Arc<SuggestCall>,
    control: SearchControl,
}

impl ParallelJob for SuggestJob {
    type Output = Outcome;

    fn steps(&self) -> usize {
        1
    }

    /// An inline run that fails is repeated in the pool, which tells a real error from an
    /// interruption.
    fn step(&self, _: usize, until: Option<Instant>) -> Step<Outcome> {
        let outcome = self.run(until);
        let is_whole = outcome.as_ref().is_ok_and(|(_, failures)| failures.is_empty());
        if until.is_some() && !is_whole { Step::Interrupted } else { Step::Last(outcome) }
    }

    fn cancel(&self) {
        self.control.cancel();
    }
}

impl SuggestJob {
    fn run(&self, until: Option<Instant>) -> Outcome {
        let (mut answer, mut failures, mut searched) = (SuggestAnswer::default(), vec![], vec![]);
        for shard in &self.call.shards.shards {
            let found = self.call.shards.open(&self.service, shard).and_then(|(list, suggest)| {
                let found = self.suggest(shard, &list, suggest, until)?;
                searched.push((shard, list, suggest));
                Ok(found)
            });
            match found {
                Ok(found) => answer.merge(found)?,
                Err(error) => failures.push((shard.ordinal, error)),
            }
        }
        for (shard, list, suggest) in searched {
            self.fetch(shard, &list, suggest, &mut answer, until)?;
        }
        Ok((answer, failures))
    }

    fn suggest(
        &self,
        shard: &ShardRef,
        list: &ListView,
        suggest: &IndexSuggest,
        until: Option<Instant>,
    ) -> Result<Vec<Suggestion>> {
        let searcher = &Searcher::new(list.view(), &self.control, None)
            .with_mapping_of(&self.service, &shard.key)
            .until(until);
        let schema = HitReader { service: &self.service, shard, searcher }.schema()?;
        let reader = SuggestReader::new(searcher, suggest.filter.as_ref());
        let terms = ShardTerms { reader, tracker: searcher.tracker(), is_inline: until.is_some() };
        let suggestions = suggest.run(&schema, &terms, shard.ordinal);
        list.check_intact().and(suggestions)
    }

    /// Renders the documents of those options that are `shard`'s.
    fn fetch(
        &self,
        shard: &ShardRef,
        list: &ListView,
        suggest: &IndexSuggest,
        SuggestAnswer { suggestions, memory }: &mut SuggestAnswer,
        until: Option<Instant>,
    ) -> Result<()> {
        let (view, mut hits, mut slots) = (list.view(), Vec::new(), Vec::new());
        let searcher = &Searcher::new(view, &self.control, None).until(until);
        let reader = HitReader { service: &self.service, shard, searcher };
        for (at, suggestion) in suggestions.iter_mut().enumerate() {
            let nested = suggest.nested_fetch(at);
            for option in suggestion.options_mut() {
                let own = option.doc.filter(|(ordinal, _)| *ordinal == shard.ordinal);
                let Some((_, doc)) = own else { continue };
                let (ord, row) = view.locate(doc).map_err(engine_error)?;
                let segment = view.segment(ord);
                let root = view.base(ord)
                    + segment.rows_at(None).and_then(|it| it.next(row)).unwrap_or(row);
                let hit =
                    Hit { doc, score: Some(option.score), sort: Default::default(), group: None };
                match &nested {
                    Some((path, fetch))
                        if segment.rows_at(Some(path)).is_some_and(|it| it.contains(row)) =>
                    {
                        let json = reader.top_hit(fetch, &hit, root)?;
                        memory.grow(json.len())?;
                        option.hit = text(&json)?;
                    }
                    _ => {
                        hits.push(Hit { doc: root, ..hit });
                        slots.push(&mut option.hit);
                    }
                }
            }
        }
        if hits.is_empty() {
            return list.check_intact();
        }
        let mut json = Vec::new();
        let mut ranges = Vec::with_capacity(hits.len());
        reader.render(
            &suggest.fetch,
            &Vec::from_iter(&hits),
            &mut json,
            &mut |number, range| {
                // The buffer, and the option's own copy.
                memory.grow(3 * range.len())?;
                ranges.push((number, range));
                Ok(())
            },
        )?;
        for (number, range) in ranges {
            *slots[number] = text(&json[range])?;
        }
        Ok(())
    }
}

fn text(json: &[u8]) -> Result<String> {
    str::from_utf8(json).map(str::to_owned).map_err(|error| Error::internal(error.to_string()))
}

struct ShardTerms<'a> {
    reader: SuggestReader<'a>,
    tracker: &'a Tracker,
    is_inline: bool,
}

impl SuggestShard for ShardTerms<'_> {
    fn tracker(&self) -> &Tracker {
        self.tracker
    }

    fn max_doc(&self) -> u64 {
        self.reader.max_doc()
    }

    fn field_size(&self, field: &str) -> Result<Option<(u64, u64)>> {
        self.reader.field_size(field).map_err(engine_error)
    }

    fn doc_frequency(&self, field: &str, term: &str) -> Result<u64> {
        self.reader.doc_frequency(field, term.as_bytes()).map_err(engine_error)
    }

    fn total_frequency(&self, field: &str, term: &str) -> Result<u64> {
        self.reader.total_frequency(field, term.as_bytes()).map_err(engine_error)
    }

    fn similar_terms(
        &self,
        field: &str,
        prefix_and_rest: (&str, &str),
        max_edits: u8,
    ) -> Result<BTreeMap<String, u8>> {
        self.reader.similar_terms(field, prefix_and_rest, max_edits).map_err(engine_error)
    }

    fn has_match(&self, plan: Plan) -> Result<bool> {
        self.reader.has_match(plan).map_err(engine_error)
    }

    fn complete(&self, query: &CompletionQuery) -> Result<Vec<CompletionHit>> {
        self.reader.complete(query, !self.is_inline).map_err(engine_error)
    }
}
