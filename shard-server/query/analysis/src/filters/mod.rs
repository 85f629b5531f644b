//! Builds token filters by type name. A token filter rewrites a text's whole list of tokens at
//! once, not as a stream.

mod case;
mod cjk;
mod common_grams;
mod compound;
mod edit;
mod folding;
mod graph;
mod indic;
mod min_hash;
mod multiplexer;
mod ngram;
mod normalization;
mod pattern;
mod select;
mod shingle;
mod stem;
mod stop;
mod synonym;
mod word_delimiter;

pub(crate) use case::lowercase;
pub(crate) use cjk::fold_width;
pub(crate) use edit::FRENCH_ARTICLES;
pub(crate) use stem::is_language;
pub(crate) use stop::has_list_in_v1;

use crate::error::invalid;
use crate::params::Params;
use crate::{Error, Result, Tokens, icu, kuromoji};

pub(crate) type Filter = Box<dyn Fn(&mut Tokens) + Send + Sync>;

/// The properties of a stage that matter outside its own analysis chain.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    /// It only changes characters, so it can be used in normalizers and on prefix and wildcard
    /// terms.
    Normalizing,
    /// A synonym filter. It is skipped when the rules of a later synonym filter are analyzed.
    Synonyms,
    /// A synonym filter marked `updateable`. Its rules can change, so it may be used only at search
    /// time.
    UpdateableSynonyms,
    /// A decompounder, which is skipped when the rules of a later synonym filter are analyzed.
    Decompounding,
    /// Its tokens overlap, as shingles do. Queries ignore their position lengths, and do not treat
    /// them as a graph.
    Overlapping,
    Other,
}

impl Role {
    pub fn normalizes(self) -> bool {
        self == Self::Normalizing
    }
}

/// Filters that Elasticsearch has and sakuin lacks. They are reported as unsupported, not as
/// unknown.
const UNSUPPORTED: [&str; 15] = [
    "concatenate_graph",
    "condition",
    "delimited_term_freq",
    "hunspell",
    "icu_collation",
    "icu_transform",
    "kuromoji_completion",
    "nori_number",
    "nori_part_of_speech",
    "nori_readingform",
    "phonetic",
    "polish_stop",
    "predicate_token_filter",
    "smartcn_stop",
    "smartcn_word",
];

pub(crate) fn build(kind: &str, params: &Params) -> Result<Option<(Role, Filter)>> {
    use Role::{Normalizing, Other};
    Ok(Some(match kind {
        "apostrophe" => (Other, edit::slice(edit::before_apostrophe)),
        "arabic_normalization" => (Normalizing, edit::rewrite(folding::arabic)),
        "asciifolding" => (Normalizing, folding::ascii(params)?),
        "bengali_normalization" => (Normalizing, edit::rewrite(indic::bengali)),
        "cjk_bigram" => cjk::bigram(params)?,
        "cjk_width" => (Normalizing, Box::new(cjk::width)),
        "classic" => (Other, Box::new(edit::classic)),
        "common_grams" => common_grams::build(params)?,
        "decimal_digit" => (Normalizing, edit::rewrite(folding::decimal_digits)),
        "delimited_payload" => (Other, edit::delimited_payload(params)?),
        "delimited_payload_filter" => {
            return Err(invalid!(
                "[{kind}] is not supported for new indices, use [delimited_payload] instead"
            ));
        }
        "dictionary_decompounder" => (Role::Decompounding, compound::dictionary(params)?),
        "edge_ngram" => (Other, ngram::edge(params)?),
        "elision" => (Normalizing, edit::elision(params)?),
        "fingerprint" => (Other, select::fingerprint(params)?),
        "flatten_graph" => (Other, Box::new(graph::flatten)),
        "german_normalization" => (Normalizing, edit::rewrite(folding::german)),
        "hindi_normalization" => (Normalizing, edit::rewrite(normalization::hindi)),
        "hiragana_uppercase" => (Other, edit::rewrite(kuromoji::hiragana_uppercase)),
        "hyphenation_decompounder" => (Role::Decompounding, compound::hyphenation(params)?),
        "icu_folding" => (Normalizing, icu::folding(params)?),
        "icu_normalizer" => (Normalizing, icu::normalizer(params)?),
        "indic_normalization" => (Normalizing, edit::rewrite(indic::compose)),
        "ja_stop" => (Other, stop::build(params, "_japanese_")?),
        "katakana_uppercase" => (Other, edit::rewrite(kuromoji::katakana_uppercase)),
        "keep" => (Other, select::keep(params)?),
        "keep_types" => (Other, select::keep_types(params)?),
        "keyword_marker" => (Other, stem::keyword_marker(params)?),
        "keyword_repeat" => (Other, Box::new(stem::keyword_repeat)),
        "kstem" => (Other, stem::stemmer(kind, params.version)?),
        "kuromoji_baseform" => (Other, Box::new(kuromoji::base_form)),
        "kuromoji_number" => (Other, Box::new(kuromoji::number)),
        "kuromoji_part_of_speech" => (Other, kuromoji::part_of_speech(params)),
        "kuromoji_readingform" => (Other, kuromoji::reading_form(params)?),
        "kuromoji_stemmer" => (Other, kuromoji::stemmer(params)?),
        "length" => (Other, select::length(params)?),
        "limit" => (Other, select::limit(params)?),
        "lowercase" => (Normalizing, case::lowercase_in(params)?),
        "min_hash" => (Other, min_hash::build(params)?),
        "multiplexer" => multiplexer::build(params)?,
        "ngram" => (Other, ngram::all(params)?),
        "pattern_capture" => (Other, pattern::capture(params)?),
        "pattern_replace" => (Normalizing, pattern::replace(params)?),
        "persian_normalization" => (Normalizing, edit::rewrite(folding::persian)),
        "porter_stem" => (Other, stem::stemmer("porter", params.version)?),
        "remove_duplicates" => (Other, select::unique(true)),
        "reverse" => (Other, edit::rewrite(|term, out| out.extend(term.chars().rev()))),
        "romanian_normalization" => (Normalizing, edit::rewrite(folding::romanian)),
        "scandinavian_folding" => (Normalizing, edit::rewrite(folding::scandinavian)),
        "scandinavian_normalization" => (Normalizing, edit::rewrite(normalization::scandinavian)),
        "serbian_normalization" => (Normalizing, edit::rewrite(normalization::serbian)),
        "shingle" => shingle::build(params)?,
        "snowball" => (Other, stem::snowball(&stem::language(params, "english"), params.version)?),
        "sorani_normalization" => (Normalizing, edit::rewrite(normalization::sorani)),
        "stemmer" => (Other, stem::stemmer(&stem::language(params, "porter"), params.version)?),
        "stemmer_override" => (Other, stem::overrides(params)?),
        "stop" => (Other, stop::build(params, "_english_")?),
        "synonym" | "synonym_graph" => synonym::build(params, kind == "synonym_graph")?,
        "trim" => (Normalizing, edit::slice(edit::trim)),
        "truncate" => (Other, edit::truncate(params)?),
        // Payloads are not stored, because no query that sakuin has reads them.
        "type_as_payload" => (Other, Box::new(|_| {})),
        "unique" => (Other, select::unique(params.flag("only_on_same_position", false)?)),
        "uppercase" => (Normalizing, Box::new(case::uppercase)),
        "word_delimiter" => (Other, word_delimiter::build(params, false)?),
        "word_delimiter_graph" => (Other, word_delimiter::build(params, true)?),
        _ if UNSUPPORTED.contains(&kind) => {
            return Err(Error::Unsupported(format!("filter [{kind}]")));
        }
        _ => match kind.strip_suffix("_stem") {
            Some(language) => (Other, stem::named(language, params.version)?),
            None => return Ok(None),
        },
    }))
}
