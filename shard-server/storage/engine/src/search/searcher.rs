//! The searcher, like Lucene's `IndexSearcher`: runs the query phase of one search over a view, and
//! gives term statistics and score explanations.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;
use std::time::Instant;

use sakuin_limits::Tracker;
use sakuin_plan::{
    DocId, Explanation, FieldStatistics, Hit, Plan, ShardQuery, Similarities, Similarity, SortKey,
    Statistics,
};

use super::SourceTokenizer;
use super::bm25::FieldStats;
use super::collect::{self, Collector, ShardHits, SortKeyReader};
use super::queries::{self, Scoring};
use super::scorers::next_window;
use super::script::ScriptState;
use super::{Breaker, Result, SearchControl, SearchError, SourceParser};
use crate::segment::{AnyColumn, Bits, StringColumn, View};

/// The cost of scoring a single document, in steps between cancellation checks.
const STEPS_PER_HIT: usize = 64;

pub struct Searcher<'a> {
    view: &'a View,
    control: &'a SearchControl,
    breaker: Rc<Breaker>,
    /// Statistics from all shards (`dfs_query_then_fetch`), used instead of this shard's own.
    global: Option<&'a Statistics>,
    similarities: Similarities,
    source_parser: Option<SourceParser>,
    source_tokenizer: Option<Rc<dyn SourceTokenizer>>,
    scripts: OnceCell<Rc<ScriptState>>,
    /// Set while `statistics` runs.
    recorded: RefCell<Option<Statistics>>,
    cached_stats: RefCell<Vec<(String, Rc<FieldStats>)>>,
    /// The filter cache's hits and misses. `None` if it is not to be used.
    filter_lookups: Option<Rc<Cell<FilterLookups>>>,
    /// Scorers cannot return errors, so they leave them here.
    failure: Cell<Option<String>>,
}

/// How often a segment's filter cache had a filter, did not, and was given one.
#[derive(Clone, Copy, Default)]
pub struct FilterLookups {
    pub hits: u64,
    pub misses: u64,
    pub added: u64,
}

impl<'a> Searcher<'a> {
    pub fn new(view: &'a View, control: &'a SearchControl, global: Option<&'a Statistics>) -> Self {
        let (similarities, source_parser, scripts, recorded, cached_stats, failure) =
            Default::default();
        let breaker = Rc::new(Breaker::new(control.cancellation().clone()));
        Self {
            view,
            control,
            breaker,
            global,
            similarities,
            source_parser,
            source_tokenizer: None,
            scripts,
            recorded,
            cached_stats,
            filter_lookups: None,
            failure,
        }
    }

    /// Scores by these, and not by the default BM25.
    pub fn with_similarities(self, similarities: Similarities) -> Self {
        Self { similarities, ..self }
    }

    /// Lets filters be cached, and be answered from the cache.
    pub fn with_filter_cache(self, is_enabled: bool) -> Self {
        Self { filter_lookups: is_enabled.then(Rc::default), ..self }
    }

    pub fn filter_lookups(&self) -> FilterLookups {
        self.filter_lookups.as_deref().map(Cell::get).unwrap_or_default()
    }

    pub(super) fn caches_filters(&self) -> bool {
        self.filter_lookups.is_some()
    }

    pub(super) fn count_filter_lookup(&self, count: impl FnOnce(&mut FilterLookups)) {
        let mut lookups = self.filter_lookups();
        count(&mut lookups);
        self.filter_lookups.iter().for_each(|counts| counts.set(lookups));
    }

    /// Lets scripts read `params._source`.
    pub fn with_source_parser(self, parser: SourceParser) -> Self {
        Self { source_parser: Some(parser), ..self }
    }

    /// Lets phrases match in a field that indexes no positions.
    pub fn with_source_tokenizer(self, tokenizer: Rc<dyn SourceTokenizer>) -> Self {
        Self { source_tokenizer: Some(tokenizer), ..self }
    }

    pub(super) fn source_tokenizer(&self) -> Option<&dyn SourceTokenizer> {
        self.source_tokenizer.as_deref()
    }

    /// Cancels this shard's search at a set time. It may then be run again under the same control.
    pub fn until(self, until: Option<Instant>) -> Self {
        if until.is_none() {
            return self;
        }
        Self { breaker: Rc::new(Breaker::new(self.control.cancellation().until(until))), ..self }
    }

    /// Another handle on the same search.
    pub(crate) fn fork(&self) -> Self {
        Self {
            breaker: self.breaker.clone(),
            similarities: self.similarities.clone(),
            source_parser: self.source_parser,
            source_tokenizer: self.source_tokenizer.clone(),
            scripts: self.scripts.clone(),
            filter_lookups: self.filter_lookups.clone(),
            ..Self::new(self.view, self.control, self.global)
        }
    }

    pub fn view(&self) -> &'a View {
        self.view
    }

    /// Fails once the search has been cancelled, has run out of time, or has gone wrong.
    #[inline]
    pub fn check(&self) -> Result<()> {
        self.check_intact()?;
        self.breaker.check()
    }

    /// Like [`Self::check`], but it does not look for a new cancel or read the clock.
    #[inline]
    pub(super) fn check_intact(&self) -> Result<()> {
        // These first, since a scorer that read damage or was cut short may have left a failure that
        // is not real.
        self.view.check_intact()?;
        self.breaker.check_intact()?;
        self.failure.take().map_or(Ok(()), |reason| Err(SearchError::Invalid(reason)))
    }

    /// A segment's column of byte strings. It is built from the postings if there is none.
    pub fn byte_strings(&self, ord: usize, field: &str) -> Result<Option<StringColumn<'a>>> {
        self.view.segment(ord).strings(field, self.breaker.cancellation())
    }

    /// Like [`Self::byte_strings`], for the numbers or the ordinals, whichever the field has.
    pub(crate) fn any_column(&self, ord: usize, field: &str) -> Result<Option<AnyColumn<'a>>> {
        let segment = self.view.segment(ord);
        Ok(match segment.any_column(field)? {
            Some(stored) => Some(AnyColumn::Stored(stored)),
            None => segment.field_data(field, self.breaker.cancellation())?.map(AnyColumn::Built),
        })
    }

    /// The query phase. `collector` sees every match, before the post filter.
    pub fn query(
        &self,
        query: &ShardQuery,
        collector: Option<&mut dyn Collector<'a>>,
    ) -> Result<ShardHits> {
        if query.has_scripts {
            self.scripts().candidates.set_query(&query.plan);
        }
        self.scoped(|| collect::run(self, query, collector))
    }

    /// This shard's statistics for the terms that `plans` score by.
    pub fn statistics(&self, plans: &[&Plan]) -> Result<Statistics> {
        self.cached_stats.borrow_mut().clear();
        self.recorded.replace(Some(Statistics::default()));
        let prepared = plans
            .iter()
            .try_for_each(|plan| self.scoped(|| self.weight(plan, Some(1.0)).map(drop)));
        let recorded = self.recorded.take().unwrap_or_default();
        prepared.map(|()| recorded)
    }

    /// `None` if the row does not match.
    pub fn explain(&self, plan: &Plan, doc: DocId) -> Result<Option<Explanation>> {
        let (ord, doc) = self.view.locate(doc)?;
        let explanation = self.scoped(|| self.weight(plan, Some(1.0))?.explain(ord, doc))?;
        self.check().map(|()| explanation)
    }

    /// Those of `docs` that match, in document order, with their scores and sort values. They may
    /// be nested objects.
    pub fn evaluate(&self, plan: &Plan, keys: &[SortKey], docs: &[DocId]) -> Result<Vec<Hit>> {
        self.scoped(|| self.matching_hits(plan, keys, docs))
    }

    fn matching_hits(&self, plan: &Plan, keys: &[SortKey], docs: &[DocId]) -> Result<Vec<Hit>> {
        let weight = self.weight(plan, Some(1.0))?;
        let located = docs.iter().map(|doc| self.view.locate(*doc));
        let mut located = located.collect::<std::io::Result<Vec<_>>>()?;
        located.sort_unstable();
        let mut hits = Vec::new();
        for rows in located.chunk_by(|left, right| left.0 == right.0) {
            let ord = rows[0].0;
            let Some(mut scorer) = weight.scorer_for(ord, rows.len() as u64)? else { continue };
            for values in keys.iter().filter_map(|key| key.script.as_ref()) {
                if values.output.is_bytes() && values.nested.is_none() {
                    self.precompute_strings(values, ord, rows.iter().map(|(_, doc)| *doc))?;
                }
            }
            let readers = SortKeyReader::all(self, keys, ord)?;
            for &(_, doc) in rows {
                self.breaker.tracker.step(STEPS_PER_HIT)?;
                if scorer.probe(doc) != doc {
                    continue;
                }
                let score = scorer.score(doc);
                let sort = readers.iter().map(|reader| reader.value(reader.key(doc, score)));
                let (doc, sort) = (self.view.base(ord) + doc, sort.collect::<Result<_>>()?);
                hits.push(Hit { doc, score: Some(score), sort, group: None });
            }
            self.check()?;
        }
        Ok(hits)
    }

    /// Every row of a segment that matches, deleted rows and nested objects included.
    pub fn matches(&self, plan: &Plan, ord: usize) -> Result<Bits> {
        self.scoped(|| self.matching_rows(plan, ord))
    }

    fn matching_rows(&self, plan: &Plan, ord: usize) -> Result<Bits> {
        let max_doc = self.view.segment(ord).max_doc();
        let (mut bits, mut docs, mut from) = (Bits::new(max_doc), Vec::new(), 0);
        if let Some(mut scorer) = self.weight(plan, None)?.scorer(ord)? {
            while let Some(window) = next_window(&mut *scorer, &mut from, max_doc) {
                docs.clear();
                scorer.fill(window, &mut docs);
                docs.iter().for_each(|doc| bits.insert(*doc));
                self.check()?;
            }
        }
        self.check().map(|()| bits)
    }

    /// Runs `work`, and then releases the memory that it counted. It must have dropped its weights
    /// and scorers by then.
    fn scoped<T>(&self, work: impl FnOnce() -> T) -> T {
        self.breaker.tracker.scoped(work)
    }

    /// The tracker that the fetch phase counts its memory and work on.
    pub fn tracker(&self) -> &Tracker {
        &self.breaker.tracker
    }

    pub(crate) fn breaker(&self) -> &Rc<Breaker> {
        &self.breaker
    }

    pub(super) fn weight<'s>(
        &'s self,
        plan: &'s Plan,
        scoring: Scoring,
    ) -> Result<queries::BoxWeight<'s>> {
        queries::prepare(self, plan, scoring)
    }

    pub(super) fn source_parser(&self) -> Option<SourceParser> {
        self.source_parser
    }

    pub(super) fn scripts(&self) -> &ScriptState {
        self.scripts.get_or_init(Rc::default)
    }

    pub(super) fn control(&self) -> &'a SearchControl {
        self.control
    }

    pub(super) fn failure(&self) -> &Cell<Option<String>> {
        &self.failure
    }

    pub(super) fn similarity(&self, field: &str) -> Similarity {
        self.similarities.of(field)
    }

    pub(super) fn field_stats(&self, field: &str) -> Result<Rc<FieldStats>> {
        if let Some((_, stats)) = self.cached_stats.borrow().iter().find(|(name, _)| name == field)
        {
            return Ok(stats.clone());
        }
        let (mut docs, mut tokens) = (0, 0);
        for live in self.view.segments() {
            let totals = live.segment.inverted(field)?.map_or((0, 0), |field| field.totals());
            (docs, tokens) = (docs + totals.0, tokens + totals.1);
        }
        self.record(field, |recorded| (recorded.docs, recorded.tokens) = (docs, tokens));
        let totals = self.global_field(field).map_or((docs, tokens), |all| (all.docs, all.tokens));
        let stats =
            Rc::new(FieldStats::with_similarity(totals.0, totals.1, self.similarity(field)));
        self.cached_stats.borrow_mut().push((field.to_owned(), stats.clone()));
        Ok(stats)
    }

    /// The document frequency to score a term with: the global one if there is one, or else `here`.
    pub(super) fn doc_count(&self, field: &str, term: &[u8], here: u64) -> u64 {
        self.record(field, |recorded| _ = recorded.terms.insert(term.to_vec(), here));
        self.global_field(field).and_then(|all| all.terms.get(term)).copied().unwrap_or(here)
    }

    fn global_field(&self, field: &str) -> Option<&FieldStatistics> {
        self.global?.fields.get(field)
    }

    fn record(&self, field: &str, update: impl FnOnce(&mut FieldStatistics)) {
        if let Some(recorded) = &mut *self.recorded.borrow_mut() {
            update(recorded.fields.entry(field.to_owned()).or_default());
        }
    }
}
