//! Weights for phrase, multi-phrase and phrase prefix queries, and for synonym queries, which are
//! phrases of one position.

pub(super) mod any;

use std::collections::BTreeSet;

use sakuin_plan::{DocId, Explanation, Phrase};

use super::positional::PositionalPostings;
use super::term::{TermStates, explain_weight};
use super::{BoxWeight, Scoring, Weight, boolean};
use crate::search::bm25::{Bm25, norm_of};
use crate::search::scorers::{BoxScorer, PhraseScorer, Scorer, Slot};
use crate::search::{Result, Searcher};

struct PhraseWeight<'a> {
    searcher: &'a Searcher<'a>,
    field: &'a str,
    /// Each slot's position and terms.
    slots: Vec<(u32, Vec<TermStates<'a>>)>,
    slop: u32,
    /// The idf is the sum over these.
    doc_counts: Vec<u64>,
    bm25: Option<Bm25>,
}

pub(super) fn prepare<'a>(
    searcher: &'a Searcher<'_>,
    phrase: &'a Phrase,
    scoring: Scoring,
) -> Result<BoxWeight<'a>> {
    let (field, slots) = (phrase.field.as_str(), locate_slots(searcher, phrase)?);
    if slots.len() <= 1 && !phrase.indexed_prefix {
        let terms = slots.into_iter().flat_map(|(_, terms)| terms);
        let clauses = terms.map(|term| term.into_weight(searcher, scoring));
        return Ok(boolean::any(clauses.collect::<Result<_>>()?, 1, 1.0));
    }
    let mut doc_counts = Vec::new();
    for (at, (_, terms)) in slots.iter().enumerate() {
        let counts = terms.iter().map(|term| term.doc_count).filter(|count| *count > 0);
        match phrase.indexed_prefix && at + 1 == slots.len() {
            true => doc_counts.push(counts.sum::<u64>().min(searcher.field_stats(field)?.docs)),
            false => doc_counts.extend(counts),
        }
    }
    PhraseWeight { searcher, field, slots, slop: phrase.slop, doc_counts, bm25: None }
        .scored(searcher, scoring)
}

pub(super) fn synonyms<'a>(
    searcher: &'a Searcher<'_>,
    field: &'a str,
    terms: &[Vec<u8>],
    scoring: Scoring,
) -> Result<BoxWeight<'a>> {
    let terms = locate_all(searcher, field, terms)?;
    let doc_counts = Vec::from_iter(terms.iter().map(|term| term.doc_count).max());
    let slots = vec![(0, terms)];
    PhraseWeight { searcher, field, slots, slop: 0, doc_counts, bm25: None }
        .scored(searcher, scoring)
}

fn locate_slots<'a>(
    searcher: &'a Searcher<'_>,
    phrase: &'a Phrase,
) -> Result<Vec<(u32, Vec<TermStates<'a>>)>> {
    let (field, mut slots) = (phrase.field.as_str(), Vec::new());
    for (at, slot) in phrase.slots.iter().enumerate() {
        let terms = match phrase.max_expansions.filter(|_| at + 1 == phrase.slots.len()) {
            Some(_) if phrase.indexed_prefix => &expand(searcher, field, &slot.terms, usize::MAX)?,
            Some(most) => {
                let most = (most as usize).min(sakuin_limits::CLAUSES.get() + 1);
                let terms = expand(searcher, field, &slot.terms, most)?;
                &super::expansion::check_count(terms.len()).map(|()| terms)?
            }
            None => &slot.terms,
        };
        slots.push((slot.position, locate_all(searcher, field, terms)?));
    }
    Ok(slots)
}

fn locate_all<'a>(
    searcher: &'a Searcher<'_>,
    field: &'a str,
    terms: &[Vec<u8>],
) -> Result<Vec<TermStates<'a>>> {
    terms.iter().map(|term| TermStates::new(searcher, field, term)).collect()
}

/// The first `most` terms that start with a prefix.
pub(super) fn expand(
    searcher: &Searcher<'_>,
    field: &str,
    prefixes: &[Vec<u8>],
    most: usize,
) -> Result<Vec<Vec<u8>>> {
    let (mut found, tracker) = (BTreeSet::new(), searcher.tracker());
    for live in searcher.view().segments() {
        let Some(inverted) = live.segment.inverted(field)? else { continue };
        for prefix in prefixes {
            let mut terms = inverted.terms.stream_from(prefix)?;
            for _ in 0..most {
                let Some((term, _)) = terms.next()?.filter(|(term, _)| term.starts_with(prefix))
                else {
                    break;
                };
                tracker.step(term.len())?;
                if found.insert(term.to_vec()) {
                    tracker.take(2 * size_of::<Vec<u8>>() + term.len())?;
                }
            }
        }
    }
    Ok(found.into_iter().take(most).collect())
}

impl<'a> PhraseWeight<'a> {
    fn scored(mut self, searcher: &Searcher<'_>, scoring: Scoring) -> Result<BoxWeight<'a>> {
        if let Some(boost) = scoring {
            let stats = searcher.field_stats(self.field)?;
            let idf: f64 = self.doc_counts.iter().map(|count| f64::from(stats.idf(*count))).sum();
            self.bm25 = Some(Bm25::new(stats, idf as f32, boost));
        }
        Ok(Box::new(self))
    }

    fn phrase_scorer(&self, ord: usize) -> Result<Option<PhraseScorer<'_>>> {
        let Some(field) = self.searcher.view().segment(ord).inverted(self.field)? else {
            return Ok(None);
        };
        let is_absent = |(_, terms): &(u32, Vec<TermStates<'_>>)| {
            terms.iter().all(|t| t.segments[ord].is_none())
        };
        if self.slots.iter().any(is_absent) {
            return Ok(None);
        }
        let mut slots = Vec::with_capacity(self.slots.len());
        let mut positional = PositionalPostings::new(self.searcher, ord);
        for (position, terms) in &self.slots {
            let (mut group, mut term_set) = (0, 0);
            if self.slop > 0 {
                self.searcher.breaker().tracker.step(self.slots.len())?;
                (group, term_set) = (self.first_slot_sharing(terms), self.first_slot_with(terms));
            }
            slots.push(Slot {
                terms: positional.open(terms)?,
                position: *position,
                group,
                term_set,
            });
        }
        Ok(Some(PhraseScorer::new(
            slots,
            self.slop,
            field.norms()?,
            self.bm25.as_ref(),
            self.searcher.breaker(),
        )))
    }

    fn first_slot_with(&self, terms: &[TermStates<'_>]) -> usize {
        let texts = || terms.iter().map(|term| &term.text);
        let is_same =
            |others: &[TermStates<'_>]| others.iter().map(|other| &other.text).eq(texts());
        self.slots.iter().position(|(_, others)| is_same(others)).unwrap_or(0)
    }

    fn first_slot_sharing(&self, terms: &[TermStates<'_>]) -> usize {
        let is_shared = |other: &TermStates<'_>| terms.iter().any(|term| term.text == other.text);
        self.slots.iter().position(|(_, others)| others.iter().any(is_shared)).unwrap_or(0)
    }
}

impl Weight for PhraseWeight<'_> {
    fn scorer(&self, ord: usize) -> Result<Option<BoxScorer<'_>>> {
        Ok(self.phrase_scorer(ord)?.map(|scorer| Box::new(scorer) as BoxScorer<'_>))
    }

    fn describe(&self) -> (String, Vec<&dyn Weight>) {
        let slot = |(_, terms): &(u32, Vec<TermStates<'_>>)| {
            terms
                .iter()
                .map(|term| String::from_utf8_lossy(&term.text))
                .collect::<Vec<_>>()
                .join("|")
        };
        let words = self.slots.iter().map(slot).collect::<Vec<_>>().join(" ");
        let slop = if self.slop > 0 { format!("~{}", self.slop) } else { String::new() };
        (format!("{}:\"{words}\"{slop}", self.field), Vec::new())
    }

    fn explain(&self, ord: usize, doc: DocId) -> Result<Option<Explanation>> {
        let Some((mut scorer, bm25)) = self.phrase_scorer(ord)?.zip(self.bm25.as_ref()) else {
            return Ok(None);
        };
        let norms = self.searcher.view().segment(ord).norms(self.field)?;
        Ok((scorer.probe(doc) == doc).then(|| {
            let score = bm25.explain(scorer.frequency(doc), norm_of(norms, doc), &self.doc_counts);
            explain_weight(self, doc, score)
        }))
    }
}
