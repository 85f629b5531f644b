//! What a spell checker reads: the terms near a word, how often a term occurs, and whether a query
//! has a match.

use std::collections::BTreeMap;

use sakuin_plan::{Plan, PostingsOptions, ShardQuery};

use super::SuggestReader;
use crate::search::{NearTerms, Result};
use crate::segment::NO_MORE_DOCS;

/// The cost of looking a term up, in steps between cancellation checks.
const TERM_STEPS: usize = 128;
/// The memory for one term that was found, besides its text.
const TERM_BYTES: usize = 96;

impl SuggestReader<'_> {
    /// The number of rows, deleted and hidden ones included.
    pub fn max_doc(&self) -> u64 {
        self.searcher.view().segments().iter().map(|it| u64::from(it.segment.max_doc())).sum()
    }

    /// How many tokens a field holds, and how many distinct terms. As in Elasticsearch, the number
    /// of rows stands in for the latter if there are several segments. `None` if it has no term.
    pub fn field_size(&self, field: &str) -> Result<Option<(u64, u64)>> {
        let (segments, mut tokens, mut terms) = (self.searcher.view().segments(), 0, 0);
        for live in segments {
            let Some(field) = live.segment.inverted(field)? else { continue };
            tokens += field.totals().1;
            terms += field.terms.count();
        }
        let estimate = if segments.len() == 1 { terms } else { self.max_doc() };
        Ok((terms > 0).then_some((tokens, estimate)))
    }

    /// How many visible rows have a term.
    pub fn doc_frequency(&self, field: &str, term: &[u8]) -> Result<u64> {
        self.count(field, term, false)
    }

    /// How often a term occurs in the visible rows.
    pub fn total_frequency(&self, field: &str, term: &[u8]) -> Result<u64> {
        self.count(field, term, true)
    }

    fn count(&self, field: &str, term: &[u8], counts_repeats: bool) -> Result<u64> {
        let (tracker, mut count) = (self.searcher.tracker(), 0);
        for (ord, live) in self.searcher.view().segments().iter().enumerate() {
            tracker.step(TERM_STEPS)?;
            let Some(field) = live.segment.inverted(field)? else { continue };
            let Some(postings) = field.terms.get(term)? else { continue };
            let counts_repeats = counts_repeats && field.index_options() != PostingsOptions::Docs;
            let visibility = self.visibility(ord)?;
            if visibility.is_everything() && !counts_repeats {
                count += u64::from(postings.doc_freq);
                continue;
            }
            let (mut cursor, mut from) = (field.cursor(&postings)?, 0);
            while let (rows @ [.., last], repeats) = cursor.run_with_frequencies(from..NO_MORE_DOCS)
            {
                tracker.step(rows.len())?;
                let visible = rows
                    .iter()
                    .zip(repeats)
                    .filter(|(row, _)| visibility.is_everything() || visibility.contains(**row));
                let counts = visible.map(|(_, repeats)| if counts_repeats { *repeats } else { 1 });
                count += counts.map(u64::from).sum::<u64>();
                from = last + 1;
            }
        }
        Ok(count)
    }

    /// The terms that start with `prefix` and continue within `max_edits` of `rest`, each with its
    /// edits. Some may be in no visible row.
    pub fn similar_terms(
        &self,
        field: &str,
        (prefix, rest): (&str, &str),
        max_edits: u8,
    ) -> Result<BTreeMap<String, u8>> {
        let (tracker, mut found) = (self.searcher.tracker(), BTreeMap::new());
        let near = NearTerms::new(prefix, rest, max_edits, true, tracker);
        for live in self.searcher.view().segments() {
            let Some(field) = live.segment.inverted(field)? else { continue };
            near.each_in(&field.terms, |term, edits| {
                if let Ok(text) = str::from_utf8(term) {
                    tracker.take(TERM_BYTES + text.len())?;
                    found.insert(text.to_owned(), edits);
                }
                Ok(())
            })?;
            self.searcher.check()?;
        }
        Ok(found)
    }

    /// Whether any visible document matches.
    pub fn has_match(&self, plan: Plan) -> Result<bool> {
        let plan = self.filter.iter().fold(plan, |plan, filter| plan.filtered((*filter).clone()));
        let query = ShardQuery { terminate_after: Some(1), ..ShardQuery::new(plan, 0) };
        Ok(self.searcher.query(&query, None)?.total.count > 0)
    }
}
