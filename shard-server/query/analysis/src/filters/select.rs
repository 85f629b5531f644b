//! Token filters that remove tokens: `length`, `limit`, `keep`, `keep_types`, `unique`,
//! `remove_duplicates` and `fingerprint`.

use std::collections::BTreeSet;

use foldhash::HashSet;

use super::Filter;
use super::stop::WordSet;
use crate::error::invalid;
use crate::params::Params;
use crate::{Result, Token, TokenKind, Version};

pub(super) fn length(params: &Params) -> Result<Filter> {
    let lengths = params.count("min", 0)?..=params.count("max", usize::MAX)?;
    if lengths.is_empty() {
        return Err(invalid!("maximum length must not be less than minimum length"));
    }
    Ok(Box::new(move |tokens| {
        tokens.retain(|term, _| lengths.contains(&term.encode_utf16().count()))
    }))
}

pub(super) fn limit(params: &Params) -> Result<Filter> {
    let limit = params.positive("max_token_count", 1)?;
    Ok(Box::new(move |tokens| {
        tokens.rebuild(|input, output| {
            input.iter().take(limit).for_each(|(term, token)| output.push(term, *token));
        });
    }))
}

pub(super) fn keep(params: &Params) -> Result<Filter> {
    let words = params.list("keep_words").ok_or_else(|| params.missing("keep_words"))?;
    let words = WordSet::new(words, params.flag("keep_words_case", false)?);
    Ok(Box::new(move |tokens| tokens.retain(|term, _| words.contains(term))))
}

pub(super) fn keep_types(params: &Params) -> Result<Filter> {
    let types = params.list("types").ok_or_else(|| params.missing("types"))?;
    let include = match params.text_or("mode", "include").to_lowercase().as_str() {
        "include" => true,
        "exclude" => false,
        other => {
            return Err(invalid!("[mode] can only be [include] or [exclude] but was [{other}]."));
        }
    };
    Ok(Box::new(move |tokens| {
        tokens.retain(|_, token| types.iter().any(|it| it == token.kind.name()) == include);
    }))
}

/// Drops repeated terms, and leaves no position gaps.
pub(super) fn unique(only_on_same_position: bool) -> Filter {
    Box::new(move |tokens| {
        tokens.rebuild(|input, output| {
            let mut seen = HashSet::default();
            for (term, token) in input.iter() {
                if only_on_same_position && token.increment > 0 {
                    seen.clear();
                }
                if seen.insert(term) {
                    output.push(term, *token);
                }
            }
        });
    })
}

/// Replaces all tokens with one: the distinct terms, sorted and joined.
pub(super) fn fingerprint(params: &Params) -> Result<Filter> {
    let separator: String = params.text_or("separator", " ").chars().take(1).collect();
    let version = params.version;
    let max_size = params.count("max_output_size", 255)?;
    Ok(Box::new(move |tokens| {
        tokens.rebuild(|input, output| {
            let terms: BTreeSet<_> = input.iter().map(|(term, _)| term).collect();
            let mut terms = Vec::from_iter(terms);
            if version > Version::V1 {
                terms.sort_by(|left, right| left.encode_utf16().cmp(right.encode_utf16()));
            }
            let joined = terms.join(&separator);
            if !input.is_empty() && joined.encode_utf16().count() <= max_size {
                let whole = 0..input.source_length() as usize;
                output.push(&joined, Token::new(whole, TokenKind::Fingerprint));
            }
        });
    }))
}
