//! The `shingle` filter: n-grams of words.

use super::{Filter, Role};
use crate::error::invalid;
use crate::params::Params;
use crate::{Result, Token, TokenKind, Tokens};

struct Shingles {
    min: usize,
    max: usize,
    unigrams: bool,
    unigrams_if_no_shingles: bool,
    separator: String,
    filler: String,
}

/// A word, or the gap that a removed one left.
type Slot<'a> = (Option<&'a str>, Token);

pub(super) fn build(params: &Params) -> Result<(Role, Filter)> {
    let shingles = Shingles {
        min: params.count("min_shingle_size", 2)?,
        max: params.count("max_shingle_size", 2)?,
        unigrams: params.flag("output_unigrams", true)?,
        unigrams_if_no_shingles: params.flag("output_unigrams_if_no_shingles", false)?,
        separator: params.text_or("token_separator", " "),
        filler: params.text_or("filler_token", "_"),
    };
    if shingles.min < 2 || shingles.min > shingles.max {
        return Err(invalid!("Min shingle size must be >= 2 and <= max shingle size"));
    }
    let difference = shingles.max - shingles.min + usize::from(shingles.unigrams);
    let limit = params.limits.max_shingle_diff;
    if difference > limit {
        return Err(invalid!(
            "In Shingle TokenFilter the difference between max_shingle_size and min_shingle_size \
             (and +1 if outputting unigrams) must be less than or equal to: [{limit}] but was \
             [{difference}]. This limit can be set by changing the [index.max_shingle_diff] index \
             level setting."
        ));
    }
    let role = if difference > 0 { Role::Overlapping } else { Role::Other };
    Ok((
        role,
        Box::new(move |tokens| tokens.rebuild(|input, output| shingles.write(input, output))),
    ))
}

impl Shingles {
    fn write(&self, input: &Tokens, output: &mut Tokens) {
        let slots = self.slots(input);
        let unigrams = self.unigrams || (self.unigrams_if_no_shingles && slots.len() < self.min);
        for (start, (word, token)) in slots.iter().enumerate() {
            let mut increment = 1;
            if let Some(word) = word.filter(|_| unigrams) {
                output.push(word, token.with_increment(std::mem::take(&mut increment)));
            }
            let windows = (self.min..=self.max).map_while(|size| slots.get(start..start + size));
            for window in windows.filter(|it| it.iter().any(|(word, _)| word.is_some())) {
                if output.is_full() {
                    return;
                }
                self.write_one(window, std::mem::take(&mut increment), output);
            }
        }
    }

    fn write_one(&self, window: &[Slot], increment: u32, output: &mut Tokens) {
        let offsets = window[0].1.start as usize..window[window.len() - 1].1.end as usize;
        let mut token = Token::new(offsets, TokenKind::Shingle).with_increment(increment);
        token.position_length =
            (window.len() - if self.unigrams { 0 } else { self.min - 1 }) as u32;
        output.push_with(token, |out| {
            for (index, (word, _)) in window.iter().enumerate() {
                out.push_str(if index == 0 { "" } else { &self.separator });
                out.push_str(word.unwrap_or(&self.filler));
            }
        });
    }

    fn slots<'a>(&self, input: &'a Tokens) -> Vec<Slot<'a>> {
        let gap = |at: u32, count: u32| {
            let filler = (None, Token::new(at as usize..at as usize, TokenKind::Word));
            std::iter::repeat_n(filler, (count as usize).min(self.max - 1))
        };
        let mut slots = Vec::with_capacity(input.len());
        for (term, token) in input.iter() {
            slots.extend(gap(token.start, token.increment.saturating_sub(1)));
            slots.push((Some(term), *token));
        }
        slots.extend(gap(input.source_length(), input.trailing_increment));
        slots
    }
}
