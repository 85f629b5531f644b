//! The `simple_pattern` and `simple_pattern_split` tokenizers, which emit the longest matches of a
//! regular expression in Lucene's syntax, or split at them.

use std::ops::Range;

use sakuin_pattern::{Effort, TooMuchEffort};
use sakuin_plan::automaton::language::Compiler;
use sakuin_plan::automaton::syntax::{self, Operators};
use sakuin_plan::{Automaton, BuildLimits};

use super::{Tokenizer, pattern};
use crate::error::invalid;
use crate::params::Params;
use crate::{Result, TokenKind, Version};

const MAX_STATES: usize = 10_000;
const BUILD_EFFORT: usize = 1 << 24;

pub(super) fn build(params: &Params, splits: bool) -> Result<Tokenizer> {
    // Version 1 has Java's syntax, and takes the first alternative that matches.
    if params.version == Version::V1 {
        let java = params.pattern(&params.text_or("pattern", if splits { r"\z" } else { "" }))?;
        return Ok(if splits { pattern::split(java) } else { pattern::matches(java, 0) });
    }
    let automaton = compile(&params.text_or("pattern", ""))
        .map_err(|error| invalid!("Invalid pattern in [{}]: {error}", params.name))?;
    Ok(Box::new(move |text, tokens| {
        tokens.with_effort(|tokens, effort| {
            let mut start = 0;
            while start < text.len() {
                let found = find(&automaton, text, start, effort)?;
                let token = if splits { start..found.start } else { found.clone() };
                if !token.is_empty() {
                    tokens.emit(token, TokenKind::Word);
                }
                start = found.end;
            }
            Ok(())
        });
    }))
}

fn compile(source: &str) -> Result<Automaton, String> {
    let effort = &mut sakuin_plan::Effort::new(BUILD_EFFORT);
    effort.read(source.len()).map_err(|error| error.to_string())?;
    let mut compiler = Compiler::new(BuildLimits { max_states: MAX_STATES, effort });
    let language = syntax::regexp(source, Operators::ALL, false, &mut compiler)?;
    compiler.build(language)
}

/// The longest of the first matches from `from` on, or else the empty range at the text's end.
fn find(
    automaton: &Automaton,
    text: &str,
    from: usize,
    effort: &mut Effort,
) -> Result<Range<usize>, TooMuchEffort> {
    for start in (from..text.len()).filter(|at| text.is_char_boundary(*at)) {
        let (mut state, mut at, mut end) = (Automaton::START, start, None);
        while state != Automaton::DEAD && at < text.len() {
            state = automaton.next(state, text.as_bytes()[at]);
            at += 1;
            if automaton.is_accepting(state) && text.is_char_boundary(at) {
                end = Some(at);
            }
        }
        effort.spend(at - start)?;
        if let Some(end) = end {
            return Ok(start..end);
        }
    }
    Ok(text.len()..text.len())
}
