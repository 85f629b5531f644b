//! The scorer for filters on a column (doc values), such as numeric ranges. It reads only where the
//! column's zone map, and its index if the filter is selective, allow a match.

use std::ops::Range;

use sakuin_plan::DocId;

use super::{BoxScorer, ScoredDocs, Scorer};
use crate::search::{Breaker, Result};
use crate::segment::{Bits, GROUP_DOCS, NO_MORE_DOCS, NumericColumn, ZONE_DOCS};
use crate::simd::select::{compact, keep_at, push_in_range};

/// Scanning this many documents costs about as much as following one pair of the column's index. If
/// each value needs a test of its own, it is fewer.
const DOCS_PER_PAIR: u64 = 128;
const TESTED_DOCS_PER_PAIR: u64 = 32;
/// Reading a group costs about as much as this many postings.
const GROUP_COST: u64 = 8;
/// Documents that have more values than this between them are read one at a time.
const MAX_VALUES_AT_ONCE: usize = 32 << 10;

/// A further test of the values that are in range.
pub(in crate::search) type Accepts<'a> = Box<dyn Fn(u64) -> bool + 'a>;

pub(in crate::search) struct ColumnScorer<'a> {
    column: &'a NumericColumn,
    zones: &'a [Option<(u64, u64)>],
    min: u64,
    max: u64,
    accepts: Option<Accepts<'a>>,
    /// The only groups that can match, by the column's index.
    groups: Option<Bits>,
    /// The zones just before this one have nothing in range.
    next_zone: usize,
    values: Vec<u64>,
    owners: Vec<u32>,
    indexes: Vec<u32>,
    breaker: &'a Breaker,
}

/// Which of a zone's values match.
#[derive(PartialEq)]
enum Overlap {
    None,
    Some,
    All,
}

impl<'a> ColumnScorer<'a> {
    /// Every matching value is in one of the inclusive `ranges`, which ascend. If there are several,
    /// `accepts` must reject the values between them. `None` if nothing can match.
    pub fn boxed(
        column: &'a NumericColumn,
        ranges: &[(u64, u64)],
        accepts: Option<Accepts<'a>>,
        candidates: u64,
        breaker: &'a Breaker,
    ) -> Result<Option<BoxScorer<'a>>> {
        let (Some(&(min, _)), Some(&(_, max))) = (ranges.first(), ranges.last()) else {
            return Ok(None);
        };
        if min > max || min > column.max() || max < column.min() {
            return Ok(None);
        }
        let zones = column.zones();
        let scanned =
            candidates.saturating_mul(GROUP_COST).min(zones.len() as u64 * u64::from(ZONE_DOCS));
        let is_plain = accepts.is_none() && column.is_dense();
        let max_pairs = scanned / if is_plain { DOCS_PER_PAIR } else { TESTED_DOCS_PER_PAIR };
        breaker.tracker.step(ranges.len())?;
        let groups = column.groups(ranges, max_pairs)?;
        if groups.as_ref().is_some_and(|groups| groups.next(0).is_none()) {
            return Ok(None);
        }
        let (next_zone, values, owners, indexes) = Default::default();
        Ok(Some(Box::new(Self {
            column,
            zones,
            min,
            max,
            accepts,
            groups,
            next_zone,
            values,
            owners,
            indexes,
            breaker,
        })))
    }

    #[inline]
    fn overlap(&self, zone: usize) -> Overlap {
        match self.zones[zone] {
            Some((low, high)) if low <= self.max && high >= self.min => {
                let is_inside = self.min <= low && high <= self.max;
                if is_inside && self.accepts.is_none() { Overlap::All } else { Overlap::Some }
            }
            _ => Overlap::None,
        }
    }

    fn all_overlap(&self, docs: Range<DocId>, overlap: Overlap) -> bool {
        (docs.start / ZONE_DOCS..docs.end.div_ceil(ZONE_DOCS))
            .all(|zone| self.overlap(zone as usize) == overlap)
    }

    fn matches(&self, doc: DocId) -> bool {
        let mut values = self.column.values(doc);
        let must_stop = values.len() > 1 && self.breaker.trips(values.len());
        let wants = |value| {
            (self.min..=self.max).contains(&value)
                && self.accepts.as_ref().is_none_or(|test| test(value))
        };
        !must_stop && values.any(wants)
    }

    /// Drops those of `docs` that do not match, by reading their values.
    fn keep_matching(&mut self, docs: &mut Vec<DocId>) {
        let (Some(&first), Some(&last)) = (docs.first(), docs.last()) else { return };
        let Self { column, values, owners, indexes, .. } = self;
        if column.is_dense() {
            column.read_dense(docs, values);
        } else if column.is_multivalued() && column.values_in(first..last + 1) > MAX_VALUES_AT_ONCE
        {
            return docs.retain(|doc| self.matches(*doc));
        } else {
            column.read_all(docs, owners, values);
        }
        indexes.clear();
        if !self.breaker.trips(values.len()) {
            push_in_range(values, self.min, self.max, 0, indexes);
        }
        if let Some(accepts) = &self.accepts {
            compact(indexes, |_, index| accepts(values[index as usize]));
        }
        if !column.is_dense() {
            indexes.iter_mut().for_each(|index| *index = owners[*index as usize]);
            indexes.dedup();
        }
        keep_at(docs, indexes);
        // A query may have a thousand of these scorers.
        if values.capacity() > 2 * ZONE_DOCS as usize {
            (*values, *owners, *indexes) = Default::default();
        }
    }

    /// Appends a run's matches, or if `is_plain` is false, its documents that have any value.
    fn fill_run(&mut self, run: Range<DocId>, is_plain: bool, docs: &mut Vec<DocId>) {
        if !is_plain {
            return self.column.push_docs(run, docs);
        }
        self.values.resize(self.values.len().max(run.len()), 0);
        let values = &mut self.values[..run.len()];
        self.column.read_run(run.start, values);
        push_in_range(values, self.min, self.max, run.start, docs);
    }
}

impl Scorer for ColumnScorer<'_> {
    fn probe(&mut self, target: DocId) -> DocId {
        match self.next_candidate(target) {
            found if found != target => found,
            _ if self.matches_all(target..target + 1) => target,
            _ => target + DocId::from(!self.matches(target)),
        }
    }

    fn next_candidate(&mut self, mut target: DocId) -> DocId {
        if let Some(groups) = &self.groups {
            let Some(group) = groups.next(target / GROUP_DOCS) else { return NO_MORE_DOCS };
            target = target.max(group * GROUP_DOCS);
        }
        let zone = (target / ZONE_DOCS) as usize;
        if self.overlap(zone) != Overlap::None {
            return target;
        }
        let mut later = self.next_zone.max(zone)..self.zones.len();
        let found = later.find(|zone| self.overlap(*zone) != Overlap::None);
        self.next_zone = found.unwrap_or(self.zones.len());
        found.map_or(NO_MORE_DOCS, |zone| zone as DocId * ZONE_DOCS)
    }

    fn matches_all(&self, range: Range<DocId>) -> bool {
        self.column.is_dense() && self.all_overlap(range, Overlap::All)
    }

    /// A zone that overlaps at all has to be read, however few of its documents match.
    fn cost(&self) -> u64 {
        if let Some(groups) = &self.groups {
            return u64::from(groups.count()) * GROUP_COST;
        }
        let read = (0..self.zones.len()).filter(|zone| self.overlap(*zone) != Overlap::None);
        read.count() as u64 * u64::from(ZONE_DOCS)
    }

    fn fill(&mut self, range: Range<DocId>, docs: &mut Vec<DocId>) {
        if self.all_overlap(range.clone(), Overlap::All) {
            return self.column.push_docs(range, docs);
        }
        if self.all_overlap(range.clone(), Overlap::None) {
            return;
        }
        let is_plain = self.accepts.is_none() && self.column.is_dense();
        match self.groups.take() {
            Some(groups) => {
                for group in
                    groups.iter_in(range.start / GROUP_DOCS..range.end.div_ceil(GROUP_DOCS))
                {
                    let first = group * GROUP_DOCS;
                    self.fill_run(
                        first.max(range.start)..range.end.min(first + GROUP_DOCS),
                        is_plain,
                        docs,
                    );
                }
                self.groups = Some(groups);
            }
            None => self.fill_run(range, is_plain, docs),
        }
        if !is_plain {
            self.keep_matching(docs);
        }
    }

    fn add_scores(&mut self, scored: &mut ScoredDocs, required: bool) {
        scored.filter_by(self, required);
    }

    fn retain(&mut self, docs: &mut Vec<DocId>) {
        let (Some(&first), Some(&last)) = (docs.first(), docs.last()) else { return };
        if self.matches_all(first..last + 1) {
            return;
        }
        if self.all_overlap(first..last + 1, Overlap::None) {
            return docs.clear();
        }
        if let Some(groups) = &self.groups {
            compact(docs, |_, doc| groups.contains(doc / GROUP_DOCS));
        }
        self.keep_matching(docs);
    }
}
