//! The `pattern`, `simple_pattern` and `simple_pattern_split` tokenizers, which emit the matches of
//! a regular expression or split at them.

use regex::Regex;

use super::Tokenizer;
use crate::error::invalid;
use crate::params::Params;
use crate::{Result, TokenKind};

pub(super) fn configured(params: &Params) -> Result<Tokenizer> {
    let regex = params.regex(&params.text_or("pattern", r"\W+"))?;
    if params.text("group").is_none_or(|group| group == "-1") {
        return Ok(split(regex));
    }
    match params.count("group", 0)? {
        group if group < regex.captures_len() => Ok(matches(regex, group)),
        group => Err(invalid!("invalid group specified: the pattern has no group [{group}]")),
    }
}

pub(super) fn matches(regex: Regex, group: usize) -> Tokenizer {
    Box::new(move |text, tokens| {
        let found = regex.captures_iter(text).filter_map(|captures| captures.get(group));
        found.filter(|it| !it.is_empty()).for_each(|it| tokens.emit(it.range(), TokenKind::Word));
    })
}

pub(super) fn split(regex: Regex) -> Tokenizer {
    Box::new(move |text, tokens| {
        let mut start = 0;
        let end = std::iter::once(text.len()..text.len());
        for separator in regex.find_iter(text).map(|it| it.range()).chain(end) {
            if separator.start > start {
                tokens.emit(start..separator.start, TokenKind::Word);
            }
            start = separator.end;
        }
    })
}
