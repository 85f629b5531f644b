//! [`Analyzer`]: runs a text through char filters, one tokenizer and token filters.

use std::borrow::Cow;
use std::fmt;

use sakuin_limits::BufferBudget;

use crate::char_filters::{CharFilter, OffsetMap, Rewriter};
use crate::filters::{Filter, Role};
use crate::tokenizers::Tokenizer;
use crate::{Error, Result, TokenKind, Tokens};

/// One char filter, tokenizer or token filter of an analyzer.
pub(crate) struct Stage<T> {
    pub name: String,
    pub role: Role,
    pub run: T,
}

pub struct Analyzer {
    pub(crate) char_filters: Vec<Stage<CharFilter>>,
    pub(crate) tokenizer: Stage<Tokenizer>,
    pub(crate) filters: Vec<Stage<Filter>>,
    pub(crate) position_gap: u32,
    pub(crate) custom: bool,
}

impl Analyzer {
    /// Replaces the contents of `tokens` with those of `text`.
    pub fn analyze(&self, growth: BufferBudget, text: &str, tokens: &mut Tokens) -> Result<()> {
        self.run(growth, text, tokens, self.filters.iter())
    }

    /// The tokens of `text` in a new buffer.
    pub fn tokens(&self, text: &str) -> Result<Tokens> {
        let mut tokens = Tokens::default();
        self.analyze(BufferBudget::from_input(text.len()), text, &mut tokens).map(|()| tokens)
    }

    /// Applies only the stages that change characters, such as `lowercase`, to the text as a whole.
    /// This is what a keyword's normalizer does, and what prefix, wildcard and fuzzy terms need.
    pub fn normalize(&self, text: &str) -> Result<String> {
        self.normalize_within(BufferBudget::from_input(text.len()), text)
    }

    /// Like [`Self::normalize`], but charges memory to `growth`, the allowance of the document that
    /// the value is in.
    pub fn normalize_within(&self, mut growth: BufferBudget, text: &str) -> Result<String> {
        let rewrites = self.char_filters.iter().filter(|stage| stage.role.normalizes());
        let (text, _) = rewrite(text, rewrites, &mut growth)?;
        let mut tokens = Tokens::default();
        tokens.reset(&text, growth.another());
        tokens.emit(0..text.len(), TokenKind::Word);
        apply(&mut tokens, self.filters.iter().filter(|stage| stage.role.normalizes()))?;
        Ok(tokens.get(0).map_or("", |(term, _)| term).to_owned())
    }

    /// For `_analyze` with `explain`. Calls `visit` with the name and output of the tokenizer, and
    /// then of each token filter. Returns the output of each char filter.
    pub fn trace<'a, E: From<Error>>(
        &'a self,
        text: &str,
        visit: &mut dyn FnMut(&'a str, &Tokens) -> Result<(), E>,
    ) -> Result<Vec<(&'a str, String)>, E> {
        let mut tokens = Tokens::default();
        let mut growth = BufferBudget::from_input(text.len());
        self.run(growth.another(), text, &mut tokens, [].iter())?;
        visit(&self.tokenizer.name, &tokens)?;
        for filter in &self.filters {
            apply(&mut tokens, [filter].into_iter())?;
            tokens.number_positions();
            keep_offsets_in(text, &mut tokens);
            visit(&filter.name, &tokens)?;
        }
        let mut texts: Vec<(&str, String)> = Vec::new();
        for stage in &self.char_filters {
            let before = texts.last().map_or(text, |(_, text)| text);
            let after = rewrite(before, [stage].into_iter(), &mut growth)?.0.into_owned();
            texts.push((&stage.name, after));
            growth.allow(texts.iter().map(|(_, text)| text.len()).sum()).map_err(Error::from)?;
        }
        Ok(texts)
    }

    /// The default `position_increment_gap`: the positions left empty between the values of an
    /// array.
    pub fn position_gap(&self) -> u32 {
        self.position_gap
    }

    /// Whether a user assembled it from stages, as opposed to choosing a built-in type.
    pub fn is_custom(&self) -> bool {
        self.custom
    }

    /// Whether queries should treat the tokens as a graph, in which a token that spans several
    /// positions is an alternative path.
    pub fn makes_graphs(&self) -> bool {
        self.filters.iter().all(|stage| stage.role != Role::Overlapping)
    }

    /// The name of a filter marked `updateable`, which makes the analyzer unfit for indexing.
    pub fn search_only_filter(&self) -> Option<&str> {
        let stage = self.filters.iter().find(|stage| stage.role == Role::UpdateableSynonyms)?;
        Some(&stage.name)
    }

    pub(crate) fn run<'a>(
        &self,
        mut growth: BufferBudget,
        text: &str,
        tokens: &mut Tokens,
        filters: impl Iterator<Item = &'a Stage<Filter>>,
    ) -> Result<()> {
        let (rewritten, maps) = rewrite(text, self.char_filters.iter(), &mut growth)?;
        tokens.reset(&rewritten, growth.another());
        (self.tokenizer.run)(&rewritten, tokens);
        for map in maps.iter().rev() {
            tokens.tokens_mut().iter_mut().for_each(|token| map.restore(token));
        }
        tokens.original = (self.custom && !text.is_ascii()).then(|| text.into());
        apply(tokens, filters)?;
        tokens.number_positions();
        if self.custom || !text.is_ascii() {
            keep_offsets_in(text, tokens);
        }
        Ok(())
    }
}

impl fmt::Debug for Analyzer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let filters = self.filters.iter().map(|stage| &stage.name);
        f.debug_list().entry(&self.tokenizer.name).entries(filters).finish()
    }
}

fn rewrite<'t, 's>(
    text: &'t str,
    stages: impl Iterator<Item = &'s Stage<CharFilter>>,
    growth: &mut BufferBudget,
) -> Result<(Cow<'t, str>, Vec<OffsetMap>)> {
    let (mut text, mut maps) = (Cow::Borrowed(text), Vec::new());
    for stage in stages {
        let held = text.len() + maps.iter().map(OffsetMap::memory_used).sum::<usize>();
        let mut rewriter = Rewriter::new(&text, growth, held);
        (stage.run)(&text, &mut rewriter);
        if let Some((rewritten, map)) = rewriter.finish()? {
            text = Cow::Owned(rewritten);
            maps.push(map);
        }
    }
    Ok((text, maps))
}

pub(crate) fn apply<'a>(
    tokens: &mut Tokens,
    filters: impl Iterator<Item = &'a Stage<Filter>>,
) -> Result<()> {
    for filter in filters {
        if tokens.is_full() {
            break;
        }
        (filter.run)(tokens);
    }
    tokens.check()
}

/// Clamps offsets to character boundaries in `text`, because callers slice with them. A filter that
/// splits a modified term can only guess its offsets.
fn keep_offsets_in(text: &str, tokens: &mut Tokens) {
    for token in tokens.tokens_mut() {
        token.start = text.floor_char_boundary(token.start as usize) as u32;
        token.end = (text.ceil_char_boundary(token.end as usize) as u32).max(token.start);
    }
}
