//! An analyzed document, ready to index: its terms, tokens and column values by field name, and its
//! nested objects.

use std::collections::BTreeSet;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::{NESTED_PATH_FIELD, ORIGIN_SEPARATOR, ORIGINS_FIELD};

/// What a field's postings record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum PostingsOptions {
    Docs,
    Frequencies,
    Positions,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TextOptions {
    pub postings: PostingsOptions,
    /// Whether the field's length counts in scores.
    pub norms: bool,
    /// Positions left empty between two values of the field.
    pub position_gap: u32,
    /// Whether phrases can be checked against the source instead, so that a segment which stores it
    /// indexes only documents.
    pub positions_from_source: bool,
}

#[derive(Clone, Debug)]
pub struct Token {
    text: Span,
    /// Counted from 0 in each value.
    pub position: u32,
}

/// One value of one field.
#[derive(Clone, Debug)]
pub struct Entry {
    field: Span,
    value: EntryValue,
}

#[derive(Clone, Debug)]
enum EntryValue {
    Term(Span),
    Text { options: TextOptions, tokens: Span, positions: u32, counts_overlaps: bool },
    Number(u64),
    Bytes(Span),
}

pub enum Value<'a> {
    Term(&'a [u8]),
    /// `positions` counts removed words at the end too.
    Text {
        options: TextOptions,
        tokens: &'a [Token],
        positions: u32,
        counts_overlaps: bool,
    },
    Number(u64),
    Bytes(&'a [u8]),
}

type Span = Range<usize>;

/// Reuse one across documents with [`Self::clear`]; it then allocates nothing.
///
/// A field keeps one kind of postings and one kind of column for the life of its index.
#[derive(Clone, Debug, Default)]
pub struct IndexedDoc {
    names: String,
    bytes: Vec<u8>,
    tokens: Vec<Token>,
    /// The root's entries, then those of each nested object that is still open.
    open: Vec<Entry>,
    open_starts: Vec<usize>,
    /// The entries of finished nested objects, children before their parents.
    nested: Vec<Entry>,
    nested_rows: Vec<Span>,
    reduced_source: Option<Span>,
    /// The fields that [`Self::single_number`] has filled, each with the number of its nested row.
    single_valued: BTreeSet<(Option<usize>, String)>,
}

impl IndexedDoc {
    pub fn clear(&mut self) {
        self.names.clear();
        self.bytes.clear();
        self.tokens.clear();
        self.open.clear();
        self.open_starts.clear();
        self.nested.clear();
        self.nested_rows.clear();
        self.reduced_source = None;
        self.single_valued.clear();
    }

    /// Makes the segment store `source` in place of the document's full source.
    pub fn reduce_source(&mut self, source: &[u8]) {
        self.reduced_source = Some(self.push_bytes(source));
    }

    pub fn reduced_source(&self) -> Option<&[u8]> {
        self.reduced_source.clone().map(|span| &self.bytes[span])
    }

    pub fn memory_used(&self) -> usize {
        let entries = (self.open.len() + self.nested.len()) * size_of::<Entry>();
        self.names.len() + self.bytes.len() + self.tokens.len() * size_of::<Token>() + entries
    }

    /// Indexes a whole term, with no frequency, position or norm.
    pub fn term(&mut self, field: &str, term: &[u8]) {
        let term = self.push_bytes(term);
        self.push(field, EntryValue::Term(term));
    }

    /// Records how to find and analyze a field's value in the source again, whatever the mapping is by
    /// then. The engine hands back `kind` and `path`, joined.
    pub fn origin(&mut self, field: &str, kind: u8, path: &str) {
        let start = self.push_bytes(field.as_bytes()).start;
        self.bytes.extend([ORIGIN_SEPARATOR, kind]);
        let end = self.push_bytes(path.as_bytes()).end;
        self.push(ORIGINS_FIELD, EntryValue::Term(start..end));
    }

    /// Starts one value of a text field. Its tokens follow, by [`Self::token`].
    pub fn text(&mut self, field: &str, options: TextOptions) {
        let tokens = self.tokens.len()..self.tokens.len();
        self.push(
            field,
            EntryValue::Text { options, tokens, positions: 0, counts_overlaps: false },
        );
    }

    /// Adds a token to the value just started. Positions must not go backwards; tokens that share
    /// one count once in the field's length.
    #[inline]
    pub fn token(&mut self, text: &[u8], position: u32) {
        let text = self.push_bytes(text);
        if let Some(Entry { value: EntryValue::Text { tokens, positions, .. }, .. }) =
            self.open.last_mut()
        {
            self.tokens.push(Token { text, position });
            tokens.end = self.tokens.len();
            *positions = (*positions).max(position.saturating_add(1));
        }
    }

    /// Makes every token of the current value count in the field's length.
    pub fn count_overlaps(&mut self) {
        if let Some(Entry { value: EntryValue::Text { counts_overlaps, .. }, .. }) =
            self.open.last_mut()
        {
            *counts_overlaps = true;
        }
    }

    /// Sets how many positions the current value spans, for when it ends in removed stop words.
    pub fn end_text(&mut self, spanned: u32) {
        if let Some(Entry { value: EntryValue::Text { positions, .. }, .. }) = self.open.last_mut()
        {
            *positions = (*positions).max(spanned);
        }
    }

    /// Adds to a column of numbers, encoded as in [`crate::number`]. The column also serves term
    /// and range queries, so numbers need no postings. A document's values are kept sorted.
    pub fn number(&mut self, field: &str, encoded: u64) {
        self.push(field, EntryValue::Number(encoded));
    }

    /// Like [`Self::number`], but returns false instead if the current object has a value already.
    pub fn single_number(&mut self, field: &str, encoded: u64) -> bool {
        let row = (!self.open_starts.is_empty()).then_some(self.nested_rows.len());
        let is_first = self.single_valued.insert((row, field.to_owned()));
        if is_first {
            self.number(field, encoded);
        }
        is_first
    }

    /// Adds to a column of byte strings. A document's values are kept sorted and distinct.
    pub fn bytes(&mut self, field: &str, value: &[u8]) {
        let value = self.push_bytes(value);
        self.push(field, EntryValue::Bytes(value));
    }

    /// Starts a nested object, which takes every value until [`Self::end_nested`].
    pub fn begin_nested(&mut self, path: &str) {
        self.open_starts.push(self.open.len());
        self.term(NESTED_PATH_FIELD, path.as_bytes());
    }

    /// Adds the open nested object's values so far to the object that encloses it.
    pub fn include_in_parent(&mut self) {
        self.include_at(self.open_starts.len().saturating_sub(1));
    }

    /// Adds the open nested object's values so far to the root.
    pub fn include_in_root(&mut self) {
        self.include_at(0);
    }

    fn include_at(&mut self, depth: usize) {
        let Some(&start) = self.open_starts.last() else { return };
        // The first entry is the object's path.
        self.at_depth(depth, |doc| doc.open.extend_from_within(start + 1..));
    }

    pub fn end_nested(&mut self) {
        let Some(start) = self.open_starts.pop() else { return };
        let first = self.nested.len();
        self.nested.extend(self.open.drain(start..));
        self.nested_rows.push(first..self.nested.len());
    }

    /// Runs `add` on an enclosing object: 0 is the root, 1 the outermost open nested object.
    pub fn at_depth<T>(&mut self, depth: usize, add: impl FnOnce(&mut Self) -> T) -> T {
        let Some(&end) = self.open_starts.get(depth) else { return add(self) };
        let before = self.open.len();
        let result = add(self);
        let added = self.open.len() - before;
        self.open[end..].rotate_right(added);
        self.open_starts[depth..].iter_mut().for_each(|start| *start += added);
        result
    }

    /// The entries of each nested object, children before their parents.
    pub fn nested_rows(&self) -> impl ExactSizeIterator<Item = &[Entry]> {
        self.nested_rows.iter().map(|row| &self.nested[row.clone()])
    }

    pub fn root_row(&self) -> &[Entry] {
        &self.open
    }

    #[inline]
    pub fn read(&self, entry: &Entry) -> (&str, Value<'_>) {
        let value = match entry.value.clone() {
            EntryValue::Term(term) => Value::Term(&self.bytes[term]),
            EntryValue::Text { options, tokens, positions, counts_overlaps } => {
                Value::Text { options, tokens: &self.tokens[tokens], positions, counts_overlaps }
            }
            EntryValue::Number(number) => Value::Number(number),
            EntryValue::Bytes(bytes) => Value::Bytes(&self.bytes[bytes]),
        };
        (&self.names[entry.field.clone()], value)
    }

    #[inline]
    pub fn token_text(&self, token: &Token) -> &[u8] {
        &self.bytes[token.text.clone()]
    }

    #[inline]
    fn push_bytes(&mut self, bytes: &[u8]) -> Span {
        let start = self.bytes.len();
        self.bytes.extend_from_slice(bytes);
        start..self.bytes.len()
    }

    fn push(&mut self, field: &str, value: EntryValue) {
        let start = self.names.len();
        self.names.push_str(field);
        self.open.push(Entry { field: start..self.names.len(), value });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nested_objects_come_out_children_first() {
        let mut doc = IndexedDoc::default();
        doc.number("root", 1);
        doc.begin_nested("a");
        doc.begin_nested("a.b");
        doc.number("a.b.n", 2);
        doc.at_depth(0, |doc| doc.number("copied", 2));
        doc.end_nested();
        doc.number("a.n", 3);
        doc.end_nested();

        let names = |row: &[Entry]| row.iter().map(|e| doc.read(e).0).collect::<Vec<_>>();
        let nested: Vec<_> = doc.nested_rows().map(names).collect();
        assert_eq!(nested, [[NESTED_PATH_FIELD, "a.b.n"], [NESTED_PATH_FIELD, "a.n"]]);
        assert_eq!(names(doc.root_row()), ["root", "copied"]);
    }
}
