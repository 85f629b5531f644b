//! Tokenizers that find or split at a regular expression.

use std::sync::LazyLock;

use regex::Regex;

use super::{Tokenizer, standard};
use crate::error::invalid;
use crate::params::Params;
use crate::{Result, TokenKind};

static URL_OR_EMAIL: LazyLock<Regex> = LazyLock::new(|| {
    let label = "[a-z0-9](?:[a-z0-9-]*[a-z0-9])?";
    let domain = format!(r"(?:{label}\.)+[a-z]{{2,}}");
    let rest = r"(?::\d{1,5})?(?:[/?\#][\w.~!$&'()*+,;=:@%/?\#-]*)?";
    let word = r"[\w!\#$%&'*+/=?^`{|}~-]+";
    let url = format!(r"(?:https?|ftp|file)://(?:[\w.:%-]+@)?(?:{label}(?:\.{label})*)?{rest}");
    let bare = format!(r"\b(?:www\.{domain}|(?:{label}\.)+(?:com|org|net|edu|gov|io)\b){rest}");
    Regex::new(&format!(r"(?i-u){url}|{word}(?:\.{word})*@{domain}|{bare}"))
        .expect("the pattern is valid")
});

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

/// As `standard`, but URLs and email addresses stay whole.
pub(super) fn urls_and_emails(max_length: usize) -> Tokenizer {
    Box::new(move |text, tokens| {
        let mut start = 0;
        for found in URL_OR_EMAIL.find_iter(text).filter(|it| it.len() <= max_length) {
            standard::tokenize(&text[..found.start()], start, max_length, tokens);
            let is_email = found.as_str().split('/').next().is_some_and(|it| it.contains('@'));
            tokens.emit(found.range(), if is_email { TokenKind::Email } else { TokenKind::Url });
            start = found.end();
        }
        standard::tokenize(text, start, max_length, tokens);
    })
}
