//! The `ngram` and `edge_ngram` tokenizers, and the n-gram generation that the token filters of the
//! same names share.

use std::ops::Range;

use super::{Tokenizer, runs};
use crate::error::invalid;
use crate::params::Params;
use crate::{Result, TokenKind};

/// Sizes are in characters.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Grams {
    pub min: usize,
    pub max: usize,
    only_leading: bool,
}

impl Grams {
    pub fn all(params: &Params) -> Result<Self> {
        let grams = Self { only_leading: false, ..Self::edge(params, 2)? };
        let (difference, limit) = (grams.max - grams.min, params.limits.max_ngram_diff);
        if difference > limit {
            return Err(invalid!(
                "The difference between max_gram and min_gram in NGram Tokenizer must be less than \
                 or equal to: [{limit}] but was [{difference}]. This limit can be set by changing \
                 the [index.max_ngram_diff] index level setting."
            ));
        }
        Ok(grams)
    }

    pub fn edge(params: &Params, default_max: usize) -> Result<Self> {
        let (min, max) =
            (params.positive("min_gram", 1)?, params.positive("max_gram", default_max)?);
        if min > max {
            return Err(invalid!("minGram must not be greater than maxGram"));
        }
        Ok(Self { min, max, only_leading: true })
    }

    /// The byte range of each gram of `word`, by start and then by size.
    pub fn of(self, word: &str) -> impl Iterator<Item = Range<usize>> {
        let fitting = (word.chars().count() + 1).saturating_sub(self.min);
        let starts = word.char_indices().take(if self.only_leading { 1 } else { fitting });
        starts.flat_map(move |(start, _)| {
            let ends = word[start..].char_indices().map(move |(at, c)| start + at + c.len_utf8());
            ends.take(self.max).skip(self.min - 1).map(move |end| start..end)
        })
    }
}

pub(super) fn build(params: &Params, grams: Grams) -> Result<Tokenizer> {
    let mut classes = params.list("token_chars").unwrap_or_default();
    let everything = classes.is_empty();
    let custom = match classes.extract_if(.., |class| class == "custom").count() {
        0 => String::new(),
        _ => params.required("custom_token_chars")?.into_owned(),
    };
    let belongs = runs::any_of(&classes, custom)?;
    Ok(Box::new(move |text, tokens| {
        runs::each(
            text,
            |c| everything || belongs(c),
            usize::MAX,
            |word| {
                for gram in grams.of(&text[word.clone()]) {
                    if tokens.is_full() {
                        return;
                    }
                    tokens.emit(word.start + gram.start..word.start + gram.end, TokenKind::Word);
                }
            },
        );
    }))
}
