//! The scorer for filters on a column (doc values), such as numeric ranges. It uses the column's
//! zone map to skip the zones that cannot match.

use std::ops::Range;

use sakuin_plan::DocId;

use super::Scorer;
use crate::search::Breaker;
use crate::segment::{NO_MORE_DOCS, NumericColumn, ZONE_DOCS};

type Accepts<'a> = Box<dyn Fn(u64) -> bool + 'a>;

pub(in crate::search) struct ColumnScorer<'a> {
    column: &'a NumericColumn,
    zones: &'a [Option<(u64, u64)>],
    min: u64,
    max: u64,
    /// A further test of the values in `min..=max`.
    accepts: Option<Accepts<'a>>,
    /// The zones just before this one have nothing in range.
    next_zone: usize,
    values: Vec<u64>,
    breaker: &'a Breaker,
}

#[derive(PartialEq)]
enum Overlap {
    None,
    Some,
    All,
}

impl<'a> ColumnScorer<'a> {
    /// `None` if no value lies in the range.
    pub fn new(
        column: &'a NumericColumn,
        min: u64,
        max: u64,
        accepts: Option<Accepts<'a>>,
        breaker: &'a Breaker,
    ) -> Option<Self> {
        let is_possible = min <= max && min <= column.max() && max >= column.min();
        is_possible.then(|| {
            let zones = column.zones();
            Self { column, zones, min, max, accepts, next_zone: 0, values: Vec::new(), breaker }
        })
    }

    #[inline]
    fn overlap(&self, zone: usize) -> Overlap {
        match self.zones[zone] {
            Some((low, high)) if low <= self.max && high >= self.min => {
                let is_inside = self.min <= low && high <= self.max;
                let is_certain = is_inside && self.accepts.is_none() && self.column.is_dense();
                if is_certain { Overlap::All } else { Overlap::Some }
            }
            _ => Overlap::None,
        }
    }

    #[inline]
    fn wants(&self, value: u64) -> bool {
        (self.min..=self.max).contains(&value)
            && self.accepts.as_ref().is_none_or(|test| test(value))
    }

    fn matches(&self, doc: DocId) -> bool {
        let mut values = self.column.values(doc);
        let must_stop = values.len() > 1 && self.breaker.trips(values.len());
        !must_stop && values.any(|value| self.wants(value))
    }
}

impl Scorer for ColumnScorer<'_> {
    fn probe(&mut self, target: DocId) -> DocId {
        let zone = (target / ZONE_DOCS) as usize;
        match self.overlap(zone) {
            Overlap::All => target,
            Overlap::Some => target + DocId::from(!self.matches(target)),
            Overlap::None => {
                let mut later = self.next_zone.max(zone)..self.zones.len();
                let found = later.find(|zone| self.overlap(*zone) != Overlap::None);
                self.next_zone = found.unwrap_or(self.zones.len());
                found.map_or(NO_MORE_DOCS, |zone| zone as DocId * ZONE_DOCS)
            }
        }
    }

    /// A zone that overlaps at all has to be read, however few of its documents match.
    fn cost(&self) -> u64 {
        let read = (0..self.zones.len()).filter(|zone| self.overlap(*zone) != Overlap::None);
        read.count() as u64 * u64::from(ZONE_DOCS)
    }

    fn fill(&mut self, mut range: Range<DocId>, docs: &mut Vec<DocId>) {
        while !range.is_empty() {
            let zone = range.start / ZONE_DOCS;
            let part = range.start..range.end.min((zone + 1) * ZONE_DOCS);
            range.start = part.end;
            match self.overlap(zone as usize) {
                Overlap::None => {}
                Overlap::All => docs.extend(part),
                Overlap::Some if self.column.is_multivalued() => {
                    docs.extend(part.filter(|doc| self.matches(*doc)));
                }
                Overlap::Some => self.column.find(self.min, self.max, part, docs),
            }
        }
        if self.accepts.is_some() && !self.column.is_multivalued() {
            self.retain(docs);
        }
    }

    fn retain(&mut self, docs: &mut Vec<DocId>) {
        let (Some(first), Some(last)) = (docs.first(), docs.last()) else { return };
        let mut zones = (first / ZONE_DOCS) as usize..=(last / ZONE_DOCS) as usize;
        if zones.clone().all(|zone| self.overlap(zone) == Overlap::All) {
            return;
        }
        if zones.all(|zone| self.overlap(zone) == Overlap::None) {
            return docs.clear();
        }
        if !self.column.is_dense() {
            return docs.retain(|doc| self.matches(*doc));
        }
        self.column.read_dense(docs, &mut self.values);
        let mut kept = 0;
        for (at, value) in self.values.iter().enumerate() {
            docs[kept] = docs[at];
            kept += usize::from(self.wants(*value));
        }
        docs.truncate(kept);
    }
}
