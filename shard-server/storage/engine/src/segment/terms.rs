//! The terms of a field, or of its column, in whichever format their segment has.

use std::io;
use std::sync::Arc;

use sakuin_limits::Tracker;
use sakuin_plan::automaton::Trigram;
use tantivy::columnar::Streamer;
use tantivy::termdict::{TermDictionary, TermStreamer};
use tantivy_fst::Automaton;
use tantivy_fst::automaton::AlwaysMatch;

use super::TermInfo;
use super::dictionary::{Cursor, Dictionary, Search};
use super::version_1::term_info;
use crate::search;

/// The terms that have postings.
pub(crate) struct Terms(pub(super) TermsFormat);

pub(super) enum TermsFormat {
    Blocks(Arc<Dictionary>),
    Version1(Box<TermDictionary>),
}

impl Terms {
    pub fn count(&self) -> u64 {
        match &self.0 {
            TermsFormat::Blocks(terms) => terms.len(),
            TermsFormat::Version1(terms) => terms.num_terms() as u64,
        }
    }

    #[inline]
    pub fn get(&self, term: &[u8]) -> io::Result<Option<TermInfo>> {
        match &self.0 {
            TermsFormat::Blocks(terms) => terms.get(term),
            TermsFormat::Version1(terms) => Ok(terms.get(term)?.as_ref().map(term_info)),
        }
    }

    pub fn term_at(&self, ordinal: u64) -> io::Result<Vec<u8>> {
        match &self.0 {
            TermsFormat::Blocks(terms) => Ok(Cursor::new(terms).term_at(ordinal)?.to_vec()),
            TermsFormat::Version1(terms) => {
                let mut term = Vec::new();
                terms.ord_to_term(ordinal, &mut term).map(|_| term)
            }
        }
    }

    pub fn stream(&self) -> io::Result<TermStream<'_>> {
        self.stream_from(&[])
    }

    /// The terms from `start` on.
    pub fn stream_from(&self, start: &[u8]) -> io::Result<TermStream<'_>> {
        Ok(TermStream(match &self.0 {
            TermsFormat::Blocks(terms) => Stream::All(cursor_before(terms, start)?),
            TermsFormat::Version1(terms) => {
                Stream::Version1(Box::new(terms.range().ge(start).into_stream()?))
            }
        }))
    }

    /// The terms from `start` on that an automaton accepts. All that it accepts have `trigrams`. The
    /// stream ends early once the tracker has seen a cancel, so the caller must check that afterwards.
    pub fn search<'a, A: Automaton<State: Clone> + 'a>(
        &'a self,
        automaton: A,
        start: &[u8],
        trigrams: &[Trigram],
        tracker: &'a Tracker,
    ) -> search::Result<TermStream<'a, A>> {
        Ok(TermStream(match &self.0 {
            TermsFormat::Blocks(terms) => {
                let blocks = terms.blocks_with(trigrams, tracker.cancellation())?;
                Stream::Matching(Search::new(
                    cursor_before(terms, start)?,
                    automaton,
                    blocks,
                    tracker,
                ))
            }
            TermsFormat::Version1(terms) => {
                let matching = terms.search(Cancellable(automaton, tracker));
                Stream::Version1Matching(Box::new(matching.ge(start).into_stream()?))
            }
        }))
    }
}

/// tantivy may read a whole dictionary between two matches, so this stops matching after a cancel.
pub(super) struct Cancellable<'a, A>(A, &'a Tracker);

impl<A: Automaton> Automaton for Cancellable<'_, A> {
    type State = A::State;

    fn start(&self) -> A::State {
        self.0.start()
    }

    fn is_match(&self, state: &A::State) -> bool {
        self.0.is_match(state)
    }

    fn can_match(&self, state: &A::State) -> bool {
        self.1.step(1).is_ok() && self.0.can_match(state)
    }

    fn accept(&self, state: &A::State, byte: u8) -> A::State {
        self.0.accept(state, byte)
    }
}

fn cursor_before<'a>(terms: &'a Dictionary, start: &[u8]) -> io::Result<Cursor<'a>> {
    let mut cursor = Cursor::new(terms);
    if !start.is_empty() {
        cursor.seek_before(terms.locate(start)?.unwrap_or_else(|next| next))?;
    }
    Ok(cursor)
}

/// Terms in order. It starts before the first.
pub(crate) struct TermStream<'a, A: Automaton<State: Clone> = AlwaysMatch>(
    pub(super) Stream<'a, A>,
);

pub(super) enum Stream<'a, A: Automaton<State: Clone>> {
    All(Cursor<'a>),
    Matching(Search<'a, A>),
    Version1(Box<TermStreamer<'a>>),
    Version1Matching(Box<TermStreamer<'a, Cancellable<'a, A>>>),
    Version1Column(Box<Streamer<'a>>),
}

impl<A: Automaton<State: Clone>> TermStream<'_, A> {
    /// Moves to the next term, if there is one.
    #[inline]
    pub fn advance(&mut self) -> io::Result<bool> {
        match &mut self.0 {
            Stream::All(cursor) => cursor.advance(),
            Stream::Matching(search) => search.advance(),
            Stream::Version1(stream) => Ok(stream.advance()),
            Stream::Version1Matching(stream) => Ok(stream.advance()),
            Stream::Version1Column(stream) => Ok(stream.advance()),
        }
    }

    #[inline]
    pub fn term(&self) -> &[u8] {
        match &self.0 {
            Stream::All(cursor) | Stream::Matching(Search { cursor, .. }) => cursor.term(),
            Stream::Version1(stream) => stream.key(),
            Stream::Version1Matching(stream) => stream.key(),
            Stream::Version1Column(stream) => stream.key(),
        }
    }

    #[inline]
    pub fn info(&mut self) -> TermInfo {
        match &mut self.0 {
            Stream::All(cursor) | Stream::Matching(Search { cursor, .. }) => cursor.info(),
            Stream::Version1(stream) => term_info(stream.value()),
            Stream::Version1Matching(stream) => term_info(stream.value()),
            Stream::Version1Column(_) => TermInfo::default(),
        }
    }

    #[inline]
    pub fn next(&mut self) -> io::Result<Option<(&[u8], TermInfo)>> {
        let info = self.advance()?.then(|| self.info());
        Ok(info.map(|info| (self.term(), info)))
    }
}
