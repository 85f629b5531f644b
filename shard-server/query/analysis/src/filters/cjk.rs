//! The `cjk_bigram` and `cjk_width` token filters, for Chinese, Japanese and Korean text.

use unicode_normalization::char::{compose, decompose_compatible};

use super::{Filter, Role};
use crate::params::Params;
use crate::{Result, Token, TokenKind, Tokens};

const SCRIPTS: [(&str, TokenKind); 4] = [
    ("han", TokenKind::Ideographic),
    ("hiragana", TokenKind::Hiragana),
    ("katakana", TokenKind::Katakana),
    ("hangul", TokenKind::Hangul),
];

pub(super) fn bigram(params: &Params) -> Result<(Role, Filter)> {
    let ignored = params.list("ignored_scripts").unwrap_or_default();
    let kept = SCRIPTS.iter().filter(|(name, _)| !ignored.iter().any(|it| it == name));
    let kinds: Vec<_> = kept.map(|(_, kind)| *kind).collect();
    let unigrams = params.flag("output_unigrams", false)?;
    let filter = Box::new(move |tokens: &mut Tokens| {
        tokens.rebuild(|input, output| {
            let mut run = Run { last: None, paired: false, unigrams, output };
            for (term, token) in input.iter() {
                if kinds.contains(&token.kind) {
                    run.extend(term, token);
                } else {
                    run.end();
                    run.output.push(term, *token);
                }
            }
            run.end();
        });
    });
    Ok((if unigrams { Role::Overlapping } else { Role::Other }, filter))
}

/// A run of adjacent CJK characters. Only the last is kept, to pair with the next.
struct Run<'a> {
    last: Option<(char, Token)>,
    paired: bool,
    unigrams: bool,
    output: &'a mut Tokens,
}

impl Run<'_> {
    fn extend(&mut self, term: &str, token: &Token) {
        if self.last.is_some_and(|(_, last)| last.end != token.start) {
            self.end();
        }
        let limit = token.end as usize;
        for (at, c) in term.char_indices() {
            let start = (token.start as usize + at).min(limit);
            let is_last = at + c.len_utf8() == term.len();
            let end = if is_last { limit } else { (start + c.len_utf8()).min(limit) };
            self.push(c, Token::new(start..end, TokenKind::Single));
        }
    }

    fn push(&mut self, c: char, token: Token) {
        let Some((before, first)) = self.last.replace((c, token)) else { return };
        let mut pair = Token::new(first.start as usize..token.end as usize, TokenKind::Double);
        if self.unigrams {
            self.output.push_with(first, |out| out.push(before));
            (pair.increment, pair.position_length) = (0, 2);
        }
        self.output.push_with(pair, |out| out.extend([before, c]));
        self.paired = true;
    }

    fn end(&mut self) {
        if let Some((c, token)) = self.last.take().filter(|_| self.unigrams || !self.paired) {
            self.output.push_with(token, |out| out.push(c));
        }
        self.paired = false;
    }
}

pub(super) fn width(tokens: &mut Tokens) {
    // Every character that changes is in U+FF00 to U+FFFF, whose UTF-8 starts with this byte.
    if !tokens.terms_mut().as_bytes().contains(&0xEF) {
        return;
    }
    tokens.map(|term, _, out| {
        let mut rest = term;
        while let Some((folded, length)) = fold_width(rest) {
            out.push(folded);
            rest = &rest[length..];
        }
    });
}

/// The first character of `text` folded to its usual width, and the number of bytes consumed. A
/// following half-width voiced sound mark is combined with it.
pub(crate) fn fold_width(text: &str) -> Option<(char, usize)> {
    let fold = |c: char| {
        let mut folded = c;
        if matches!(c, '\u{FF01}'..='\u{FF5E}' | '\u{FF65}'..='\u{FF9F}') {
            decompose_compatible(c, |part| folded = part);
        }
        folded
    };
    let mut chars = text.chars();
    let first = chars.next()?;
    let mark = chars.next().filter(|mark| matches!(mark, '\u{FF9E}' | '\u{FF9F}'));
    let base = fold(first);
    let voiced =
        mark.filter(|_| ('ウ'..='ヽ').contains(&base)).and_then(|it| compose(base, fold(it)));
    Some(voiced.map_or((base, first.len_utf8()), |voiced| (voiced, first.len_utf8() + 3)))
}
