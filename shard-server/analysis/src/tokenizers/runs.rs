//! Tokenizers whose tokens are runs of one class of characters.

use std::ops::Range;

use super::Tokenizer;
use crate::TokenKind;

/// As Java has it: the no-break spaces are not whitespace, and the ASCII separators are.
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
