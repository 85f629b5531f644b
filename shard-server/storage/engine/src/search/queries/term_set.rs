//! Constant-score multi-term queries: matches the documents with any term in a list, prefix, range
//! or automaton. Each segment reads the terms' postings or the field's column, whichever costs less.

use std::cell::OnceCell;
use std::ops::Bound;

use sakuin_plan::automaton::Trigram;
use sakuin_plan::{Automaton, TermMatcher};

use super::column::{Selection, adjacent_ordinals};
use super::{BoxWeight, Setup, Weight};
use crate::search::scorers::{BoxScorer, ColumnScorer, TermScorer, Union, set_scorer};
use crate::search::{Breaker, Result, Searcher};
use crate::segment::{
    Bits, ByteStrings, DocIdSet, DocIdSetBuilder, InvertedIndex, Segment, TermInfo,
};

/// Up to this many terms are matched as a union of their postings. More are first read into a set,
/// which takes a pass over all their documents.
pub const FEW_TERMS: usize = 8;
/// The cost of looking a term up, in steps between cancellation checks.
pub(super) const TERM_STEPS: usize = 128;
/// The cost of starting on a term's postings. Reading one posting, or testing one ordinal, costs 1.
const TERM_COST: u64 = 24;
/// Working out a pattern's trigrams takes longer than searching a dictionary with fewer terms.
const MIN_TERMS_FOR_TRIGRAMS: u64 = 512;
/// Reading one term by its ordinal costs as much as searching this many in order.
const TERMS_PER_CANDIDATE: u64 = 32;

pub(super) fn prepare<'a>(
    searcher: &'a Searcher<'_>,
    field: &'a str,
    matcher: &'a TermMatcher,
) -> BoxWeight<'a> {
    let found = searcher.view().segments().iter().map(|_| OnceCell::new()).collect();
    Box::new(TermSetWeight { searcher, field, matcher: Matcher::new(matcher), found })
}

struct TermSetWeight<'a, 'view> {
    searcher: &'a Searcher<'view>,
    field: &'a str,
    matcher: Matcher<'a>,
    found: Vec<OnceCell<SegmentMatches<'view>>>,
}

enum SegmentMatches<'a> {
    Terms(Vec<TermInfo>),
    Docs(DocIdSet),
    Ordinals(&'a ByteStrings, Selection<'static>),
    /// The candidates are so few that each one's term is tested.
    Untested(&'a ByteStrings),
}

impl<'view> TermSetWeight<'_, 'view> {
    fn find(
        &self,
        segment: &'view Segment,
        field: &InvertedIndex,
        candidates: u64,
    ) -> Result<SegmentMatches<'view>> {
        let Some(column) = segment.column_of_postings(self.field)? else {
            return self.gather(field, segment.max_doc(), None);
        };
        let (values, terms) = (u64::from(column.ordinals().value_count()), column.term_count());
        let read = values * candidates.min(segment.max_doc().into()) / u64::from(segment.max_doc());
        if matches!(self.matcher.terms, TermMatcher::Automaton(_))
            && read * TERMS_PER_CANDIDATE < terms
        {
            return Ok(SegmentMatches::Untested(column));
        }
        if let Some(run) = adjacent_ordinals(column, self.matcher.terms)? {
            // Vector instructions test a run of ordinals several times faster than a set.
            let count = run.end.saturating_sub(run.start);
            if count > FEW_TERMS as u64 && count * (TERM_COST + values / terms) > read / 4 {
                return Ok(SegmentMatches::Ordinals(column, Selection::of_run(run)));
            }
        }
        self.gather(field, segment.max_doc(), Some((column, read)))
    }

    /// Reads postings until they have cost more than the `alternative` would, and then changes to that.
    fn gather(
        &self,
        field: &InvertedIndex,
        max_doc: u32,
        alternative: Option<(&'view ByteStrings, u64)>,
    ) -> Result<SegmentMatches<'view>> {
        let (breaker, term_count) = (self.searcher.breaker(), field.terms.count());
        let (mut few, mut docs, mut seen, mut cost) =
            (Vec::new(), DocIdSetBuilder::new(max_doc), 0, 0);
        let (mut listed, mut ordinals) = (Vec::new(), None);
        self.matcher.each_term(field, breaker, |_, term| {
            (seen, cost) = (seen + 1, cost + TERM_COST + u64::from(term.doc_freq));
            few.push(*term);
            if seen == FEW_TERMS + 1 {
                breaker.tracker.take(max_doc as usize / 8)?;
            }
            if seen <= FEW_TERMS {
                return Ok(());
            }
            listed.extend(few.iter().filter(|_| alternative.is_some()).map(|term| term.ordinal));
            if alternative.is_some_and(|(_, limit)| cost > limit) {
                let ordinals = ordinals.get_or_insert_with(|| Bits::new(term_count as u32));
                listed.drain(..).for_each(|ordinal| ordinals.insert(ordinal));
                few.clear();
            }
            for term in few.drain(..) {
                field.each_run(&term, |run| -> Result<()> {
                    docs.add(run);
                    Ok(breaker.tracker.step(run.len())?)
                })?;
            }
            Ok(breaker.tracker.step(TERM_STEPS)?)
        })?;
        breaker.tracker.take(few.len() * size_of::<TermScorer>())?;
        Ok(match alternative.zip(ordinals) {
            Some(((column, _), ordinals)) => {
                breaker.tracker.take(term_count as usize / 8)?;
                SegmentMatches::Ordinals(column, Selection::of_ordinals(ordinals, term_count))
            }
            None if seen > FEW_TERMS => SegmentMatches::Docs(docs.finish()),
            None => SegmentMatches::Terms(few),
        })
    }
}

impl Weight for TermSetWeight<'_, '_> {
    fn scorer(&self, ord: usize) -> Result<Option<BoxScorer<'_>>> {
        self.scorer_for(ord, u64::MAX)
    }

    fn scorer_for(&self, ord: usize, candidates: u64) -> Result<Option<BoxScorer<'_>>> {
        let (segment, breaker) = (self.searcher.view().segment(ord), self.searcher.breaker());
        let Some(field) = segment.inverted(self.field)? else { return Ok(None) };
        let found = match self.found[ord].get() {
            Some(found) => found,
            None => {
                let found = self.find(segment, field, candidates)?;
                self.found[ord].get_or_init(|| found)
            }
        };
        match found {
            SegmentMatches::Docs(docs) => Ok(set_scorer(docs)),
            SegmentMatches::Terms(terms) => {
                let scorer = |term| Ok(Box::new(TermScorer::new(field, term, None)?) as _);
                Ok(Union::boxed(terms.iter().map(scorer).collect::<Result<_>>()?, 1, 1.0))
            }
            SegmentMatches::Ordinals(column, selection) => {
                selection.scorer(self.searcher, column.ordinals(), candidates)
            }
            SegmentMatches::Untested(column) => {
                let accepts = Box::new(move |ordinal| {
                    let mut matches = false;
                    let read = column.terms(&[ordinal], |term| {
                        matches = !breaker.trips(TERM_STEPS + term.len())
                            && self.matcher.terms.matches(term);
                    });
                    read.map_err(|error| breaker.fail_to_read(error.into())).is_ok() && matches
                });
                ColumnScorer::boxed(
                    column.ordinals(),
                    &[(0, u64::MAX)],
                    Some(accepts),
                    candidates,
                    breaker,
                )
            }
        }
    }

    fn setup(&self) -> Setup {
        match self.matcher.terms {
            TermMatcher::AnyOf(terms) if terms.len() <= FEW_TERMS => Setup::None,
            _ => Setup::Dictionary,
        }
    }

    fn describe(&self) -> (String, Vec<&dyn Weight>) {
        (format!("{}: has a matching term", self.field), Vec::new())
    }
}

/// A [`TermMatcher`] that is ready to search dictionaries.
pub(super) struct Matcher<'a> {
    terms: &'a TermMatcher,
    trigrams: OnceCell<Vec<Trigram>>,
}

impl<'a> Matcher<'a> {
    pub fn new(terms: &'a TermMatcher) -> Self {
        Self { terms, trigrams: OnceCell::new() }
    }

    pub fn each_term(
        &self,
        field: &InvertedIndex,
        breaker: &Breaker,
        mut each: impl FnMut(&[u8], &TermInfo) -> Result<()>,
    ) -> Result<()> {
        match self.terms {
            TermMatcher::AnyOf(terms) => {
                for term in terms {
                    breaker.tracker.step(TERM_STEPS)?;
                    field.terms.get(term)?.iter().try_for_each(|info| each(term, info))?;
                }
            }
            TermMatcher::Automaton(automaton) => {
                let trigrams = match field.terms.count() {
                    ..MIN_TERMS_FOR_TRIGRAMS => &[][..],
                    _ => self.trigrams.get_or_init(|| automaton.required_trigrams()),
                };
                breaker.tracker.step(automaton.bytes().min(1 << 15))?;
                let mut terms =
                    field.terms.search(Dfa(automaton), &[], trigrams, &breaker.tracker)?;
                while let Some((text, term)) = terms.next()? {
                    each(text, &term)?;
                }
            }
            TermMatcher::Prefix(start)
            | TermMatcher::Range {
                lower: Bound::Included(start) | Bound::Excluded(start), ..
            } => {
                each_in_run(field, start, self.terms, each)?;
            }
            TermMatcher::Range { lower: Bound::Unbounded, .. } => {
                each_in_run(field, &[], self.terms, each)?
            }
        }
        breaker.tracker.step(0)?;
        breaker.check_intact()
    }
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

struct Dfa<'a>(&'a Automaton);

impl tantivy_fst::Automaton for Dfa<'_> {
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
        self.0.next(*state, byte)
    }
}
