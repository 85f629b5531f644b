//! The `mapping` char filter: replaces strings by `from => to` rules. The longest match wins.

use aho_corasick::{AhoCorasick, MatchKind};

use super::CharFilter;
use crate::Result;
use crate::error::invalid;
use crate::params::{Params, split_rule};

pub(super) fn build(params: &Params) -> Result<CharFilter> {
    let rules = params.rules("mappings").ok_or_else(|| {
        invalid!("mapping requires either `mappings` or `mappings_path` to be configured")
    })?;
    let rules = rules.iter().filter(|rule| !rule.trim().is_empty());
    let (from, to): (Vec<_>, Vec<_>) = rules.map(|rule| split_rule(rule)).collect::<Result<_>>()?;
    let finder = AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(from);
    let finder =
        finder.map_err(|error| invalid!("Invalid mappings in [{}]: {error}", params.name))?;
    Ok(Box::new(move |text, rewriter| {
        for found in finder.find_iter(text) {
            rewriter.replace(found.range(), &to[found.pattern()]);
        }
    }))
}
