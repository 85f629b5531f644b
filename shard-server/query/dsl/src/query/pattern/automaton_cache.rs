//! Compiles and caches the automata for one request's wildcard and regexp patterns. All the
//! request's indices share the cache, and one budget of compilation work.

use std::sync::{Mutex, PoisonError};

use foldhash::HashMap;
use sakuin_limits::block_in_place_if;
use sakuin_limits::memory::{Reservation, Stage};
use sakuin_plan::{Automaton, Effort};

use super::Pattern;
use crate::{Error, Result};

const MAX_AUTOMATA: usize = 1024;
/// The work allowed on the tokio worker: about a millisecond. Anything more is moved off it.
const INLINE_EFFORT: usize = 250_000;
const MAX_EFFORT: usize = 128_000_000;

/// Keep this as long as the plans that were made with it, because it holds the reservation for
/// their memory.
pub struct AutomatonCache(Mutex<State>);

struct State {
    known: HashMap<(Pattern, String), Result<Automaton>>,
    inline_effort: Effort,
    offloaded_effort: Effort,
    memory: Reservation,
    exceeded_max_automata: bool,
}

impl Default for AutomatonCache {
    fn default() -> Self {
        Self(Mutex::new(State {
            known: HashMap::default(),
            inline_effort: Effort::new(INLINE_EFFORT),
            offloaded_effort: Effort::new(MAX_EFFORT),
            memory: Reservation::default(),
            exceeded_max_automata: false,
        }))
    }
}

impl AutomatonCache {
    pub(in crate::query) fn automaton(&self, pattern: Pattern, text: &str) -> Result<Automaton> {
        let state = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let key = (pattern, text.to_owned());
        if !state.known.contains_key(&key) {
            if state.known.len() >= MAX_AUTOMATA {
                state.exceeded_max_automata = true;
                return Err(Error::illegal_argument(format!(
                    "a search can hold at most [{MAX_AUTOMATA}] wildcards and regular expressions"
                )));
            }
            let compiled = state.compile(pattern, text)?;
            state.known.insert(key.clone(), compiled);
        }
        let automaton = state.known[&key].as_ref().map_err(Error::clone)?;
        // Each use makes one copy in a plan, and another in the message to the shards.
        state.memory.grow(2 * automaton.bytes())?;
        Ok(automaton.clone())
    }

    pub(in crate::query) fn is_exhausted(&self) -> bool {
        let state = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        state.exceeded_max_automata || state.offloaded_effort.left() == 0
    }
}

impl State {
    /// The outer error is the node's lack of memory. The inner one is a fault of the pattern, and
    /// can be cached.
    fn compile(&mut self, pattern: Pattern, text: &str) -> Result<Result<Automaton>> {
        let attempt = pattern.compile(text, &mut self.inline_effort);
        if self.inline_effort.left() > 0 {
            return Ok(attempt);
        }
        // The reservation also bounds how many expensive patterns a node compiles at once.
        let _working = Reservation::of(Stage::New, self.offloaded_effort.left() / 4)?;
        Ok(block_in_place_if(true, || pattern.compile(text, &mut self.offloaded_effort)))
    }
}
