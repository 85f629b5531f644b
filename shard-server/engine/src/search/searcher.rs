//! One search's handle on a view.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Instant;

use sakuin_plan::{
    DocId, Explanation, FieldStatistics, Hit, Plan, ShardQuery, SortKey, Statistics,
};

use super::bm25::FieldModel;
use super::collect::{self, Collector, KeyReader, ShardHits};
use super::queries::{self, Scoring};
use super::scorers::windows;
use super::{Control, Result, SearchError};
use crate::segment::{Bits, View};

pub struct Searcher<'a> {
    view: &'a View,
    control: &'a Control,
    until: Option<Instant>,
    /// Figures from all shards, which take the place of this one's.
    global: Option<&'a Statistics>,
    /// Set while `statistics` runs.
    recorded: RefCell<Option<Statistics>>,
    models: RefCell<Vec<(String, Rc<FieldModel>)>>,
    /// Scorers cannot return errors, so they leave them here.
    failure: Cell<Option<String>>,
}

impl<'a> Searcher<'a> {
    pub fn new(view: &'a View, control: &'a Control, global: Option<&'a Statistics>) -> Self {
        let (recorded, models, failure) = Default::default();
        Self { view, control, until: None, global, recorded, models, failure }
    }

    /// Cancels this shard's search at a set time. It may then be run again under the same control.
    pub fn until(self, until: Option<Instant>) -> Self {
        Self { until, ..self }
    }

    pub fn view(&self) -> &'a View {
        self.view
    }

    /// Fails once the search has been cancelled, has run out of time, or has gone wrong.
    #[inline]
    pub fn check(&self) -> Result<()> {
        self.failure.take().map_or(Ok(()), |reason| Err(SearchError::Invalid(reason)))?;
        if self.until.is_some_and(|until| Instant::now() >= until) {
            return Err(SearchError::Cancelled);
        }
        self.control.check()
    }

    /// The query phase. `collector` sees every match, before the post filter.
    pub fn query(
        &self,
        query: &ShardQuery,
        collector: Option<&mut dyn Collector<'a>>,
    ) -> Result<ShardHits> {
        collect::run(self, query, collector)
    }

    /// This shard's figures for the terms that `plans` score by.
    pub fn statistics(&self, plans: &[&Plan]) -> Result<Statistics> {
        self.models.borrow_mut().clear();
        self.recorded.replace(Some(Statistics::default()));
        let prepared = plans.iter().try_for_each(|plan| self.weight(plan, Some(1.0)).map(drop));
        let recorded = self.recorded.take().unwrap_or_default();
        prepared.map(|()| recorded)
    }

    /// `None` if the row does not match.
    pub fn explain(&self, plan: &Plan, doc: DocId) -> Result<Option<Explanation>> {
        let (ord, doc) = self.view.locate(doc)?;
        let explanation = self.weight(plan, Some(1.0))?.explain(ord, doc)?;
        self.check().map(|()| explanation)
    }

    /// Those of `docs` that match, in document order, with their scores and sort values. They may
    /// be nested objects.
    pub fn evaluate(&self, plan: &Plan, keys: &[SortKey], docs: &[DocId]) -> Result<Vec<Hit>> {
        let weight = self.weight(plan, Some(1.0))?;
        let located = docs.iter().map(|doc| self.view.locate(*doc));
        let mut located = located.collect::<std::io::Result<Vec<_>>>()?;
        located.sort_unstable();
        let mut hits = Vec::new();
        for rows in located.chunk_by(|left, right| left.0 == right.0) {
            let ord = rows[0].0;
            let Some(mut scorer) = weight.scorer(ord)? else { continue };
            let readers = KeyReader::all(self, keys, ord)?;
            for &(_, doc) in rows {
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
        let max_doc = self.view.segment(ord).max_doc();
        let (mut bits, mut docs) = (Bits::new(max_doc), Vec::new());
        if let Some(mut scorer) = self.weight(plan, None)?.scorer(ord)? {
            for window in windows(max_doc) {
                docs.clear();
                scorer.fill(window, &mut docs);
                docs.iter().for_each(|doc| bits.insert(*doc));
                self.check()?;
            }
        }
        Ok(bits)
    }

    pub(super) fn weight<'s>(
        &'s self,
        plan: &'s Plan,
        scoring: Scoring,
    ) -> Result<queries::BoxWeight<'s>> {
        queries::prepare(self, plan, scoring)
    }

    pub(super) fn control(&self) -> &'a Control {
        self.control
    }

    pub(super) fn failure(&self) -> &Cell<Option<String>> {
        &self.failure
    }

    pub(super) fn field_model(&self, field: &str) -> Result<Rc<FieldModel>> {
        if let Some((_, model)) = self.models.borrow().iter().find(|(name, _)| name == field) {
            return Ok(model.clone());
        }
        let (mut docs, mut tokens) = (0, 0);
        for live in self.view.segments() {
            let totals = live.segment.inverted(field)?.map_or((0, 0), |field| field.totals());
            (docs, tokens) = (docs + totals.0, tokens + totals.1);
        }
        self.record(field, |recorded| (recorded.docs, recorded.tokens) = (docs, tokens));
        let totals = self.global_field(field).map_or((docs, tokens), |all| (all.docs, all.tokens));
        let model = Rc::new(FieldModel::new(totals.0, totals.1));
        self.models.borrow_mut().push((field.to_owned(), model.clone()));
        Ok(model)
    }

    /// How many documents count as having a term, given how many in this view do.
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
