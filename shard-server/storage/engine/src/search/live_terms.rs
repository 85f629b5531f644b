//! Lists a field's terms in order, leaving out those that only deleted or hidden documents hold,
//! and tells whether a query has any live match. `_terms_enum` and `_field_caps` are built on it.

use std::collections::BTreeSet;

use sakuin_plan::{DocId, Plan};

use super::scorers::windows;
use super::{Result, Searcher};
use crate::segment::{Bits, ByteStrings, InvertedIndex, NO_MORE_DOCS};

/// The cost of reading a term, in steps between cancellation checks.
const TERM_STEPS: usize = 64;
/// How many of a column's terms are decoded at a time.
const BATCH: usize = 256;

/// Which terms to list.
pub struct TermSelection<'a> {
    pub field: &'a str,
    /// Reads the field's column, even if it has an inverted index.
    pub from_column: bool,
    pub prefix: &'a [u8],
    /// Whether the prefix matches ASCII letters of either case.
    pub ignore_case: bool,
    /// Only terms that sort after this.
    pub after: Option<&'a [u8]>,
    /// A further test, for terms that are not stored as they are written.
    pub accepts: &'a dyn Fn(&[u8]) -> bool,
    /// Only the terms of the documents that match this, and of their nested objects.
    pub filter: Option<&'a Plan>,
    pub limit: usize,
}

/// The rows of a segment whose terms count.
struct Rows<'a> {
    deleted: Option<&'a Bits>,
    /// The documents, if some rows are nested objects.
    roots: Option<&'a Bits>,
    matches: Option<Bits>,
    max_doc: DocId,
}

impl Rows<'_> {
    fn contains(&self, row: DocId) -> bool {
        let document = || self.roots.and_then(|roots| roots.next(row)).unwrap_or(row);
        !self.deleted.is_some_and(|deleted| deleted.contains(row))
            && self.matches.as_ref().is_none_or(|matches| matches.contains(document()))
    }
}

impl Searcher<'_> {
    /// Merges this view's terms into `first`, which keeps the `limit` lowest. It is valid, though
    /// incomplete, after an error too.
    pub fn live_terms(&self, wanted: &TermSelection, first: &mut BTreeSet<Vec<u8>>) -> Result<()> {
        for (ord, live) in self.view().segments().iter().enumerate() {
            let segment = &live.segment;
            let rows = || -> Result<Rows> {
                Ok(Rows {
                    deleted: live.live.deleted(),
                    roots: segment.rows_at(None),
                    matches: wanted.filter.map(|plan| self.matches(plan, ord)).transpose()?,
                    max_doc: segment.max_doc(),
                })
            };
            if let Some(index) = segment.inverted(wanted.field)?.filter(|_| !wanted.from_column) {
                self.indexed_terms(index, wanted, &rows()?, first)?;
            } else if let Some(column) = segment.byte_strings(wanted.field)? {
                self.column_terms(column, wanted, &rows()?, first)?;
            }
        }
        self.check()
    }

    /// Whether a live document or nested object matches. It stops at the first.
    pub fn has_live_match(&self, plan: &Plan) -> Result<bool> {
        self.tracker().scoped(|| -> Result<bool> {
            let (weight, mut docs) = (self.weight(plan, None)?, Vec::new());
            for (ord, live) in self.view().segments().iter().enumerate() {
                let Some(mut scorer) = weight.scorer(ord)? else { continue };
                for window in windows(live.segment.max_doc()) {
                    docs.clear();
                    scorer.fill(window, &mut docs);
                    self.check()?;
                    if docs.iter().any(|doc| live.live.contains(*doc)) {
                        return Ok(true);
                    }
                }
            }
            Ok(false)
        })
    }

    fn indexed_terms(
        &self,
        index: &InvertedIndex,
        wanted: &TermSelection,
        rows: &Rows,
        first: &mut BTreeSet<Vec<u8>>,
    ) -> Result<()> {
        let start = wanted.after.map_or(Vec::new(), |after| [after, &[0]].concat());
        let mut terms = index.terms.search(PrefixAutomaton(wanted), &start, &[], self.tracker())?;
        while let Some((term, info)) = terms.next()? {
            if wanted.is_past(first, term) {
                break;
            }
            self.tracker().step(TERM_STEPS)?;
            if first.contains(term) || !(wanted.accepts)(term) {
                continue;
            }
            let mut postings = index.cursor(&info)?;
            let mut row = postings.seek(0);
            while row != NO_MORE_DOCS && !rows.contains(row) {
                self.tracker().step(1)?;
                row = postings.seek(row + 1);
            }
            if row != NO_MORE_DOCS {
                self.keep(wanted, first, term)?;
            }
        }
        self.check()
    }

    fn column_terms(
        &self,
        column: &ByteStrings,
        wanted: &TermSelection,
        rows: &Rows,
        first: &mut BTreeSet<Vec<u8>>,
    ) -> Result<()> {
        let (lowest, beyond) = wanted.bounds();
        let position = |term: &[u8]| column.locate(term).map(|it| it.unwrap_or_else(|next| next));
        let start = position(wanted.after.unwrap_or_default().max(&lowest))?;
        let end = beyond.map_or(Ok(column.term_count()), |term| position(&term))?;
        if start >= end {
            return Ok(());
        }
        let is_restricted = rows.deleted.is_some() || rows.matches.is_some();
        let used = is_restricted.then(|| self.used_ordinals(column, rows)).transpose()?;
        let mut ordinals =
            (start..end).filter(|it| used.as_ref().is_none_or(|used| used.contains(*it as u32)));
        loop {
            let (batch, mut terms): (Vec<u64>, _) =
                (ordinals.by_ref().take(BATCH).collect(), Vec::new());
            if batch.is_empty() {
                return Ok(());
            }
            self.tracker().step(batch.len() * TERM_STEPS)?;
            column.terms(&batch, |term| terms.push(term.to_vec()))?;
            for term in &terms {
                if wanted.is_past(first, term) {
                    return Ok(());
                }
                if wanted.matches(term) && !first.contains(term) {
                    self.keep(wanted, first, term)?;
                }
            }
        }
    }

    /// The ordinals that `rows` hold. A column has no postings, so this reads every row.
    fn used_ordinals(&self, column: &ByteStrings, rows: &Rows) -> Result<Bits> {
        self.tracker().take(column.term_count() as usize / 8)?;
        let mut used = Bits::new(column.term_count() as u32);
        for window in windows(rows.max_doc) {
            self.tracker().step(window.len())?;
            for row in window.filter(|row| rows.contains(*row)) {
                column.ordinals().values(row).for_each(|ordinal| used.insert(ordinal as u32));
            }
        }
        Ok(used)
    }

    fn keep(
        &self,
        wanted: &TermSelection,
        first: &mut BTreeSet<Vec<u8>>,
        term: &[u8],
    ) -> Result<()> {
        self.tracker().take(term.len() + size_of::<Vec<u8>>())?;
        first.insert(term.to_vec());
        if first.len() > wanted.limit {
            first.pop_last();
        }
        Ok(())
    }
}

impl TermSelection<'_> {
    pub fn matches(&self, term: &[u8]) -> bool {
        let has_prefix = term.len() >= self.prefix.len()
            && term.iter().zip(self.prefix).all(|(left, right)| self.is_same(*left, *right));
        has_prefix && self.after.is_none_or(|after| term > after) && (self.accepts)(term)
    }

    fn is_same(&self, left: u8, right: u8) -> bool {
        left == right || self.ignore_case && left.eq_ignore_ascii_case(&right)
    }

    /// Whether neither `term` nor any later one can be among the first.
    fn is_past(&self, first: &BTreeSet<Vec<u8>>, term: &[u8]) -> bool {
        first.len() >= self.limit && first.last().is_none_or(|last| term >= last.as_slice())
    }

    /// The lowest term that can have the prefix, and a term above all that do, if there is one.
    fn bounds(&self) -> (Vec<u8>, Option<Vec<u8>>) {
        let (lowest, mut highest) = match self.ignore_case {
            true => (self.prefix.to_ascii_uppercase(), self.prefix.to_ascii_lowercase()),
            false => (self.prefix.to_vec(), self.prefix.to_vec()),
        };
        let last = highest.pop().and_then(|byte| byte.checked_add(1));
        (lowest, last.map(|last| [highest, vec![last]].concat()))
    }
}

/// Its state is how many bytes of the prefix have matched, or `None` after a mismatch.
struct PrefixAutomaton<'a, 'b>(&'a TermSelection<'b>);

impl tantivy_fst::Automaton for PrefixAutomaton<'_, '_> {
    type State = Option<usize>;

    fn start(&self) -> Self::State {
        Some(0)
    }

    fn is_match(&self, state: &Self::State) -> bool {
        *state == Some(self.0.prefix.len())
    }

    fn can_match(&self, state: &Self::State) -> bool {
        state.is_some()
    }

    fn accept(&self, state: &Self::State, byte: u8) -> Self::State {
        let matched = (*state)?;
        match self.0.prefix.get(matched) {
            Some(wanted) => self.0.is_same(*wanted, byte).then_some(matched + 1),
            None => Some(matched),
        }
    }
}
