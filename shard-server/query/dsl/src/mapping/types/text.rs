//! The `text` and `match_only_text` field types: strings that are analyzed into tokens for
//! full-text search.

use std::ops::RangeInclusive;
use std::sync::Arc;

use sakuin_analysis::Analyzer;
use sakuin_plan::{PostingsOptions, TextOptions};

use super::completion::Completion;
use super::search_as_you_type::AsYouType;
use crate::mapping::params::{
    BOOST, COPY_TO, Definition, EAGER_ORDINALS, FieldType, INDEX, Kind, META, OFF, ON, SIMILARITY,
    STORE, fixed, norms, updateable,
};
use crate::mapping::{Field, FieldKind, Sink};
use crate::{Error, Result};

pub(super) const TERM_VECTORS: &[&str] = &[
    "no",
    "yes",
    "with_positions",
    "with_offsets",
    "with_positions_offsets",
    "with_positions_payloads",
    "with_positions_offsets_payloads",
];

// Nothing more is indexed for `term_vector`, `index_phrases` and `index_prefixes`: the same answers
// come from the field's own terms.
pub(super) const TEXT: FieldType = FieldType {
    names: &["text"],
    params: &[
        INDEX,
        STORE,
        fixed("index_options", Kind::Choice(&["positions", "docs", "freqs", "offsets"])),
        norms(ON),
        BOOST,
        fixed("term_vector", Kind::Choice(TERM_VECTORS)),
        fixed("analyzer", Kind::Text(Some("default"))),
        updateable("search_analyzer", Kind::Text(None)),
        updateable("search_quote_analyzer", Kind::Text(None)),
        SIMILARITY,
        fixed("position_increment_gap", Kind::Count(None)),
        updateable("fielddata", OFF),
        EAGER_ORDINALS,
        fixed("index_phrases", OFF),
        fixed("index_prefixes", Kind::PrefixLengths),
        META,
        COPY_TO,
    ],
    build,
};

pub(super) const MATCH_ONLY_TEXT: FieldType = FieldType {
    names: &["match_only_text"],
    params: &[
        INDEX,
        STORE,
        fixed("analyzer", Kind::Text(Some("default"))),
        updateable("search_analyzer", Kind::Text(None)),
        updateable("search_quote_analyzer", Kind::Text(None)),
        META,
        COPY_TO,
    ],
    build,
};

#[derive(Debug, Clone)]
pub struct Text {
    pub analyzer: Arc<Analyzer>,
    pub search_analyzer: Arc<Analyzer>,
    /// For phrases.
    pub quote_analyzer: Arc<Analyzer>,
    pub options: TextOptions,
    /// Whether Elasticsearch would index offsets, and so highlight a value of any length.
    pub has_offsets: bool,
    /// Whether Elasticsearch would store the term vectors that the `fvh` highlighter requires.
    pub has_term_vectors: bool,
    /// The prefix lengths in `index_prefixes`. `max_expansions` does not limit a prefix of such a
    /// length.
    pub indexed_prefixes: Option<RangeInclusive<usize>>,
    pub usage: TextUsage,
    pub(crate) match_only: Option<MatchOnly>,
}

/// What `match_only_text` needs to analyze a source as it did when it indexed it.
#[derive(Debug, Clone)]
pub(crate) struct MatchOnly {
    pub analyzer: String,
    /// The settings can redefine any other analyzer, so a field that has one keeps its positions.
    is_built_in: bool,
}

impl MatchOnly {
    /// Segments store these.
    pub const BUILT_IN: u8 = b'b';
    const DEFINED: u8 = b'd';

    pub fn origin_kind(&self) -> u8 {
        if self.is_built_in { Self::BUILT_IN } else { Self::DEFINED }
    }
}

/// What the types that build on text add to it.
#[derive(Debug, Clone)]
pub enum TextUsage {
    Plain,
    Completion(Arc<Completion>),
    AsYouType(AsYouType),
}

fn build(definition: &Definition) -> Result<FieldKind> {
    compile(definition).map(FieldKind::Text)
}

pub(super) fn compile(definition: &Definition) -> Result<Text> {
    let analysis = definition.analysis;
    let named = |name: &str| {
        analysis.analyzer(name).map_err(|cause| {
            Error::mapper_parsing(format!("analyzer [{name}] has not been configured in mappings"))
                .caused_by(cause.into())
        })
    };
    let index_default = |name| analysis.defines(name).then_some(name);
    let index = definition.given("analyzer");
    let search = definition.given("search_analyzer").or(index);
    let quote = definition.given("search_quote_analyzer").or(search);
    let index = index.unwrap_or("default");
    let search = search.or(index_default("default_search")).unwrap_or(index);
    let quote = quote.or(index_default("default_search_quoted")).unwrap_or(search);
    let analyzer = named(index)?;
    if let Some(filter) = analyzer.search_only_filter() {
        return Err(Error::mapper_parsing(format!(
            "analyzer [{index}] contains filters [{filter}] that are not allowed to run in index time mode."
        )));
    }
    let match_only = (definition.type_name == "match_only_text")
        .then(|| MatchOnly { analyzer: index.into(), is_built_in: !analysis.defines(index) });
    let options = TextOptions {
        postings: match definition.given("index_options") {
            Some("docs") => PostingsOptions::Docs,
            Some("freqs") => PostingsOptions::Frequencies,
            _ => PostingsOptions::Positions,
        },
        norms: definition.flag("norms", false),
        position_gap: definition.count("position_increment_gap", analyzer.position_gap() as usize)
            as u32,
        positions_from_source: match_only.as_ref().is_some_and(|it| it.is_built_in),
    };
    let has_positions =
        options.postings == PostingsOptions::Positions && definition.flag("index", true);
    for param in ["position_increment_gap", "index_phrases"] {
        if !has_positions && definition.json.contains_key(param) {
            let field = definition.name;
            return Err(Error::mapper_parsing(format!(
                "Cannot set {param} on field [{field}] without positions enabled"
            )));
        }
    }
    let (search_analyzer, quote_analyzer) = (named(search)?, named(quote)?);
    let term_vector = definition.given("term_vector").unwrap_or_default();
    Ok(Text {
        analyzer,
        search_analyzer,
        quote_analyzer,
        options,
        has_offsets: term_vector.contains("offsets")
            || definition.given("index_options") == Some("offsets"),
        has_term_vectors: term_vector.contains("positions_offsets"),
        indexed_prefixes: definition.json.get("index_prefixes").and_then(|lengths| {
            Some(lengths["min_chars"].as_u64()? as usize..=lengths["max_chars"].as_u64()? as usize)
        }),
        usage: TextUsage::Plain,
        match_only,
    })
}

impl Field {
    pub(crate) fn builds_on_text(&self) -> bool {
        matches!(&self.kind, FieldKind::Text(text) if !matches!(text.usage, TextUsage::Plain))
    }
}

impl Text {
    pub(in crate::mapping) fn index(
        &self,
        field: &Field,
        text: &str,
        sink: &mut Sink,
    ) -> Result<()> {
        let Sink { doc, tokens, growth } = sink;
        field.mark_present(doc);
        if !field.indexed {
            return Ok(());
        }
        self.analyzer.analyze(growth.another(), text, tokens)?;
        // A nested object has no source of its own.
        let positions_from_source =
            self.options.positions_from_source && field.nested_path.is_none();
        doc.text(&field.name, TextOptions { positions_from_source, ..self.options });
        if !field.similarity.discount_overlaps {
            doc.count_overlaps();
        }
        for (term, token) in tokens.iter() {
            field.check_term(term)?;
            doc.token(term.as_bytes(), token.position);
        }
        doc.end_text(tokens.position_count());

        Ok(())
    }
}
