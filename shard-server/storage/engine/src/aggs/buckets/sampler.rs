//! The `sampler` and `diversified_sampler` aggregations: one bucket of the rows that score highest,
//! perhaps with a limit on how many share a value.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use foldhash::HashMap;
use sakuin_plan::DocId;
use sakuin_plan::aggs::{AggPlan, Partial, Sample};
use sakuin_plan::number::{decode_f64, encode_f64};

use super::fixed_buckets::FixedBuckets;
use super::replay::{Event, KeptRow, replay};
use crate::aggs::values::Values;
use crate::aggs::{AggContext, Aggregator, Budget, Chunk, Rows};
use crate::search::{Result, SearchError, Searcher};

/// The memory of a sampled row in the maps below, overhead included.
const ROW_BYTES: usize = 96;
const DIVERSIFIED_ROW_BYTES: usize = 384;

/// An encoded score and a row, numbered across the view. The least is the best.
type Rank = (Reverse<u64>, DocId);
/// A row's value. The rows without one are limited together.
type Key = Option<u64>;

pub struct Sampler<'a> {
    size: usize,
    /// The values, and the most rows that may share one.
    diversity: Option<(Values<'a>, usize)>,
    /// Each owner's best rows so far. Emptied when they go to the sub-aggregations.
    samples: Vec<BTreeMap<Rank, Key>>,
    by_key: HashMap<(u32, Key), BTreeSet<Rank>>,
    base: DocId,
    slots: FixedBuckets<'a>,
    budget: Rc<Budget>,
}

impl<'a> Sampler<'a> {
    pub fn new(
        context: &AggContext<'a>,
        sample: &'a Sample,
        sub_aggs: &'a [AggPlan],
    ) -> Result<Self> {
        let diversity = match &sample.diversity {
            Some((source, most)) => Some((Values::hashed(context, source)?, *most)),
            None => None,
        };
        let (samples, by_key, base) = Default::default();
        let (slots, budget) = (FixedBuckets::new(context, 1, sub_aggs)?, context.budget.clone());
        Ok(Self { size: sample.size, diversity, samples, by_key, base, slots, budget })
    }

    /// Adds a row, and drops whichever row is then one too many.
    fn offer(&mut self, owner: u32, rank: Rank, key: Key) -> Result<()> {
        let sample = &mut self.samples[owner as usize];
        let before = sample.len();
        sample.insert(rank, key);
        if let Some((_, most)) = self.diversity {
            let same = self.by_key.entry((owner, key)).or_default();
            same.insert(rank);
            if same.len() > most
                && let Some(worst) = same.pop_last()
            {
                sample.remove(&worst);
            }
        }
        if sample.len() > self.size
            && let Some((worst, key)) = sample.pop_last()
            && let Some(same) = self.by_key.get_mut(&(owner, key))
            && same.remove(&worst)
            && same.is_empty()
        {
            self.by_key.remove(&(owner, key));
        }
        let bytes = if self.diversity.is_some() { DIVERSIFIED_ROW_BYTES } else { ROW_BYTES };
        self.budget.take(sample.len().saturating_sub(before) * bytes)
    }
}

impl<'a> Aggregator<'a> for Sampler<'a> {
    fn enter_segment(&mut self, searcher: &Searcher<'a>, ord: usize) -> Result<()> {
        self.base = searcher.view().base(ord);
        self.diversity.iter_mut().try_for_each(|(values, _)| values.enter_segment(ord))
    }

    fn next_chunk(&self, rows: &Rows) -> Chunk {
        self.diversity.as_ref().map_or(Chunk::all(rows), |(values, _)| values.next_chunk(rows))
    }

    fn trim(&mut self, kept: usize) {
        self.diversity.iter_mut().for_each(|(values, _)| values.batch.trim(kept));
    }

    fn collect(&mut self, rows: &Rows) -> Result<()> {
        self.budget.grow(&mut self.samples, rows.owner_count, &BTreeMap::new())?;
        if let Some((values, _)) = &mut self.diversity {
            values.read(rows);
        }
        for (index, (&doc, &owner)) in rows.docs.iter().zip(rows.owners).enumerate() {
            let score = rows.scores.get(index).copied().unwrap_or(0.0);
            let rank = (Reverse(encode_f64(score.into())), self.base + doc);
            let sample = &self.samples[owner as usize];
            if sample.len() >= self.size && sample.last_key_value().is_none_or(|it| *it.0 <= rank) {
                continue;
            }
            let key = match self.diversity.as_ref().map(|it| it.0.batch.of_row(index as u32)) {
                None | Some([]) => None,
                Some(&[key]) => Some(key),
                Some(_) => {
                    let reason = "Sample diversifying key must be a single valued-field";
                    return Err(SearchError::Invalid(reason.into()));
                }
            };
            self.offer(owner, rank, key)?;
        }
        Ok(())
    }

    fn finish(&mut self, searcher: &Searcher<'a>, owners: &[u32]) -> Result<Vec<Partial>> {
        let (owner_count, mut kept) = (self.samples.len(), Vec::new());
        for (owner, sample) in (0..).zip(std::mem::take(&mut self.samples)) {
            let row =
                |(score, doc): Rank| KeptRow { doc, owner, score: decode_f64(score.0) as f32 };
            kept.extend(sample.into_keys().map(row));
        }
        replay(searcher, kept, owner_count, |event| match event {
            Event::EnterSegment(ord) => self.slots.enter_segment(searcher, ord),
            Event::Collect(rows) => self.slots.fill(0, &rows, None),
        })?;
        self.slots.finish(searcher, owners)
    }
}
