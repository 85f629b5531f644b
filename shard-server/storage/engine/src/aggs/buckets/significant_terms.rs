//! The `significant_terms` aggregation: buckets for the terms that are unusually common among the
//! rows of the parent bucket. The background is counted from the dictionary, or else from the column.

use sakuin_plan::aggs::{AggPlan, Buckets, Frequency, KeySource, Partial, Significance};

use super::bucket_counter::{BucketCounter, CountedBucket, KeyTuple};
use super::doc_counts::DocCounts;
use super::group_by::{DENSE_COUNTS, GroupBy};
use super::significance::{background_rows, keep_best};
use crate::aggs::{AggContext, Aggregator, Chunk, NO_BUCKET, Rows};
use crate::search::{Result, Searcher};

pub struct SignificantTerms<'a> {
    context: AggContext<'a>,
    key: &'a KeySource,
    plan: &'a Significance,
    terms: GroupBy<'a>,
    /// The size of each owner's foreground.
    sizes: DocCounts<'a>,
}

struct Background {
    size: u64,
    /// Each key and its count, in order of key.
    counts: Vec<(u64, u64)>,
}

impl Background {
    fn frequency(&self, term: &CountedBucket) -> Frequency {
        let found = self.counts.binary_search_by_key(&term.keys[0], |it| it.0);
        Frequency { count: found.map_or(0, |at| self.counts[at].1), total: self.size }
    }
}

impl<'a> SignificantTerms<'a> {
    pub fn new(
        context: &AggContext<'a>,
        key: &'a KeySource,
        plan: &'a Significance,
        sub_aggs: &'a [AggPlan],
    ) -> Result<Self> {
        let terms = GroupBy::new(context, std::slice::from_ref(key), None, sub_aggs)?;
        Ok(Self { context: context.clone(), key, plan, terms, sizes: DocCounts::new(context) })
    }

    fn count_background(&self, searcher: &Searcher<'a>) -> Result<Background> {
        let context = AggContext { max_owners: Some(1), ..self.context.clone() };
        let mut counter =
            BucketCounter::new(&context, std::slice::from_ref(self.key), DENSE_COUNTS)?;
        let mut size = DocCounts::new(&context);
        for ord in 0..searcher.view().segments().len() {
            counter.enter_segment(ord)?;
            size.enter_segment(ord)?;
            let (rows, max_doc) = (
                background_rows(searcher, self.plan, ord)?,
                searcher.view().segment(ord).max_doc(),
            );
            if rows.count() == max_doc && counter.count_segment()? {
                size.add_many(0, max_doc as usize, 1)?;
                continue;
            }
            Rows::scan(searcher, &rows, |rows| {
                size.add(rows, None, rows.owners, 1)?;
                counter.count_only(*rows)
            })?;
        }
        let _memory = context.budget.scratch(self.terms.selection_bytes(&counter))?;
        context.budget.take(counter.filled_buckets() * size_of::<(u64, u64)>())?;
        let counted = counter.counted(&[0])?.into_iter().flatten();
        let mut counts: Vec<_> = counted.map(|it| (it.keys[0], it.count)).collect();
        counts.sort_unstable();
        Ok(Background { size: size.get(0).unwrap_or(0), counts })
    }

    /// Keeps one owner's most significant terms, in order of key.
    fn select(
        &self,
        terms: &mut Vec<CountedBucket>,
        total: u64,
        background: &Background,
    ) -> Result<()> {
        terms.retain(|it| it.count >= self.plan.min_doc_count);
        let absent = if self.plan.min_doc_count == 0 { &background.counts[..] } else { &[] };
        let _memory = self.context.budget.scratch(2 * absent.len() * size_of::<CountedBucket>())?;
        terms.extend(absent.iter().map(|&(key, _)| CountedBucket {
            keys: KeyTuple::from_elem(key, 1),
            bucket: NO_BUCKET,
            count: 0,
        }));
        self.context.budget.step(terms.len())?;
        terms.sort_unstable_by_key(|it| (it.keys[0], it.bucket));
        terms.dedup_by_key(|it| it.keys[0]);
        keep_best(self.plan, terms, |it| {
            [Frequency { count: it.count, total }, background.frequency(it)]
        })?;
        self.context.budget.take(size_of_val(&terms[..]))
    }
}

impl<'a> Aggregator<'a> for SignificantTerms<'a> {
    fn enter_segment(&mut self, searcher: &Searcher<'a>, ord: usize) -> Result<()> {
        self.sizes.enter_segment(ord)?;
        self.terms.enter_segment(searcher, ord)
    }

    fn next_chunk(&self, rows: &Rows) -> Chunk {
        self.terms.next_chunk(rows)
    }

    fn trim(&mut self, kept: usize) {
        self.terms.trim(kept);
    }

    fn collect(&mut self, rows: &Rows) -> Result<()> {
        self.sizes.add(rows, None, rows.owners, rows.owner_count)?;
        self.terms.collect(rows)
    }

    fn finish(&mut self, searcher: &Searcher<'a>, owners: &[u32]) -> Result<Vec<Partial>> {
        if owners.is_empty() {
            return Ok(Vec::new());
        }
        let background = self.count_background(searcher)?;
        let memory =
            self.context.budget.scratch(self.terms.selection_bytes(&self.terms.counter))?;
        let (mut counted, mut results) = (self.terms.counter.counted(owners)?, Vec::new());
        for (terms, &owner) in counted.iter_mut().zip(owners) {
            let foreground_size = self.sizes.get(owner as usize).unwrap_or(0);
            self.select(terms, foreground_size, &background)?;
            let complete = Buckets::complete(Vec::new());
            results.push(Buckets { foreground_size, background_size: background.size, ..complete });
        }
        drop(memory);
        let counts = counted.iter().flatten().map(|it| background.frequency(it).count);
        let mut counts = counts.collect::<Vec<_>>().into_iter();
        let mut results = self.terms.build_results(searcher, results, counted)?;
        for result in &mut results {
            if let Partial::Buckets(Buckets { list, .. }) = result {
                list.iter_mut()
                    .zip(&mut counts)
                    .for_each(|(it, count)| it.background_count = count);
            }
        }
        Ok(results)
    }
}
