//! Changes case one character at a time, as Lucene does: `ß` stays, and a final `Σ` is `σ`.

use super::Filter;
use crate::params::Params;
use crate::{Error, Result, Tokens};

pub(super) fn lowercase_in(params: &Params) -> Result<Filter> {
    match params.text("language").as_deref() {
        None => Ok(Box::new(lowercase)),
        Some("turkish") => Ok(Box::new(|tokens| {
            tokens.map(|term, _, out| {
                out.extend(term.chars().map(|c| if c == 'I' { 'ı' } else { lower(c) }))
            });
        })),
        Some(other) => Err(Error::Unsupported(format!("[lowercase] for language [{other}]"))),
    }
}

pub(crate) fn lowercase(tokens: &mut Tokens) {
    let terms = tokens.terms_mut();
    terms.make_ascii_lowercase();
    if !terms.is_ascii() && terms.chars().any(|c| lower(c) != c) {
        tokens.map(|term, _, out| out.extend(term.chars().map(lower)));
    }
}

#[inline]
pub(super) fn lower(c: char) -> char {
    match c {
        // Kana and ideographs have no case, and the general lookup is slow.
        '\u{3000}'..='\u{9FFF}' => c,
        _ => c.to_lowercase().next().unwrap_or(c),
    }
}

pub(super) fn uppercase(tokens: &mut Tokens) {
    let upper =
        |c: char| Some(c.to_uppercase()).filter(|it| it.len() == 1).and_then(|mut it| it.next());
    tokens.map(|term, _, out| out.extend(term.chars().map(|c| upper(c).unwrap_or(c))));
}
