//! Sloppy phrase matching, like Lucene's `SloppyPhraseMatcher`: computes the frequency of a phrase
//! whose terms may be up to `slop` moves out of position.
//!
//! Each slot of the phrase points at one of its positions in the document, minus its offset in the
//! phrase. The spread of those values (Lucene's match length) is the distance from the exact
//! phrase. The lowest pointer is advanced repeatedly, and each minimal spread within the slop adds
//! 1 / (1 + spread).

use sakuin_plan::DocId;

use super::Slot;
use super::phrase::free_if_long;
use crate::search::Breaker;

pub(super) struct SloppyMatcher {
    pointers: Vec<Pointer>,
    /// The positions of each slot, but empty for one that has the same terms as an earlier slot.
    lists: Vec<Vec<u32>>,
    slop: i64,
    has_repeats: bool,
}

struct Pointer {
    list: usize,
    /// The index into its list, and the position there.
    at: usize,
    position: u32,
    offset: i64,
    group: usize,
}

impl Pointer {
    fn value(&self) -> i64 {
        i64::from(self.position) - self.offset
    }

    fn order(&self) -> (i64, i64) {
        (self.value(), self.offset)
    }
}

impl SloppyMatcher {
    pub fn new(slots: &[Slot<'_>], slop: u32) -> Self {
        let pointer = |slot: &Slot<'_>| Pointer {
            list: slots.iter().position(|other| other.term_set == slot.term_set).unwrap_or(0),
            at: 0,
            position: 0,
            offset: slot.position.into(),
            group: slot.group,
        };
        let repeats =
            |(at, slot): (usize, &Slot<'_>)| slots[..at].iter().any(|s| s.group == slot.group);
        Self {
            pointers: slots.iter().map(pointer).collect(),
            lists: vec![Vec::new(); slots.len()],
            slop: slop.into(),
            has_repeats: slots.iter().enumerate().any(repeats),
        }
    }

    pub fn frequency(&mut self, slots: &mut [Slot<'_>], doc: DocId, breaker: &Breaker) -> f32 {
        let frequency = breaker
            .tracker
            .scoped(|| if self.start(slots, doc, breaker) { self.count(breaker) } else { 0.0 });
        self.lists.iter_mut().for_each(free_if_long);
        frequency
    }

    /// Points every slot at a token of its own, if there are enough.
    fn start(&mut self, slots: &mut [Slot<'_>], doc: DocId, breaker: &Breaker) -> bool {
        for (at, (slot, pointer)) in slots.iter_mut().zip(&mut self.pointers).enumerate() {
            let list = &mut self.lists[pointer.list];
            if pointer.list == at
                && (!slot.read_positions(doc, list, breaker)
                    || breaker.trips_on_bytes(size_of_val(&list[..])))
            {
                return false;
            }
            let Some(&first) = list.first() else { return false };
            (pointer.at, pointer.position) = (0, first);
        }
        (0..self.pointers.len()).all(|pointer| self.separate(pointer, breaker))
    }

    fn count(&mut self, breaker: &Breaker) -> f32 {
        let mut frequency = 0.0;
        loop {
            let (spread, has_more) = self.next_spread(breaker);
            if spread <= self.slop {
                frequency += 1.0 / (1.0 + spread as f32);
            }
            if !has_more {
                return frequency;
            }
        }
    }

    /// Moves the lowest pointer past the next lowest. Returns the least spread on the way, and
    /// whether every pointer still has a position.
    fn next_spread(&mut self, breaker: &Breaker) -> (i64, bool) {
        let all = 0..self.pointers.len();
        let lowest = all.clone().min_by_key(|at| self.pointers[*at].order()).unwrap_or(0);
        let others = all.filter(|at| *at != lowest).map(|at| self.pointers[at].value());
        let next = others.min().unwrap_or(i64::MAX);
        let mut spread = i64::MAX;
        loop {
            let highest = self.pointers.iter().map(Pointer::value).max().unwrap_or(0);
            spread = spread.min(highest - self.pointers[lowest].value());
            if !(self.advance(lowest, breaker) && self.separate(lowest, breaker)) {
                return (spread, false);
            }
            if self.pointers[lowest].value() > next {
                return (spread, true);
            }
        }
    }

    /// Each move counts one step for every pointer, since all of them are then examined.
    fn advance(&mut self, pointer: usize, breaker: &Breaker) -> bool {
        let (steps, pointer) = (self.pointers.len(), &mut self.pointers[pointer]);
        pointer.at += 1;
        let Some(&position) = self.lists[pointer.list].get(pointer.at) else { return false };
        pointer.position = position;
        !breaker.trips(steps)
    }

    /// Moves pointers on until no other shares the token that `moved` points at.
    fn separate(&mut self, mut moved: usize, breaker: &Breaker) -> bool {
        while let Some(other) = self.sharing_token_with(moved) {
            if self.pointers[other].order() < self.pointers[moved].order() {
                moved = other;
            }
            if !self.advance(moved, breaker) {
                return false;
            }
        }
        true
    }

    fn sharing_token_with(&self, pointer: usize) -> Option<usize> {
        if !self.has_repeats {
            return None;
        }
        let token = |at: usize| (self.pointers[at].group, self.pointers[at].position);
        (0..self.pointers.len()).find(|other| *other != pointer && token(*other) == token(pointer))
    }
}
