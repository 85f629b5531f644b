//! Token filters that shorten each term (`trim`, `apostrophe`, `truncate`, `elision`, `classic` and
//! `delimited_payload`), and helpers for any filter that rewrites terms one by one.

use super::Filter;
use super::stop::WordSet;
use crate::error::invalid;
use crate::params::Params;
use crate::tokenizers::is_whitespace;
use crate::{Result, TokenKind, Tokens, Version};

const APOSTROPHES: [char; 2] = ['\'', '’'];
pub(crate) const FRENCH_ARTICLES: &str = "l,m,t,qu,n,s,j,d,c,jusqu,quoiqu,lorsqu,puisqu";
const FRENCH_ARTICLES_V1: &str = "l,m,t,qu,n,s,j";

/// Replaces each term with what `write` appends.
pub(super) fn rewrite(write: impl Fn(&str, &mut String) + Send + Sync + 'static) -> Filter {
    Box::new(move |tokens| tokens.map(|term, _, out| write(term, out)))
}

/// Replaces each term with a part of it.
pub(super) fn slice(part: impl Fn(&str) -> &str + Send + Sync + 'static) -> Filter {
    rewrite(move |term, out| out.push_str(part(term)))
}

pub(super) fn trim(term: &str) -> &str {
    term.trim_matches(is_whitespace)
}

pub(super) fn before_apostrophe(term: &str) -> &str {
    term.split_once(APOSTROPHES).map_or(term, |(before, _)| before)
}

pub(super) fn truncate(params: &Params) -> Result<Filter> {
    let length = params.positive("length", 10)?;
    let width = if params.version == Version::V1 { |_| 1 } else { char::len_utf16 };
    Ok(Box::new(move |tokens| {
        tokens.map(|term, token, out| {
            let mut room = if token.keyword { usize::MAX } else { length };
            for c in term.chars() {
                if room < width(c) {
                    // Lucene cuts a surrogate pair in half, and indexes the remaining half as
                    // U+FFFD.
                    return out.extend((room > 0).then_some(char::REPLACEMENT_CHARACTER));
                }
                room -= width(c);
                out.push(c);
            }
        });
    }))
}

pub(super) fn elision(params: &Params) -> Result<Filter> {
    let articles = match params.list("articles") {
        Some(articles) => WordSet::new(articles, params.flag("articles_case", false)?),
        None if params.has_no_parameters() => {
            let all =
                if params.version == Version::V1 { FRENCH_ARTICLES_V1 } else { FRENCH_ARTICLES };
            WordSet::new(all.split(',').map(Into::into).collect(), true)
        }
        None => {
            return Err(invalid!("elision filter requires [articles] or [articles_path] setting"));
        }
    };
    Ok(slice(move |term| match term.split_once(APOSTROPHES) {
        Some((article, rest)) if articles.contains(article) => rest,
        _ => term,
    }))
}

/// Removes the possessives and the acronyms' dots that the `classic` tokenizer keeps.
pub(super) fn classic(tokens: &mut Tokens) {
    tokens.map(|term, token, out| match token.kind {
        TokenKind::Apostrophe => {
            out.push_str(term.strip_suffix("'s").or(term.strip_suffix("'S")).unwrap_or(term))
        }
        TokenKind::Acronym => out.extend(term.split('.')),
        _ => out.push_str(term),
    });
}

/// Checks and removes each payload. No query that sakuin has reads payloads, so none is stored.
pub(super) fn delimited_payload(params: &Params) -> Result<Filter> {
    let delimiter = params
        .text_or("delimiter", "|")
        .chars()
        .next()
        .ok_or_else(|| params.missing("delimiter"))?;
    let encoding = params.text_or("encoding", "float");
    let is_valid: fn(&str) -> bool = match encoding.as_str() {
        "float" => {
            |payload| payload.trim().trim_end_matches(['f', 'F', 'd', 'D']).parse::<f32>().is_ok()
        }
        "int" => |payload| payload.parse::<i32>().is_ok(),
        "identity" => |_| true,
        other => {
            return Err(invalid!("[encoding] must be [float], [int] or [identity], not [{other}]"));
        }
    };
    Ok(Box::new(move |tokens| {
        tokens.rebuild(|input, output| {
            for (term, token) in input.iter() {
                match term.split_once(delimiter) {
                    Some((word, payload)) if is_valid(payload) => output.push(word, *token),
                    Some(_) => {
                        return output.fail(invalid!(
                            "the payload of [{term:.100}] is not of type [{encoding}]"
                        ));
                    }
                    None => output.push(term, *token),
                }
            }
        });
    }))
}
