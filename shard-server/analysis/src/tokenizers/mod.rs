//! Tokenizers by name. They cut a text into its first tokens.

mod classes;
mod runs;
mod standard;

use crate::filters::Role;
use crate::params::Params;
use crate::{Result, TokenKind, Tokens};

pub(crate) type Tokenizer = Box<dyn Fn(&str, &mut Tokens) + Send + Sync>;

pub(crate) fn build(kind: &str, params: &Params) -> Result<Option<(Role, Tokenizer)>> {
    let max_length = params.positive("max_token_length", 255)?;
    let tokenizer: Tokenizer = match kind {
        "standard" => Box::new(move |text, tokens| standard::tokenize(text, 0, max_length, tokens)),
        "keyword" => Box::new(|text, tokens| tokens.emit(0..text.len(), TokenKind::Word)),
        "whitespace" => runs::of(|c| !runs::is_whitespace(c), max_length),
        _ => return Ok(None),
    };
    Ok(Some((Role::Other, tokenizer)))
}
