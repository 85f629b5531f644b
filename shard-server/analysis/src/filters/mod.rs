//! Token filters by name. Each rewrites the whole list of tokens.

mod case;
mod cjk;
mod stop;

use crate::params::Params;
use crate::{Result, Tokens};

pub(crate) type Filter = Box<dyn Fn(&mut Tokens) + Send + Sync>;

/// Where else a stage applies, besides in its own analyzer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    /// It only changes characters, so it also suits keywords and parts of words.
    Normalizing,
    /// Synonyms whose rules can change, so that they must stay out of the index.
    LiveSynonyms,
    Other,
}

impl Role {
    pub fn normalizes(self) -> bool {
        self == Self::Normalizing
    }
}

pub(crate) fn build(kind: &str, params: &Params) -> Result<Option<(Role, Filter)>> {
    use Role::{Normalizing, Other};
    Ok(Some(match kind {
        "cjk_bigram" => (Other, cjk::bigram(params)?),
        "cjk_width" => (Normalizing, Box::new(cjk::width)),
        "lowercase" => (Normalizing, case::lowercase_in(params)?),
        "stop" => (Other, stop::build(params, "_english_")?),
        "uppercase" => (Normalizing, Box::new(case::uppercase)),
        _ => return Ok(None),
    }))
}
