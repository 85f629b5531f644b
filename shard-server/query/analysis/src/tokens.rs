//! [`Tokens`], the token stream of one text: terms with their positions and offsets, in a reusable
//! buffer so that no token needs an allocation.

use std::ops::Range;
use std::sync::Arc;

use sakuin_limits::BufferBudget;
use sakuin_pattern::{Effort, TooMuchEffort};

use crate::kuromoji::Lexicon;
use crate::{Error, Result, TokenKind};

pub(crate) const MAX_TOKENS: usize = 1 << 24;
pub(crate) const MAX_BYTES: usize = 1 << 28;
pub(crate) const MAX_TERM_BYTES: usize = 1 << 24;

/// A token's attributes, apart from its term.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Token {
    pub position: u32,
    /// How many positions it spans. More than one if it is parallel to several tokens, as with a
    /// multi-word synonym.
    pub position_length: u32,
    /// Byte offsets in the original text, on character boundaries.
    pub start: u32,
    pub end: u32,
    pub kind: TokenKind,
    /// Stemmers skip a token that is marked as a keyword.
    pub keyword: bool,
    /// The position increment. Filters maintain this, and `position` is computed from it.
    pub(crate) increment: u32,
    /// Its entry in the Kuromoji lexicon, if that tokenizer produced it.
    pub(crate) word_id: u32,
    term_start: u32,
    term_end: u32,
}

impl Token {
    #[inline]
    pub(crate) fn new(offsets: Range<usize>, kind: TokenKind) -> Self {
        let (start, end) = (offsets.start as u32, offsets.end as u32);
        Self {
            position: 0,
            position_length: 1,
            start,
            end,
            kind,
            keyword: false,
            increment: 1,
            word_id: u32::MAX,
            term_start: start,
            term_end: end,
        }
    }

    pub(crate) fn with_increment(self, increment: u32) -> Self {
        Self { increment, ..self }
    }

    #[inline]
    fn term(&self) -> Range<usize> {
        self.term_start as usize..self.term_end as usize
    }
}

/// An analyzer's output, ordered by position.
#[derive(Debug, Default)]
pub struct Tokens {
    terms: String,
    list: Vec<Token>,
    /// Positions left empty after the last token.
    pub(crate) trailing_increment: u32,
    pub(crate) lexicon: Option<Arc<Lexicon>>,
    /// In a multiplexer's branch, what is left of the whole text's allowance for patterns.
    pub(crate) shared_effort: Option<Effort>,
    /// Whether the text is a phrase of a synonym rule, in which no tokens may be stacked.
    pub(crate) is_synonym_rule: bool,
    /// The text that the offsets point into, if a custom analyzer has one that is not ASCII.
    pub(crate) original: Option<Arc<str>>,
    source_length: u32,
    /// The length of all the slices emitted, which may overlap.
    emitted_bytes: usize,
    growth: BufferBudget,
    failure: Option<Error>,
    spare: Option<Box<Tokens>>,
}

impl Tokens {
    #[inline]
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (&str, &Token)> + ExactSizeIterator {
        self.list.iter().map(|token| (&self.terms[token.term()], token))
    }

    pub fn get(&self, index: usize) -> Option<(&str, &Token)> {
        self.list.get(index).map(|token| (&self.terms[token.term()], token))
    }

    pub fn len(&self) -> usize {
        self.list.len()
    }

    pub fn is_empty(&self) -> bool {
        self.list.is_empty()
    }

    /// The positions that the text takes up, counting those of removed words at its end.
    pub fn position_count(&self) -> u32 {
        let last = self.list.last().map_or(0, |last| last.position.saturating_add(1));
        last.saturating_add(self.trailing_increment)
    }

    /// Empties the buffer. Until a filter runs, [`Self::emit`] can take slices of `source`.
    pub(crate) fn reset(&mut self, source: &str, growth: BufferBudget) {
        if std::mem::replace(&mut self.growth, growth).is_beyond_the_estimate() {
            (self.terms, self.list) = Default::default();
        }
        self.terms.clear();
        self.terms.push_str(source);
        self.list.clear();
        self.trailing_increment = 0;
        self.emitted_bytes = 0;
        (self.lexicon, self.original) = (None, None);
        self.source_length = source.len() as u32;
        self.failure = (source.len() > MAX_BYTES).then_some(Error::TooLarge);
    }

    /// Empties the buffer, for tokens of the same text as `other`'s.
    pub(crate) fn reset_like(&mut self, other: &Self) {
        self.reset("", other.growth.another());
        (self.source_length, self.lexicon) = (other.source_length, other.lexicon.clone());
        self.original.clone_from(&other.original);
    }

    /// Adds the token that is this slice of the source.
    #[inline]
    pub(crate) fn emit(&mut self, offsets: Range<usize>, kind: TokenKind) {
        self.emitted_bytes += offsets.len();
        self.add(Token::new(offsets, kind), self.emitted_bytes);
    }

    #[inline]
    pub(crate) fn push(&mut self, term: &str, token: Token) {
        self.push_with(token, |out| out.push_str(term));
    }

    /// Adds a token whose term `write` appends.
    #[inline]
    pub(crate) fn push_with(&mut self, token: Token, write: impl FnOnce(&mut String)) {
        if self.is_full() {
            return;
        }
        let start = self.terms.len();
        write(&mut self.terms);
        let end = self.terms.len();
        if end - start > MAX_TERM_BYTES {
            self.failure = Some(Error::TooLarge);
        }
        self.add(Token { term_start: start as u32, term_end: end as u32, ..token }, end);
    }

    /// `term_bytes` is the length of all the terms, with this one.
    #[inline]
    fn add(&mut self, token: Token, term_bytes: usize) {
        if self.is_full() {
            return;
        }
        if self.list.len() >= MAX_TOKENS || term_bytes > MAX_BYTES {
            self.failure = Some(Error::TooLarge);
        } else if let Err(shortage) = self.growth.allow(size_of_val(&*self.list) + term_bytes) {
            self.failure = Some(shortage.into());
        } else {
            self.list.push(token);
        }
    }

    /// Whether a limit was passed. Further tokens are dropped, and the analysis fails.
    #[inline]
    pub(crate) fn is_full(&self) -> bool {
        self.failure.is_some()
    }

    pub(crate) fn check(&self) -> Result<()> {
        self.failure.clone().map_or(Ok(()), Err)
    }

    pub(crate) fn fail(&mut self, error: Error) {
        self.failure.get_or_insert(error);
    }

    /// Runs a stage's pattern searches, under one bound on effort for the whole text.
    pub(crate) fn with_effort(
        &mut self,
        run: impl FnOnce(&mut Tokens, &mut Effort) -> Result<(), TooMuchEffort>,
    ) {
        let shared = self.shared_effort.take();
        let mut effort = shared.clone().unwrap_or_else(|| Effort::for_text(self.terms.len()));
        if let Err(error) = run(self, &mut effort) {
            self.fail(error.into());
        }
        self.shared_effort = shared.and(Some(effort));
    }

    /// Replaces the tokens with those that `build` makes from them.
    pub(crate) fn rebuild<T>(&mut self, build: impl FnOnce(&Tokens, &mut Tokens) -> T) -> T {
        let mut other = self.spare.take().unwrap_or_default();
        other.reset("", self.growth.another());
        (other.trailing_increment, other.source_length) =
            (self.trailing_increment, self.source_length);
        (other.lexicon, other.shared_effort) = (self.lexicon.take(), self.shared_effort.take());
        other.is_synonym_rule = self.is_synonym_rule;
        other.original.clone_from(&self.original);
        let outcome = build(self, &mut other);
        self.original = None;
        std::mem::swap(self, &mut other);
        self.spare = Some(other);
        outcome
    }

    /// Replaces each term with what `write` appends.
    pub(crate) fn map(&mut self, mut write: impl FnMut(&str, &Token, &mut String)) {
        self.rebuild(|input, output| {
            for (term, token) in input.iter() {
                output.push_with(*token, |out| write(term, token, out));
            }
        });
    }

    /// Removes tokens, and leaves their positions empty.
    pub(crate) fn retain(&mut self, mut keep: impl FnMut(&str, &mut Token) -> bool) {
        let mut skipped = 0;
        self.list.retain_mut(|token| {
            let kept = keep(&self.terms[token.term()], token);
            if kept {
                token.increment += std::mem::take(&mut skipped);
            } else {
                skipped += token.increment;
            }
            kept
        });
        self.trailing_increment += skipped;
    }

    pub(crate) fn source_length(&self) -> u32 {
        self.source_length
    }

    pub(crate) fn tokens_mut(&mut self) -> &mut [Token] {
        &mut self.list
    }

    /// The text that holds every term, for changes that keep each character's length.
    pub(crate) fn terms_mut(&mut self) -> &mut str {
        &mut self.terms
    }

    pub(crate) fn number_positions(&mut self) {
        let mut next = 0u32;
        for token in &mut self.list {
            next = next.saturating_add(token.increment).max(1);
            token.position = next - 1;
        }
    }
}
