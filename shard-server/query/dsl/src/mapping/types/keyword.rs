//! The `keyword` and `wildcard` field types: index a whole string as one term and one column value.

use std::borrow::Cow;
use std::sync::Arc;

use sakuin_analysis::Analyzer;
use sakuin_plan::{PostingsOptions, TextOptions};

use crate::Result;
use crate::mapping::params::{
    BOOST, COPY_TO, DOC_VALUES, Definition, EAGER_ORDINALS, FieldType, IGNORE_ABOVE, INDEX, Kind,
    META, NULL_VALUE, OFF, SIMILARITY, STORE, fixed, norms, updateable,
};
use crate::mapping::{Field, FieldKind, IndexOutcome, Sink, version_bytes};

pub(super) const KEYWORD: FieldType = FieldType {
    names: &["keyword"],
    params: &[
        INDEX,
        DOC_VALUES,
        STORE,
        NULL_VALUE,
        EAGER_ORDINALS,
        IGNORE_ABOVE,
        fixed("index_options", Kind::Choice(&["docs", "freqs"])),
        norms(OFF),
        BOOST,
        SIMILARITY,
        fixed("normalizer", Kind::Text(None)),
        updateable("split_queries_on_whitespace", OFF),
        META,
        COPY_TO,
    ],
    build: |definition| Keyword::new(definition).map(FieldKind::Keyword),
};

pub(super) const WILDCARD: FieldType = FieldType {
    names: &["wildcard"],
    params: &[
        IGNORE_ABOVE,
        NULL_VALUE,
        DOC_VALUES,
        fixed("normalizer", Kind::Text(None)),
        META,
        COPY_TO,
    ],
    ..KEYWORD
};

#[derive(Debug, Clone)]
pub struct Keyword {
    pub normalizer: Option<Arc<Analyzer>>,
    pub ignore_above: usize,
    /// Set with `split_queries_on_whitespace`, to split the text of a full-text query into words.
    pub search_analyzer: Option<Arc<Analyzer>>,
    /// Set if frequencies or norms were asked for, which a plain term does not record.
    scoring: Option<TextOptions>,
    /// Whether the column holds [`version_bytes`].
    pub is_version: bool,
}

impl Default for Keyword {
    fn default() -> Self {
        Self {
            normalizer: None,
            ignore_above: usize::MAX,
            search_analyzer: None,
            scoring: None,
            is_version: false,
        }
    }
}

impl Keyword {
    pub(super) fn version() -> Self {
        Self { is_version: true, ..Self::default() }
    }

    pub(super) fn new(definition: &Definition) -> Result<Self> {
        let normalizer =
            definition.given("normalizer").map(|it| definition.analysis.normalizer(it));
        let splitter = (definition.flag("split_queries_on_whitespace", false))
            .then(|| definition.analysis.word_normalizer(definition.given("normalizer")));
        let has_norms = definition.flag("norms", false);
        let frequencies = definition.given("index_options").is_some();
        let postings =
            if frequencies { PostingsOptions::Frequencies } else { PostingsOptions::Docs };
        Ok(Self {
            normalizer: normalizer.transpose()?,
            ignore_above: definition.count("ignore_above", definition.limits.ignore_above),
            is_version: false,
            search_analyzer: splitter.transpose()?,
            scoring: (has_norms || frequencies).then_some(TextOptions {
                postings,
                norms: has_norms,
                position_gap: 0,
                positions_from_source: false,
            }),
        })
    }

    #[inline]
    pub fn is_too_long(&self, text: &str) -> bool {
        text.len() > self.ignore_above && text.encode_utf16().count() > self.ignore_above
    }

    #[inline]
    pub(in crate::mapping) fn normalize<'a>(&self, text: &'a str) -> Result<Cow<'a, str>> {
        match &self.normalizer {
            Some(normalizer) => Ok(normalizer.normalize(text)?.into()),
            None => Ok(text.into()),
        }
    }

    #[inline]
    pub(in crate::mapping) fn index(
        &self,
        field: &Field,
        text: &str,
        sink: &mut Sink,
    ) -> Result<IndexOutcome> {
        if self.is_too_long(text) {
            return Ok(IndexOutcome::Ignored);
        }
        let Sink { doc, growth, .. } = sink;
        let term: Cow<str> = match &self.normalizer {
            Some(normalizer) => normalizer.normalize_within(growth.another(), text)?.into(),
            None => text.into(),
        };
        if field.is_searchable() {
            field.check_term(&term)?;
        }
        match self.scoring {
            _ if !field.indexed => {}
            None => doc.term(&field.name, term.as_bytes()),
            Some(options) => {
                doc.text(&field.name, options);
                doc.token(term.as_bytes(), 0);
            }
        }
        if self.is_version {
            doc.bytes(&field.name, &version_bytes(&term))
        } else if field.doc_values {
            doc.bytes(&field.name, term.as_bytes())
        } else {
            field.mark_present(doc)
        }
        Ok(IndexOutcome::Accepted)
    }
}
