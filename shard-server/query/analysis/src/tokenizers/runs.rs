//! Tokenizers that emit runs of accepted characters, like Lucene's `CharTokenizer`: `whitespace`,
//! `letter`, `lowercase` and `char_group`.

use std::ops::Range;

use super::{CharSet, Tokenizer};
use crate::error::invalid;
use crate::params::{Params, unescape};
use crate::{Result, TokenKind};

/// Java's definition: no-break spaces are not whitespace, and the ASCII separator controls are.
pub(crate) fn is_whitespace(c: char) -> bool {
    let no_break = matches!(c, '\u{85}' | '\u{A0}' | '\u{2007}' | '\u{202F}');
    (c.is_whitespace() && !no_break) || matches!(c, '\u{1C}'..='\u{1F}')
}

pub(super) fn of(
    belongs: impl Fn(char) -> bool + Send + Sync + 'static,
    max_length: usize,
) -> Tokenizer {
    Box::new(move |text, tokens| {
        each(text, &belongs, max_length, |run| tokens.emit(run, TokenKind::Word))
    })
}

/// Visits each run, cut into pieces of `max_length` UTF-16 units.
pub(super) fn each(
    text: &str,
    belongs: impl Fn(char) -> bool,
    max_length: usize,
    mut visit: impl FnMut(Range<usize>),
) {
    let (mut start, mut units) = (0, 0);
    for (at, c) in text.char_indices() {
        let inside = belongs(c);
        if units > 0 && (!inside || units >= max_length) {
            visit(start..at);
            units = 0;
        }
        if inside {
            start = if units == 0 { at } else { start };
            units += c.len_utf16();
        }
    }
    if units > 0 {
        visit(start..text.len());
    }
}

pub(super) fn char_group(params: &Params, max_length: usize) -> Result<Tokenizer> {
    let (mut classes, mut singles) = (Vec::new(), String::new());
    for entry in params.list("tokenize_on_chars").unwrap_or_default() {
        if entry.chars().count() == 1 {
            singles.push_str(&entry);
        } else if entry.starts_with('\\') {
            singles +=
                &unescape(&entry).ok_or_else(|| invalid!("Invalid escaped char in [{entry}]"))?;
        } else {
            classes.push(entry);
        }
    }
    let is_separator = any_of(&classes, singles)?;
    Ok(of(move |c| !is_separator(c), max_length))
}

/// The code of a Unicode category, by its name in Elasticsearch.
fn category(name: &str) -> Option<&'static str> {
    const CATEGORIES: &str = "letter:L digit:Nd punctuation:P symbol:S uppercase_letter:Lu \
        lowercase_letter:Ll titlecase_letter:Lt modifier_letter:Lm other_letter:Lo \
        non_spacing_mark:Mn enclosing_mark:Me combining_spacing_mark:Mc decimal_digit_number:Nd \
        letter_number:Nl other_number:No space_separator:Zs line_separator:Zl \
        paragraph_separator:Zp control:Cc format:Cf private_use:Co unassigned:Cn \
        dash_punctuation:Pd start_punctuation:Ps end_punctuation:Pe connector_punctuation:Pc \
        other_punctuation:Po initial_quote_punctuation:Pi final_quote_punctuation:Pf \
        math_symbol:Sm currency_symbol:Sc modifier_symbol:Sk other_symbol:So";
    CATEGORIES.split(' ').find_map(|it| it.strip_prefix(name)?.strip_prefix(':'))
}

/// A predicate that accepts the named character classes, and the characters in `singles`.
pub(super) fn any_of(classes: &[String], singles: String) -> Result<impl Fn(char) -> bool + use<>> {
    let class = |name: &String| match name.trim().to_lowercase().as_str() {
        "whitespace" => Ok(r"[\s\x1C-\x1F--[\x85\xA0\x{2007}\x{202F}]]".to_owned()),
        name if let Some(code) = category(name) => Ok(format!(r"\p{{{code}}}")),
        _ => Err(invalid!(
            "Unknown token type: '{name}', must be one of [letter, digit, whitespace, punctuation, symbol] or a Unicode category"
        )),
    };
    let mut classes = classes.iter().map(class).collect::<Result<Vec<_>>>()?;
    classes.sort_unstable();
    classes.dedup();
    let sets: Vec<_> = classes.iter().map(|class| CharSet::new(class)).collect();
    Ok(move |c| sets.iter().any(|set| set.contains(c)) || singles.contains(c))
}
