//! The `ngram` and `edge_ngram` token filters. A term's n-grams all keep its position and offsets.

use super::Filter;
use crate::params::Params;
use crate::tokenizers::Grams;
use crate::{Error, Result};

pub(super) fn all(params: &Params) -> Result<Filter> {
    build(params, Grams::all(params)?)
}

pub(super) fn edge(params: &Params) -> Result<Filter> {
    if params.text("side").is_some_and(|side| side != "front") {
        return Err(Error::Unsupported(format!("[side] other than [front] in [{}]", params.name)));
    }
    build(params, Grams::edge(params, if params.has_no_parameters() { 1 } else { 2 })?)
}

fn build(params: &Params, grams: Grams) -> Result<Filter> {
    let preserve_original = params.flag("preserve_original", false)?;
    Ok(Box::new(move |tokens| {
        tokens.rebuild(|input, output| {
            let mut increment = 0;
            for (term, token) in input.iter() {
                increment += token.increment;
                let is_own_gram = (grams.min..=grams.max).contains(&term.chars().count());
                let original = (preserve_original && !is_own_gram).then_some(0..term.len());
                for gram in grams.of(term).chain(original) {
                    if output.is_full() {
                        return;
                    }
                    output.push(&term[gram], token.with_increment(std::mem::take(&mut increment)));
                }
            }
            output.trailing_increment += increment;
        });
    }))
}
