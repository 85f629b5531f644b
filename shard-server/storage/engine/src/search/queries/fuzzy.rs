//! Fuzzy queries: expands a term to the closest of the indexed terms that are within a few edits.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use sakuin_plan::Fuzzy;
use sakuin_plan::number::{decode_f64, encode_f64};

use super::{BoxWeight, Scoring, expansion};
use crate::search::{NearTerms, Result, Searcher};

pub(super) fn prepare<'a>(
    searcher: &'a Searcher<'_>,
    fuzzy: &'a Fuzzy,
    scoring: Scoring,
) -> Result<BoxWeight<'a>> {
    let weighted = |(Reverse(similarity), text)| (text, decode_f64(similarity) as f32);
    let closest = searcher.breaker().tracker.scoped(|| closest_terms(searcher, fuzzy))?;
    let terms: Vec<_> = closest.into_iter().map(weighted).collect();
    expansion::prepare(searcher, &fuzzy.field, &terms, fuzzy.scoring, scoring)
}

/// The closest terms, each with its encoded similarity, best first.
pub(super) fn closest_terms(
    searcher: &Searcher<'_>,
    fuzzy: &Fuzzy,
) -> Result<BTreeSet<(Reverse<u64>, Vec<u8>)>> {
    let split = fuzzy.term.char_indices().nth(fuzzy.prefix_length as usize);
    let (prefix, rest) = fuzzy.term.split_at(split.map_or(fuzzy.term.len(), |(at, _)| at));
    let near =
        NearTerms::new(prefix, rest, fuzzy.max_edits, fuzzy.transpositions, searcher.tracker());
    let (wanted_length, mut closest) = (fuzzy.term.chars().count(), BTreeSet::new());
    for live in searcher.view().segments() {
        let Some(field) = live.segment.inverted(&fuzzy.field)? else { continue };
        near.each_in(&field.terms, |term, edits| {
            let length = String::from_utf8_lossy(term).chars().count().min(wanted_length);
            let similarity = 1.0 - f32::from(edits) / length.max(1) as f32;
            closest.insert((Reverse(encode_f64(similarity.into())), term.to_vec()));
            if closest.len() > fuzzy.max_expansions as usize {
                closest.pop_last();
            }
            expansion::check_count(closest.len())
        })?;
        searcher.check()?;
    }
    Ok(closest)
}
