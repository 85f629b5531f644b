//! The `unified` highlighter: cuts the text into passages at sentence boundaries, and ranks them by
//! BM25 as if each were a document.

use foldhash::HashMap;
use sakuin_limits::Tracker;

use super::boundaries::Boundaries;
use super::options::{Scanner, Style};
use super::{AnalyzedValue, MatchedToken};
use crate::Result;

const K1: f32 = 1.2;
const B: f32 = 0.75;
/// The length, in characters, of a typical sentence.
const PIVOT: f32 = 87.0;

struct Passage<'a> {
    text: &'a AnalyzedValue,
    start: usize,
    end: usize,
    /// Where the passage starts when all the field's values are joined.
    offset: usize,
    marks: &'a [MatchedToken],
}

pub(super) fn fragments(
    texts: &[AnalyzedValue],
    style: &Style,
    is_tokenized: bool,
    tracker: &Tracker,
) -> Result<Vec<String>> {
    let mut passages = Vec::new();
    let mut length = 0;
    for text in texts {
        if !text.matches.is_empty() {
            let scanner = PassageScanner::new(text, style, is_tokenized);
            add_passages(text, length, scanner, &mut passages, tracker)?;
        }
        length += text.chars.len() + 1;
    }
    if passages.is_empty() {
        return no_match_fragment(texts, style, tracker);
    }

    let frequencies = count_terms(passages.iter().flat_map(|passage| passage.marks));
    let mut ranked: Vec<_> =
        passages.iter().map(|it| (it.score(&frequencies, length - 1), it)).collect();
    ranked
        .sort_by(|left, right| right.0.total_cmp(&left.0).then(right.1.offset.cmp(&left.1.offset)));
    ranked.truncate(if style.fragments == 0 { usize::MAX } else { style.fragments });
    ranked.sort_by_key(|(_, passage)| passage.offset);
    if style.best_first {
        ranked.sort_by(|left, right| right.0.total_cmp(&left.0));
    }
    let tagged = |it: &Passage| it.text.tagged(it.start..it.end, it.marks, style, tracker);
    ranked.iter().map(|(_, passage)| Ok(trimmed(&tagged(passage)?))).collect()
}

fn add_passages<'a>(
    text: &'a AnalyzedValue,
    base: usize,
    mut scanner: PassageScanner,
    passages: &mut Vec<Passage<'a>>,
    tracker: &Tracker,
) -> Result<()> {
    let mut rest = &text.matches[..];
    while let Some(first) = rest.first() {
        let (start, end) = scanner.around(first.start);
        let marks;
        (marks, rest) = rest.split_at(rest.partition_point(|word| word.start < end).max(1));
        tracker.take(2 * size_of::<Passage>())?;
        tracker.step(end - start)?;
        passages.push(Passage { text, start, end, offset: base + start, marks });
    }
    Ok(())
}

/// The start of the first value, for a field in which nothing matches.
fn no_match_fragment(
    texts: &[AnalyzedValue],
    style: &Style,
    tracker: &Tracker,
) -> Result<Vec<String>> {
    let first = texts.iter().find(|text| !text.chars.is_empty());
    let Some(text) = first.filter(|_| style.no_match_size > 0) else { return Ok(Vec::new()) };
    let end = Boundaries::words(&text.chars).following(style.no_match_size);
    Ok(vec![trimmed(&text.tagged(0..end, &[], style, tracker)?)])
}

fn trimmed(fragment: &str) -> String {
    fragment.trim_matches(|c| c <= ' ').to_owned()
}

fn count_terms<'a>(words: impl Iterator<Item = &'a MatchedToken>) -> HashMap<u32, f32> {
    let mut counts = HashMap::default();
    words.for_each(|word| *counts.entry(word.term).or_default() += 1.0);
    counts
}

impl Passage<'_> {
    /// BM25, with a slight preference for early passages.
    fn score(&self, in_field: &HashMap<u32, f32>, field_length: usize) -> f32 {
        let passages = 1.0 + field_length as f32 / PIVOT;
        let norm = K1 * (1.0 - B + B * (self.end - self.start) as f32 / PIVOT);
        let term_score = |(term, count): (u32, f32)| {
            let weight = (K1 + 1.0) * (1.0 + (passages + 0.5) / (in_field[&term] + 0.5)).ln();
            f64::from(weight * count / (count + norm))
        };
        let sum: f64 = count_terms(self.marks.iter()).into_iter().map(term_score).sum();
        sum as f32 * (1.0 + 1.0 / (PIVOT + self.offset as f32).ln())
    }
}

/// Chooses each passage's bounds, from left to right.
struct PassageScanner {
    outer: Boundaries,
    /// With a `fragment_size`: that size, and the word boundaries at which to cut long sentences.
    bound: Option<(usize, Boundaries)>,
    /// The sentences that the last passage was cut from.
    window: (usize, usize),
    last_end: usize,
}

impl PassageScanner {
    fn new(text: &AnalyzedValue, style: &Style, is_tokenized: bool) -> Self {
        let chars = &text.chars;
        let (outer, size) =
            match (style.fragments > 0 && is_tokenized, style.scanner == Some(Scanner::Word)) {
                (false, _) => (Boundaries::whole(chars), 0),
                (true, true) => (Boundaries::words(chars), 0),
                (true, false) => (Boundaries::sentences(chars), style.fragment_size),
            };
        let bound = (size > 0).then(|| (size, Boundaries::words(chars)));
        Self { outer, bound, window: (0, 0), last_end: 0 }
    }

    fn around(&mut self, match_start: usize) -> (usize, usize) {
        let offset = match_start + 1;
        let sentence = (self.outer.preceding(offset), self.outer.following(match_start));
        let Some((size, words)) = &self.bound else { return sentence };
        let (mut start, mut end) = (self.last_end, self.window.1);
        if offset <= self.window.0 || offset >= self.window.1 {
            (start, end) = sentence;
            // Extend over the following sentences while they fit.
            loop {
                match self.outer.following(end) {
                    next if next > end && next - start <= *size => end = next,
                    _ => break,
                }
            }
            self.window = (start, end);
        }
        if end - start > *size {
            if offset > start + size {
                start = start.max(words.preceding(offset - size));
            }
            let reach = offset + size.saturating_sub(offset - start);
            if reach < end {
                end = end.min(words.following(reach));
            }
        }
        self.last_end = end;
        (start, end)
    }
}
