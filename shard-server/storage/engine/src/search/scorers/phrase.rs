//! The phrase scorer: matches the documents in which terms occur at given relative positions, and
//! scores by the phrase's frequency.

use std::ops::Range;

use sakuin_plan::DocId;

use super::sloppy::SloppyMatcher;
use super::{ScoredDocs, Scorer, UnionPostings};
use crate::search::Breaker;
use crate::search::bm25::{Bm25, norm_of};
use crate::segment::{NO_MORE_DOCS, Norms};

/// A longer list of positions is freed after its document, since a query has many phrases.
const FEW_POSITIONS: usize = 1024;

/// Frees a long list of positions once its document has been scored.
#[inline]
pub(super) fn free_if_long(positions: &mut Vec<u32>) {
    if positions.capacity() > FEW_POSITIONS {
        *positions = Vec::new();
    }
}

/// One position in a phrase, with the terms that may occur there.
pub(in crate::search) struct Slot<'a> {
    pub terms: UnionPostings<'a>,
    pub position: u32,
    /// Slots that have a term in common share a group, and cannot take the same token.
    pub group: usize,
    /// Slots that have the same terms share this number, and so their positions.
    pub term_set: usize,
}

impl Slot<'_> {
    fn cost(&self) -> u64 {
        self.terms.cost()
    }

    #[inline(always)]
    fn seek(&mut self, target: DocId) -> DocId {
        self.terms.seek(target)
    }

    fn frequency(&mut self, doc: DocId) -> u32 {
        let mut sum = 0;
        self.terms.for_each_in(doc, |cursor| sum += cursor.frequency());
        sum
    }

    /// False if the search must stop.
    #[inline]
    pub(super) fn read_positions(
        &mut self,
        doc: DocId,
        positions: &mut Vec<u32>,
        breaker: &Breaker,
    ) -> bool {
        positions.clear();
        self.terms.positions(doc, positions);
        if self.terms.are_several() {
            positions.sort_unstable();
        }
        !breaker.trips(positions.len())
    }
}

/// A phrase of one slot needs no positions, and scores its terms as one.
pub(in crate::search) struct PhraseScorer<'a> {
    /// Rarest first.
    slots: Vec<Slot<'a>>,
    /// The slot of the first word, if it has several terms. Lucene counts a match for each of them.
    stacked_start: Option<usize>,
    sloppy: Option<SloppyMatcher>,
    norms: Option<Norms<'a>>,
    bm25: Option<&'a Bm25>,
    /// The last document whose positions were read, and the phrase's frequency in it.
    checked: (DocId, f32),
    starts: Vec<u32>,
    positions: Vec<u32>,
    breaker: &'a Breaker,
}

impl<'a> PhraseScorer<'a> {
    pub fn new(
        mut slots: Vec<Slot<'a>>,
        slop: u32,
        norms: Option<Norms<'a>>,
        bm25: Option<&'a Bm25>,
        breaker: &'a Breaker,
    ) -> Self {
        slots.sort_by_key(Slot::cost);
        let sloppy = (slop > 0).then(|| SloppyMatcher::new(&slots, slop));
        let (starts, positions) = Default::default();
        let first = (0..slots.len()).min_by_key(|at| slots[*at].position);
        let stacked_start = first.filter(|at| slots[*at].terms.are_several());
        let checked = (NO_MORE_DOCS, 0.0);
        Self { slots, stacked_start, sloppy, norms, bm25, checked, starts, positions, breaker }
    }

    /// Like `probe`, but only checks that the document has all the terms, at any positions.
    #[inline]
    fn probe_terms(&mut self, target: DocId) -> DocId {
        for slot in &mut self.slots {
            let found = slot.seek(target);
            if found != target {
                return found;
            }
        }
        target
    }

    /// How often the phrase occurs in a document that has all its terms.
    pub fn frequency(&mut self, doc: DocId) -> f32 {
        if self.checked.0 != doc {
            let frequency = match (&mut self.slots[..], &mut self.sloppy) {
                ([only], _) => only.frequency(doc) as f32,
                _ if self.breaker.trips(0) => 0.0,
                (slots, Some(sloppy)) => sloppy.frequency(slots, doc, self.breaker),
                (_, None) => {
                    let frequency = self.exact_frequency(doc);
                    free_if_long(&mut self.starts);
                    free_if_long(&mut self.positions);
                    frequency as f32
                }
            };
            self.checked = (doc, frequency);
        }
        self.checked.1
    }

    fn exact_frequency(&mut self, doc: DocId) -> usize {
        let Some((rarest, others)) = self.slots.split_first_mut() else { return 0 };
        if !rarest.read_positions(doc, &mut self.starts, self.breaker) {
            return 0;
        }
        if rarest.terms.are_several() {
            self.starts.dedup();
        }
        let rarest_position = i64::from(rarest.position);
        for slot in others {
            if !slot.read_positions(doc, &mut self.positions, self.breaker) {
                return 0;
            }
            let shift = i64::from(slot.position) - rarest_position;
            let mut positions = self.positions.iter().map(|at| i64::from(*at) - shift).peekable();
            self.starts.retain(|start| {
                while positions.next_if(|at| *at < i64::from(*start)).is_some() {}
                positions.peek() == Some(&i64::from(*start))
            });
            if self.starts.is_empty() {
                return 0;
            }
        }
        let Some(first) = self.stacked_start.map(|at| &mut self.slots[at]) else {
            return self.starts.len();
        };
        first.read_positions(doc, &mut self.positions, self.breaker);
        let shift = rarest_position - i64::from(first.position);
        let is_match = |at: &&u32| {
            u32::try_from(i64::from(**at) + shift)
                .is_ok_and(|at| self.starts.binary_search(&at).is_ok())
        };
        self.positions.iter().filter(is_match).count()
    }

    /// Whether the score may reach `threshold`, judged by term frequencies, which are far cheaper
    /// to read than positions.
    fn may_reach(&mut self, doc: DocId, threshold: f32) -> bool {
        let Some(bm25) = self.bm25.filter(|_| threshold > 0.0) else { return true };
        let most = match self.sloppy {
            Some(_) => self.slots.iter_mut().map(|slot| slot.frequency(doc)).sum(),
            None => self.slots[self.stacked_start.unwrap_or(0)].frequency(doc),
        };
        bm25.score(most as f32, norm_of(self.norms, doc)) >= threshold
    }
}

impl Scorer for PhraseScorer<'_> {
    fn probe(&mut self, target: DocId) -> DocId {
        match self.probe_terms(target) {
            found if found != target => found,
            _ => target + DocId::from(self.frequency(target) == 0.0),
        }
    }

    fn next_candidate(&mut self, target: DocId) -> DocId {
        self.probe_terms(target)
    }

    fn score(&mut self, doc: DocId) -> f32 {
        self.bm25.map_or(0.0, |bm25| bm25.score(self.checked.1, norm_of(self.norms, doc)))
    }

    fn cost(&self) -> u64 {
        self.slots.first().map_or(0, Slot::cost)
    }

    fn max_score(&mut self, _: Range<DocId>) -> f32 {
        self.bm25.map_or(0.0, Bm25::max_score)
    }

    fn fill_scored(&mut self, range: Range<DocId>, threshold: f32, scored: &mut ScoredDocs) {
        let mut doc = range.start;
        while doc < range.end {
            let found = self.probe_terms(doc);
            if found == doc && self.may_reach(doc, threshold) && self.frequency(doc) > 0.0 {
                scored.push(doc, self.score(doc));
            }
            doc = found.max(doc + 1);
        }
    }
}
