//! Runs aggregations over the matches of one shard.
//!
//! There is one aggregator for each aggregation, however many parent buckets it has. It receives
//! batches of rows (documents or nested objects). Each row comes with its owner: the ordinal of its
//! parent bucket, which Elasticsearch calls `owningBucketOrd`. State is kept in arrays indexed by
//! owner. Bucket keys stay `u64`s until the buckets to return are known.
//!
//! A batch whose rows have many values is split into chunks, so that buffers do not grow with the
//! product of the values at each level.

mod buckets;
mod budget;
mod metrics;
mod sub_aggregators;
mod values;

use std::rc::Rc;

use sakuin_limits::memory::Reservation;
use sakuin_plan::DocId;
use sakuin_plan::aggs::{
    self, AggKind, AggPlan, AggsPlan, GeoBounds, GeoCentroid, Partial, Partials,
};

use crate::search::{Collector, Result, Searcher};
use crate::segment::Bits;
use budget::{Budget, trim};
use sub_aggregators::SubAggregators;
pub(crate) use values::OrdinalsCache;

/// The most rows in a batch.
const BATCH: usize = 1024;
/// The most values that an aggregator reads at once, unless one row has more.
const CHUNK_VALUES: usize = 32 << 10;
/// The buffer memory that an aggregator needs for each value that it reads.
const VALUE_BYTES: usize = 28;
/// The ordinal of a bucket that no row fell into.
const NO_BUCKET: u32 = u32::MAX;

/// A batch of a segment's documents or nested objects.
#[derive(Clone, Copy)]
pub(crate) struct Rows<'r> {
    docs: &'r [DocId],
    /// For each row, its bucket in the aggregation above.
    owners: &'r [u32],
    /// Empty unless something needs them.
    scores: &'r [f32],
    /// An exclusive upper bound on the owners seen so far.
    owner_count: usize,
    /// Whether `docs` strictly ascends. A document in several buckets comes once for each.
    ascends: bool,
}

/// The first rows of a batch, which an aggregator reads at once.
#[derive(Clone, Copy)]
pub(crate) struct Chunk {
    rows: usize,
    /// How many values they have, or 0 if no row has more than one.
    values: usize,
}

impl Chunk {
    fn all(rows: &Rows) -> Self {
        Self { rows: rows.docs.len(), values: 0 }
    }

    /// For an aggregator that reads two sources.
    fn with(self, other: Self) -> Self {
        Self { rows: self.rows.min(other.rows), values: self.values + other.values }
    }
}

impl<'r> Rows<'r> {
    /// Splits off the first rows, and reserves the memory to read their values.
    #[inline]
    fn split_off(&mut self, chunk: Chunk, budget: &Budget) -> Result<(Self, Option<Reservation>)> {
        budget.step(chunk.rows + chunk.values)?;
        let (docs, owners, scores);
        (docs, self.docs) = self.docs.split_at(chunk.rows);
        (owners, self.owners) = self.owners.split_at(chunk.rows);
        (scores, self.scores) = self.scores.split_at(chunk.rows.min(self.scores.len()));
        Ok((Self { docs, owners, scores, ..*self }, budget.scratch(chunk.values * VALUE_BYTES)?))
    }

    /// The first row alone.
    fn first(&self) -> Self {
        let scores = &self.scores[..self.scores.len().min(1)];
        Self { docs: &self.docs[..1], owners: &self.owners[..1], scores, ..*self }
    }

    /// Ascending rows that all have the same owner.
    fn top_level(docs: &'r [DocId], scores: &'r [f32]) -> Self {
        static OWNERS: [u32; BATCH] = [0; BATCH];
        Self { docs, owners: &OWNERS[..docs.len()], scores, owner_count: 1, ascends: true }
    }

    /// Calls `each` with a set of rows, a batch at a time. They all score 1.
    fn scan(
        searcher: &Searcher,
        rows: &Bits,
        mut each: impl FnMut(&Rows) -> Result<()>,
    ) -> Result<()> {
        let (mut batch, scores, mut from) = (Vec::new(), [1.0; BATCH], 0);
        while let Some(first) = rows.next(from) {
            from = (first / BATCH as DocId + 1) * BATCH as DocId;
            batch.clear();
            rows.push_members(first..from, &mut batch);
            each(&Rows::top_level(&batch, &scores[..batch.len()]))?;
            searcher.check()?;
        }
        Ok(())
    }
}

trait Aggregator<'a> {
    fn enter_segment(&mut self, searcher: &Searcher<'a>, ord: usize) -> Result<()>;

    /// Called next at the top level if every row of the segment matches. Returns true if it has
    /// collected them all from the segment's statistics, and so needs no batches.
    fn collect_segment(&mut self) -> Result<bool> {
        Ok(false)
    }

    /// How many of `rows` to give to `collect` next: at least one.
    fn next_chunk(&self, rows: &Rows) -> Chunk {
        Chunk::all(rows)
    }

    fn collect(&mut self, rows: &Rows) -> Result<()>;

    /// Frees the buffers of the last batch that have room for more than `kept` values.
    fn trim(&mut self, _kept: usize) {}

    /// The result for each of `owners`, of which only [`NO_BUCKET`] comes twice. It may be called
    /// twice: first to order the parent buckets, and then for those that were chosen.
    fn finish(&mut self, searcher: &Searcher<'a>, owners: &[u32]) -> Result<Vec<Partial>>;
}

/// Turns a stored source into terms, which takes the mappings that the engine does not know.
pub trait SourceAnalyzer {
    fn analyze(
        &self,
        plan: &aggs::SignificantText,
        source: &[u8],
        each: &mut dyn FnMut(&[u8]),
    ) -> Result<()>;
}

/// What every aggregator needs in order to be built.
#[derive(Clone)]
pub(crate) struct AggContext<'a> {
    searcher: Rc<Searcher<'a>>,
    budget: Rc<Budget>,
    analyzer: Option<&'a dyn SourceAnalyzer>,
    /// How many buckets the aggregation above can have, if that is known in advance.
    max_owners: Option<usize>,
}

impl<'a> AggContext<'a> {
    fn build(&self, plan: &'a AggPlan) -> Result<Box<dyn Aggregator<'a> + 'a>> {
        use buckets::{
            AdjacencyMatrix, AutoDateHistogram, Clusters, Composite, Filters, Global, GroupBy,
            Missing, Nested, RandomSampler, Ranges, RareTerms, Sampler, SignificantTerms,
            SignificantText, TermsByValue,
        };
        use metrics::{
            Cardinality, Points, Quantiles, Stats, StringStats, TopHits, WeightedAverage,
        };

        let sub_aggs = &plan.children[..];
        Ok(match &plan.kind {
            AggKind::Nothing => Box::new(Nothing),
            AggKind::Stats(source, needed) => Box::new(Stats::aggregator(self, source, *needed)?),
            AggKind::WeightedAverage { value, weight } => {
                Box::new(WeightedAverage::new(self, value, weight)?)
            }
            AggKind::Cardinality { source, threshold } => {
                Box::new(Cardinality::new(self, source, *threshold)?)
            }
            AggKind::TDigest { source, compression } => {
                Box::new(Quantiles::digest(self, source, *compression)?)
            }
            AggKind::HdrHistogram { source, digits } => {
                Box::new(Quantiles::histogram(self, source, *digits)?)
            }
            AggKind::TopHits(plan) => Box::new(TopHits::new(self, plan)?),
            AggKind::GeoBounds(source) => Box::new(Points::<GeoBounds>::aggregator(self, source)?),
            AggKind::GeoCentroid(source) => {
                Box::new(Points::<GeoCentroid>::aggregator(self, source)?)
            }
            AggKind::StringStats(source) => Box::new(StringStats::new(self, source)?),
            AggKind::RareTerms { key, max_doc_count } => {
                Box::new(RareTerms::new(self, key, *max_doc_count, sub_aggs)?)
            }
            AggKind::SignificantTerms { key, significance } => {
                Box::new(SignificantTerms::new(self, key, significance, sub_aggs)?)
            }
            AggKind::SignificantText(plan) => Box::new(SignificantText::new(self, plan)),
            AggKind::TermsByValue { source, selection } => {
                Box::new(TermsByValue::new(self, source, selection))
            }
            AggKind::AdjacencyMatrix(filters) => {
                Box::new(AdjacencyMatrix::new(self, filters, sub_aggs)?)
            }
            AggKind::Clusters { source, size, initial_buffer } => {
                Box::new(Clusters::new(self, source, *size, *initial_buffer, sub_aggs)?)
            }
            AggKind::Sampler(sample) => Box::new(Sampler::new(self, sample, sub_aggs)?),
            AggKind::RandomSampler { probability, seed } => {
                Box::new(RandomSampler::new(self, *probability, *seed, sub_aggs)?)
            }
            AggKind::GroupBy { keys, selection } => {
                Box::new(GroupBy::new(self, keys, selection.as_ref(), sub_aggs)?)
            }
            AggKind::Composite(plan) => Box::new(Composite::new(self, plan, sub_aggs)?),
            AggKind::AutoDateHistogram { source, roundings } => {
                Box::new(AutoDateHistogram::new(self, source, roundings, sub_aggs)?)
            }
            AggKind::Ranges { source, ranges } => {
                Box::new(Ranges::new(self, source, ranges, sub_aggs)?)
            }
            AggKind::Filters { filters, other } => {
                Box::new(Filters::new(self, filters, *other, sub_aggs)?)
            }
            AggKind::Missing(source) => Box::new(Missing::new(self, source, sub_aggs)?),
            AggKind::Global(filter) => Box::new(Global::new(self, filter.as_ref(), sub_aggs)?),
            AggKind::Nested { path, parent } => {
                Box::new(Nested::down(self, parent.as_deref(), path, sub_aggs)?)
            }
            AggKind::ReverseNested(path) => Box::new(Nested::up(self, path.as_deref(), sub_aggs)?),
        })
    }
}

struct Nothing;

impl Aggregator<'_> for Nothing {
    fn enter_segment(&mut self, _: &Searcher, _: usize) -> Result<()> {
        Ok(())
    }

    fn collect(&mut self, _: &Rows) -> Result<()> {
        Ok(())
    }

    fn finish(&mut self, _: &Searcher, owners: &[u32]) -> Result<Vec<Partial>> {
        Ok(vec![Partial::Empty; owners.len()])
    }
}

/// The collector that runs a search's aggregations. Pass it to [`Searcher::query`], and then finish
/// it with the same searcher.
pub struct AggCollector<'a> {
    plan: &'a AggsPlan,
    analyzer: Option<&'a dyn SourceAnalyzer>,
    /// Built on first use, since they need the searcher's view.
    aggregators: Option<SubAggregators<'a>>,
}

impl<'a> AggCollector<'a> {
    pub fn new(plan: &'a AggsPlan) -> Self {
        Self { plan, analyzer: None, aggregators: None }
    }

    /// `significant_text` needs this.
    pub fn with_analyzer(self, analyzer: &'a dyn SourceAnalyzer) -> Self {
        Self { analyzer: Some(analyzer), ..self }
    }

    pub fn finish(mut self, searcher: &Searcher<'a>) -> Result<Partials> {
        // A search that was cut short has left a batch half counted.
        searcher.check()?;
        Ok(self.aggregators(searcher)?.finish(searcher, &[0])?.pop().unwrap_or_default())
    }

    fn aggregators(&mut self, searcher: &Searcher<'a>) -> Result<&mut SubAggregators<'a>> {
        Ok(match &mut self.aggregators {
            Some(built) => built,
            unbuilt => {
                let budget = Budget::new(searcher.breaker().clone(), count(&self.plan.aggs)).into();
                let context = AggContext {
                    searcher: searcher.fork().into(),
                    budget,
                    analyzer: self.analyzer,
                    max_owners: None,
                };
                unbuilt.insert(SubAggregators::new(&context, &self.plan.aggs, Some(1))?)
            }
        })
    }
}

impl<'a> Collector<'a> for AggCollector<'a> {
    fn needs_scores(&self) -> bool {
        self.plan.scripts_use_score || self.plan.aggs.iter().any(needs_scores)
    }

    fn enter_segment(&mut self, searcher: &Searcher<'a>, ord: usize) -> Result<()> {
        self.aggregators(searcher)?.enter_segment(searcher, ord)
    }

    fn collect_segment(&mut self) -> Result<bool> {
        self.aggregators.as_mut().map_or(Ok(true), SubAggregators::collect_segment)
    }

    fn collect(&mut self, docs: &[DocId], scores: &[f32]) -> Result<()> {
        let Some(aggregators) = &mut self.aggregators else { return Ok(()) };
        let mut scores = scores.chunks(BATCH);
        docs.chunks(BATCH).try_for_each(|docs| {
            aggregators.collect(&Rows::top_level(docs, scores.next().unwrap_or_default()))
        })
    }
}

fn count(plans: &[AggPlan]) -> usize {
    plans.iter().map(|plan| 1 + count(&plan.children)).sum()
}

fn needs_scores(plan: &AggPlan) -> bool {
    matches!(&plan.kind, AggKind::TopHits(plan) if metrics::wants_scores(plan))
        || matches!(plan.kind, AggKind::Sampler(_))
        || plan.children.iter().any(needs_scores)
}
