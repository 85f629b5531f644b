//! The `significant_text` aggregation: analyzes the stored text of each bucket's documents again,
//! and looks each term's background frequency up in the postings.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;
use foldhash::{HashMap, HashSet};
use sakuin_plan::aggs::{Bucket, Buckets, Frequency, Partial, SignificantText as TextPlan};
use sakuin_plan::{DocId, SortValue};
use smallvec::smallvec;

use super::doc_counts::DocWeights;
use super::significance::{background_rows, keep_best};
use crate::aggs::values::passes_filter;
use crate::aggs::{AggContext, Aggregator, BATCH, Rows};
use crate::search::{Result, SearchError, Searcher};
use crate::segment::NO_MORE_DOCS;

/// A run of this many tokens that was seen before is duplicate text.
const DUPLICATE_TOKENS: usize = 6;
/// The memory of a hash table's entry, overhead included, besides any text.
const ENTRY_BYTES: usize = 64;
/// The cost of looking a term up, in steps between cancellation checks.
const LOOKUP_STEPS: usize = 64;

pub struct SignificantText<'a> {
    context: AggContext<'a>,
    plan: &'a TextPlan,
    weights: DocWeights<'a>,
    base: DocId,
    /// Each document, numbered across the view, with its owner and its weight.
    rows: Vec<(DocId, u32, u32)>,
}

/// The terms of all the owners' documents.
#[derive(Default)]
struct Vocabulary {
    /// The number of each term, or `None` if `include` or `exclude` leaves it out.
    numbers: HashMap<Box<[u8]>, Option<u32>>,
}

/// A token's hash, and its term's number.
type Token = (u64, Option<u32>);

#[derive(Default)]
struct Foreground {
    size: u64,
    counts: HashMap<u32, u64>,
    /// The hash of each run of tokens so far, for `filter_duplicate_text`.
    runs: HashSet<u64>,
}

impl Vocabulary {
    /// Also returns how many bytes the vocabulary grew by.
    fn token(&mut self, plan: &TextPlan, term: &[u8]) -> (Token, usize) {
        let hash = FixedState::default().hash_one(term);
        if let Some(&number) = self.numbers.get(term) {
            return ((hash, number), 0);
        }
        let number = passes_filter(&plan.filter, term).then_some(self.numbers.len() as u32);
        self.numbers.insert(term.into(), number);
        ((hash, number), ENTRY_BYTES + term.len())
    }
}

impl Foreground {
    /// Counts one document, and returns how many bytes that took.
    fn add(&mut self, tokens: &[Token], weight: u64, filters_duplicates: bool) -> usize {
        let before = self.counts.len() + self.runs.len();
        let mut numbers: Vec<_> = tokens.iter().map(|token| token.1).collect();
        if filters_duplicates {
            for (at, run) in tokens.windows(DUPLICATE_TOKENS).enumerate() {
                if !self.runs.insert(FixedState::default().hash_one(run)) {
                    numbers[at..at + DUPLICATE_TOKENS].fill(None);
                }
            }
        }
        numbers.sort_unstable();
        numbers.dedup();
        numbers.into_iter().flatten().for_each(|it| *self.counts.entry(it).or_default() += weight);
        self.size += weight;
        (self.counts.len() + self.runs.len() - before) * ENTRY_BYTES
    }
}

impl<'a> SignificantText<'a> {
    pub fn new(context: &AggContext<'a>, plan: &'a TextPlan) -> Self {
        let weights = DocWeights::new(context);
        Self { context: context.clone(), plan, weights, base: 0, rows: Vec::new() }
    }

    fn count_foregrounds(&mut self, owners: &[u32]) -> Result<(Vocabulary, Vec<Foreground>)> {
        let AggContext { searcher, budget, analyzer, .. } = &self.context;
        let lacks_analyzer = || SearchError::Invalid("stored text cannot be analyzed here".into());
        let analyzer = analyzer.ok_or_else(lacks_analyzer)?;
        let indexes: HashMap<u32, usize> = owners.iter().copied().zip(0..).collect();
        budget.take(owners.len() * size_of::<Foreground>())?;
        let mut foregrounds: Vec<_> = owners.iter().map(|_| Foreground::default()).collect();
        let (mut vocabulary, mut tokens) = (Vocabulary::default(), Vec::new());
        self.rows.sort_unstable();
        let by_doc = self.rows.chunk_by(|left, right| left.0 == right.0);
        let mut wanted = by_doc.filter(|rows| rows.iter().any(|row| indexes.contains_key(&row.1)));
        loop {
            let batch: Vec<_> = wanted.by_ref().take(BATCH).collect();
            if batch.is_empty() {
                return Ok((vocabulary, foregrounds));
            }
            let docs: Vec<_> = batch.iter().map(|rows| rows[0].0).collect();
            searcher.view().stored_many(
                &docs,
                |bytes| budget.check(bytes),
                |at, stored| {
                    let mut grown = 0;
                    tokens.clear();
                    analyzer.analyze(self.plan, stored.doc()?.source, &mut |term| {
                        let (token, bytes) = vocabulary.token(self.plan, term);
                        tokens.push(token);
                        grown += bytes;
                    })?;
                    budget.take(grown)?;
                    for (_, owner, weight) in batch[at] {
                        let Some(&index) = indexes.get(owner) else { continue };
                        budget.step(1 + tokens.len())?;
                        let filters = self.plan.filters_duplicates;
                        budget.take(foregrounds[index].add(&tokens, (*weight).into(), filters))?;
                    }
                    Ok(())
                },
            )?;
        }
    }

    /// The size of the background, and how many of its documents have each of `terms`.
    fn count_background(&mut self, terms: &[(&[u8], u32)]) -> Result<(u64, Vec<u64>)> {
        let AggContext { searcher, budget, .. } = &self.context;
        let (mut size, mut counts) = (0, vec![0; terms.len()]);
        for (ord, live) in searcher.view().segments().iter().enumerate() {
            self.weights.enter_segment(ord)?;
            let rows = background_rows(searcher, &self.plan.significance, ord)?;
            size += match self.weights.are_all_one() {
                true => rows.count().into(),
                false => rows.iter().map(|doc| self.weights.of(doc)).sum::<u64>(),
            };
            let counts_once = self.weights.are_all_one() && rows.count() == live.segment.max_doc();
            let Some(field) = live.segment.inverted(&self.plan.field)? else { continue };
            for ((term, _), count) in terms.iter().zip(&mut counts) {
                budget.step(LOOKUP_STEPS)?;
                let Some(info) = field.terms.get(term)? else { continue };
                if counts_once {
                    *count += u64::from(info.doc_freq);
                    continue;
                }
                budget.step(info.doc_freq as usize)?;
                let (mut cursor, mut from) = (field.cursor(&info)?, 0);
                while let run @ [.., last] = cursor.run(from..NO_MORE_DOCS) {
                    let weight =
                        |&doc: &DocId| u64::from(rows.contains(doc)) * self.weights.of(doc);
                    *count += run.iter().map(weight).sum::<u64>();
                    from = last + 1;
                }
            }
        }
        Ok((size, counts))
    }

    fn results(&mut self, owners: &[u32]) -> Result<Vec<Partial>> {
        let (vocabulary, mut foregrounds) = self.count_foregrounds(owners)?;
        let plan = &self.plan.significance;
        let mut is_candidate = vec![false; vocabulary.numbers.len()];
        for foreground in &mut foregrounds {
            foreground.counts.retain(|_, count| *count >= plan.min_doc_count);
            foreground.counts.keys().for_each(|&number| is_candidate[number as usize] = true);
        }
        let numbered = vocabulary.numbers.iter().filter_map(|(term, it)| Some((&term[..], (*it)?)));
        let mut terms: Vec<_> = numbered.filter(|it| is_candidate[it.1 as usize]).collect();
        terms.sort_unstable();
        let positions: HashMap<u32, usize> = terms.iter().map(|it| it.1).zip(0..).collect();
        let (background_size, background) = self.count_background(&terms)?;
        let result = |Foreground { size, counts, .. }: Foreground| {
            let placed =
                counts.into_iter().filter_map(|(it, count)| Some((*positions.get(&it)?, count)));
            let mut best: Vec<_> = placed.collect();
            best.sort_unstable();
            keep_best(plan, &mut best, |&(at, count)| {
                [(count, size), (background[at], background_size)]
                    .map(|(count, total)| Frequency { count, total })
            })?;
            let bucket = |(at, count): (usize, u64)| Bucket {
                background_count: background[at],
                ..Bucket::new(smallvec![SortValue::Bytes(terms[at].0.to_vec())], count)
            };
            let complete = Buckets::complete(best.into_iter().map(bucket).collect());
            let result =
                Partial::Buckets(Buckets { foreground_size: size, background_size, ..complete });
            self.context.budget.take_for_result(result.heap_bytes()).map(|()| result)
        };
        foregrounds.into_iter().map(result).collect()
    }
}

impl<'a> Aggregator<'a> for SignificantText<'a> {
    fn enter_segment(&mut self, searcher: &Searcher<'a>, ord: usize) -> Result<()> {
        self.base = searcher.view().base(ord);
        self.weights.enter_segment(ord)
    }

    fn collect(&mut self, rows: &Rows) -> Result<()> {
        self.context.budget.take(rows.docs.len() * size_of::<(DocId, u32, u32)>())?;
        let row =
            |(&doc, &owner): (&DocId, &u32)| (self.base + doc, owner, self.weights.of(doc) as u32);
        self.rows.extend(rows.docs.iter().zip(rows.owners).map(row));
        Ok(())
    }

    fn finish(&mut self, _: &Searcher<'a>, owners: &[u32]) -> Result<Vec<Partial>> {
        let before = self.context.budget.usage();
        let results = self.results(owners)?;
        self.context.budget.release_state_to(before);
        Ok(results)
    }
}
