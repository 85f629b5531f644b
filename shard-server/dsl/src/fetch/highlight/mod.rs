//! Highlighting. A hit's text is analyzed again, and its tokens are matched against the query.

mod boundaries;
mod matches;
mod options;
mod plain;
mod unified;
mod vector;

use std::sync::Arc;

use matches::Matcher;
pub use options::{Highlight, HighlightSpec};
use options::{Kind, Style, Target};
use serde_json::Value;

use super::SourceFilter;
use super::raw::Paths;
use crate::json::{self, Map};
use crate::mapping::{Field, FieldKind};
use crate::query::normalize_keyword;
use crate::{Error, Result, Schema};

/// A token of one value. Offsets count characters.
#[derive(Debug)]
struct Word {
    term: String,
    position: u32,
    start: usize,
    end: usize,
    mark: Option<Mark>,
}

/// Which of the query's clauses a word matches.
#[derive(Debug, Clone, Copy)]
struct Mark {
    clause: usize,
    is_phrase: bool,
}

/// One value of a field.
struct Text {
    chars: Vec<char>,
    /// In the order of their positions, for each field as which it was analyzed.
    words: Vec<Word>,
}

pub struct Highlighter<'a> {
    fields: Vec<Highlighted<'a>>,
    max_analyzed_offset: usize,
}

struct Highlighted<'a> {
    target: &'a Target,
    field: Arc<Field>,
    /// The fields as which its text is analyzed, each with the clauses that count there.
    readings: Vec<(Arc<Field>, Matcher<'a>)>,
}

impl<'a> Highlighter<'a> {
    pub fn new(spec: &'a HighlightSpec, schema: &Schema) -> Self {
        let prepare = |target: &'a Target| {
            let leaves = spec.queries.get(target.query)?;
            let fields = target.matched_fields.iter().filter_map(|name| schema.field(name));
            let readings = fields.map(|field| {
                let only = target.style.require_field_match.then_some(field.name.as_str());
                let matcher = Matcher::new(leaves, only);
                (field, matcher)
            });
            Some(Highlighted {
                target,
                field: schema.field(&target.name)?,
                readings: readings.collect(),
            })
        };
        let fields = spec.targets.iter().filter_map(prepare).collect();
        Self { fields, max_analyzed_offset: schema.settings().max_analyzed_offset }
    }

    pub fn is_empty(&self) -> bool {
        self.fields.is_empty()
    }

    /// The `highlight` object of the document whose source `paths` holds.
    pub fn of(&self, paths: &Paths, visible: &SourceFilter) -> Result<Map> {
        let mut highlights = Map::new();
        for Highlighted { target: Target { name, style, .. }, field, readings } in &self.fields {
            if readings.iter().all(|(_, matcher)| matcher.is_empty()) && style.no_match_size == 0 {
                continue;
            }
            let values = values(field, paths, visible)?;
            let texts = values.iter().map(|value| self.read(value, readings, style));
            let texts = texts.collect::<Result<Vec<_>>>()?;
            let is_tokenized = matches!(field.kind, FieldKind::Text(_));
            let fragments = match style.kind {
                Kind::Unified => unified::fragments(&texts, style, is_tokenized),
                Kind::Plain => plain::fragments(&texts, style),
                Kind::Vector => vector::fragments(&texts, style),
            };
            if !fragments.is_empty() {
                highlights.insert(name.clone(), fragments.into());
            }
        }
        Ok(highlights)
    }

    fn read(&self, value: &str, readings: &[(Arc<Field>, Matcher)], style: &Style) -> Result<Text> {
        let mut text = Text { chars: value.chars().collect(), words: Vec::new() };
        for (field, matcher) in readings {
            let mut words = self.analyze(field, value, text.chars.len(), style)?;
            matcher.mark(&mut words);
            text.words.append(&mut words);
        }
        Ok(text)
    }

    fn analyze(
        &self,
        field: &Field,
        value: &str,
        length: usize,
        style: &Style,
    ) -> Result<Vec<Word>> {
        let has_offsets = matches!(&field.kind, FieldKind::Text(text) if text.has_offsets);
        let limit = match has_offsets && style.kind != Kind::Plain {
            true => usize::MAX,
            false => self.max_analyzed_offset,
        };
        if length > limit && style.max_analyzed_offset.is_none_or(|it| it > limit) {
            return Err(Error::illegal_argument(format!(
                "The length [{length}] of field [{}] exceeds the \
                 [index.highlight.max_analyzed_offset] limit [{limit}]. To avoid this error, set \
                 the query parameter [max_analyzed_offset] to a value less than index setting \
                 [{limit}].",
                field.name
            )));
        }
        let FieldKind::Text(text) = &field.kind else {
            let term = value.to_owned();
            return Ok(vec![Word { term, position: 0, start: 0, end: length, mark: None }]);
        };
        let starts: Vec<usize> = value.char_indices().map(|(at, _)| at).collect();
        let cut = style.max_analyzed_offset.and_then(|limit| starts.get(limit..));
        let space = cut
            .and_then(|rest| rest.iter().find(|&&at| value[at..].starts_with(char::is_whitespace)));
        let tokens = text.analyzer.tokens(&value[..space.copied().unwrap_or(value.len())])?;
        let offset = |byte: u32| starts.partition_point(|&start| start < byte as usize);
        let words = tokens.iter().map(|(term, token)| Word {
            term: term.to_owned(),
            position: token.position,
            start: offset(token.start),
            end: offset(token.end.max(token.start)),
            mark: None,
        });
        let limit = style.max_analyzed_offset.unwrap_or(usize::MAX);
        Ok(words.filter(|word| word.start <= limit).collect())
    }
}

/// The values that were indexed, and that the client may see.
fn values(field: &Field, paths: &Paths, visible: &SourceFilter) -> Result<Vec<String>> {
    let longest = if let FieldKind::Keyword(keyword) = &field.kind {
        keyword.ignore_above
    } else {
        usize::MAX
    };
    let mut values = Vec::new();
    for path in field.source_paths.iter().filter(|path| field.stored || visible.keeps(path)) {
        for item in paths.items(path)? {
            let value: Value = json::exact_from_source(item.get())?;
            let text =
                json::text(path, &value).ok().filter(|it| it.encode_utf16().count() <= longest);
            values.extend(text.map(|it| normalize_keyword(field, &it)).transpose()?);
        }
    }
    Ok(values)
}

impl Text {
    /// The words that match, in the order of their offsets.
    fn marked(&self) -> Vec<&Word> {
        let mut marked: Vec<_> = self.words.iter().filter(|word| word.mark.is_some()).collect();
        marked.sort_by_key(|word| (word.start, word.end));
        marked
    }

    /// The text from `start` to `end`, with `marks` in tags. Marks that overlap share theirs.
    fn tagged(&self, start: usize, end: usize, marks: &[&Word], style: &Style) -> String {
        let mut out = String::new();
        let mut at = start;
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
        out
    }

    fn encode(&self, start: usize, end: usize, style: &Style, out: &mut String) {
        for &c in &self.chars[start..end] {
            match c {
                _ if !style.html => out.push(c),
                '"' => *out += "&quot;",
                '&' => *out += "&amp;",
                '<' => *out += "&lt;",
                '>' => *out += "&gt;",
                '\'' => *out += "&#x27;",
                '/' => *out += "&#x2F;",
                _ => out.push(c),
            }
        }
    }
}
