//! Positions for a field that indexes none, such as `match_only_text`. They come from analyzing the
//! source of each document that has all of a phrase's terms.

use std::cell::RefCell;

use foldhash::HashMap;
use sakuin_limits::Tracker;
use sakuin_plan::DocId;

use crate::search::{Breaker, Result, SearchError};
use crate::segment::{NO_MORE_DOCS, Segment, StoredReader};

/// Analyzes a field's values in a `_source` as they were indexed. The engine knows no JSON.
pub trait SourceTokenizer {
    /// Calls `each` with every term and its position, in order.
    fn tokenize(
        &self,
        field: &str,
        source: &[u8],
        tracker: &Tracker,
        each: &mut dyn FnMut(&[u8], u32),
    ) -> Result<()>;
}

/// The cost of reading a document, in steps between cancellation checks.
const READ_STEPS: usize = 1024;

/// Shared by the terms of one query in one field and segment, so that it analyzes a document once.
pub(in crate::search) struct SourcePositions<'a> {
    field: &'a str,
    tokenizer: Option<&'a dyn SourceTokenizer>,
    breaker: &'a Breaker,
    state: RefCell<State<'a>>,
}

struct State<'a> {
    reader: StoredReader<'a>,
    /// Each wanted term's place in `positions`.
    places: HashMap<&'a [u8], usize>,
    doc: DocId,
    positions: Vec<Vec<u32>>,
}

impl<'a> SourcePositions<'a> {
    pub fn new(
        segment: &'a Segment,
        field: &'a str,
        tokenizer: Option<&'a dyn SourceTokenizer>,
        breaker: &'a Breaker,
    ) -> Self {
        let (reader, places) = (StoredReader::new(segment), HashMap::default());
        let state =
            RefCell::new(State { reader, places, doc: NO_MORE_DOCS, positions: Vec::new() });
        Self { field, tokenizer, breaker, state }
    }

    /// Returns the number by which to ask for the term's positions.
    pub fn want(&self, term: &'a [u8]) -> usize {
        let State { places, positions, .. } = &mut *self.state.borrow_mut();
        *places.entry(term).or_insert_with(|| {
            positions.push(Vec::new());
            positions.len() - 1
        })
    }

    /// Appends the positions of each of `terms`. A failure trips the breaker.
    pub fn read(&self, doc: DocId, terms: &[usize], out: &mut Vec<u32>) {
        let state = &mut *self.state.borrow_mut();
        if std::mem::replace(&mut state.doc, doc) != doc {
            state.positions.iter_mut().for_each(Vec::clear);
            if !self.breaker.trips(READ_STEPS) {
                self.analyze(state).unwrap_or_else(|error| self.breaker.fail_to_read(error));
            }
        }
        terms.iter().for_each(|term| out.extend(&state.positions[*term]));
    }

    fn analyze(&self, State { reader, places, doc, positions }: &mut State) -> Result<()> {
        let (record, tracker) = (reader.get(*doc)?, &self.breaker.tracker);
        let mut keep = |term: &[u8], position| {
            places.get(term).into_iter().for_each(|place| positions[*place].push(position));
        };
        let source = record.doc()?.source;
        let missing = || SearchError::Invalid(format!("field [{}] has no positions", self.field));
        let tokenizer = self.tokenizer.ok_or_else(missing)?;
        tracker.scoped(|| tokenizer.tokenize(self.field, source, tracker, &mut keep))
    }
}
