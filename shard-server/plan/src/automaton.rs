//! A deterministic automaton over a term's bytes. The coordinator builds it once for all shards.

mod combine;

use std::collections::HashMap;
use std::hash::Hash;

use regex_automata::dfa::{Automaton as _, StartKind, dense};
use regex_automata::nfa::thompson;
use regex_automata::util::start;
use regex_automata::{Anchored, MatchKind};
use serde::{Deserialize, Serialize};

const MAX_BUILD_BYTES: usize = 16 << 20;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum AutomatonError {
    #[error("{0}")]
    Syntax(String),
    #[error("determinizing the pattern would result in more than {0} states")]
    TooComplex(usize),
}

/// State 0 is dead, and state 1 is the start.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Automaton {
    /// For each byte, its class. The bytes of a class lead to the same states.
    classes: Vec<u8>,
    class_count: usize,
    transitions: Vec<u32>,
    accepting: Vec<bool>,
}

impl Automaton {
    pub const DEAD: u32 = 0;
    pub const START: u32 = 1;

    /// Accepts the terms that `pattern`, in the syntax of the `regex` crate, matches whole.
    pub fn from_regex(pattern: &str, max_states: usize) -> Result<Self, AutomatonError> {
        let too_complex = AutomatonError::TooComplex(max_states);
        let hir =
            regex_syntax::parse(pattern).map_err(|e| AutomatonError::Syntax(e.to_string()))?;
        let nfa_config = thompson::Config::new()
            .which_captures(thompson::WhichCaptures::None)
            .nfa_size_limit(Some(MAX_BUILD_BYTES));
        let Ok(nfa) = thompson::Compiler::new().configure(nfa_config).build_from_hir(&hir) else {
            return Err(too_complex);
        };
        let dfa_config = dense::Config::new()
            .start_kind(StartKind::Anchored)
            .match_kind(MatchKind::All)
            .accelerate(false)
            .dfa_size_limit(Some(MAX_BUILD_BYTES))
            .determinize_size_limit(Some(MAX_BUILD_BYTES));
        let Ok(dfa) = dense::Builder::new().configure(dfa_config).build_from_nfa(&nfa) else {
            return Err(too_complex);
        };
        let Ok(first) = dfa.start_state(&start::Config::new().anchored(Anchored::Yes)) else {
            return Err(too_complex);
        };
        let classes = (0..=u8::MAX).map(|byte| dfa.byte_classes().get(byte)).collect();
        let step =
            |state: &_, byte| Some(dfa.next_state(*state, byte)).filter(|s| !dfa.is_dead_state(*s));
        let accepts = |state: &_| dfa.is_match_state(dfa.next_eoi_state(*state));
        Self::explore(classes, first, step, accepts, max_states)
    }

    /// Builds the table of every state that `step` reaches from `first`.
    fn explore<S: Clone + Eq + Hash>(
        classes: Vec<u8>,
        first: S,
        step: impl Fn(&S, u8) -> Option<S>,
        accepts: impl Fn(&S) -> bool,
        max_states: usize,
    ) -> Result<Self, AutomatonError> {
        let mut samples: Vec<u8> = (0..=u8::MAX).collect();
        samples.dedup_by_key(|byte| classes[usize::from(*byte)]);
        let mut transitions = vec![Self::DEAD; samples.len()];
        let mut accepting = vec![false];
        let mut numbers = HashMap::from([(first.clone(), Self::START)]);
        let mut states = vec![first];
        while let Some(state) = states.get(accepting.len() - 1).cloned() {
            if states.len() > max_states {
                return Err(AutomatonError::TooComplex(max_states));
            }
            accepting.push(accepts(&state));
            for &byte in &samples {
                transitions.push(step(&state, byte).map_or(Self::DEAD, |next| {
                    *numbers.entry(next).or_insert_with_key(|next| {
                        states.push(next.clone());
                        states.len() as u32
                    })
                }));
            }
        }
        Ok(Self { classes, class_count: samples.len(), transitions, accepting })
    }

    /// A table that a peer sent malformed leads to the dead state.
    #[inline]
    pub fn next(&self, state: u32, byte: u8) -> u32 {
        let class = self.classes.get(usize::from(byte)).copied().unwrap_or(0);
        let at = (state as usize).wrapping_mul(self.class_count).wrapping_add(class.into());
        self.transitions.get(at).copied().unwrap_or(Self::DEAD)
    }

    #[inline]
    pub fn is_accepting(&self, state: u32) -> bool {
        self.accepting.get(state as usize).is_some_and(|accepting| *accepting)
    }

    pub fn matches(&self, term: &[u8]) -> bool {
        self.is_accepting(term.iter().fold(Self::START, |state, &byte| self.next(state, byte)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_must_match_the_whole_term() {
        let automaton = Automaton::from_regex("a|ab.", 100).unwrap();
        let matches = ["", "a", "ab", "abé", "abcd"].map(|t| automaton.matches(t.as_bytes()));
        assert_eq!(matches, [false, true, false, true, false]);
    }

    #[test]
    fn a_pattern_that_explodes_is_refused() {
        let result = Automaton::from_regex("[ab]*a[ab]{10}", 1000);
        assert_eq!(result, Err(AutomatonError::TooComplex(1000)));
    }
}
