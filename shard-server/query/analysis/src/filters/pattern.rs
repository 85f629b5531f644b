//! The `pattern_replace` and `pattern_capture` token filters, which apply a regular expression to
//! each term.

use sakuin_pattern::{Effort, TooMuchEffort};

use super::Filter;
use crate::error::invalid;
use crate::params::Params;
use crate::replacement;
use crate::tokens::MAX_TERM_BYTES;
use crate::{Result, Tokens, Version};

const MAX_PATTERNS: usize = 32;

pub(super) fn replace(params: &Params) -> Result<Filter> {
    let pattern = params.pattern(&params.required("pattern")?)?;
    let template = replacement::template(params, &pattern)?;
    let all = params.flag("all", true)?;
    let rewrite = move |term: &str, effort: &mut Effort, out: &mut String| {
        let (mut search, mut consumed) = (pattern.search(term), 0);
        while let Some(found) = search.find_next(effort)? {
            out.push_str(&term[consumed..found.start]);
            search.expand(&template, out);
            consumed = found.end;
            if !all || out.len() > MAX_TERM_BYTES {
                break;
            }
        }
        out.push_str(&term[consumed..]);
        Ok::<_, TooMuchEffort>(())
    };
    Ok(searching(move |input, effort, output| {
        let mut replaced = String::new();
        for (term, token) in input.iter() {
            if output.is_full() {
                break;
            }
            replaced.clear();
            rewrite(term, effort, &mut replaced)?;
            output.push(&replaced, *token);
        }
        Ok(())
    }))
}

/// Emits what each group of each pattern captures, in the order in which the captures start.
pub(super) fn capture(params: &Params) -> Result<Filter> {
    let patterns = params.rules("patterns").ok_or_else(|| params.missing("patterns"))?;
    if patterns.len() > MAX_PATTERNS {
        return Err(invalid!("[{}] has more than {MAX_PATTERNS} patterns", params.name));
    }
    // Only version 1 has `flags` here.
    let compile = |source: &String| match params.version {
        Version::V1 => params.pattern(source),
        _ => params.pattern_with(source, ""),
    };
    let patterns = patterns.iter().map(compile).collect::<Result<Vec<_>>>()?;
    let preserve_original = params.flag("preserve_original", true)?;
    Ok(searching(move |input, effort, output| {
        let mut parts = Vec::new();
        for (term, token) in input.iter() {
            let whole = 0..term.len();
            for pattern in &patterns {
                let mut search = pattern.search(term);
                while search.find_next(effort)?.is_some() {
                    parts.extend((1..=pattern.group_count()).filter_map(|it| search.group(it)));
                }
            }
            parts.retain(|part| !(part.is_empty() || preserve_original && *part == whole));
            parts.sort_by_key(|part| part.start);
            let original = (preserve_original || parts.is_empty()).then_some(whole);
            for (index, part) in original.into_iter().chain(parts.drain(..)).enumerate() {
                output.push(&term[part], if index == 0 { *token } else { token.with_increment(0) });
            }
        }
        Ok(())
    }))
}

/// Marks the terms that `source` matches as a whole, so that stemmers skip them.
pub(super) fn mark_keywords(params: &Params, source: &str) -> Result<Filter> {
    let pattern = params.pattern(&format!("^(?:{source})$"))?;
    Ok(searching(move |input, effort, output| {
        for (term, &(mut token)) in input.iter() {
            token.keyword |= pattern.is_found(term, effort)?;
            output.push(term, token);
        }
        Ok(())
    }))
}

fn searching(
    write: impl Fn(&Tokens, &mut Effort, &mut Tokens) -> Result<(), TooMuchEffort>
    + Send
    + Sync
    + 'static,
) -> Filter {
    Box::new(move |tokens| {
        tokens.with_effort(|tokens, effort| {
            tokens.rebuild(|input, output| write(input, effort, output))
        });
    })
}
