//! Weights for term queries, and for blended terms, whose document frequencies are equalized across
//! fields (`cross_fields`).

use std::cmp::Reverse;

use sakuin_plan::{BlendedTerm, DocId, Explanation};

use super::{BoxWeight, Scoring, Weight, boolean};
use crate::search::bm25::{Bm25, norm_of};
use crate::search::scorers::{BoxScorer, TermScorer};
use crate::search::{Result, Searcher};
use crate::segment::{InvertedIndex, TermInfo};

/// The memory of a term's weight and scorer, most of it a cursor's buffers.
const TERM_BYTES: usize = size_of::<TermScorer>() + size_of::<TermWeight>() + 512;
/// The cost of looking a term up in a segment, in steps between cancellation checks.
pub(super) const LOOKUP_STEPS: usize = 128;

/// A term, and its `TermInfo` in each segment that has it.
pub(super) struct TermStates<'a> {
    pub field: &'a str,
    pub text: Vec<u8>,
    pub segments: Vec<Option<(&'a InvertedIndex, TermInfo)>>,
    /// The document frequency to score with.
    pub doc_count: u64,
}

impl<'a> TermStates<'a> {
    pub fn new(searcher: &'a Searcher<'_>, field: &'a str, text: &[u8]) -> Result<Self> {
        let (mut segments, mut here) = (Vec::with_capacity(searcher.view().segments().len()), 0);
        let (tracker, count) = (&searcher.breaker().tracker, searcher.view().segments().len());
        tracker.take(
            TERM_BYTES + text.len() + count * size_of::<Option<(&InvertedIndex, TermInfo)>>(),
        )?;
        tracker.step(count * LOOKUP_STEPS)?;
        for live in searcher.view().segments() {
            let inverted = live.segment.inverted(field)?;
            let info = inverted.map(|inverted| inverted.terms.get(text)).transpose()?.flatten();
            here += info.as_ref().map_or(0, |info| u64::from(info.doc_freq));
            segments.push(inverted.zip(info));
        }
        let doc_count = searcher.doc_count(field, text, here);
        Ok(Self { field, text: text.to_vec(), segments, doc_count })
    }

    pub fn into_weight(self, searcher: &Searcher<'_>, scoring: Scoring) -> Result<BoxWeight<'a>> {
        let scored = |boost| {
            let stats = searcher.field_stats(self.field)?;
            let idf = stats.idf(self.doc_count);
            Result::<_>::Ok(Bm25::new(stats, idf, boost))
        };
        Ok(Box::new(TermWeight { bm25: scoring.map(scored).transpose()?, term: self }))
    }
}

pub(super) fn prepare<'a>(
    searcher: &'a Searcher<'_>,
    field: &'a str,
    text: &[u8],
    scoring: Scoring,
) -> Result<BoxWeight<'a>> {
    TermStates::new(searcher, field, text)?.into_weight(searcher, scoring)
}

/// Every term takes the frequency of the commonest, so a field in which it happens to be rare
/// does not win. Rarer ones count one document more each, so the commonest field wins ties.
pub(super) fn blend<'a>(
    searcher: &'a Searcher<'_>,
    terms: &'a [BlendedTerm],
    tie_breaker: f32,
    scoring: Scoring,
) -> Result<BoxWeight<'a>> {
    let locate =
        |term: &'a BlendedTerm| Ok((TermStates::new(searcher, &term.field, &term.term)?, term));
    let mut located = terms.iter().map(locate).collect::<Result<Vec<_>>>()?;
    located.sort_by_key(|(located, _)| Reverse(located.doc_count));
    let mut previous = located.first().map_or(0, |(located, _)| located.doc_count);
    let (mut blended, mut clauses) = (previous, Vec::new());
    for (mut located, term) in located {
        blended += u64::from(located.doc_count < previous);
        previous = located.doc_count;
        located.doc_count = blended.min(searcher.field_stats(&term.field)?.docs);
        clauses.push(located.into_weight(searcher, scoring.map(|boost| boost * term.boost))?);
    }
    Ok(boolean::any(clauses, 1, tie_breaker))
}

struct TermWeight<'a> {
    term: TermStates<'a>,
    bm25: Option<Bm25>,
}

impl Weight for TermWeight<'_> {
    fn scorer(&self, ord: usize) -> Result<Option<BoxScorer<'_>>> {
        let Some((field, info)) = &self.term.segments[ord] else { return Ok(None) };
        Ok(Some(Box::new(TermScorer::new(field, info, self.bm25.as_ref())?)))
    }

    fn min_matches(&self, ord: usize) -> u32 {
        self.term.segments[ord].as_ref().map_or(0, |(_, info)| info.doc_freq)
    }

    fn knows_matches(&self) -> bool {
        true
    }

    fn describe(&self) -> (String, Vec<&dyn Weight>) {
        (format!("{}:{}", self.term.field, String::from_utf8_lossy(&self.term.text)), Vec::new())
    }

    fn explain(&self, ord: usize, doc: DocId) -> Result<Option<Explanation>> {
        let (Some((field, info)), Some(bm25)) = (&self.term.segments[ord], &self.bm25) else {
            return Ok(None);
        };
        let (mut cursor, norms) = (field.cursor(info)?, field.norms()?);
        Ok((cursor.seek(doc) == doc).then(|| {
            let (frequency, norm) = (cursor.frequency() as f32, norm_of(norms, doc));
            explain_weight(self, doc, bm25.explain(frequency, norm, &[self.term.doc_count]))
        }))
    }
}

pub(super) fn explain_weight(weight: &dyn Weight, doc: DocId, score: Explanation) -> Explanation {
    let description = format!("weight({} in {doc}), result of:", weight.describe().0);
    Explanation::new(score.value, description, vec![score])
}
