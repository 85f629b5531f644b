//! The `pattern_replace` and `pattern_capture` token filters, which apply a regular expression to
//! each term.

use super::{Filter, edit};
use crate::Result;
use crate::error::invalid;
use crate::params::{Params, replacement};
use crate::tokens::MAX_TERM_BYTES;

const MAX_PATTERNS: usize = 32;

pub(super) fn replace(params: &Params) -> Result<Filter> {
    let regex = params.regex(&params.required("pattern")?)?;
    let template = replacement(&params.text_or("replacement", ""))?;
    let limit = if params.flag("all", true)? { usize::MAX } else { 1 };
    Ok(edit::rewrite(move |term, out| {
        let (start, mut consumed) = (out.len(), 0);
        for captures in regex.captures_iter(term).take(limit) {
            if out.len() - start > MAX_TERM_BYTES {
                return;
            }
            out.push_str(&term[consumed..captures.get_match().start()]);
            captures.expand(&template, out);
            consumed = captures.get_match().end();
        }
        out.push_str(&term[consumed..]);
    }))
}

/// Emits what each group of each pattern captures, in the order in which the captures start.
pub(super) fn capture(params: &Params) -> Result<Filter> {
    let patterns = params.rules("patterns").ok_or_else(|| params.missing("patterns"))?;
    if patterns.len() > MAX_PATTERNS {
        return Err(invalid!("[{}] has more than {MAX_PATTERNS} patterns", params.name));
    }
    let regexes = patterns.iter().map(|it| params.regex(it)).collect::<Result<Vec<_>>>()?;
    let preserve_original = params.flag("preserve_original", true)?;
    Ok(Box::new(move |tokens| {
        let mut parts = Vec::new();
        tokens.rebuild(|input, output| {
            for (term, token) in input.iter() {
                let whole = 0..term.len();
                for captures in regexes.iter().flat_map(|regex| regex.captures_iter(term)) {
                    parts.extend(captures.iter().skip(1).flatten().map(|it| it.range()));
                }
                parts.retain(|part| !(part.is_empty() || preserve_original && *part == whole));
                parts.sort_by_key(|part| part.start);
                let original = (preserve_original || parts.is_empty()).then_some(whole);
                for (index, part) in original.into_iter().chain(parts.drain(..)).enumerate() {
                    output.push(
                        &term[part],
                        if index == 0 { *token } else { token.with_increment(0) },
                    );
                }
            }
        });
    }))
}
