//! Scorers, as in Lucene: each iterates over one segment's matches in document order and scores
//! them, one at a time or a window of 1,024 documents at a time.

mod column;
mod conjunction;
mod constant;
mod intervals;
mod minimal_intervals;
mod phrase;
mod set;
mod sloppy;
mod source_positions;
mod term;
mod union;
mod union_postings;
mod within;

use std::ops::Range;

use sakuin_plan::DocId;

pub(super) use self::column::{Accepts, ColumnScorer};
pub(super) use self::conjunction::{Conjunction, Excluded, Optional};
pub(super) use self::constant::{AllRows, ConstScorer};
pub(super) use self::intervals::IntervalScorer;
pub(super) use self::phrase::{PhraseScorer, Slot};
pub(super) use self::set::set_scorer;
pub(super) use self::term::TermScorer;
pub(super) use self::union::Union;
pub(super) use self::within::Within;
use crate::segment::ZONE_DOCS;
use crate::simd::select::as_range;
pub(super) use source_positions::SourcePositions;
pub use source_positions::SourceTokenizer;
pub(super) use union_postings::UnionPostings;

pub(super) type BoxScorer<'a> = Box<dyn Scorer + 'a>;

/// The ranges that a scorer fills are no longer than this.
pub(super) const WINDOW_DOCS: DocId = ZONE_DOCS;

/// From this many candidates in a window, it is quicker to test them together than one at a time.
const MANY_DOCS: usize = 32;
/// Filling their whole span pays while it is at most this many times their number.
const MAX_FILLED_RATIO: usize = 8;

pub(super) fn window(number: u32, max_doc: DocId) -> Range<DocId> {
    number * WINDOW_DOCS..max_doc.min((number + 1) * WINDOW_DOCS)
}

pub(super) fn windows(max_doc: DocId) -> impl Iterator<Item = Range<DocId>> {
    (0..max_doc.div_ceil(WINDOW_DOCS)).map(move |number| window(number, max_doc))
}

/// The next range from `from` that may have a match, up to the end of its window.
#[inline]
pub(super) fn next_window(
    scorer: &mut dyn Scorer,
    from: &mut DocId,
    max_doc: DocId,
) -> Option<Range<DocId>> {
    while *from < max_doc {
        let (start, end) = (scorer.next_candidate(*from), window(*from / WINDOW_DOCS, max_doc).end);
        *from = start.max(end);
        if start < end {
            return Some(start..end);
        }
    }
    None
}

/// The range of `docs`, if they are many and lie within a window's length.
fn span_of_many(docs: &[DocId]) -> Option<Range<DocId>> {
    let span = *docs.first()?..docs.last()? + 1;
    (docs.len() >= MANY_DOCS && span.len() <= WINDOW_DOCS as usize).then_some(span)
}

/// Like [`Scorer::retain`], but a run of documents is filled, which is quicker.
pub(super) fn retain_matches(scorer: &mut dyn Scorer, docs: &mut Vec<DocId>) {
    match as_range(docs).filter(|run| (MANY_DOCS..=WINDOW_DOCS as usize).contains(&run.len())) {
        Some(run) => {
            docs.clear();
            scorer.fill(run, docs);
        }
        None => scorer.retain(docs),
    }
}

/// Across all of a scorer's methods, the documents asked about never go backwards, and are
/// all in the segment.
pub(super) trait Scorer {
    /// Returns `target` if it matches. Otherwise returns a later document or `NO_MORE_DOCS`, with
    /// no match before it. Unlike with Lucene's `advance`, that document need not match.
    fn probe(&mut self, target: DocId) -> DocId;

    /// Like `probe`, but it may return `target` without checking it, if that would be costly.
    fn next_candidate(&mut self, target: DocId) -> DocId {
        self.probe(target)
    }

    /// True only if every document in `range` matches.
    fn matches_all(&self, _range: Range<DocId>) -> bool {
        false
    }

    /// The score of the match that `probe` just confirmed.
    fn score(&mut self, _doc: DocId) -> f32 {
        0.0
    }

    /// Roughly how many documents iterating over every match would visit.
    fn cost(&self) -> u64;

    /// An upper bound on the score of any match in `range`.
    fn max_score(&mut self, _range: Range<DocId>) -> f32 {
        f32::INFINITY
    }

    /// Puts the matches in `range` into the empty `docs`.
    fn fill(&mut self, range: Range<DocId>, docs: &mut Vec<DocId>) {
        each_match(self, range, |_, doc| docs.push(doc));
    }

    /// Drops those of `docs` that do not match.
    fn retain(&mut self, docs: &mut Vec<DocId>) {
        docs.retain(|doc| self.probe(*doc) == *doc);
    }

    /// Puts the matches in `range` into the empty `scored`. It may omit those below `threshold`.
    fn fill_scored(&mut self, range: Range<DocId>, _floor: f32, scored: &mut ScoredDocs) {
        each_match(self, range, |scorer, doc| scored.push(doc, scorer.score(doc)));
    }

    /// Adds this scorer's score to those that match, and drops the others if it is `required`.
    fn add_scores(&mut self, scored: &mut ScoredDocs, required: bool) {
        add_each_score(self, scored, required);
    }
}

/// [`Scorer::add_scores`], one document at a time.
#[inline]
fn add_each_score<S: Scorer + ?Sized>(scorer: &mut S, scored: &mut ScoredDocs, required: bool) {
    scored.retain(|doc, score| {
        let matches = scorer.probe(doc) == doc;
        if matches {
            *score += f64::from(scorer.score(doc));
        }
        matches || !required
    });
}

/// [`Scorer::add_scores`] for a scorer that fills a window far more quickly than it probes.
pub(super) fn add_scores_by_filling(
    scorer: &mut impl Scorer,
    scored: &mut ScoredDocs,
    required: bool,
) {
    let Some(span) =
        span_of_many(&scored.docs).filter(|it| it.len() <= MAX_FILLED_RATIO * scored.docs.len())
    else {
        return add_each_score(scorer, scored, required);
    };
    let (mut own, mut is_asked) = (ScoredDocs::default(), [false; WINDOW_DOCS as usize]);
    scorer.fill_scored(span, f32::NEG_INFINITY, &mut own);
    scored.docs.iter().for_each(|doc| is_asked[(doc % WINDOW_DOCS) as usize] = true);
    own.retain(|doc, _| is_asked[(doc % WINDOW_DOCS) as usize]);
    scored.add(&own, required);
}

/// Like [`add_scores_by_filling`], for [`Scorer::retain`].
pub(super) fn retain_by_filling(scorer: &mut impl Scorer, docs: &mut Vec<DocId>) {
    let mut scored = ScoredDocs { scores: vec![0.0; docs.len()], docs: std::mem::take(docs) };
    scorer.add_scores(&mut scored, true);
    *docs = scored.docs;
}

/// Calls `each` on every match in `range`.
#[inline]
pub(super) fn each_match<S: Scorer + ?Sized>(
    scorer: &mut S,
    range: Range<DocId>,
    mut each: impl FnMut(&mut S, DocId),
) {
    let mut doc = range.start;
    while doc < range.end {
        let found = scorer.probe(doc);
        if found == doc {
            each(scorer, doc);
        }
        doc = found.max(doc + 1);
    }
}

/// Documents in order, with scores. They are added up as doubles, in which the order of the
/// clauses does not change the sum, so pruning never changes a score.
#[derive(Default)]
pub(super) struct ScoredDocs {
    pub docs: Vec<DocId>,
    pub scores: Vec<f64>,
}

impl ScoredDocs {
    /// Clears the buffers and reserves a whole window. Growing them gradually would cost a light
    /// search more than its scoring.
    pub fn reset_for_window(&mut self) {
        self.clear();
        self.docs.reserve(WINDOW_DOCS as usize);
        self.scores.reserve(WINDOW_DOCS as usize);
    }

    pub fn clear(&mut self) {
        self.docs.clear();
        self.scores.clear();
    }

    #[inline]
    pub fn push(&mut self, doc: DocId, score: f32) {
        self.docs.push(doc);
        self.scores.push(score.into());
    }

    #[inline]
    pub fn retain(&mut self, mut keep: impl FnMut(DocId, &mut f64) -> bool) {
        let (docs, mut kept) = (&mut self.docs[..], 0);
        let scores = &mut self.scores[..docs.len()];
        for at in 0..docs.len() {
            let (doc, mut score) = (docs[at], scores[at]);
            let is_kept = keep(doc, &mut score);
            (docs[kept], scores[kept]) = (doc, score);
            kept += usize::from(is_kept);
        }
        self.docs.truncate(kept);
        self.scores.truncate(kept);
    }

    /// Moves `other`'s documents to the end of these.
    pub fn append(&mut self, other: &mut Self) {
        self.docs.append(&mut other.docs);
        self.scores.append(&mut other.scores);
    }

    /// Adds the scores of `some` of these documents, and drops the others if those are `required`.
    pub fn add(&mut self, some: &Self, required: bool) {
        let mut at = 0;
        self.retain(|doc, score| {
            let is_added = some.docs.get(at) == Some(&doc);
            *score += if is_added { some.scores[at] } else { 0.0 };
            at += usize::from(is_added);
            is_added || !required
        });
    }

    /// [`Scorer::add_scores`] for a scorer that gives none.
    pub fn filter_by(&mut self, scorer: &mut dyn Scorer, required: bool) {
        if required {
            let mut docs = self.docs.clone();
            scorer.retain(&mut docs);
            self.keep_only(&docs);
        }
    }

    /// Keeps only `docs`, which are some of these.
    pub fn keep_only(&mut self, docs: &[DocId]) {
        if docs.len() < self.docs.len() {
            let mut at = 0;
            self.retain(|doc, _| {
                let is_wanted = docs.get(at) == Some(&doc);
                at += usize::from(is_wanted);
                is_wanted
            });
        }
    }

    pub fn drop_below(&mut self, threshold: f32) {
        if threshold > 0.0 {
            self.retain(|_, score| *score >= f64::from(threshold));
        }
    }

    /// Rounds the sums to `f32`, as `Scorer::score` does for a single document.
    fn round(&mut self) {
        self.scores.iter_mut().for_each(|score| *score = f64::from(*score as f32));
    }
}

/// What one clause must score to reach `threshold`, if the others may add `others`. It is slightly
/// underestimated, to allow for rounding.
#[inline]
fn threshold_without(threshold: f32, others: f64) -> f32 {
    if threshold > 0.0 {
        (f64::from(threshold) * (1.0 - 1e-6) - others) as f32
    } else {
        f32::NEG_INFINITY
    }
}
