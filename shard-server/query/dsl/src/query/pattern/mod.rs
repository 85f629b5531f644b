//! The `prefix`, `wildcard` and `regexp` queries (Lucene's multi-term queries), which match the
//! terms that fit a pattern.

mod automaton_cache;
mod fuzzy;
mod rewrite;
#[cfg(test)]
mod tests;

pub use automaton_cache::AutomatonCache;
pub use fuzzy::{Edits, Fuzziness, Fuzzy, read_max_expansions};
pub use rewrite::Rewrite;
use sakuin_plan::automaton::language::{ANY_STRING, Compiler, Language};
use sakuin_plan::automaton::syntax;
pub use sakuin_plan::automaton::syntax::Operators;
use sakuin_plan::{Automaton, BuildLimits, Effort, Plan, TermMatcher};

use super::context::normalize_keyword;
use super::{Context, QueryKind};
use crate::json::{self, Object};
use crate::mapping::{Field, FieldKind};
use crate::{Error, Result};

const DEFAULT_MAX_STATES: usize = 10_000;
const MAX_STATES: usize = 100_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Syntax {
    Literal,
    Prefix,
    Wildcard,
    Regexp(Operators),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Pattern {
    pub syntax: Syntax,
    pub ignore_case: bool,
    pub max_states: usize,
}

impl Pattern {
    pub fn new(syntax: Syntax) -> Self {
        Self { syntax, ignore_case: false, max_states: DEFAULT_MAX_STATES }
    }

    pub fn lower(self, cx: &mut Context, field: &Field, text: &str) -> Result<Plan> {
        if matches!(field.kind, FieldKind::Index) && self.names_index(cx, text)? {
            return Ok(Plan::MatchAll);
        }
        let (query, prefix) = match self.syntax {
            Syntax::Literal => ("term", None),
            Syntax::Prefix => ("prefix", Some(text)),
            Syntax::Wildcard => {
                ("wildcard", text.strip_suffix('*').filter(|it| !it.contains(['*', '?', '\\'])))
            }
            Syntax::Regexp(_) => ("regexp", None),
        };
        if matches!(self.syntax, Syntax::Regexp(_)) {
            check_length(text, cx.settings().max_regex_length)?;
        }
        let matcher = match prefix.filter(|_| !self.ignore_case) {
            Some(prefix) => TermMatcher::Prefix(prefix.into()),
            None => TermMatcher::Automaton(cx.patterns.automaton(self, text)?),
        };
        cx.matching(field, query, matcher)
    }

    /// On `_index`, the text may also be an index expression as in a URL, such as an alias or date
    /// math.
    fn names_index(self, cx: &Context, text: &str) -> Result<bool> {
        match self.syntax {
            Syntax::Literal | Syntax::Wildcard => cx.is_index(text, self.ignore_case),
            Syntax::Prefix => cx.is_index(&format!("{text}*"), self.ignore_case),
            Syntax::Regexp(_) => Ok(false),
        }
    }

    fn compile(self, text: &str, effort: &mut Effort) -> Result<Automaton> {
        let Self { syntax, ignore_case, max_states } = self;
        effort.read(text.len()).map_err(|error| Error::illegal_argument(error.to_string()))?;
        let mut compiler = Compiler::new(BuildLimits { max_states, effort });
        let language = match syntax {
            Syntax::Literal => Ok(Language::Regex(syntax::literal(text, ignore_case))),
            Syntax::Prefix => Ok(Language::Regex(syntax::literal(text, ignore_case) + ANY_STRING)),
            Syntax::Wildcard => Ok(Language::Regex(syntax::wildcard(text, ignore_case))),
            Syntax::Regexp(operators) => {
                syntax::regexp(text, operators, ignore_case, &mut compiler)
            }
        };
        language.and_then(|language| compiler.build(language)).map_err(Error::illegal_argument)
    }
}

impl Context<'_> {
    /// Compiles a regular expression in the syntax of the `regexp` query.
    pub(crate) fn regexp(&mut self, text: &str) -> Result<Automaton> {
        check_length(text, self.settings().max_regex_length)?;
        self.patterns.automaton(Pattern::new(Syntax::Regexp(Operators::ALL)), text)
    }
}

fn check_length(regexp: &str, limit: usize) -> Result<()> {
    match regexp.chars().count() {
        length if length > limit => Err(Error::illegal_argument(format!(
            "The length of regex [{length}] used in the Regexp Query request has exceeded the \
             allowed maximum of [{limit}]. This maximum can be set by changing the \
             [index.max_regex_length] index level setting."
        ))),
        _ => Ok(()),
    }
}

/// Normalizes the text between a wildcard pattern's special characters.
pub fn normalize_wildcard(
    pattern: &str,
    normalize: impl Fn(&str) -> Result<String>,
) -> Result<String> {
    let mut out = String::new();
    let mut rest = pattern;
    while let Some(at) = rest.find(['*', '?', '\\']) {
        let escaped = rest[at..].strip_prefix('\\').and_then(|after| after.chars().next());
        let end = at + 1 + escaped.map_or(0, char::len_utf8);
        out += &normalize(&rest[..at])?;
        out += &rest[at..end];
        rest = &rest[end..];
    }
    Ok(out + &normalize(rest)?)
}

/// Reads which optional operators a regular expression may use.
pub fn read_operators(args: &mut Object) -> Result<Operators> {
    let named = Operators::parse(args.string("flags")?.unwrap_or_default());
    let numbered = args.integer::<u32>("flags_value")?.map(Operators::from_bits);
    Ok(numbered.unwrap_or(named.map_err(Error::illegal_argument)?))
}

pub fn read_max_states(args: &mut Object) -> Result<usize> {
    let asked = args.integer("max_determinized_states")?;
    Ok(asked.unwrap_or(DEFAULT_MAX_STATES).min(MAX_STATES))
}

#[derive(Debug)]
pub struct PatternQuery {
    field: String,
    text: String,
    pattern: Pattern,
    rewrite: Rewrite,
}

impl PatternQuery {
    pub fn parse_prefix(field: &str, args: &mut Object) -> Result<Self> {
        Self::parse(field, args, "value", Pattern::new(Syntax::Prefix))
    }

    pub fn parse_wildcard(field: &str, args: &mut Object) -> Result<Self> {
        Self::parse(field, args, "wildcard", Pattern::new(Syntax::Wildcard))
    }

    pub fn parse_regexp(field: &str, args: &mut Object) -> Result<Self> {
        let operators = read_operators(args)?;
        let max_states = read_max_states(args)?;
        Self::parse(
            field,
            args,
            "value",
            Pattern { max_states, ..Pattern::new(Syntax::Regexp(operators)) },
        )
    }

    fn parse(field: &str, args: &mut Object, alias: &str, pattern: Pattern) -> Result<Self> {
        let rewrite = Rewrite::read(args, "rewrite")?.unwrap_or_default();
        let value = args.get(alias).map_or_else(|| args.required("value"), Ok)?;
        let ignore_case = args.boolean("case_insensitive")?.unwrap_or(false);
        let text = json::text("value", value)?.into_owned();
        Ok(Self {
            field: field.to_owned(),
            text,
            pattern: Pattern { ignore_case, ..pattern },
            rewrite,
        })
    }
}

impl QueryKind for PatternQuery {
    fn lower(&self, cx: &mut Context) -> Result<Plan> {
        let Some(field) = cx.field(&self.field) else { return Ok(Plan::MatchNone) };
        let normalize = |text: &str| normalize_keyword(&field, text);
        let text = match self.pattern.syntax {
            Syntax::Wildcard | Syntax::Regexp(_) => normalize_wildcard(&self.text, normalize)?,
            Syntax::Literal | Syntax::Prefix => normalize(&self.text)?,
        };
        self.pattern.lower(cx, &field, &text).map(|plan| self.rewrite.apply(plan))
    }
}
