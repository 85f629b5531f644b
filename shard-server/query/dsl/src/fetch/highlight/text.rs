//! Analyzes one value of a highlighted field, records the offsets of the tokens that match the
//! query, and wraps them in tags.

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;
use sakuin_analysis::Tokens;
use sakuin_limits::memory::{Reservation, Stage};
use sakuin_limits::{BufferBudget, PARSING_FACTOR, Tracker};

use super::matches::{ClauseMatch, Matcher};
use super::options::{Kind, Style};
use crate::mapping::{Field, FieldKind};
use crate::{Error, Result};

/// Analyzing a value up to this long takes too little memory to be worth reserving.
const UNCOUNTED_BYTES: usize = 16 << 10;
/// Memory for each character: the `char` itself, and word and sentence boundaries.
const BYTES_PER_CHAR: usize = 8;
const TERM_BYTES: usize = 96;
/// The length of `&quot;` and `&#x27;`.
const LONGEST_ESCAPE: usize = 6;

/// A token that matches the query. Offsets are in characters.
#[derive(Debug)]
pub(super) struct MatchedToken {
    /// An id for the term, which is the same in all of the field's values.
    pub term: u32,
    pub position: u32,
    pub start: usize,
    pub end: usize,
    pub mark: ClauseMatch,
}

#[derive(Default)]
pub(super) struct AnalyzedValue {
    pub chars: Vec<char>,
    /// In the order of their offsets.
    pub matches: Vec<MatchedToken>,
    /// The offsets of all tokens, in position order. Filled only for the `plain` highlighter.
    pub tokens: Vec<Range<usize>>,
    /// Where the last run of overlapping `tokens` ends, and where its first match starts.
    group: (usize, Option<usize>),
}

/// Analyzes the values of one field of one hit.
pub(super) struct ValueAnalyzer<'a> {
    style: &'a Style,
    max_analyzed_offset: usize,
    tracker: &'a Tracker,
    terms: HashMap<String, u32>,
}

impl<'a> ValueAnalyzer<'a> {
    pub fn new(style: &'a Style, max_analyzed_offset: usize, tracker: &'a Tracker) -> Self {
        Self { style, max_analyzed_offset, tracker, terms: HashMap::default() }
    }

    /// Analyzes `value` as each of `matched_fields`, and collects the matches of all.
    pub fn read(
        &mut self,
        value: &str,
        matched_fields: &[(Arc<Field>, Matcher)],
    ) -> Result<AnalyzedValue> {
        let (offsets, mut text) = (CharOffsets::new(value), AnalyzedValue::default());
        let length = offsets.of(value.len());
        for (field, matcher) in matched_fields {
            self.check_length(field, length)?;
            let FieldKind::Text(options) = &field.kind else {
                let mark = matcher.marks(1, &|_| (value, 0), self.tracker)?.pop().flatten();
                self.add(&mut text, (value, 0), 0..length, mark)?;
                continue;
            };
            let limit = self.style.max_analyzed_offset.unwrap_or(usize::MAX);
            let mut beyond = value.char_indices().skip(limit.min(length));
            let end = beyond.find(|(_, c)| c.is_whitespace()).map_or(value.len(), |(at, _)| at);
            let estimate = (end > UNCOUNTED_BYTES).then_some(end * PARSING_FACTOR);
            let _memory = estimate.map(|it| Reservation::of(Stage::Admitted, it)).transpose()?;
            let growth = BufferBudget::from_input(end).cancelled_by(self.tracker.cancellation());
            let mut tokens = Tokens::default();
            options.analyzer.analyze(growth, &value[..end], &mut tokens)?;

            let token = |at| tokens.get(at).map_or(("", 0), |(term, it)| (term, it.position));
            let marks = matcher.marks(tokens.len(), &token, self.tracker)?;
            for ((term, token), mark) in tokens.iter().zip(marks) {
                if mark.is_none() && self.style.kind != Kind::Plain {
                    continue;
                }
                let start = offsets.of(token.start as usize);
                if start <= limit {
                    let chars = start..offsets.of(token.end as usize).max(start);
                    self.add(&mut text, (term, token.position), chars, mark)?;
                }
            }
        }
        text.matches.sort_by_key(|word| (word.start, word.end));
        self.tracker.take(length * BYTES_PER_CHAR)?;
        text.chars.reserve_exact(length);
        text.chars.extend(value.chars());
        Ok(text)
    }

    fn add(
        &mut self,
        text: &mut AnalyzedValue,
        (term, position): (&str, u32),
        chars: Range<usize>,
        mark: Option<ClauseMatch>,
    ) -> Result<()> {
        self.tracker.step(term.len() + 1)?;
        let Range { mut start, end } = chars;
        // The `plain` highlighter has one pair of tags for the matches among overlapping tokens.
        if self.style.kind == Kind::Plain {
            let (reached, first) = &mut text.group;
            *first = first.filter(|_| start < *reached);
            *reached = end.max(*reached);
            if mark.is_some() {
                start = start.min(*first.get_or_insert(start));
            }
        }
        if let Some(mark) = mark {
            if !self.terms.contains_key(term) {
                self.tracker.take(TERM_BYTES + term.len())?;
                self.terms.insert(term.to_owned(), self.terms.len() as u32);
            }
            self.tracker.take(size_of::<MatchedToken>() * 3 / 2)?;
            text.matches.push(MatchedToken { term: self.terms[term], position, start, end, mark });
        }
        if self.style.kind == Kind::Plain {
            self.tracker.take(size_of_val(&chars) * 2)?;
            text.tokens.push(chars);
        }
        Ok(())
    }

    fn check_length(&self, field: &Field, length: usize) -> Result<()> {
        let has_offsets = matches!(&field.kind, FieldKind::Text(text) if text.has_offsets);
        let limit = self.max_analyzed_offset;
        if length <= limit
            || (has_offsets && self.style.kind != Kind::Plain)
            || self.style.max_analyzed_offset.is_some_and(|it| it <= limit)
        {
            return Ok(());
        }
        Err(Error::illegal_argument(format!(
            "The length [{length}] of field [{}] exceeds the \
             [index.highlight.max_analyzed_offset] limit [{limit}]. To avoid this error, set \
             the query parameter [max_analyzed_offset] to a value less than index setting \
             [{limit}].",
            field.name
        )))
    }
}

/// Turns offsets in bytes into offsets in characters.
struct CharOffsets<'a> {
    text: &'a [u8],
    /// The number of characters before each block. Empty if the text is ASCII.
    before: Vec<usize>,
}

impl<'a> CharOffsets<'a> {
    const BLOCK: usize = 64;

    fn new(text: &'a str) -> Self {
        let (text, mut before) = (text.as_bytes(), Vec::new());
        if !text.is_ascii() {
            before.push(0);
            for block in text.chunks(Self::BLOCK) {
                before.push(before[before.len() - 1] + count_chars(block));
            }
        }
        Self { text, before }
    }

    fn of(&self, byte: usize) -> usize {
        let byte = byte.min(self.text.len());
        let block = byte / Self::BLOCK;
        let within = |before| before + count_chars(&self.text[block * Self::BLOCK..byte]);
        self.before.get(block).map_or(byte, within)
    }
}

/// Counts the bytes of UTF-8 that start a character.
fn count_chars(bytes: &[u8]) -> usize {
    bytes.iter().filter(|byte| **byte & 0xC0 != 0x80).count()
}

impl AnalyzedValue {
    /// Allocates a string for the range `chars` and `tags` pairs of tags, and charges it to the
    /// tracker.
    pub fn fragment(
        &self,
        chars: Range<usize>,
        tags: usize,
        style: &Style,
        tracker: &Tracker,
    ) -> Result<String> {
        let longest = |tags: &[String]| tags.iter().map(String::len).max().unwrap_or(0);
        let width = |c: &char| {
            if style.html && escape(*c).is_some() { LONGEST_ESCAPE } else { c.len_utf8() }
        };
        let text: usize = self.chars.get(chars).unwrap_or_default().iter().map(width).sum();
        let bytes = text + tags * (longest(&style.pre_tags) + longest(&style.post_tags));
        tracker.take(size_of::<String>() + 2 * bytes)?;
        tracker.step(bytes + style.pre_tags.len() + style.post_tags.len())?;
        Ok(String::with_capacity(bytes))
    }

    /// The range `chars`, with `marks` wrapped in tags. Overlapping matches share one pair of tags.
    pub fn tagged(
        &self,
        chars: Range<usize>,
        marks: &[MatchedToken],
        style: &Style,
        tracker: &Tracker,
    ) -> Result<String> {
        let mut out = self.fragment(chars.clone(), marks.len(), style, tracker)?;
        let (mut at, end) = (chars.start, chars.end);
        let mut marks = marks.iter().peekable();
        while let Some(mark) = marks.next() {
            let (from, mut to) = (mark.start.clamp(at, end), mark.end);
            while let Some(next) = marks.next_if(|next| next.start < to) {
                to = to.max(next.end);
            }
            self.encode(at, from, style, &mut out);
            at = to.clamp(from, end);
            out += &style.pre_tags[0];
            self.encode(from, at, style, &mut out);
            out += &style.post_tags[0];
        }
        self.encode(at, end, style, &mut out);
        Ok(out)
    }

    pub fn encode(&self, start: usize, end: usize, style: &Style, out: &mut String) {
        for &c in &self.chars[start..end] {
            match escape(c).filter(|_| style.html) {
                Some(escaped) => *out += escaped,
                None => out.push(c),
            }
        }
    }
}

fn escape(c: char) -> Option<&'static str> {
    Some(match c {
        '"' => "&quot;",
        '&' => "&amp;",
        '<' => "&lt;",
        '>' => "&gt;",
        '\'' => "&#x27;",
        '/' => "&#x2F;",
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn byte_offsets_become_character_offsets() {
        for text in [String::new(), "plain".into(), "é".repeat(64), "a語🍕 ".repeat(50)] {
            let offsets = CharOffsets::new(&text);
            let starts = text.char_indices().map(|(at, _)| at).chain([text.len()]);
            assert!(starts.map(|at| offsets.of(at)).eq(0..=text.chars().count()));
        }
    }
}
