//! The weight and scorer for `combined_fields` (BM25F): one term's frequencies and the lengths of
//! several fields are added up, by the fields' weights, and scored as one field.

use std::ops::Range;
use std::rc::Rc;

use sakuin_plan::{CombinedFields, DocId, Explanation};
use tantivy::fieldnorm::FieldNormReader;

use super::term::{TermStates, explain_weight};
use super::{BoxWeight, Scoring, Weight, boolean};
use crate::search::bm25::{Bm25, FieldStats, norm_of};
use crate::search::scorers::{BoxScorer, Scorer};
use crate::search::{Result, SearchError, Searcher};
use crate::segment::{NO_MORE_DOCS, Norms, PostingsCursor, View};

pub(super) fn prepare<'a>(
    searcher: &'a Searcher<'_>,
    plan: &'a CombinedFields,
    scoring: Scoring,
) -> Result<BoxWeight<'a>> {
    let terms = plan.fields.iter().map(|(field, _)| TermStates::new(searcher, field, &plan.term));
    let terms = terms.collect::<Result<Vec<_>>>()?;
    let Some(boost) = scoring else {
        let clauses = terms.into_iter().map(|term| term.into_weight(searcher, None));
        return Ok(boolean::any(clauses.collect::<Result<_>>()?, 1, 1.0));
    };
    let (mut docs, mut tokens) = (0, 0);
    for (field, weight) in &plan.fields {
        let stats = searcher.field_stats(field)?;
        docs = stats.docs.max(docs);
        tokens = (tokens as f64 + f64::from(*weight) * stats.tokens as f64) as u64;
    }
    let mut similarities = plan.fields.iter().map(|(field, _)| searcher.similarity(field));
    let similarity = similarities.next().unwrap_or_default();
    if similarities.any(|other| other != similarity) {
        let reason = "All fields in [combined_fields] query must have the same similarity";
        return Err(SearchError::Invalid(reason.into()));
    }
    let stats = Rc::new(FieldStats::with_similarity(docs, tokens, similarity));
    let doc_count = terms.iter().map(|term| term.doc_count).max().unwrap_or(0);
    let idf = stats.idf(doc_count);
    let bm25 = Bm25::new(stats, idf, boost);
    Ok(Box::new(CombinedWeight { view: searcher.view(), plan, terms, doc_count, bm25 }))
}

struct CombinedWeight<'a> {
    view: &'a View,
    plan: &'a CombinedFields,
    /// For each field of the plan.
    terms: Vec<TermStates<'a>>,
    doc_count: u64,
    bm25: Bm25,
}

impl CombinedWeight<'_> {
    fn combined_scorer(&self, ord: usize) -> Result<Option<CombinedScorer<'_>>> {
        let (mut postings, mut norms) = (Vec::new(), Vec::new());
        for ((field, weight), term) in self.plan.fields.iter().zip(&self.terms) {
            let found = term.segments[ord].as_ref();
            postings.extend(
                found.map(|(field, info)| field.cursor(info)).transpose()?.zip(Some(*weight)),
            );
            let lengths = self.view.segment(ord).norms(field)?;
            norms.extend(lengths.map(|lengths| (lengths, *weight)));
        }
        Ok((!postings.is_empty()).then_some(CombinedScorer { postings, norms, bm25: &self.bm25 }))
    }
}

impl Weight for CombinedWeight<'_> {
    fn scorer(&self, ord: usize) -> Result<Option<BoxScorer<'_>>> {
        Ok(self.combined_scorer(ord)?.map(|scorer| Box::new(scorer) as BoxScorer<'_>))
    }

    fn min_matches(&self, ord: usize) -> u32 {
        let found = self.terms.iter().filter_map(|term| term.segments[ord].as_ref());
        found.map(|(_, info)| info.doc_freq).max().unwrap_or(0)
    }

    fn describe(&self) -> (String, Vec<&dyn Weight>) {
        let fields: Vec<_> = self.terms.iter().map(|term| term.field).collect();
        (format!("({}):{}", fields.join(" "), String::from_utf8_lossy(&self.plan.term)), Vec::new())
    }

    fn explain(&self, ord: usize, doc: DocId) -> Result<Option<Explanation>> {
        let Some(mut scorer) = self.combined_scorer(ord)? else { return Ok(None) };
        Ok((scorer.probe(doc) == doc).then(|| {
            let score =
                self.bm25.explain(scorer.frequency(doc), scorer.norm(doc), &[self.doc_count]);
            explain_weight(self, doc, score)
        }))
    }
}

/// Postings and norms are each paired with their field's weight.
struct CombinedScorer<'a> {
    postings: Vec<(PostingsCursor<'a>, f32)>,
    norms: Vec<(Norms<'a>, f32)>,
    bm25: &'a Bm25,
}

impl CombinedScorer<'_> {
    fn frequency(&mut self, doc: DocId) -> f32 {
        let mut sum = 0.0;
        for (cursor, weight) in &mut self.postings {
            if cursor.seek(doc) == doc {
                sum += *weight * cursor.frequency() as f32;
            }
        }
        sum
    }

    fn norm(&self, doc: DocId) -> u8 {
        if self.norms.is_empty() {
            return norm_of(None, doc);
        }
        let length = |(norms, weight): &(Norms, f32)| {
            weight * FieldNormReader::id_to_fieldnorm(norm_of(Some(*norms), doc)) as f32
        };
        FieldNormReader::fieldnorm_to_id(self.norms.iter().map(length).sum::<f32>().round() as u32)
    }
}

impl Scorer for CombinedScorer<'_> {
    fn probe(&mut self, target: DocId) -> DocId {
        let each = self.postings.iter_mut().map(|(cursor, _)| cursor.seek(target));
        each.min().unwrap_or(NO_MORE_DOCS)
    }

    fn score(&mut self, doc: DocId) -> f32 {
        let frequency = self.frequency(doc);
        self.bm25.score(frequency, self.norm(doc))
    }

    fn cost(&self) -> u64 {
        self.postings.iter().map(|(cursor, _)| u64::from(cursor.doc_count())).sum()
    }

    fn max_score(&mut self, range: Range<DocId>) -> f32 {
        let is_absent = self.postings.iter().all(|(cursor, _)| cursor.is_past(range.end));
        if is_absent { 0.0 } else { self.bm25.max_score() }
    }
}
