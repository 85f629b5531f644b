//! Fuzzy queries: finds the indexed terms within a few edits of a given one, with a Levenshtein
//! automaton.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::OnceLock;

use levenshtein_automata::{DFA, Distance, LevenshteinAutomatonBuilder, SINK_STATE};
use sakuin_plan::Fuzzy;
use sakuin_plan::number::{decode_f64, encode_f64};

use super::{BoxWeight, Scoring, expansion};
use crate::search::{Breaker, Result, Searcher};

const MAX_EDITS: u8 = 2;
/// An automaton's memory for each byte of its term, by the number of edits.
const AUTOMATON_BYTES: [usize; MAX_EDITS as usize + 1] = [4 << 10, 32 << 10, 160 << 10];

pub(super) fn prepare<'a>(
    searcher: &'a Searcher<'_>,
    fuzzy: &'a Fuzzy,
    scoring: Scoring,
) -> Result<BoxWeight<'a>> {
    let weighted = |(Reverse(similarity), text)| (text, decode_f64(similarity) as f32);
    let closest = searcher.breaker().tracker.scoped(|| closest_terms(searcher, fuzzy))?;
    let terms: Vec<_> = closest.into_iter().map(weighted).collect();
    expansion::prepare(searcher, &fuzzy.field, &terms, fuzzy.scoring, scoring)
}

/// The closest terms, each with its encoded similarity, best first.
pub(super) fn closest_terms(
    searcher: &Searcher<'_>,
    fuzzy: &Fuzzy,
) -> Result<BTreeSet<(Reverse<u64>, Vec<u8>)>> {
    let per_byte = AUTOMATON_BYTES[usize::from(fuzzy.max_edits.min(MAX_EDITS))];
    let (tracker, bytes) = (&searcher.breaker().tracker, fuzzy.term.len() * per_byte);
    // An ordinary word's automaton is too small and short-lived to be worth a reservation.
    tracker.take(bytes.saturating_sub(4 << 20))?;
    let (automaton, mut closest) =
        (FuzzyAutomaton::new(fuzzy, searcher.breaker()), BTreeSet::new());
    let wanted_length = fuzzy.term.chars().count();
    for live in searcher.view().segments() {
        let Some(field) = live.segment.inverted(&fuzzy.field)? else { continue };
        let mut terms = field.terms.search(&automaton, &[])?;
        while let Some((term, _)) = terms.next()? {
            let edits = automaton.rest.eval(&term[automaton.prefix.len()..]).to_u8();
            let length = String::from_utf8_lossy(term).chars().count().min(wanted_length);
            let similarity = 1.0 - f32::from(edits) / length.max(1) as f32;
            closest.insert((Reverse(encode_f64(similarity.into())), term.to_vec()));
            if closest.len() > fuzzy.max_expansions as usize {
                closest.pop_last();
            }
            super::expansion::check_count(closest.len())?;
        }
        searcher.check()?;
    }
    Ok(closest)
}

/// Accepts `prefix`, then anything near the rest of the term. It accepts nothing once the search must
/// stop.
struct FuzzyAutomaton<'a> {
    prefix: &'a [u8],
    rest: DFA,
    breaker: &'a Breaker,
}

impl<'a> FuzzyAutomaton<'a> {
    fn new(fuzzy: &'a Fuzzy, breaker: &'a Breaker) -> Self {
        // A builder takes milliseconds to make.
        static BUILDERS: [[OnceLock<LevenshteinAutomatonBuilder>; 2]; MAX_EDITS as usize + 1] =
            [const { [const { OnceLock::new() }; 2] }; MAX_EDITS as usize + 1];
        let edits = fuzzy.max_edits.min(MAX_EDITS);
        let builder = BUILDERS[usize::from(edits)][usize::from(fuzzy.transpositions)]
            .get_or_init(|| LevenshteinAutomatonBuilder::new(edits, fuzzy.transpositions));
        let split = fuzzy.term.char_indices().nth(fuzzy.prefix_length as usize);
        let (prefix, rest) = fuzzy.term.split_at(split.map_or(fuzzy.term.len(), |(at, _)| at));
        Self { prefix: prefix.as_bytes(), rest: builder.build_dfa(rest), breaker }
    }
}

impl tantivy_fst::Automaton for FuzzyAutomaton<'_> {
    /// How much of the prefix has been read, and the state for the rest.
    type State = (usize, u32);

    fn start(&self) -> Self::State {
        (0, self.rest.initial_state())
    }

    fn is_match(&self, &(read, state): &Self::State) -> bool {
        read == self.prefix.len() && matches!(self.rest.distance(state), Distance::Exact(_))
    }

    fn can_match(&self, &(_, state): &Self::State) -> bool {
        state != SINK_STATE
    }

    fn accept(&self, &(read, state): &Self::State, byte: u8) -> Self::State {
        match self.prefix.get(read) {
            _ if self.breaker.trips(1) => (read, SINK_STATE),
            Some(wanted) => (read + 1, if *wanted == byte { state } else { SINK_STATE }),
            None => (read, self.rest.transition(state, byte)),
        }
    }
}
