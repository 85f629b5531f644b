//! Finds the terms of a dictionary that are within a few edits of a given one, with a compiled
//! Levenshtein automaton.

use std::sync::OnceLock;

use levenshtein_automata::{DFA, Distance, LevenshteinAutomatonBuilder, SINK_STATE};
use sakuin_limits::Tracker;

use super::Result;
use crate::segment::Terms;

const MAX_EDITS: u8 = 2;
/// An automaton's memory for each byte of its term, by the number of edits.
const AUTOMATON_BYTES: [usize; MAX_EDITS as usize + 1] = [4 << 10, 32 << 10, 160 << 10];

/// The terms that have a prefix, and continue near a text.
pub(crate) struct NearTerms<'a> {
    prefix: &'a [u8],
    rest: DFA,
    tracker: &'a Tracker,
}

impl<'a> NearTerms<'a> {
    pub fn new(
        (prefix, rest): (&'a str, &str),
        max_edits: u8,
        transpositions: bool,
        tracker: &'a Tracker,
    ) -> Result<Self> {
        // A builder takes milliseconds to make.
        static BUILDERS: [[OnceLock<LevenshteinAutomatonBuilder>; 2]; MAX_EDITS as usize + 1] =
            [const { [const { OnceLock::new() }; 2] }; MAX_EDITS as usize + 1];
        let edits = max_edits.min(MAX_EDITS);
        // An ordinary word's automaton is too small and short-lived to be worth a reservation.
        tracker.take((rest.len() * AUTOMATON_BYTES[usize::from(edits)]).saturating_sub(4 << 20))?;
        let builder = BUILDERS[usize::from(edits)][usize::from(transpositions)]
            .get_or_init(|| LevenshteinAutomatonBuilder::new(edits, transpositions));
        Ok(Self { prefix: prefix.as_bytes(), rest: builder.build_dfa(rest), tracker })
    }

    /// Calls `each` with every such term of a dictionary, and its edits.
    pub fn each_in(
        &self,
        terms: &Terms,
        mut each: impl FnMut(&[u8], u8) -> Result<()>,
    ) -> Result<()> {
        let mut found = terms.search(self, (self.prefix, &[]), self.tracker)?;
        while found.advance()? {
            let term = found.term();
            each(term, self.rest.eval(&term[self.prefix.len()..]).to_u8())?;
        }
        Ok(self.tracker.step(0)?)
    }
}

impl tantivy_fst::Automaton for NearTerms<'_> {
    /// How much of the prefix has been read, and the state for the rest.
    type State = (u32, u32);

    fn start(&self) -> Self::State {
        (0, self.rest.initial_state())
    }

    fn is_match(&self, &(read, state): &Self::State) -> bool {
        read as usize == self.prefix.len()
            && matches!(self.rest.distance(state), Distance::Exact(_))
    }

    fn can_match(&self, &(_, state): &Self::State) -> bool {
        state != SINK_STATE
    }

    #[inline]
    fn accept(&self, &(read, state): &Self::State, byte: u8) -> Self::State {
        match self.prefix.get(read as usize) {
            Some(wanted) => (read + 1, if *wanted == byte { state } else { SINK_STATE }),
            None => (read, self.rest.transition(state, byte)),
        }
    }
}
