//! Compiles a regular expression to a DFA by subset construction, under a work limit. The `regex`
//! crates' own determinizer cannot be stopped part-way.

use regex_automata::nfa::thompson::{self, NFA, State};
use regex_automata::util::primitives::StateID;

use super::{Automaton, AutomatonError, BuildLimits, BuildResult};

const MAX_NFA_BYTES: usize = 16 << 20;

impl Automaton {
    /// Accepts the terms that `pattern` matches whole. It is in the syntax of the `regex` crate,
    /// without anchors or word boundaries.
    pub fn from_regex(pattern: &str, limits: &mut BuildLimits) -> BuildResult {
        limits.effort.read(pattern.len())?;
        let hir =
            regex_syntax::parse(pattern).map_err(|e| AutomatonError::Syntax(e.to_string()))?;
        let max_bytes = MAX_NFA_BYTES.min(limits.effort.left());
        let config = thompson::Config::new()
            .which_captures(thompson::WhichCaptures::None)
            .nfa_size_limit(Some(max_bytes));
        let nfa = thompson::Compiler::new().configure(config).build_from_hir(&hir);
        limits.effort.spend(nfa.as_ref().map_or(max_bytes, NFA::memory_usage))?;
        let nfa = nfa.map_err(|_| AutomatonError::TooComplex(limits.max_states))?;

        let mut closure = Closure { nfa: &nfa, round: 0, seen_in: vec![0; nfa.states().len()] };
        let (first, _) = closure.of(vec![nfa.start_anchored()]);
        let step = |states: &Vec<StateID>, byte| {
            let moved = states.iter().filter_map(|it| follow(nfa.state(*it), byte));
            let (next, visited) = closure.of(moved.collect());
            (Some(next).filter(|it| !it.is_empty()), states.len() + visited)
        };
        let accepts = |states: &Vec<StateID>| {
            states.iter().any(|it| matches!(nfa.state(*it), State::Match { .. }))
        };
        let classes = (0..=u8::MAX).map(|byte| nfa.byte_classes().get(byte)).collect();
        Self::explore(classes, first, step, accepts, limits)
    }
}

fn follow(state: &State, byte: u8) -> Option<StateID> {
    match state {
        State::ByteRange { trans } => trans.matches_byte(byte).then_some(trans.next),
        State::Sparse(transitions) => transitions.matches_byte(byte),
        State::Dense(transitions) => transitions.matches_byte(byte),
        _ => None,
    }
}

struct Closure<'a> {
    nfa: &'a NFA,
    round: usize,
    /// For each state, the last round that reached it.
    seen_in: Vec<usize>,
}

impl Closure<'_> {
    /// The epsilon closure of `open`, reduced to the states that read a byte or match, and how many
    /// states were visited.
    fn of(&mut self, mut open: Vec<StateID>) -> (Vec<StateID>, usize) {
        self.round += 1;
        let (mut reached, mut visited) = (Vec::new(), 0);
        while let Some(id) = open.pop() {
            visited += 1;
            if std::mem::replace(&mut self.seen_in[id], self.round) == self.round {
                continue;
            }
            match self.nfa.state(id) {
                State::Union { alternates } => open.extend(alternates),
                State::BinaryUnion { alt1, alt2 } => open.extend([alt1, alt2]),
                State::Capture { next, .. } => open.push(*next),
                State::Look { .. } | State::Fail => {}
                _ => reached.push(id),
            }
        }
        reached.sort_unstable();
        (reached, visited)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Effort;

    fn build(pattern: &str, max_states: usize, units: usize) -> BuildResult {
        Automaton::from_regex(
            pattern,
            &mut BuildLimits { max_states, effort: &mut Effort::new(units) },
        )
    }

    #[test]
    fn a_pattern_must_match_the_whole_term() {
        let automaton = build("a|ab.", 100, usize::MAX).unwrap();
        let matches = ["", "a", "ab", "abé", "abcd"].map(|t| automaton.matches(t.as_bytes()));
        assert_eq!(matches, [false, true, false, true, false]);
    }

    #[test]
    fn a_pattern_that_explodes_is_refused() {
        let result = build("[ab]*a[ab]{10}", 1000, usize::MAX);
        assert_eq!(result, Err(AutomatonError::TooComplex(1000)));
    }

    #[test]
    fn few_states_that_are_large_sets_use_up_the_effort() {
        assert!(build("a{500}", 1000, 1_000_000).is_ok());
        assert_eq!(build("(?:a?){500}", 1000, 1_000_000), Err(AutomatonError::TooMuchEffort));
    }
}
