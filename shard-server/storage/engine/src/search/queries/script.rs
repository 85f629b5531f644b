//! The weight of a filter on a script's values: the `script` query, and any query of a runtime field.

use std::ops::Range;

use sakuin_plan::geo::{Point, polygon_contains};
use sakuin_plan::{DocId, Plan, ScriptFilter};

use super::{BoxWeight, Weight};
use crate::search::scorers::{BoxScorer, ScoredDocs, Scorer};
use crate::search::{Evaluator, Result, Searcher};

struct ScriptWeight<'a, 'view> {
    searcher: &'a Searcher<'view>,
    filter: &'a ScriptFilter,
}

pub(super) fn prepare<'a>(searcher: &'a Searcher<'_>, filter: &'a ScriptFilter) -> BoxWeight<'a> {
    Box::new(ScriptWeight { searcher, filter })
}

impl Weight for ScriptWeight<'_, '_> {
    fn scorer(&self, ord: usize) -> Result<Option<BoxScorer<'_>>> {
        let evaluator = Evaluator::new(self.searcher, &self.filter.values, ord)?;
        let (owners, numbers, probed) = Default::default();
        Ok(Some(Box::new(ScriptScorer { weight: self, ord, evaluator, owners, numbers, probed })))
    }

    fn describe(&self) -> (String, Vec<&dyn Weight>) {
        (format!("script [{}]", self.filter.values.script.source), Vec::new())
    }
}

struct ScriptScorer<'a, 'view> {
    weight: &'a ScriptWeight<'a, 'view>,
    ord: usize,
    evaluator: Evaluator<'view>,
    owners: Vec<u32>,
    numbers: Vec<u64>,
    probed: Vec<DocId>,
}

fn passes(test: &Plan, number: u64) -> bool {
    match test {
        Plan::NumberRange { min, max, .. } => (*min..=*max).contains(&number),
        Plan::NumberSet { values, .. } => values.binary_search(&number).is_ok(),
        Plan::GeoWithin { area, .. } => area.contains(number),
        Plan::GeoPolygon { corners, .. } => polygon_contains(corners, Point::decode(number)),
        _ => matches!(test, Plan::FieldExists { .. }),
    }
}

impl Scorer for ScriptScorer<'_, '_> {
    fn probe(&mut self, target: DocId) -> DocId {
        let mut docs = std::mem::take(&mut self.probed);
        docs.clear();
        docs.push(target);
        self.retain(&mut docs);
        self.probed = docs;
        target + DocId::from(self.probed.is_empty())
    }

    fn next_candidate(&mut self, target: DocId) -> DocId {
        target
    }

    /// More than any other clause that can lead, so that it runs only on what they match.
    fn cost(&self) -> u64 {
        u64::from(DocId::MAX) << 8
    }

    fn fill(&mut self, range: Range<DocId>, docs: &mut Vec<DocId>) {
        docs.extend(range);
        self.retain(docs);
    }

    fn add_scores(&mut self, scored: &mut ScoredDocs, required: bool) {
        scored.filter_by(self, required);
    }

    fn retain(&mut self, docs: &mut Vec<DocId>) {
        let (ScriptWeight { searcher, filter: ScriptFilter { values, test } }, ord) =
            (self.weight, self.ord);
        let breaker = searcher.breaker();
        // A search that has failed reports no hits, so the script need not run again.
        let mut report = |doc, failure| {
            searcher.report(ord, doc, values, failure);
            breaker.check_intact()
        };
        if breaker.trips(docs.len()) || breaker.check_intact().is_err() {
            return docs.clear();
        }
        if values.output.is_bytes() {
            let matches = |text: &Vec<u8>| match test {
                Plan::ByteValues { matcher, .. } => matcher.matches(text),
                _ => true,
            };
            return docs.retain(|&doc| {
                breaker.check_intact().is_ok()
                    && match self.evaluator.strings(doc, 0.0) {
                        Ok(strings) => strings.iter().any(matches),
                        Err(failure) => report(doc, failure).is_err(),
                    }
            });
        }
        match self.evaluator.read((docs, &[]), (&mut self.owners, &mut self.numbers), &mut report) {
            Ok(true) => {
                let mut numbers = self.numbers.iter();
                docs.retain(|_| numbers.next().is_some_and(|number| passes(test, *number)));
            }
            Ok(false) => {
                let passing =
                    self.owners.iter().zip(&self.numbers).filter(|(_, it)| passes(test, **it));
                *docs = passing.map(|(owner, _)| docs[*owner as usize]).collect();
                docs.dedup();
            }
            Err(_) => docs.clear(),
        }
    }
}
