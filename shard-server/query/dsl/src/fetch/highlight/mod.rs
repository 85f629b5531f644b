//! Highlighting: analyzes a hit's text again, matches its tokens against the query, and builds
//! fragments with the `unified`, `plain` or `fvh` highlighter.

mod boundaries;
mod fast_vector;
mod matches;
mod options;
mod plain;
mod text;
mod unified;

use std::sync::Arc;

use matches::Matcher;
use options::{BoundField, Kind};
pub use options::{Highlight, HighlightSpec};
use sakuin_limits::Tracker;
use serde_json::Value;
use text::{AnalyzedValue, MatchedToken, ValueAnalyzer};

use super::SourceFilter;
use super::raw::SourcePaths;
use crate::json::{self, Map};
use crate::mapping::{Field, FieldKind};
use crate::query::normalize_keyword;
use crate::{Result, Schema};

/// The memory overhead of one value, besides its text.
const VALUE_BYTES: usize = 192;
/// Memory charged for each byte of a fragment: it is copied into the hit, whose buffer grows by
/// doubling.
const FRAGMENT_COPIES: usize = 3;

pub struct Highlighter<'a> {
    fields: Vec<FieldHighlighter<'a>>,
    max_analyzed_offset: usize,
}

struct FieldHighlighter<'a> {
    target: &'a BoundField,
    field: Arc<Field>,
    /// The fields whose analyzers are applied to the text, each with the query clauses to match
    /// there.
    matched_fields: Vec<(Arc<Field>, Matcher<'a>)>,
}

impl<'a> Highlighter<'a> {
    pub fn new(spec: &'a HighlightSpec, schema: &Schema) -> Self {
        let prepare = |target: &'a BoundField| {
            let leaves = spec.queries.get(target.query)?;
            let fields = target.matched_fields.iter().filter_map(|name| schema.field(name));
            let matched_fields = fields.map(|field| {
                let only = target.style.require_field_match.then_some(field.name.as_str());
                let matcher = Matcher::new(leaves, only);
                (field, matcher)
            });
            Some(FieldHighlighter {
                target,
                field: schema.field(&target.name)?,
                matched_fields: matched_fields.collect(),
            })
        };
        let fields = spec.targets.iter().filter_map(prepare).collect();
        Self { fields, max_analyzed_offset: schema.settings().max_analyzed_offset }
    }

    pub fn is_empty(&self) -> bool {
        self.fields.is_empty()
    }

    /// The `highlight` object of the document whose source is in `paths`.
    pub fn of(
        &self,
        paths: &SourcePaths,
        visible: &SourceFilter,
        tracker: &Tracker,
    ) -> Result<Map> {
        let mut highlights = Map::new();
        for highlighter in &self.fields {
            let fragments =
                tracker.scoped(|| self.fragments(highlighter, paths, visible, tracker))?;
            let bytes = fragments.iter().map(|it| VALUE_BYTES + FRAGMENT_COPIES * it.len());
            tracker.take(bytes.sum())?;
            if !fragments.is_empty() {
                highlights.insert(highlighter.target.name.clone(), fragments.into());
            }
        }
        Ok(highlights)
    }

    fn fragments(
        &self,
        FieldHighlighter { target: BoundField { style, .. }, field, matched_fields }: &FieldHighlighter,
        paths: &SourcePaths,
        visible: &SourceFilter,
        tracker: &Tracker,
    ) -> Result<Vec<String>> {
        if matched_fields.iter().all(|(_, matcher)| matcher.is_empty()) && style.no_match_size == 0
        {
            return Ok(Vec::new());
        }
        let mut analyzer = ValueAnalyzer::new(style, self.max_analyzed_offset, tracker);
        let mut texts = Vec::new();
        // Only the values that were indexed, and that the client may see.
        for path in field.source_paths.iter().filter(|path| field.stored || visible.keeps(path)) {
            for item in paths.items(path).filter(|it| !it.get().starts_with('{')) {
                tracker.take(VALUE_BYTES)?;
                tracker.step(VALUE_BYTES + item.get().len())?;
                let value = indexed_text(field, path, item.get())?;
                texts.extend(value.map(|it| analyzer.read(&it, matched_fields)).transpose()?);
            }
        }
        let is_tokenized = matches!(field.kind, FieldKind::Text(_));
        match style.kind {
            Kind::Unified => unified::fragments(&texts, style, is_tokenized, tracker),
            Kind::Plain => plain::fragments(&texts, style, tracker),
            Kind::FastVector => fast_vector::fragments(&texts, style, tracker),
        }
    }
}

fn indexed_text(field: &Field, path: &str, written: &str) -> Result<Option<String>> {
    let value: Value = json::exact_from_source(written)?;
    let is_indexed = |text: &str| match &field.kind {
        FieldKind::Keyword(keyword) => text.encode_utf16().count() <= keyword.ignore_above,
        _ => true,
    };
    let text = json::text(path, &value).ok().filter(|it| is_indexed(it));
    text.map(|it| normalize_keyword(field, &it)).transpose()
}
