//! The `pattern` tokenizer, which emits the matches of a regular expression or splits at them.

use sakuin_pattern::Pattern;

use super::Tokenizer;
use crate::error::invalid;
use crate::params::Params;
use crate::{Result, TokenKind};

pub(super) fn configured(params: &Params) -> Result<Tokenizer> {
    let pattern = params.pattern(&params.text_or("pattern", r"\W+"))?;
    if params.text("group").is_none_or(|group| group == "-1") {
        return Ok(split(pattern));
    }
    match params.count("group", 0)? {
        group if group <= pattern.group_count() => Ok(matches(pattern, group)),
        group => Err(invalid!("invalid group specified: the pattern has no group [{group}]")),
    }
}

pub(super) fn matches(pattern: Pattern, group: usize) -> Tokenizer {
    Box::new(move |text, tokens| {
        tokens.with_effort(|tokens, effort| {
            let mut search = pattern.search(text);
            while search.find_next(effort)?.is_some() {
                if let Some(found) = search.group(group).filter(|it| !it.is_empty()) {
                    tokens.emit(found, TokenKind::Word);
                }
            }
            Ok(())
        });
    })
}

pub(super) fn split(pattern: Pattern) -> Tokenizer {
    Box::new(move |text, tokens| {
        tokens.with_effort(|tokens, effort| {
            let (mut search, mut start) = (pattern.search(text), 0);
            while start < text.len() {
                let separator = search.find_next(effort)?.unwrap_or(text.len()..text.len());
                if separator.start > start {
                    tokens.emit(start..separator.start, TokenKind::Word);
                }
                start = separator.end;
            }
            Ok(())
        });
    })
}
