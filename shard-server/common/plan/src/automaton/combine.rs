//! Automaton operations (product and concatenation), for the Lucene regexp operators that the
//! `regex` crate lacks.

use super::{Automaton, BuildLimits, BuildResult};

impl Automaton {
    /// The product automaton: it accepts a term if `accepts` holds for the two automata's answers.
    pub fn product(
        &self,
        other: &Self,
        accepts: fn(bool, bool) -> bool,
        limits: &mut BuildLimits,
    ) -> BuildResult {
        let step = |&(ours, theirs): &(u32, u32), byte| {
            let next = (self.next(ours, byte), other.next(theirs, byte));
            let (first, second) = (next.0 != Self::DEAD, next.1 != Self::DEAD);
            let is_alive =
                accepts(first, second) || accepts(first, false) || accepts(false, second);
            (is_alive.then_some(next), 2)
        };
        let accepts = |&(a, b): &(u32, u32)| accepts(self.is_accepting(a), other.is_accepting(b));
        Self::explore(self.joint_classes(other), (Self::START, Self::START), step, accepts, limits)
    }

    /// Accepts one of this automaton's terms followed by one of `other`'s, or with `repeat` by
    /// any number of them.
    pub fn then(&self, other: &Self, repeat: bool, limits: &mut BuildLimits) -> BuildResult {
        // A state is one of ours, and every state that `other` may be in.
        let is_between = |(ours, theirs): &(u32, Vec<u32>)| {
            self.is_accepting(*ours) || (repeat && theirs.iter().any(|it| other.is_accepting(*it)))
        };
        let step = |state: &(u32, Vec<u32>), byte| {
            let running = state.1.iter().copied().chain(is_between(state).then_some(Self::START));
            let mut theirs: Vec<_> = running.map(|it| other.next(it, byte)).collect();
            theirs.retain(|it| *it != Self::DEAD);
            theirs.sort_unstable();
            theirs.dedup();
            let ours = self.next(state.0, byte);
            let is_alive = ours != Self::DEAD || !theirs.is_empty();
            (is_alive.then_some((ours, theirs)), 2 * state.1.len() + 2)
        };
        let may_be_empty = repeat || other.is_accepting(Self::START);
        let accepts = |state: &(u32, Vec<u32>)| {
            (may_be_empty && is_between(state)) || state.1.iter().any(|it| other.is_accepting(*it))
        };
        Self::explore(self.joint_classes(other), (Self::START, Vec::new()), step, accepts, limits)
    }

    /// A class is a run of bytes, so a new one starts wherever either automaton's does.
    fn joint_classes(&self, other: &Self) -> Vec<u8> {
        let pairs: Vec<_> = self.classes.iter().zip(&other.classes).collect();
        let runs = pairs.chunk_by(|left, right| left == right).zip(0..=u8::MAX);
        runs.flat_map(|(run, class)| std::iter::repeat_n(class, run.len())).collect()
    }
}
