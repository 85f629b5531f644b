//! The `top_hits` and `top_metrics` aggregations: keep the best rows of each bucket.

use std::iter::once;
use std::rc::Rc;

use sakuin_plan::aggs::{self, Partial, TopHit, TopHitsPlan};
use sakuin_plan::number::encode_f64;
use sakuin_plan::{DocId, Hit, SortValue};
use smallvec::SmallVec;

use crate::aggs::values::Values;
use crate::aggs::{AggContext, Aggregator, Budget, Rows};
use crate::search::{Result, Searcher, SortKeyReader};

/// The cost of reading a sort value, in steps between cancellation checks.
const HIT_STEPS: usize = 256;

pub struct TopHits<'a> {
    plan: &'a TopHitsPlan,
    /// Each segment entered, and its readers.
    segments: Vec<(usize, Vec<SortKeyReader<'a>>)>,
    states: Vec<State>,
    metrics: Vec<Values<'a>>,
    budget: Rc<Budget>,
}

/// Keys compare only within a segment, so each segment's best are kept until the end.
#[derive(Clone, Default)]
struct State {
    /// By segment, and then best first.
    best: Vec<Candidate>,
    total: u64,
    max_score: Option<f32>,
    /// A segment, and the worst first key that a row of it can have and be kept.
    bottom: Option<(usize, u64)>,
}

#[derive(Clone)]
struct Candidate {
    /// An index into `segments`.
    segment: usize,
    keys: SmallVec<[u64; 2]>,
    doc: DocId,
    score: f32,
}

pub fn wants_scores(plan: &TopHitsPlan) -> bool {
    plan.track_scores || plan.sort.is_empty() || plan.sort.iter().any(|key| key.uses_score())
}

impl<'a> TopHits<'a> {
    pub fn new(context: &AggContext<'a>, plan: &'a TopHitsPlan) -> Result<Self> {
        let metrics = plan.metrics.iter().map(|source| Values::new(context, source));
        let (metrics, budget) = (metrics.collect::<Result<_>>()?, context.budget.clone());
        Ok(Self { plan, segments: Vec::new(), states: Vec::new(), metrics, budget })
    }

    /// Appends each metric's value to the sort values of every hit.
    fn add_metrics(&mut self, searcher: &Searcher, results: &mut [Partial]) -> Result<()> {
        let lists = results.iter_mut().filter_map(|result| match result {
            Partial::TopHits(top) => Some(&mut top.hits),
            _ => None,
        });
        let mut hits: Vec<_> = lists.flatten().map(|top| &mut top.hit).collect();
        hits.sort_unstable_by_key(|hit| hit.doc);
        for values in &mut self.metrics {
            self.budget.take_for_result(hits.len() * 2 * size_of::<SortValue>())?;
            let (mut keys, mut entered) = (Vec::with_capacity(hits.len()), None);
            for hit in &hits {
                let (ord, doc) = searcher.view().locate(hit.doc)?;
                if entered.replace(ord) != Some(ord) {
                    values.enter_segment(ord)?;
                }
                values.read(&Rows::top_level(&[doc], &[]));
                keys.push(values.batch.keys.first().copied());
            }
            let mut distinct: Vec<_> = keys.iter().flatten().copied().collect();
            distinct.sort_unstable();
            distinct.dedup();
            let resolved = values.resolve(&distinct)?;
            for (hit, key) in hits.iter_mut().zip(keys) {
                let value = key.and_then(|key| resolved.get(distinct.binary_search(&key).ok()?));
                if let Some(SortValue::Bytes(term)) = value {
                    self.budget.take_for_result(term.len())?;
                }
                hit.sort.push(value.cloned().unwrap_or(SortValue::Lowest));
            }
        }
        Ok(())
    }

    fn result(&self, searcher: &Searcher, state: &State) -> Result<Partial> {
        let descending: Vec<_> = self.plan.sort.iter().map(|key| key.descending).collect();
        self.budget.step(state.best.len() * HIT_STEPS * descending.len())?;
        let hits = state.best.iter().map(|candidate| self.hit(searcher, candidate));
        let mut hits = hits.collect::<Result<Vec<_>>>()?;
        hits.sort_by(|left, right| aggs::TopHits::compare(&descending, &left.hit, &right.hit));
        hits.truncate(self.plan.limit);
        hits.shrink_to_fit();
        let shows_max = self.plan.sort.is_empty() || self.plan.track_scores;
        let (total, max_score) = (state.total, state.max_score.filter(|_| shows_max));
        let &TopHitsPlan { limit, fetch, .. } = self.plan;
        Ok(Partial::TopHits(aggs::TopHits { hits, total, max_score, descending, limit, fetch }))
    }

    fn hit(&self, searcher: &Searcher, candidate: &Candidate) -> Result<TopHit> {
        let &Candidate { segment, doc, score, .. } = candidate;
        let (ord, readers) = &self.segments[segment];
        let sort = readers.iter().zip(&candidate.keys).map(|(reader, &key)| reader.value(key));
        let (base, roots) =
            (searcher.view().base(*ord), searcher.view().segment(*ord).rows_at(None));
        let score = wants_scores(self.plan).then_some(score);
        Ok(TopHit {
            hit: Hit { doc: base + doc, score, sort: sort.collect::<Result<_>>()?, group: None },
            root: base + roots.and_then(|roots| roots.next(doc)).unwrap_or(doc),
            shard: 0,
            json: Vec::new(),
        })
    }
}

impl<'a> Aggregator<'a> for TopHits<'a> {
    fn enter_segment(&mut self, searcher: &Searcher<'a>, ord: usize) -> Result<()> {
        self.segments.push((ord, SortKeyReader::all(searcher, &self.plan.sort, ord)?));
        Ok(())
    }

    fn collect(&mut self, rows: &Rows) -> Result<()> {
        self.budget.grow(&mut self.states, rows.owner_count, &State::default())?;
        let Some((_, readers)) = self.segments.last() else { return Ok(()) };
        let (segment, limit) = (self.segments.len() - 1, self.plan.limit);
        let mut firsts = Vec::new();
        let score_at = |index: usize| rows.scores.get(index).copied().unwrap_or(0.0);
        match readers.first() {
            Some(reader) if rows.ascends => reader.read_many(rows.docs, rows.scores, &mut firsts),
            Some(reader) => firsts.extend(
                rows.docs.iter().enumerate().map(|(at, doc)| reader.key(*doc, score_at(at))),
            ),
            None => firsts.extend((0..rows.docs.len()).map(|at| !encode_f64(score_at(at).into()))),
        }
        // From the better end, so that with a trend in the keys, few rows replace another.
        let is_improving = firsts.first() > firsts.last();
        for index in
            (0..firsts.len()).map(|at| if is_improving { firsts.len() - 1 - at } else { at })
        {
            let (doc, score) = (rows.docs[index], score_at(index));
            let State { best, total, max_score, bottom } =
                &mut self.states[rows.owners[index] as usize];
            *total += 1;
            *max_score = Some(max_score.map_or(score, |max| max.max(score)));
            if bottom.is_some_and(|(of, key)| of == segment && key < firsts[index]) {
                continue;
            }
            let others = readers.iter().skip(1).map(|reader| reader.key(doc, score));
            let keys: SmallVec<_> = once(firsts[index]).chain(others).collect();
            let is_before = |it: &Candidate| (&it.keys, it.doc) <= (&keys, doc);
            let is_full = best.len() >= limit
                && best.get(best.len() - limit).is_none_or(|it| it.segment == segment);
            if is_full && best.last().is_none_or(is_before) {
                continue;
            }
            if is_full {
                best.pop();
            } else {
                self.budget.take(2 * size_of::<Candidate>() + size_of_val(&keys[..]))?;
            }
            let at = best.partition_point(|it| it.segment < segment || is_before(it));
            best.insert(at, Candidate { segment, keys, doc, score });
            if best.len().checked_sub(limit).is_some_and(|first| best[first].segment == segment) {
                *bottom = best.last().map(|worst| (segment, worst.keys[0]));
            }
        }
        Ok(())
    }

    fn finish(&mut self, searcher: &Searcher<'a>, owners: &[u32]) -> Result<Vec<Partial>> {
        let result = |&owner: &u32| match self.states.get(owner as usize) {
            Some(state) => {
                let partial = self.result(searcher, state)?;
                self.budget.take_for_result(partial.heap_bytes()).map(|()| partial)
            }
            None => Ok(Partial::Empty),
        };
        let mut results = owners.iter().map(result).collect::<Result<Vec<_>>>()?;
        if !self.metrics.is_empty() {
            self.add_metrics(searcher, &mut results)?;
        }
        Ok(results)
    }
}
