//! The `plain` highlighter: fragments of about one size, ranked by how many terms they match.

use foldhash::HashSet;

use super::options::{Fragmenter, Style};
use super::{Text, Word};

pub(super) fn fragments(texts: &[Text], style: &Style) -> Vec<String> {
    let limit = if style.fragments == 0 { usize::MAX } else { style.fragments };
    let mut found = Vec::new();
    for text in texts {
        let marks = text.marked();
        let mut ranked = Vec::new();
        for bounds in cuts(text, style).windows(2) {
            let from = |offset| marks.partition_point(|word| word.start < offset);
            let inside = &marks[from(bounds[0])..from(bounds[1])];
            let score = inside.iter().map(|word| &word.term).collect::<HashSet<_>>().len();
            if score > 0 {
                ranked.push((score, text.tagged(bounds[0], bounds[1], inside, style)));
            }
        }
        ranked.sort_by_key(|(score, _)| std::cmp::Reverse(*score));
        found.extend(ranked.into_iter().take(limit));
    }
    if style.best_first {
        found.sort_by_key(|(score, _)| std::cmp::Reverse(*score));
    }
    if found.is_empty() {
        return summary(texts, style).into_iter().collect();
    }
    found.into_iter().take(limit).map(|(_, fragment)| fragment).collect()
}

/// A fragment ends after the last word that stays short of the next multiple of the size.
fn cuts(text: &Text, style: &Style) -> Vec<usize> {
    let size = if style.fragments == 0 { usize::MAX } else { style.fragment_size };
    let mut cuts = vec![0];
    let mut reached = 0;
    for (at, &Word { start, end, .. }) in text.words.iter().enumerate() {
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
fn summary(texts: &[Text], style: &Style) -> Option<String> {
    let text = texts.first()?;
    let end = text
        .words
        .iter()
        .map(|word| word.end)
        .take_while(|&end| end <= style.no_match_size)
        .last()?;
    Some(text.tagged(0, end, &[], style))
}
