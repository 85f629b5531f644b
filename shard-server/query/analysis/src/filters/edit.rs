//! Token filters that shorten each term (`trim`, `apostrophe`, `truncate` and `elision`), and
//! helpers for any filter that rewrites terms one by one.

use super::Filter;
use super::stop::WordSet;
use crate::error::invalid;
use crate::params::Params;
use crate::tokenizers::is_whitespace;
use crate::{Result, Version};

const APOSTROPHES: [char; 2] = ['\'', '’'];
const FRENCH_ARTICLES: &str = "l m t qu n s j";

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
            WordSet::new(FRENCH_ARTICLES.split(' ').map(Into::into).collect(), true)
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
