//! Operations on regular languages (union, intersection, complement, concatenation and repetition),
//! for compiling a `regexp` query. A language stays a regex string, compiled once at the end,
//! unless `&` or `~` requires an automaton.

use super::{Automaton, AutomatonError, BuildLimits};

pub const ANY_STRING: &str = "(?s:.*)";
/// The limit on operations that build an automaton.
const MAX_STEPS: usize = 32;
/// The state limit for such an operation. Its states are sets of states, so memory grows
/// quadratically.
const MAX_STEP_STATES: usize = 2000;

#[derive(Clone)]
pub enum Language {
    Regex(String),
    Built(Automaton),
}

type CompileResult<T = Language> = Result<T, String>;

pub struct Compiler<'a> {
    bounds: BuildLimits<'a>,
    steps: usize,
}

impl<'a> Compiler<'a> {
    pub fn new(bounds: BuildLimits<'a>) -> Self {
        Self { bounds, steps: 0 }
    }

    pub fn build(&mut self, language: Language) -> CompileResult<Automaton> {
        let explain = |error| match error {
            AutomatonError::TooComplex(_) => {
                format!("{error}; the limit is [max_determinized_states]")
            }
            _ => error.to_string(),
        };
        match language {
            Language::Built(automaton) => Ok(automaton),
            Language::Regex(regex) => {
                Automaton::from_regex(&regex, &mut self.bounds).map_err(explain)
            }
        }
    }

    pub fn union_of(&mut self, left: Language, right: Language) -> CompileResult {
        match (left, right) {
            (Language::Regex(left), Language::Regex(right)) => {
                Ok(Language::Regex(format!("{left}|{right}")))
            }
            (left, right) => self.product(left, right, |left, right| left || right),
        }
    }

    pub fn intersection_of(&mut self, left: Language, right: Language) -> CompileResult {
        self.product(left, right, |left, right| left && right)
    }

    pub fn complement_of(&mut self, language: Language) -> CompileResult {
        self.product(Language::Regex(ANY_STRING.to_owned()), language, |any, it| any && !it)
    }

    pub fn sequence(&mut self, mut parts: Vec<Language>) -> CompileResult {
        parts.dedup_by(|next, previous| match (previous, next) {
            (Language::Regex(previous), Language::Regex(next)) => {
                previous.push_str(next);
                true
            }
            _ => false,
        });
        let mut parts = parts.into_iter();
        let first = parts.next().unwrap_or(Language::Regex(String::new()));
        parts.try_fold(first, |so_far, part| self.concatenate(so_far, part, false))
    }

    pub fn repeat(&mut self, part: Language, min: u32, max: Option<u32>) -> CompileResult {
        let mut repeated = Language::Regex(String::new());
        if let Language::Regex(regex) = &part {
            let max = max.map_or(String::new(), |max| max.to_string());
            return Ok(Language::Regex(format!("(?:{regex}){{{min},{max}}}")));
        }
        let optional = self.union_of(repeated.clone(), part.clone())?;
        for count in 0..max.unwrap_or(min) {
            repeated = self.concatenate(
                repeated,
                if count < min { &part } else { &optional }.clone(),
                false,
            )?;
        }
        if max.is_none() { self.concatenate(repeated, part, true) } else { Ok(repeated) }
    }

    fn product(
        &mut self,
        left: Language,
        right: Language,
        accepts: fn(bool, bool) -> bool,
    ) -> CompileResult {
        self.step()?;
        let product = self.build(left)?.product(&self.build(right)?, accepts, &mut self.bounds);
        product.map(Language::Built).map_err(|error| error.to_string())
    }

    fn concatenate(&mut self, left: Language, right: Language, repeat: bool) -> CompileResult {
        self.step()?;
        let joined = self.build(left)?.then(&self.build(right)?, repeat, &mut self.bounds);
        joined.map(Language::Built).map_err(|error| error.to_string())
    }

    fn step(&mut self) -> CompileResult<()> {
        self.steps += 1;
        self.bounds.max_states = self.bounds.max_states.min(MAX_STEP_STATES);
        match self.steps {
            ..=MAX_STEPS => Ok(()),
            _ => Err(format!("more than {MAX_STEPS} operators apply to [&] and [~] expressions")),
        }
    }
}
