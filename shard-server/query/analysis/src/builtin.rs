//! The built-in analyzers (`standard`, `english`, `kuromoji` and so on), each defined as a chain of
//! ordinary tokenizers and filters.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use serde_json::{Map, Value, json};

use crate::error::invalid;
use crate::filters::{FRENCH_ARTICLES, has_list_in_v1, is_language};
use crate::params::Params;
use crate::{Analysis, Analyzer, Error, Result, Version};

/// Analyzers of Elasticsearch's plugins that sakuin lacks. They are reported as unsupported, not as
/// unknown.
const UNSUPPORTED: [&str; 5] = ["kuromoji_completion", "nori", "polish", "smartcn", "ukrainian"];

/// The analyzer of this type with no parameters. Every index shares it.
pub(crate) fn shared(kind: &str, version: Version) -> Result<Arc<Analyzer>> {
    type ByKind = BTreeMap<String, Arc<Analyzer>>;
    static BUILT: Mutex<BTreeMap<Version, ByKind>> = Mutex::new(BTreeMap::new());
    let mut built = BUILT.lock().unwrap_or_else(PoisonError::into_inner);
    let built = built.entry(version).or_default();
    if let Some(analyzer) = built.get(kind) {
        return Ok(analyzer.clone());
    }
    let (analysis, values) = (Analysis::built_in(version), Map::new());
    let params = analysis.params(kind, &values);
    let analyzer =
        build(kind, &params)?.ok_or_else(|| invalid!("failed to find analyzer [{kind}]"))?;
    Ok(built.entry(kind.to_owned()).or_insert(Arc::new(analyzer)).clone())
}

pub(crate) fn build(kind: &str, params: &Params) -> Result<Option<Analyzer>> {
    if UNSUPPORTED.contains(&kind) {
        return Err(Error::Unsupported(format!("analyzer [{kind}]")));
    }
    if kind == "standard_html_strip" {
        return Err(invalid!(
            "[standard_html_strip] analyzer is not supported for new indices, use a custom analyzer \
             using [standard] tokenizer and [html_strip] char_filter, plus [lowercase] filter"
        ));
    }
    let Some(chain) = chain(kind, params) else { return Ok(None) };
    let analyzer = Analysis::built_in(params.version).custom(params.name, &chain)?;
    Ok(Some(Analyzer { custom: false, ..analyzer }))
}

fn chain(kind: &str, params: &Params) -> Option<Value> {
    // A stage that takes its parameters from the analyzer's.
    let stage = |kind: &str| {
        let mut values = params.values.clone();
        values.insert("type".into(), kind.into());
        Value::from(values)
    };
    let stop = |default: &str| {
        let ignore_case = params.get("stopwords_case").filter(|_| params.version > Version::V1);
        let words = params.get("stopwords").cloned().unwrap_or_else(|| default.into());
        json!({"type": "stop", "stopwords": words, "ignore_case": ignore_case})
    };
    let (tokenizer, filters) = match kind {
        "standard" if params.get("stopwords").is_none() => {
            (stage("standard"), json!(["lowercase"]))
        }
        "standard" => (stage("standard"), json!(["lowercase", stop("_none_")])),
        "keyword" | "whitespace" => (stage(kind), json!([])),
        "cjk" => {
            (json!("standard"), json!(["cjk_width", "lowercase", "cjk_bigram", stop("_cjk_")]))
        }
        "kuromoji" => {
            let mut tokenizer = stage("kuromoji_tokenizer");
            tokenizer["discard_compound_token"] = true.into();
            let (base_form, tags) = ("kuromoji_baseform", "kuromoji_part_of_speech");
            let filters =
                json!([base_form, tags, stop("_japanese_"), "kuromoji_stemmer", "lowercase"]);
            return Some(
                json!({"char_filter": "cjk_width", "tokenizer": tokenizer, "filter": filters}),
            );
        }
        "classic" => (stage(kind), json!(["classic", "lowercase", stop("_english_")])),
        "chinese" => (json!("standard"), json!(["lowercase", "stop"])),
        "thai" => (json!("thai"), json!(["lowercase", "decimal_digit", stop("_thai_")])),
        "icu_analyzer" => {
            let (name, mode) = (params.get("method"), params.get("mode"));
            let normalizer = json!({"type": "icu_normalizer", "name": name, "mode": mode});
            return Some(
                json!({"char_filter": normalizer, "tokenizer": "icu_tokenizer", "filter": "icu_folding"}),
            );
        }
        "simple" => (json!("lowercase"), json!([])),
        "stop" => (json!("lowercase"), json!([stop("_english_")])),
        "pattern" if params.text("lowercase").is_some_and(|it| it == "false") => {
            (stage(kind), json!([stop("_none_")]))
        }
        "pattern" => (stage(kind), json!(["lowercase", stop("_none_")])),
        "fingerprint" => {
            (json!("standard"), json!(["lowercase", "asciifolding", stop("_none_"), stage(kind)]))
        }
        "snowball" => {
            let language = params.text_or("language", "english").to_lowercase();
            let (first, list) = match (&*language, params.version) {
                ("english", _) => ("english", "english"),
                (other, Version::V1) => ("", if has_list_in_v1(other) { other } else { "none" }),
                ("porter" | "lovins", _) => ("english", "none"),
                ("german2", _) => ("", "german"),
                (listed @ ("dutch" | "french" | "german"), _) => ("", listed),
                _ => ("", "none"),
            };
            let mut filters = before_stop_words(first, params.version);
            if language == "turkish" && params.version > Version::V1 {
                filters = vec![lowercase_in("turkish")];
            }
            filters.extend([stop(&format!("_{list}_")), stage(kind)]);
            (json!("standard"), filters.into())
        }
        language if is_language(language) => {
            let mut filters = before_stop_words(language, params.version);
            let exclusions = params.get("stem_exclusion");
            let marker = exclusions.map(|it| json!({"type": "keyword_marker", "keywords": it}));
            let stop = stop(&format!("_{language}_"));
            match (language, params.version) {
                ("bengali", Version::V2) | ("hindi", _) => {
                    filters.extend(marker);
                    let own = json!(format!("{language}_normalization"));
                    filters.extend([json!("indic_normalization"), own, stop]);
                }
                ("arabic", Version::V2) => {
                    filters.extend([stop, json!("arabic_normalization")].into_iter().chain(marker));
                }
                ("romanian", Version::V2) => {
                    filters
                        .extend([stop, json!("romanian_normalization")].into_iter().chain(marker));
                }
                _ => filters.extend([stop].into_iter().chain(marker)),
            }
            filters.extend(stemming(language, params.version));
            if language == "persian" {
                let non_joiner = json!({"type": "mapping", "mappings": [r"\u200C => \u0020"]});
                return Some(
                    json!({"char_filter": non_joiner, "tokenizer": "standard", "filter": filters}),
                );
            }
            (json!("standard"), filters.into())
        }
        _ => return None,
    };
    Some(json!({"tokenizer": tokenizer, "filter": filters}))
}

fn before_stop_words(language: &str, version: Version) -> Vec<Value> {
    let elision =
        |articles: &str| json!({"type": "elision", "articles": articles, "articles_case": true});
    let first = match language {
        "english" => stemmer("possessive_english"),
        "catalan" => elision("d,l,m,n,s,t"),
        "french" => elision(FRENCH_ARTICLES),
        "italian" => {
            elision("c,l,all,dall,dell,nell,sull,coll,pell,gl,agl,dagl,degl,negl,sugl,un,m,t,s,v,d")
        }
        "arabic" | "bengali" | "hindi" => json!("decimal_digit"),
        "irish" => {
            let hyphenated = json!({"type": "stop", "stopwords": "h,n,t", "ignore_case": true});
            return vec![hyphenated, elision("d,m,b"), lowercase_in(language)];
        }
        "persian" => {
            let names =
                ["lowercase", "decimal_digit", "arabic_normalization", "persian_normalization"];
            return names.map(Value::from).into();
        }
        "sorani" => {
            return ["sorani_normalization", "lowercase", "decimal_digit"].map(Value::from).into();
        }
        "turkish" => return vec![json!("apostrophe"), lowercase_in(language)],
        "greek" if version > Version::V1 => return vec![lowercase_in(language)],
        _ => return vec![json!("lowercase")],
    };
    vec![first, json!("lowercase")]
}

fn stemming(language: &str, version: Version) -> Vec<Value> {
    match (language, version) {
        ("arabic", Version::V1) => vec![json!("arabic_normalization"), stemmer(language)],
        ("serbian", _) => vec![stemmer(language), json!("serbian_normalization")],
        ("german", _) => vec![json!("german_normalization"), stemmer("light_german")],
        ("italian" | "spanish", _) | ("french" | "portuguese", Version::V2) => {
            vec![stemmer(&format!("light_{language}"))]
        }
        ("dutch", Version::V2) => {
            let rules =
                ["fiets => fiets", "bromfiets => bromfiets", "ei => eier", "kind => kinder"];
            vec![json!({"type": "stemmer_override", "rules": rules}), stemmer(language)]
        }
        _ => vec![stemmer(language)],
    }
}

fn lowercase_in(language: &str) -> Value {
    json!({"type": "lowercase", "language": language})
}

fn stemmer(language: &str) -> Value {
    json!({"type": "stemmer", "language": language})
}
