//! The fast vector highlighter (`fvh`): centres each fragment on its matches, and wraps a whole
//! phrase in one pair of tags. It analyzes the text again, and reads no term vectors.

use std::ops::Range;

use sakuin_limits::Tracker;

use super::AnalyzedValue;
use super::boundaries::Boundaries;
use super::matches::ClauseMatch;
use super::options::{Scanner, Style};
use crate::Result;

/// `fragment_size` must be at least this many times the margin.
pub(super) const MARGINS_IN_FRAGMENT: usize = 3;

/// A matching word, or adjacent words of one phrase.
struct Span {
    chars: Range<usize>,
    clause: usize,
}

pub(super) fn fragments(
    texts: &[AnalyzedValue],
    style: &Style,
    tracker: &Tracker,
) -> Result<Vec<String>> {
    let (mut found, mut room) = (Vec::new(), style.phrase_limit);
    for text in texts {
        let spans = spans(text, room);
        tracker.take(4 * size_of_val(&spans[..]))?;
        room -= spans.len();
        let edges = FragmentBoundaries::new(text, style);
        for (window, inside) in windows(&spans, style, text.chars.len()) {
            found.push((inside.len(), tagged(text, edges.widen(window), inside, style, tracker)?));
        }
    }
    if found.is_empty() {
        let text = texts.first().filter(|_| style.no_match_size > 0);
        let start = |text| {
            tagged(
                text,
                FragmentBoundaries::new(text, style).widen(0..style.no_match_size),
                &[],
                style,
                tracker,
            )
        };
        return text.map(start).into_iter().collect();
    }
    if style.best_first {
        found.sort_by_key(|(matches, _)| std::cmp::Reverse(*matches));
    }
    let limit = if style.fragments == 0 { usize::MAX } else { style.fragments };
    Ok(found.into_iter().take(limit).map(|(_, fragment)| fragment).collect())
}

fn spans(text: &AnalyzedValue, most: usize) -> Vec<Span> {
    let (mut spans, mut previous) = (Vec::<Span>::new(), None);
    for word in &text.matches {
        let (ClauseMatch { clause, is_phrase }, is_full) = (word.mark, spans.len() == most);
        let goes_on = is_phrase && previous == Some((clause, word.position.wrapping_sub(1)));
        match spans.last_mut() {
            Some(last) if goes_on || word.start < last.chars.end => {
                last.chars.end = last.chars.end.max(word.end);
            }
            _ if is_full => break,
            _ => spans.push(Span { chars: word.start..word.end, clause: clause as usize }),
        }
        previous = Some((clause, word.position));
    }
    spans
}

/// The character range and the matches of each fragment. A match that starts in a fragment's
/// trailing padding is left out.
fn windows<'s>(
    mut spans: &'s [Span],
    style: &Style,
    length: usize,
) -> Vec<(Range<usize>, &'s [Span])> {
    if style.fragments == 0 {
        return Vec::from_iter((!spans.is_empty()).then_some((0..length, spans)));
    }
    let (mut windows, mut free_from) = (Vec::new(), 0);
    while let Some(first) = spans.first().map(|span| &span.chars) {
        let reach = first.start.saturating_sub(style.margin).max(free_from) + style.fragment_size;
        let inside = &spans[..spans.partition_point(|span| span.chars.end <= reach).max(1)];
        let width = inside[inside.len() - 1].chars.end - first.start;
        let padding = style.fragment_size.saturating_sub(width) / 2;
        let start = first.start.saturating_sub(padding).max(free_from);
        free_from = start + width.max(style.fragment_size);
        windows.push((start..free_from, inside));
        let passed = spans.partition_point(|span| span.chars.start < free_from);
        spans = &spans[passed.max(inside.len())..];
    }
    windows
}

/// Moves a fragment's start and end out to boundaries, as `boundary_scanner` says.
struct FragmentBoundaries<'a> {
    chars: &'a [char],
    style: &'a Style,
    /// `None` means scanning for `boundary_chars`.
    boundaries: Option<Boundaries>,
}

impl<'a> FragmentBoundaries<'a> {
    fn new(AnalyzedValue { chars, .. }: &'a AnalyzedValue, style: &'a Style) -> Self {
        let boundaries = match style.scanner {
            Some(Scanner::Sentence) => Some(Boundaries::sentences(chars)),
            Some(Scanner::Word) => Some(Boundaries::words(chars)),
            Some(Scanner::Chars) | None => None,
        };
        Self { chars, style, boundaries }
    }

    fn widen(&self, window: Range<usize>) -> Range<usize> {
        let (start, end) = (window.start, window.end.min(self.chars.len()));
        if let Some(boundaries) = &self.boundaries {
            return boundaries.preceding(start)..boundaries.following(end);
        }
        let is_edge = |c: Option<&char>| c.is_none_or(|c| self.style.boundary_chars.contains(*c));
        let mut steps = 0..self.style.boundary_max_scan;
        let before = |back: usize| start.checked_sub(back + 1).and_then(|at| self.chars.get(at));
        let back = steps.clone().find(|back| is_edge(before(*back)));
        let ahead = steps.find(|ahead| is_edge(self.chars.get(end + ahead)));
        start - back.unwrap_or(0)..end + ahead.unwrap_or(0)
    }
}

/// Builds one fragment. The query's clauses cycle through the lists of tags.
fn tagged(
    text: &AnalyzedValue,
    window: Range<usize>,
    spans: &[Span],
    style: &Style,
    tracker: &Tracker,
) -> Result<String> {
    let (mut out, mut at) =
        (text.fragment(window.clone(), spans.len(), style, tracker)?, window.start);
    for Span { chars, clause } in spans {
        text.encode(at, chars.start, style, &mut out);
        out += &style.pre_tags[clause % style.pre_tags.len()];
        text.encode(chars.start, chars.end, style, &mut out);
        out += &style.post_tags[clause % style.post_tags.len()];
        at = chars.end;
    }
    text.encode(at, window.end, style, &mut out);
    Ok(out)
}
