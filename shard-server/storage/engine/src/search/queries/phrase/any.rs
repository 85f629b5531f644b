//! The weight for several variants of one phrase, as multi-word synonyms produce. They score as one
//! phrase: frequencies add up, and so does every term's idf.

use std::collections::BTreeMap;

use sakuin_plan::{DocId, Phrase};

use super::{PhraseWeight, locate_slots};
use crate::search::bm25::{Bm25, norm_of};
use crate::search::queries::{BoxWeight, Scoring, Weight};
use crate::search::scorers::{BoxScorer, PhraseScorer, Scorer};
use crate::search::{Result, Searcher};
use crate::segment::{NO_MORE_DOCS, Norms};

struct AnyPhraseWeight<'a> {
    variants: Vec<PhraseWeight<'a>>,
    bm25: Option<Bm25>,
}

pub fn prepare<'a>(
    searcher: &'a Searcher<'_>,
    phrases: &'a [Phrase],
    scoring: Scoring,
) -> Result<BoxWeight<'a>> {
    let mut variants = Vec::new();
    for phrase in phrases {
        let (field, slop) = (phrase.field.as_str(), phrase.slop);
        let slots = locate_slots(searcher, phrase)?;
        variants.push(PhraseWeight {
            searcher,
            field,
            slots,
            slop,
            doc_counts: Vec::new(),
            bm25: None,
        });
    }
    let mut bm25 = None;
    if let Some((boost, first)) = scoring.zip(phrases.first()) {
        let stats = searcher.field_stats(&first.field)?;
        let terms = variants.iter().flat_map(|it| &it.slots).flat_map(|(_, terms)| terms);
        let counts: BTreeMap<_, _> = terms.map(|term| (&term.text, term.doc_count)).collect();
        let idfs = counts.into_values().filter(|count| *count > 0).map(|count| stats.idf(count));
        let idf: f64 = idfs.map(f64::from).sum();
        bm25 = Some(Bm25::new(stats, idf as f32, boost));
    }
    Ok(Box::new(AnyPhraseWeight { variants, bm25 }))
}

impl Weight for AnyPhraseWeight<'_> {
    fn scorer(&self, ord: usize) -> Result<Option<BoxScorer<'_>>> {
        let Some(first) = self.variants.first() else { return Ok(None) };
        let norms = first.searcher.view().segment(ord).norms(first.field)?;
        let present = self.variants.iter().filter_map(|it| it.phrase_scorer(ord).transpose());
        let variants = present.collect::<Result<_>>()?;
        Ok(Some(Box::new(AnyPhraseScorer { variants, norms, bm25: self.bm25.as_ref() })))
    }

    fn describe(&self) -> (String, Vec<&dyn Weight>) {
        let variants: Vec<_> = self.variants.iter().map(|it| it.describe().0).collect();
        (format!("weight({})", variants.join(" OR ")), Vec::new())
    }
}

struct AnyPhraseScorer<'a> {
    variants: Vec<PhraseScorer<'a>>,
    norms: Option<Norms<'a>>,
    bm25: Option<&'a Bm25>,
}

impl Scorer for AnyPhraseScorer<'_> {
    fn probe(&mut self, target: DocId) -> DocId {
        self.variants
            .iter_mut()
            .fold(NO_MORE_DOCS, |first, variant| first.min(variant.probe(target)))
    }

    fn score(&mut self, doc: DocId) -> f32 {
        let frequency =
            |it: &mut PhraseScorer| if it.probe(doc) == doc { it.frequency(doc) } else { 0.0 };
        let frequency = self.variants.iter_mut().map(frequency).sum();
        self.bm25.map_or(0.0, |bm25| bm25.score(frequency, norm_of(self.norms, doc)))
    }

    fn cost(&self) -> u64 {
        self.variants.iter().map(Scorer::cost).sum()
    }
}
