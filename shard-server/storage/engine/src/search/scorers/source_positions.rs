//! Positions for a field that indexes none, such as `match_only_text`. They come from analyzing the
//! source of each document that has all of a phrase's terms.

use std::cell::RefCell;

use foldhash::HashMap;
use sakuin_limits::Tracker;
use sakuin_plan::{DocId, ORIGIN_SEPARATOR, ORIGINS_FIELD};

use crate::search::{Breaker, Result, SearchError};
use crate::segment::{NO_MORE_DOCS, PostingsCursor, Segment, StoredReader};

/// Analyzes a field's values in a `_source` as they were indexed. The engine knows no JSON.
pub trait SourceTokenizer {
    /// Calls `each` with every term and its position, in order. `document` is the source, and the
    /// field's origins that [`sakuin_plan::IndexedDoc::origin`] recorded for it.
    fn tokenize(
        &self,
        field: &str,
        document: (&[u8], &[&[u8]]),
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
    /// Each origin that the field has in the segment, and its documents.
    origins: Vec<(Vec<u8>, PostingsCursor<'a>)>,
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
    ) -> Result<Self> {
        let (prefix, mut origins) = ([field.as_bytes(), &[ORIGIN_SEPARATOR]].concat(), Vec::new());
        if let Some(all) = segment.inverted(ORIGINS_FIELD)? {
            let mut terms = all.terms.stream_from(&prefix)?;
            while let Some((term, info)) = terms.next()?
                && let Some(origin) = term.strip_prefix(&prefix[..])
            {
                breaker.tracker.take(origin.len() + size_of::<PostingsCursor>())?;
                origins.push((origin.to_vec(), all.cursor(&info)?));
            }
        }
        let (reader, places, positions) =
            (StoredReader::new(segment), HashMap::default(), Vec::new());
        let state = RefCell::new(State { reader, origins, places, doc: NO_MORE_DOCS, positions });
        Ok(Self { field, tokenizer, breaker, state })
    }

    /// Returns the number by which to ask for the term's positions.
    pub fn want(&self, term: &'a [u8]) -> usize {
        let State { places, positions, .. } = &mut *self.state.borrow_mut();
        *places.entry(term).or_insert_with(|| {
            positions.push(Vec::new());
            positions.len() - 1
        })
    }

    /// Appends the positions of each of `terms`. Documents must not go backwards. A failure trips the breaker.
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

    fn analyze(&self, State { reader, origins, places, doc, positions }: &mut State) -> Result<()> {
        let (record, tracker) = (reader.get(*doc)?, &self.breaker.tracker);
        let mut keep = |term: &[u8], position| {
            places.get(term).into_iter().for_each(|place| positions[*place].push(position));
        };
        tracker.step(origins.len())?;
        let has_doc = origins
            .iter_mut()
            .filter_map(|(it, docs)| (docs.seek(*doc) == *doc).then_some(&it[..]));
        let document = (record.doc()?.source, &Vec::from_iter(has_doc)[..]);
        let missing = || SearchError::Invalid(format!("field [{}] has no positions", self.field));
        let tokenizer = self.tokenizer.ok_or_else(missing)?;
        tracker.scoped(|| tokenizer.tokenize(self.field, document, tracker, &mut keep))
    }
}
