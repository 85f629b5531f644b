//! Finds the terms of a dictionary that are within a few edits of a given one, with a compiled
//! Levenshtein automaton.

use std::sync::OnceLock;

use levenshtein_automata::{DFA, Distance, LevenshteinAutomatonBuilder, SINK_STATE};
use sakuin_limits::Tracker;

use super::Result;
use crate::edit_distance::{Levenshtein, MAX_EDITS};
use crate::segment::Terms;

/// Compiling cannot be cancelled, and takes up to 160 KiB for each byte. So of a longer text only the
/// start is compiled.
const MAX_COMPILED_BYTES: usize = 32;

/// The terms that have a prefix, and continue near a text.
pub(crate) struct NearTerms<'a> {
    prefix: &'a [u8],
    rest: DFA,
    /// If `rest` has only the start of the text, this tests the terms that it accepts.
    whole: Option<Levenshtein>,
    tracker: &'a Tracker,
}

impl<'a> NearTerms<'a> {
    pub fn new(
        prefix: &'a str,
        rest: &str,
        max_edits: u8,
        transpositions: bool,
        tracker: &'a Tracker,
    ) -> Self {
        // A builder takes milliseconds to make.
        static BUILDERS: [[OnceLock<LevenshteinAutomatonBuilder>; 2]; MAX_EDITS as usize + 1] =
            [const { [const { OnceLock::new() }; 2] }; MAX_EDITS as usize + 1];
        let edits = max_edits.min(MAX_EDITS);
        let builder = BUILDERS[usize::from(edits)][usize::from(transpositions)]
            .get_or_init(|| LevenshteinAutomatonBuilder::new(edits, transpositions));
        let start = &rest[..rest.floor_char_boundary(MAX_COMPILED_BYTES)];
        let whole = (start.len() < rest.len())
            .then(|| Levenshtein::new(rest.as_bytes(), edits, transpositions, true));
        let rest =
            if whole.is_some() { builder.build_prefix_dfa(start) } else { builder.build_dfa(rest) };
        Self { prefix: prefix.as_bytes(), rest, whole, tracker }
    }

    /// Calls `each` with every such term of a dictionary, and its edits.
    pub fn each_in(
        &self,
        terms: &Terms,
        mut each: impl FnMut(&[u8], u8) -> Result<()>,
    ) -> Result<()> {
        let mut found = terms.search(self, self.prefix, &[], self.tracker)?;
        while found.advance()? {
            let term = found.term();
            let rest = &term[self.prefix.len()..];
            self.tracker.step(rest.len())?;
            let edits = match &self.whole {
                Some(whole) => whole.edits_to(rest),
                None => Some(self.rest.eval(rest).to_u8()),
            };
            edits.map_or(Ok(()), |edits| each(term, edits))?;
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
