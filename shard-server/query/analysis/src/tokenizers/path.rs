//! The `path_hierarchy` tokenizer: `/a/b` gives `/a` and `/a/b`.

use super::Tokenizer;
use crate::error::invalid;
use crate::params::Params;
use crate::{Result, Token, TokenKind};

pub(super) fn build(params: &Params) -> Result<Tokenizer> {
    let one_char = |key, default: char| match params.text(key) {
        None => Ok(default),
        Some(text) => text.parse().map_err(|_| invalid!("{key} must be a one char value")),
    };
    let delimiter = one_char("delimiter", '/')?;
    let replacement = one_char("replacement", delimiter)?;
    let (skip, reverse) = (params.count("skip", 0)?, params.flag("reverse", false)?);
    Ok(Box::new(move |text, tokens| {
        // A delimiter belongs to the part after it, or in reverse to the part before it.
        let shift = if reverse { delimiter.len_utf8() } else { 0 };
        let mut cuts = vec![0];
        cuts.extend(text.match_indices(delimiter).map(|(at, _)| at + shift));
        cuts.push(text.len());
        cuts.dedup();
        let parts = (cuts.len() - 1).saturating_sub(skip);
        for index in 0..parts {
            let range =
                if reverse { cuts[index]..cuts[parts] } else { cuts[skip]..cuts[skip + index + 1] };
            let token = Token::new(range.clone(), TokenKind::Word);
            let chars = text[range].chars().map(|c| if c == delimiter { replacement } else { c });
            tokens.push_with(token, |out| out.extend(chars));
        }
    }))
}
