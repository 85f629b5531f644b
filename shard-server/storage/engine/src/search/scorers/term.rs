//! The term scorer: iterates over one term's postings and scores them by BM25.

use std::io;
use std::ops::Range;

use sakuin_plan::{DocId, PostingsOptions};

use super::{ScoredDocs, Scorer, WINDOW_DOCS};
use crate::search::bm25::{Bm25, norm_of};
use crate::segment::{InvertedIndex, Norms, PostingsCursor, TermInfo};
use crate::simd::select::compact;

/// From this many candidates in a window, marking the term's documents beats seeking each.
const MARK_FROM_DOCS: usize = 96;

pub(in crate::search) struct TermScorer<'a> {
    cursor: PostingsCursor<'a>,
    field: &'a InvertedIndex,
    norms: Option<Norms<'a>>,
    /// Unset when scores are not needed.
    bm25: Option<&'a Bm25>,
}

impl<'a> TermScorer<'a> {
    pub fn new(
        field: &'a InvertedIndex,
        term: &TermInfo,
        bm25: Option<&'a Bm25>,
    ) -> io::Result<Self> {
        let norms = if bm25.is_some() { field.norms()? } else { None };
        Ok(Self { cursor: field.cursor(term)?, field, norms, bm25 })
    }
}

impl Scorer for TermScorer<'_> {
    #[inline]
    fn probe(&mut self, target: DocId) -> DocId {
        self.cursor.seek(target)
    }

    fn next_candidate(&mut self, target: DocId) -> DocId {
        if self.cursor.has_doc_near(target, 4 * WINDOW_DOCS) {
            target
        } else {
            self.cursor.seek(target)
        }
    }

    #[inline]
    fn score(&mut self, doc: DocId) -> f32 {
        let Some(bm25) = self.bm25 else { return 0.0 };
        bm25.score(self.cursor.frequency() as f32, norm_of(self.norms, doc))
    }

    fn cost(&self) -> u64 {
        self.cursor.doc_count().into()
    }

    fn max_score(&mut self, range: Range<DocId>) -> f32 {
        let Some(bm25) = self.bm25.filter(|_| !self.cursor.is_past(range.end)) else { return 0.0 };
        match (self.field.block_average(), self.field.index_options()) {
            (None, PostingsOptions::Docs) => bm25.score(1.0, norm_of(None, 0)),
            (None, _) => bm25.max_score(),
            (Some(average), _) => bm25.max_score_in(self.cursor.block_maxima(range), average),
        }
    }

    fn fill(&mut self, mut range: Range<DocId>, docs: &mut Vec<DocId>) {
        while let run @ [.., last] = self.cursor.run(range.clone()) {
            docs.extend_from_slice(run);
            range.start = last + 1;
        }
    }

    fn retain(&mut self, docs: &mut Vec<DocId>) {
        let [first, .., last] = docs[..] else {
            return docs.retain(|doc| self.cursor.seek(*doc) == *doc);
        };
        if docs.len() < MARK_FROM_DOCS || last - first >= WINDOW_DOCS {
            return docs.retain(|doc| self.cursor.seek(*doc) == *doc);
        }
        let mut marks = [false; WINDOW_DOCS as usize];
        let mut range = first..last + 1;
        while let run @ [.., last] = self.cursor.run(range.clone()) {
            run.iter().for_each(|doc| marks[(doc % WINDOW_DOCS) as usize] = true);
            range.start = last + 1;
        }
        compact(docs, |_, doc| marks[(doc % WINDOW_DOCS) as usize]);
    }

    fn fill_scored(&mut self, mut range: Range<DocId>, threshold: f32, scored: &mut ScoredDocs) {
        let Some(bm25) = self.bm25 else {
            self.fill(range, &mut scored.docs);
            return scored.scores.resize(scored.docs.len(), 0.0);
        };
        while let (docs @ [.., last], frequencies) = self.cursor.run_with_frequencies(range.clone())
        {
            scored.docs.extend_from_slice(docs);
            bm25.score_all(docs, frequencies, self.norms, &mut scored.scores);
            range.start = last + 1;
        }
        scored.drop_below(threshold);
    }
}
