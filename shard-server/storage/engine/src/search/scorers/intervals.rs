//! The interval scorer: finds the documents that have the terms of an `intervals` query, computes
//! their minimal intervals from the positions, and scores by how many and how short they are.

use std::ops::Range;

use sakuin_plan::{DocId, IntervalSource as Source};

use super::minimal_intervals::{self as minimal, Part, Span};
use super::phrase::free_if_long;
use super::{Scorer, UnionPostings};
use crate::search::Breaker;
use crate::segment::NO_MORE_DOCS;

/// Longer lists of intervals are freed, and shorter ones used again.
const FEW_SPANS: usize = 256;

struct Leaf<'a> {
    postings: UnionPostings<'a>,
    /// The document that `positions` belong to.
    doc: DocId,
    positions: Vec<u32>,
}

pub(in crate::search) struct IntervalScorer<'a> {
    source: &'a Source,
    leaves: Vec<Leaf<'a>>,
    min_extent: i64,
    boost: f32,
    /// The last document whose intervals were computed, and their frequency in it.
    checked: (DocId, f32),
    spare: Vec<Vec<Span>>,
    /// The intervals made for the current document, and the most that memory was counted for.
    made: usize,
    counted: usize,
    breaker: &'a Breaker,
}

impl<'a> IntervalScorer<'a> {
    /// `None` if the segment lacks a required term.
    pub fn new(
        source: &'a Source,
        postings: impl Iterator<Item = UnionPostings<'a>>,
        boost: f32,
        breaker: &'a Breaker,
    ) -> Option<Self> {
        let leaf = |postings| Leaf { postings, doc: NO_MORE_DOCS, positions: Vec::new() };
        let mut scorer = Self {
            source,
            leaves: postings.map(leaf).collect(),
            min_extent: source.min_extent().into(),
            boost,
            checked: (NO_MORE_DOCS, 0.0),
            spare: Vec::new(),
            made: 0,
            counted: 0,
            breaker,
        };
        (scorer.probe_terms(source, 0) != NO_MORE_DOCS).then_some(scorer)
    }

    /// Like `probe`, but only checks that the document has the terms, at any positions.
    fn probe_terms(&mut self, source: &Source, target: DocId) -> DocId {
        if self.breaker.trips(1) {
            return NO_MORE_DOCS;
        }
        match source {
            Source::Nothing => NO_MORE_DOCS,
            Source::Terms(at) => self
                .leaves
                .get_mut(*at as usize)
                .map_or(NO_MORE_DOCS, |it| it.postings.seek(target)),
            Source::Any(sources) => {
                sources.iter().map(|it| self.probe_terms(it, target)).min().unwrap_or(NO_MORE_DOCS)
            }
            Source::Filtered { source, filter, .. } if filter.is_negative() => {
                self.probe_terms(source, target)
            }
            _ => {
                let mut each = source.children().map(|it| self.probe_terms(it, target));
                each.find(|found| *found != target).unwrap_or(target)
            }
        }
    }

    fn cost_of(&self, source: &Source) -> u64 {
        match source {
            Source::Terms(at) => self.leaves.get(*at as usize).map_or(0, |it| it.postings.cost()),
            Source::Any(sources) => sources.iter().map(|it| self.cost_of(it)).sum(),
            Source::Filtered { source, .. } => self.cost_of(source),
            _ => source.children().map(|it| self.cost_of(it)).min().unwrap_or(0),
        }
    }

    /// Each interval counts for less, the longer it is than the shortest possible.
    fn frequency(&mut self, doc: DocId) -> f32 {
        if self.checked.0 != doc {
            self.made = 0;
            let spans = self.spans(self.source, doc);
            let weight = |span: &Span| 1.0 / (span.length() - self.min_extent + 1).max(1) as f64;
            let sum =
                spans.iter().fold(0.0, |sum: f32, span| (f64::from(sum) + weight(span)) as f32);
            self.recycle(spans);
            if self.made > FEW_SPANS {
                self.leaves.iter_mut().for_each(|leaf| free_if_long(&mut leaf.positions));
            }
            self.checked = (doc, sum);
        }
        self.checked.1
    }

    /// The intervals of `source` in order, or none if the search must stop.
    fn spans(&mut self, source: &Source, doc: DocId) -> Vec<Span> {
        let mut out = self.spare.pop().unwrap_or_default();
        if self.breaker.trips(1) {
            return out;
        }
        match source {
            Source::Nothing => {}
            Source::Terms(at) => self.read_positions(*at as usize, doc, &mut out),
            Source::Any(sources) => {
                for source in sources {
                    self.with_spans(source, doc, |spans| out.extend(spans));
                }
                minimal::keep_minimal(&mut out);
            }
            Source::Block(sources) | Source::Ordered(sources) | Source::Unordered(sources) => {
                let parts = self.parts(sources, doc);
                match source {
                    _ if parts.len() < sources.len() => {}
                    Source::Unordered(_) => minimal::unordered(&parts, self.breaker, &mut out),
                    Source::Block(_) => minimal::ordered(&parts, true, self.breaker, &mut out),
                    _ => minimal::ordered(&parts, false, self.breaker, &mut out),
                }
                parts.into_iter().for_each(|part| self.recycle(part.spans));
            }
            Source::Extended(source, before) => self.with_spans(source, doc, |spans| {
                let start = |span: &Span| (span.start - i64::from(*before)).max(0);
                out.extend(spans.iter().map(|span| Span { start: start(span), ..*span }));
            }),
            Source::Repeated(source, count) => self.with_spans(source, doc, |spans| {
                minimal::repeated(spans, *count as usize, &mut out);
            }),
            Source::MaxGaps(source, most) => self.with_spans(source, doc, |spans| {
                out.extend(spans.iter().filter(|span| span.gaps <= i64::from(*most)));
            }),
            Source::Filtered { source, filter, reference } => {
                self.with_spans(source, doc, |spans| out.extend(spans));
                if !out.is_empty() {
                    self.with_spans(reference, doc, |it| minimal::filter(&mut out, *filter, it));
                }
            }
        }
        if self.count(out.len()) {
            out.clear();
        }
        out
    }

    fn with_spans(&mut self, source: &Source, doc: DocId, read: impl FnOnce(&[Span])) {
        let spans = self.spans(source, doc);
        read(&spans);
        self.recycle(spans);
    }

    /// The intervals of each source, up to the first that has none.
    fn parts(&mut self, sources: &[Source], doc: DocId) -> Vec<Part> {
        let mut parts = Vec::with_capacity(sources.len());
        for source in sources {
            let spans = self.spans(source, doc);
            if spans.is_empty() {
                self.recycle(spans);
                break;
            }
            parts.push(Part { spans, is_repetition: matches!(source, Source::Repeated(..)) });
        }
        parts
    }

    fn read_positions(&mut self, at: usize, doc: DocId, out: &mut Vec<Span>) {
        let Some(Leaf { postings, doc: read, positions }) = self.leaves.get_mut(at) else { return };
        if std::mem::replace(read, doc) != doc {
            positions.clear();
            postings.positions(doc, positions);
            if postings.are_several() {
                positions.sort_unstable();
                positions.dedup();
            }
        }
        out.extend(positions.iter().map(|at| Span::at((*at).into())));
    }

    /// Counts the work and memory of new intervals, and returns true if the search must stop.
    fn count(&mut self, spans: usize) -> bool {
        self.made += spans;
        if self.made > self.counted {
            let more = 2 * self.made - self.counted;
            self.counted += more;
            self.breaker.trips_on_bytes(more * size_of::<Span>());
        }
        self.breaker.trips(spans)
    }

    fn recycle(&mut self, mut spans: Vec<Span>) {
        if spans.capacity() <= FEW_SPANS {
            spans.clear();
            self.spare.push(spans);
        }
    }
}

impl Scorer for IntervalScorer<'_> {
    fn probe(&mut self, target: DocId) -> DocId {
        match self.probe_terms(self.source, target) {
            found if found != target => found,
            _ => target + DocId::from(self.frequency(target) == 0.0),
        }
    }

    fn score(&mut self, _: DocId) -> f32 {
        self.boost * (1.0 - 1.0 / (1.0 + self.checked.1))
    }

    fn cost(&self) -> u64 {
        self.cost_of(self.source)
    }

    fn max_score(&mut self, _: Range<DocId>) -> f32 {
        self.boost
    }
}
