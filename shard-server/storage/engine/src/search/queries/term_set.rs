//! Constant-score multi-term queries: matches the documents with any term in a list, prefix, range
//! or automaton.

use std::cell::OnceCell;
use std::ops::Bound;

use sakuin_plan::{Automaton, TermMatcher};

use super::{BoxWeight, Weight};
use crate::search::scorers::{BitsScorer, BoxScorer, TermScorer, Union};
use crate::search::{Breaker, Result, Searcher};
use crate::segment::{Bits, InvertedIndex, TermInfo};

/// Up to this many terms are matched as a union of their postings. More are first read into a bit
/// set, which takes a pass over all their documents.
pub const FEW_TERMS: usize = 8;
/// The cost of looking a term up, in steps between cancellation checks.
const TERM_STEPS: usize = 128;

pub(super) fn prepare<'a>(
    searcher: &'a Searcher<'_>,
    field: &'a str,
    matcher: &'a TermMatcher,
) -> BoxWeight<'a> {
    let found = searcher.view().segments().iter().map(|_| OnceCell::new()).collect();
    Box::new(TermSetWeight { searcher, field, matcher, found })
}

struct TermSetWeight<'a, 'view> {
    searcher: &'a Searcher<'view>,
    field: &'a str,
    matcher: &'a TermMatcher,
    found: Vec<OnceCell<SegmentMatches>>,
}

enum SegmentMatches {
    Terms(Vec<TermInfo>),
    Docs(Bits),
}

impl TermSetWeight<'_, '_> {
    fn find(&self, field: &InvertedIndex, max_doc: u32) -> Result<SegmentMatches> {
        let (mut few, mut docs, mut seen) = (Vec::new(), None, 0);
        let breaker = self.searcher.breaker();
        each_term(field, self.matcher, breaker, |_, term| {
            few.push(*term);
            seen += 1;
            if seen == FEW_TERMS + 1 {
                breaker.tracker.take(max_doc as usize / 8)?;
            }
            if seen > FEW_TERMS {
                let docs = docs.get_or_insert_with(|| Bits::new(max_doc));
                few.drain(..).try_for_each(|term| field.add_docs(&term, docs))?;
            }
            Ok(breaker.tracker.step(TERM_STEPS + term.doc_freq as usize)?)
        })?;
        breaker.tracker.take(few.len() * size_of::<TermScorer>())?;
        Ok(docs.map_or(SegmentMatches::Terms(few), SegmentMatches::Docs))
    }
}

impl Weight for TermSetWeight<'_, '_> {
    fn scorer(&self, ord: usize) -> Result<Option<BoxScorer<'_>>> {
        let segment = self.searcher.view().segment(ord);
        let Some(field) = segment.inverted(self.field)? else { return Ok(None) };
        let found = match self.found[ord].get() {
            Some(found) => found,
            None => {
                let found = self.find(field, segment.max_doc())?;
                self.found[ord].get_or_init(|| found)
            }
        };
        Ok(match found {
            SegmentMatches::Docs(docs) => Some(Box::new(BitsScorer::new(docs))),
            SegmentMatches::Terms(terms) => {
                let scorer = |term| Ok(Box::new(TermScorer::new(field, term, None)?) as _);
                Union::boxed(terms.iter().map(scorer).collect::<Result<_>>()?, 1, 1.0)
            }
        })
    }

    fn describe(&self) -> (String, Vec<&dyn Weight>) {
        (format!("{}: has a matching term", self.field), Vec::new())
    }
}

pub(super) fn each_term(
    field: &InvertedIndex,
    matcher: &TermMatcher,
    breaker: &Breaker,
    mut each: impl FnMut(&[u8], &TermInfo) -> Result<()>,
) -> Result<()> {
    match matcher {
        TermMatcher::AnyOf(terms) => {
            for term in terms {
                breaker.tracker.step(TERM_STEPS)?;
                field.terms.get(term)?.iter().try_for_each(|info| each(term, info))?;
            }
        }
        TermMatcher::Automaton(automaton) => {
            let mut terms = field.terms.search(CancellableAutomaton(automaton, breaker), &[])?;
            while let Some((text, term)) = terms.next()? {
                each(text, &term)?;
            }
        }
        TermMatcher::Prefix(start)
        | TermMatcher::Range { lower: Bound::Included(start) | Bound::Excluded(start), .. } => {
            each_in_run(field, start, matcher, each)?;
        }
        TermMatcher::Range { lower: Bound::Unbounded, .. } => {
            each_in_run(field, &[], matcher, each)?
        }
    }
    breaker.check_intact()
}

/// For a matcher whose terms are adjacent, from `start` or just after it.
fn each_in_run(
    field: &InvertedIndex,
    start: &[u8],
    matcher: &TermMatcher,
    mut each: impl FnMut(&[u8], &TermInfo) -> Result<()>,
) -> Result<()> {
    let mut terms = field.terms.stream_from(start)?;
    while let Some((text, term)) = terms.next()? {
        if matcher.matches(text) {
            each(text, &term)?;
        } else if text != start {
            break;
        }
    }
    Ok(())
}

/// A search of the dictionary may read all of it between two matches, so this goes to the dead
/// state if the search must stop.
struct CancellableAutomaton<'a>(&'a Automaton, &'a Breaker);

impl tantivy_fst::Automaton for CancellableAutomaton<'_> {
    type State = u32;

    fn start(&self) -> u32 {
        Automaton::START
    }

    fn is_match(&self, state: &u32) -> bool {
        self.0.is_accepting(*state)
    }

    fn can_match(&self, state: &u32) -> bool {
        *state != Automaton::DEAD
    }

    fn accept(&self, state: &u32, byte: u8) -> u32 {
        if self.1.trips(1) { Automaton::DEAD } else { self.0.next(*state, byte) }
    }
}
