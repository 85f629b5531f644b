//! Regular expressions in Java's syntax.
//!
//! Most patterns run on the `regex` crate's automata. One with look-around, a back-reference or an
//! atomic group, or whose automaton would be too large, runs on a backtracking matcher, which counts
//! every step against an [`Effort`].
//! `fancy-regex` parses those. Its own matcher is not used, because its limit covers only the
//! backtracks of one search: neither the text that each step scans, nor a series of searches.

mod backtrack;
mod class;
mod program;
mod search;
mod syntax;
#[cfg(test)]
mod tests;

use regex::{Regex, RegexBuilder};

use program::Program;
pub use search::Search;

const MAX_COMPILED_BYTES: usize = 2 << 20;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct PatternError(String);

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("a regular expression needed too many steps for its input")]
pub struct TooMuchEffort;

/// The flags of Java's `Pattern`.
#[derive(Debug, Default, Clone, Copy)]
pub struct Flags {
    pub case_insensitive: bool,
    pub multiline: bool,
    pub dot_all: bool,
    pub comments: bool,
    pub literal: bool,
    /// Whether `\w`, `\d` and `\s` reach beyond ASCII.
    pub unicode_classes: bool,
    /// Keeps release 0.1's departures from Java, on which its indices' terms depend: `a++` is
    /// `(?:a+)+`, `(?U)` swaps greed, `\P{Alpha}` is Unicode's, a class can have `[:alpha:]` and
    /// `--`, only `\n` ends a line, `$` is the very end, and no empty match adjoins the last one.
    pub as_in_first_release: bool,
}

/// How many more steps the backtracking matcher may take. One can be shared by several searches.
#[derive(Debug, Clone)]
pub struct Effort(u64);

impl Effort {
    pub fn new(steps: u64) -> Self {
        Self(steps)
    }

    /// Enough for any pattern that takes linear time, and for a quadratic one on a short text.
    pub fn for_text(bytes: usize) -> Self {
        Self(1_000_000 + 200 * bytes as u64)
    }

    pub fn remaining(&self) -> u64 {
        self.0
    }

    #[inline]
    pub fn spend(&mut self, steps: usize) -> Result<(), TooMuchEffort> {
        self.0 = self.0.checked_sub(steps as u64).ok_or(TooMuchEffort)?;
        Ok(())
    }
}

#[derive(Debug, Clone)]
pub struct Pattern {
    engine: Engine,
    /// For a text that ends in a line break, before which Java's `$` matches too.
    before_line_break: Option<Engine>,
    skips_adjoining_empty_match: bool,
}

#[derive(Debug, Clone)]
enum Engine {
    Automaton(Regex),
    Backtracking(Program),
}

impl Pattern {
    pub fn new(source: &str, flags: Flags) -> Result<Self, PatternError> {
        let is_java = !flags.as_in_first_release;
        let source = match flags.literal {
            true => regex::escape(source),
            false => match source.strip_prefix("(?U)").filter(|_| is_java) {
                Some(rest) => syntax::from_java(rest, Flags { unicode_classes: true, ..flags }),
                None => syntax::from_java(source, flags),
            },
        };
        let automaton = RegexBuilder::new(&source)
            .size_limit(MAX_COMPILED_BYTES)
            .case_insensitive(flags.case_insensitive)
            .multi_line(flags.multiline)
            .crlf(is_java)
            .dot_matches_new_line(flags.dot_all)
            .ignore_whitespace(flags.comments)
            .build();
        let engine = match automaton {
            Ok(regex) if !(is_java && program::is_possessive(&source)) => Engine::Automaton(regex),
            _ => Engine::Backtracking(Program::new(&source, flags)?),
        };
        let skips_adjoining_empty_match = !is_java && matches!(engine, Engine::Automaton(_));
        let before_line_break = syntax::with_final_line_break(&source)
            .filter(|_| is_java && !flags.multiline)
            .and_then(|source| Program::new(&source, flags).ok().map(Engine::Backtracking));
        Ok(Self { engine, before_line_break, skips_adjoining_empty_match })
    }

    fn engine_for(&self, text: &str) -> &Engine {
        let other = self.before_line_break.as_ref().filter(|_| text.ends_with(['\n', '\r']));
        other.unwrap_or(&self.engine)
    }

    /// The number of capturing groups. As in Java, the whole match is not counted.
    pub fn group_count(&self) -> usize {
        match &self.engine {
            Engine::Automaton(regex) => regex.captures_len() - 1,
            Engine::Backtracking(program) => program.groups,
        }
    }

    pub fn group_number(&self, name: &str) -> Option<usize> {
        match &self.engine {
            Engine::Automaton(regex) => regex.capture_names().position(|it| it == Some(name)),
            Engine::Backtracking(program) => {
                program.names.iter().find(|(it, _)| it == name).map(|(_, number)| *number)
            }
        }
    }

    pub fn search<'a>(&'a self, text: &'a str) -> Search<'a> {
        Search::new(self, text)
    }

    /// Whether it matches anywhere in `text`.
    pub fn is_found(&self, text: &str, effort: &mut Effort) -> Result<bool, TooMuchEffort> {
        match self.engine_for(text) {
            Engine::Automaton(regex) => Ok(regex.is_match(text)),
            Engine::Backtracking(_) => Ok(self.search(text).find_at(0, effort)?.is_some()),
        }
    }
}
