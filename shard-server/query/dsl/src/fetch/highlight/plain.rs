//! The `plain` highlighter: cuts the text into fragments of about `fragment_size`, and ranks them
//! by how many distinct terms they match.

use std::ops::Range;

use foldhash::HashSet;
use sakuin_limits::Tracker;

use super::AnalyzedValue;
use super::options::{Fragmenter, Style};
use crate::Result;

pub(super) fn fragments(
    texts: &[AnalyzedValue],
    style: &Style,
    tracker: &Tracker,
) -> Result<Vec<String>> {
    let limit = if style.fragments == 0 { usize::MAX } else { style.fragments };
    let mut found = Vec::new();
    for text in texts {
        let mut ranked = Vec::new();
        for bounds in cuts(text, style).windows(2) {
            let from = |offset| text.matches.partition_point(|word| word.start < offset);
            let inside = &text.matches[from(bounds[0])..from(bounds[1])];
            let score = inside.iter().map(|word| word.term).collect::<HashSet<_>>().len();
            if score > 0 {
                let fragment = (score, text, bounds[0]..bounds[1], inside);
                tracker.take(2 * size_of_val(&fragment))?;
                ranked.push(fragment);
            }
        }
        ranked.sort_by_key(|(score, ..)| std::cmp::Reverse(*score));
        found.extend(ranked.into_iter().take(limit));
    }
    if style.best_first {
        found.sort_by_key(|(score, ..)| std::cmp::Reverse(*score));
    }
    if found.is_empty() {
        found
            .extend(no_match_fragment(texts, style).map(|(text, chars)| (0, text, chars, &[][..])));
    }
    let chosen = found.into_iter().take(limit);
    chosen.map(|(_, text, chars, marks)| text.tagged(chars, marks, style, tracker)).collect()
}

/// The offsets at which fragments start and end. A fragment ends after the last token that ends
/// before the next multiple of `fragment_size`.
fn cuts(text: &AnalyzedValue, style: &Style) -> Vec<usize> {
    let size = if style.fragments == 0 { usize::MAX } else { style.fragment_size };
    let mut cuts = vec![0];
    let mut reached = 0;
    for (at, &Range { start, end }) in text.tokens.iter().enumerate() {
        let leaves_enough =
            style.fragmenter == Fragmenter::Simple || text.chars.len() - end >= size / 2;
        if at > 0 && start >= reached && end >= size.saturating_mul(cuts.len()) && leaves_enough {
            cuts.push(reached);
        }
        reached = reached.max(end);
    }
    cuts.push(text.chars.len());
    cuts
}

/// The words that fit in `no_match_size`, for a field in which nothing matches.
fn no_match_fragment<'a>(
    texts: &'a [AnalyzedValue],
    style: &Style,
) -> Option<(&'a AnalyzedValue, Range<usize>)> {
    let text = texts.first()?;
    let ends = text.tokens.iter().map(|token| token.end);
    Some((text, 0..ends.take_while(|&end| end <= style.no_match_size).last()?))
}
