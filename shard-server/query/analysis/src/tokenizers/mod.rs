//! Builds tokenizers by type name. A tokenizer splits a text into tokens, before the token filters
//! run.

mod char_set;
mod classic;
mod ngram;
mod path;
mod pattern;
mod runs;
mod simple_pattern;
mod standard;
mod thai;
mod url_email;
mod word_break;

pub(crate) use char_set::{CharSet, DIGITS, LETTERS};
pub(crate) use ngram::Grams;
pub(crate) use runs::is_whitespace;
pub(crate) use standard::Standard;

use crate::filters::{Role, lowercase};
use crate::params::Params;
use crate::{Error, Result, TokenKind, Tokens, Version, icu, kuromoji};

pub(crate) type Tokenizer = Box<dyn Fn(&str, &mut Tokens) + Send + Sync>;

pub(crate) fn build(kind: &str, params: &Params) -> Result<Option<(Role, Tokenizer)>> {
    let max_length = params.positive("max_token_length", 255)?;
    let standard = Standard::new(max_length, params.version);
    let tokenizer: Tokenizer = match kind {
        "standard" => Box::new(move |text, tokens| standard.tokenize(text, 0, tokens)),
        "char_group" => runs::char_group(params, max_length)?,
        "classic" => classic::build(max_length),
        "edge_ngram" => ngram::build(params, Grams::edge(params, 2)?)?,
        "icu_tokenizer" => icu::tokenizer(params)?,
        "keyword" => Box::new(|text, tokens| tokens.emit(0..text.len(), TokenKind::Word)),
        "kuromoji_tokenizer" => kuromoji::tokenizer(params)?,
        "letter" => runs::of(|c| LETTERS.contains(c), max_length),
        "lowercase" => {
            let letters = runs::of(|c| LETTERS.contains(c), max_length);
            Box::new(move |text, tokens| {
                letters(text, tokens);
                lowercase(tokens);
            })
        }
        "ngram" => ngram::build(params, Grams::all(params)?)?,
        "path_hierarchy" | "PathHierarchy" => path::build(params)?,
        "pattern" => pattern::configured(params)?,
        "simple_pattern" => simple_pattern::build(params, false)?,
        "simple_pattern_split" => simple_pattern::build(params, true)?,
        "thai" => thai::build(),
        "uax_url_email" if params.version == Version::V1 => url_email::build_v1(standard),
        "uax_url_email" => url_email::build(standard),
        "whitespace" => runs::of(|c| !is_whitespace(c), max_length),
        "ml_classic" | "ml_standard" | "nori_tokenizer" | "smartcn_sentence"
        | "smartcn_tokenizer" => return Err(Error::Unsupported(format!("tokenizer [{kind}]"))),
        _ => return Ok(None),
    };
    Ok(Some((Role::Other, tokenizer)))
}
