//! The top-k search for completions. It takes the heaviest term of the best range, and splits the
//! range around it, so it reads only the terms that it returns or must pass over.

use std::cmp::{Ordering, Reverse};
use std::collections::BinaryHeap;
use std::ops::Range;

use foldhash::{HashMap, HashSet};
use sakuin_plan::DocId;
use sakuin_plan::completion::{CONTEXT_END, CompletionHit, CompletionQuery, CompletionTerm};

use super::SuggestReader;
use super::prefixes::PrefixSearch;
use crate::search::{Result, SearchError};
use crate::segment::{CompletionIndex, NO_MORE_DOCS, TermOrdinal};

/// The cost of reading one term, in steps between cancellation checks.
const TERM_STEPS: usize = 256;
/// The memory for one term that was read, besides its text.
const TERM_BYTES: usize = 256;

/// A range of terms, ordered by its best one.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Candidate {
    /// The bits of floats that are not negative sort as the floats do.
    score: u32,
    term: Reverse<TermOrdinal>,
    start: TermOrdinal,
    end: TermOrdinal,
    boost: u32,
}

impl Candidate {
    fn of(index: &CompletionIndex, terms: Range<TermOrdinal>, boost: f32) -> Option<Self> {
        let term = index.heaviest_in(terms.clone())?;
        let weight = index.weight(term) as f32;
        let score = if weight == 0.0 || boost == 0.0 { weight + boost } else { weight * boost };
        let Range { start, end } = terms;
        Some(Self {
            score: score.to_bits(),
            term: Reverse(term),
            start,
            end,
            boost: boost.to_bits(),
        })
    }
}

/// The best hits so far, best first.
struct TopHits<'a> {
    query: &'a CompletionQuery,
    hits: Vec<CompletionHit>,
    /// Every document that was offered, with the contexts in which it was.
    contexts: HashMap<DocId, Vec<Vec<u8>>>,
}

impl TopHits<'_> {
    fn is_competitive(&self, score: f32) -> bool {
        self.hits.len() < self.query.size || self.hits.last().is_some_and(|it| score >= it.score)
    }

    /// False if the hit is a new document, and worse than all the best.
    fn offer(&mut self, hit: CompletionHit, context: Option<&[u8]>) -> bool {
        let is_known = self.contexts.contains_key(&hit.doc);
        self.contexts.entry(hit.doc).or_default().extend(context.map(<[u8]>::to_vec));
        if is_known {
            return true;
        }
        let rank = self.hits.partition_point(|other| order(other, &hit).is_lt());
        if self.query.skip_duplicates {
            match self.hits.iter().position(|other| other.text == hit.text) {
                Some(same) if same < rank => return true,
                Some(same) => _ = self.hits.remove(same),
                None => {}
            }
        }
        self.hits.insert(rank, hit);
        self.hits.truncate(self.query.size);
        rank < self.query.size
    }
}

fn order(left: &CompletionHit, right: &CompletionHit) -> Ordering {
    let by_score = right.score.total_cmp(&left.score);
    by_score.then_with(|| left.text.cmp(&right.text)).then(left.doc.cmp(&right.doc))
}

impl SuggestReader<'_> {
    /// The best documents, best first. Unless `may_build` is set, it stops as if cancelled at a
    /// segment whose completion index is not in memory.
    pub fn complete(&self, query: &CompletionQuery, may_build: bool) -> Result<Vec<CompletionHit>> {
        let mut top = TopHits { query, hits: Vec::new(), contexts: HashMap::default() };
        let tracker = self.searcher.tracker();
        for (ord, live) in self.searcher.view().segments().iter().enumerate() {
            let admit = || if may_build { Ok(()) } else { Err(SearchError::Cancelled) };
            let index = live.segment.completions(&query.field, tracker.cancellation(), admit)?;
            if let Some(index) = index {
                self.complete_in(ord, &index, &mut top)?;
            }
        }
        for hit in &mut top.hits {
            hit.contexts = top.contexts.remove(&hit.doc).unwrap_or_default();
        }
        Ok(top.hits)
    }

    fn complete_in(&self, ord: usize, index: &CompletionIndex, top: &mut TopHits) -> Result<()> {
        let (view, tracker, query) = (self.searcher.view(), self.searcher.tracker(), top.query);
        let Some(field) = view.segment(ord).inverted(&query.field)? else { return Ok(()) };
        let ranges = PrefixSearch { index, query, tracker }.run()?;
        // Equal scores are read in the order of their keys, but ranked by their texts. Reading as
        // many as Lucene does breaks ties as it does.
        let enough = query.size.saturating_mul(ranges.len());
        let mut queue: BinaryHeap<_> =
            ranges.into_iter().filter_map(|it| Candidate::of(index, it.terms, it.boost)).collect();
        let (mut offered, known_docs) = (0, top.contexts.len());
        let mut texts = HashSet::default();
        while let Some(Candidate { score, term: Reverse(term), start, end, boost }) = queue.pop() {
            let (score, boost) = (f32::from_bits(score), f32::from_bits(boost));
            // A lower score may still add a context to a hit of this segment.
            if !top.is_competitive(score) && (offered == 0 || query.contexts.is_empty()) {
                break;
            }
            tracker.step(TERM_STEPS)?;
            tracker.take(size_of::<Candidate>())?;
            let sides = [start..term, term + 1..end];
            queue.extend(sides.into_iter().filter_map(|side| Candidate::of(index, side, boost)));
            let bytes = field.terms.term_at(term.into())?;
            let found = CompletionTerm::decode(&bytes).zip(field.terms.get(&bytes)?);
            let Some((CompletionTerm { key, text, .. }, postings)) = found else { continue };
            if texts.contains(text) {
                continue;
            }
            let context = key.split(|byte| *byte == CONTEXT_END).next();
            let context = context.filter(|_| !query.contexts.is_empty());
            let (visibility, mut cursor) = (self.visibility(ord)?, field.cursor(&postings)?);
            let first = Some(cursor.seek(0));
            let next = |row: &DocId| row.checked_add(1).map(|from| cursor.seek(from));
            for row in std::iter::successors(first, next).take_while(|row| *row != NO_MORE_DOCS) {
                tracker.step(1)?;
                if !visibility.contains(row) {
                    continue;
                }
                tracker.take(TERM_BYTES + 2 * bytes.len())?;
                let (doc, shown) = (view.base(ord) + row, String::from_utf8_lossy(text).into());
                let hit = CompletionHit { doc, text: shown, score, contexts: Vec::new() };
                offered += 1;
                if !top.offer(hit, context)
                    || (offered >= enough && top.contexts.len() - known_docs >= query.size)
                {
                    return Ok(());
                }
                if query.skip_duplicates {
                    texts.insert(text.to_vec());
                    break;
                }
            }
        }
        Ok(())
    }
}
