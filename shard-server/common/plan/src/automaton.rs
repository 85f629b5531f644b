//! A deterministic finite automaton (DFA) over a term's bytes, for wildcard and regexp queries and
//! the `simple_pattern` tokenizers. The coordinator builds a query's once for all shards.

mod combine;
mod effort;
pub mod language;
mod regex;
pub mod syntax;
mod trigrams;

use std::hash::Hash;

pub use effort::Effort;
use foldhash::HashMap;
use serde::{Deserialize, Serialize};
pub use trigrams::Trigram;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum AutomatonError {
    #[error("{0}")]
    Syntax(String),
    #[error("determinizing the pattern would result in more than {0} states")]
    TooComplex(usize),
    #[error(
        "determinizing the search's wildcards and regular expressions would take too much effort; \
         use fewer or simpler ones"
    )]
    TooMuchEffort,
}

type BuildResult = Result<Automaton, AutomatonError>;

/// Limits on building one automaton.
pub struct BuildLimits<'a> {
    pub max_states: usize,
    pub effort: &'a mut Effort,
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

    /// Builds the table of every state that `step` reaches from `first`. `step` also returns how
    /// many states of the input automata it visited, which is charged as effort.
    fn explore<S: Clone + Eq + Hash>(
        classes: Vec<u8>,
        first: S,
        mut step: impl FnMut(&S, u8) -> (Option<S>, usize),
        accepts: impl Fn(&S) -> bool,
        BuildLimits { max_states, effort }: &mut BuildLimits,
    ) -> BuildResult {
        let mut samples: Vec<u8> = (0..=u8::MAX).collect();
        samples.dedup_by_key(|byte| classes[usize::from(*byte)]);
        let mut transitions = vec![Self::DEAD; samples.len()];
        let mut accepting = vec![false];
        let mut numbers = HashMap::from_iter([(first.clone(), Self::START)]);
        let mut states = vec![first];
        while let Some(state) = states.get(accepting.len() - 1).cloned() {
            if states.len() > *max_states {
                return Err(AutomatonError::TooComplex(*max_states));
            }
            accepting.push(accepts(&state));
            for &byte in &samples {
                let ((next, visited), known) = (step(&state, byte), states.len());
                effort.step(visited)?;
                transitions.push(next.map_or(Self::DEAD, |next| {
                    *numbers.entry(next).or_insert_with_key(|next| {
                        states.push(next.clone());
                        states.len() as u32
                    })
                }));
                if states.len() > known {
                    effort.keep(visited)?;
                }
            }
        }
        Ok(Self { classes, class_count: samples.len(), transitions, accepting })
    }

    pub fn bytes(&self) -> usize {
        self.classes.len() + size_of_val(&self.transitions[..]) + self.accepting.len()
    }

    /// A malformed table from a peer leads to the dead state, and not to a panic.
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
        let step = |state, byte: &u8| Some(self.next(state, *byte)).filter(|it| *it != Self::DEAD);
        term.iter().try_fold(Self::START, step).is_some_and(|end| self.is_accepting(end))
    }
}
