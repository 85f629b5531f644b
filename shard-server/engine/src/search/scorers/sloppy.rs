//! Counts the occurrences of a phrase whose terms may be out of place.
//!
//! Each slot points at one of its positions, less its place in the phrase. The spread of those
//! values is how far the terms are from the exact phrase. The lowest is moved on, and each
//! narrowest spread within the slop adds 1 / (1 + spread).

use sakuin_plan::DocId;

use super::Slot;

pub(super) struct SloppyMatcher {
    pointers: Vec<Pointer>,
    slop: i64,
    has_repeats: bool,
}

struct Pointer {
    positions: Vec<u32>,
    at: usize,
    place: i64,
    group: usize,
}

impl Pointer {
    fn value(&self) -> i64 {
        i64::from(self.positions[self.at]) - self.place
    }

    fn order(&self) -> (i64, i64) {
        (self.value(), self.place)
    }
}

impl SloppyMatcher {
    pub fn new(slots: &[Slot<'_>], slop: u32) -> Self {
        let pointer = |slot: &Slot<'_>| Pointer {
            positions: Vec::new(),
            at: 0,
            place: slot.position.into(),
            group: slot.group,
        };
        let repeats =
            |(at, slot): (usize, &Slot<'_>)| slots[..at].iter().any(|s| s.group == slot.group);
        Self {
            pointers: slots.iter().map(pointer).collect(),
            slop: slop.into(),
            has_repeats: slots.iter().enumerate().any(repeats),
        }
    }

    pub fn frequency(&mut self, slots: &mut [Slot<'_>], doc: DocId) -> f32 {
        for (slot, pointer) in slots.iter_mut().zip(&mut self.pointers) {
            slot.read_positions(doc, &mut pointer.positions);
            pointer.at = 0;
        }
        if !(0..self.pointers.len()).all(|pointer| self.separate(pointer)) {
            return 0.0;
        }
        let mut frequency = 0.0;
        loop {
            let (spread, has_more) = self.next_spread();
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
    fn next_spread(&mut self) -> (i64, bool) {
        let all = 0..self.pointers.len();
        let lowest = all.clone().min_by_key(|at| self.pointers[*at].order()).unwrap_or(0);
        let others = all.filter(|at| *at != lowest).map(|at| self.pointers[at].value());
        let next = others.min().unwrap_or(i64::MAX);
        let mut spread = i64::MAX;
        loop {
            let highest = self.pointers.iter().map(Pointer::value).max().unwrap_or(0);
            spread = spread.min(highest - self.pointers[lowest].value());
            if !(self.advance(lowest) && self.separate(lowest)) {
                return (spread, false);
            }
            if self.pointers[lowest].value() > next {
                return (spread, true);
            }
        }
    }

    fn advance(&mut self, pointer: usize) -> bool {
        let pointer = &mut self.pointers[pointer];
        pointer.at += 1;
        pointer.at < pointer.positions.len()
    }

    /// Moves pointers on until no other shares the token that `moved` points at.
    fn separate(&mut self, mut moved: usize) -> bool {
        while let Some(other) = self.sharing_token_with(moved) {
            if self.pointers[other].order() < self.pointers[moved].order() {
                moved = other;
            }
            if !self.advance(moved) {
                return false;
            }
        }
        true
    }

    fn sharing_token_with(&self, pointer: usize) -> Option<usize> {
        if !self.has_repeats {
            return None;
        }
        let token = |at: usize| {
            let pointer = &self.pointers[at];
            (pointer.group, pointer.positions[pointer.at])
        };
        (0..self.pointers.len()).find(|other| *other != pointer && token(*other) == token(pointer))
    }
}
