//! One bucket for each key or combination of keys: terms and histograms.

use foldhash::HashSet;
use sakuin_plan::aggs::{AggPlan, Bucket, Buckets, KeySource, Order, OrderBy, Partial, Selection};

use super::tally::{Combination, Counted, Tally};
use crate::aggs::{Aggregator, Children, NO_BUCKET, Rows, Site};
use crate::search::{Result, Searcher};

/// The most buckets to lay out in advance when each is only a count, and when each has children.
const DENSE_COUNTS: usize = 1 << 20;
const DENSE_PARENTS: usize = 1 << 13;

pub struct Groups<'a> {
    site: Site<'a>,
    sources: &'a [KeySource],
    selection: Option<&'a Selection>,
    tally: Tally<'a>,
    children: Children<'a>,
}

impl<'a> Groups<'a> {
    pub fn new(
        site: &Site<'a>,
        sources: &'a [KeySource],
        selection: Option<&'a Selection>,
        below: &'a [AggPlan],
    ) -> Result<Self> {
        let dense_limit = if below.is_empty() { DENSE_COUNTS } else { DENSE_PARENTS };
        let tally = Tally::new(site, sources, dense_limit)?;
        let children = Children::new(site, below, tally.most_buckets())?;
        Ok(Self { site: site.clone(), sources, selection, tally, children })
    }

    /// Every combination that a live row has, whether or not it matches, in order.
    fn all_keys(&self, searcher: &Searcher<'a>) -> Result<Vec<Combination>> {
        let site = Site { most_owners: Some(1), ..self.site.clone() };
        let mut tally = Tally::new(&site, self.sources, DENSE_COUNTS)?;
        for (ord, segment) in searcher.view().segments().iter().enumerate() {
            tally.enter(ord)?;
            Rows::scan(searcher, segment.live.iter(), |rows| tally.count(rows).map(drop))?;
        }
        let mut keys: Vec<_> =
            tally.counted(&[0]).into_iter().flatten().map(|it| it.keys).collect();
        // As in Elasticsearch, `missing` is one of a field's terms even if every row has a value.
        keys.extend(tally.missing_term().filter(|_| !searcher.view().segments().is_empty()));
        keys.sort_unstable();
        keys.dedup();
        Ok(keys)
    }

    /// Empty buckets tie on everything but their keys, so only those at either end can win.
    fn add_empty(
        &self,
        counted: &mut Vec<Counted>,
        all: &[Combination],
        size: usize,
    ) -> Result<()> {
        let present: HashSet<_> = counted.iter().map(|it| it.keys.clone()).collect();
        let mut absent = all.iter().filter(|keys| !present.contains(*keys));
        let mut ends: Vec<_> = absent.by_ref().take(size).collect();
        ends.extend(absent.rev().take(size));
        let empty =
            |keys: &Combination| Counted { keys: keys.clone(), bucket: NO_BUCKET, count: 0 };
        self.site.budget.take(ends.len() * size_of::<Counted>())?;
        counted.extend(ends.into_iter().map(empty));
        Ok(())
    }

    /// For each step of the order, the number of every owner's buckets in turn.
    fn order_numbers(
        &mut self,
        searcher: &Searcher<'a>,
        order: &[Order],
        counted: &[Vec<Counted>],
    ) -> Result<Vec<Vec<f64>>> {
        let all = || counted.iter().flatten();
        let numbers = |step: &Order| match &step.by {
            OrderBy::Metric(path) => {
                let buckets: Vec<_> = all().map(|it| it.bucket).collect();
                self.site.budget.check(buckets.len() * size_of::<Partial>())?;
                let partials = self.children.finish_one(path.child, searcher, &buckets)?;
                Ok(partials.iter().map(|partial| path.read(partial)).collect())
            }
            _ => Ok(all().map(|it| it.count.into()).collect()),
        };
        order.iter().map(numbers).collect()
    }

    /// Cuts each owner's buckets down, and says what that left out.
    fn select(
        &mut self,
        searcher: &Searcher<'a>,
        selection: &Selection,
        counted: &mut [Vec<Counted>],
    ) -> Result<Vec<Buckets>> {
        let &Selection { ref order, size, min_doc_count } = selection;
        let docs = |counted: &[Counted]| counted.iter().map(|it| u64::from(it.count)).sum::<u64>();
        let totals: Vec<_> = counted.iter().map(|counted| docs(counted)).collect();
        let all = if min_doc_count == 0 { self.all_keys(searcher)? } else { Vec::new() };
        for counted in counted.iter_mut() {
            counted.retain(|it| u64::from(it.count) >= min_doc_count);
            if !all.is_empty() {
                self.add_empty(counted, &all, size)?;
            }
        }
        if counted.iter().any(|counted| counted.len() > size) {
            let (numbers, mut start) = (self.order_numbers(searcher, order, counted)?, 0);
            for counted in counted.iter_mut() {
                let own = numbers.iter().map(|all| all[start..][..counted.len()].to_vec());
                let by_key =
                    |left: usize, right: usize| counted[left].keys.cmp(&counted[right].keys);
                let mut is_chosen = vec![false; counted.len()];
                let first =
                    Order::first(order, (counted.len(), size), &own.collect::<Vec<_>>(), by_key);
                first.into_iter().for_each(|place| is_chosen[place] = true);
                start += counted.len();
                let mut is_chosen = is_chosen.into_iter();
                counted.retain(|_| is_chosen.next().unwrap_or(false));
            }
        }
        let result = |(counted, total): (&Vec<Counted>, u64)| {
            let mut result = Buckets::complete(Vec::new());
            result.other_docs = total - docs(counted);
            match order.first().filter(|_| counted.len() >= size) {
                None | Some(Order { by: OrderBy::Key, .. }) => {}
                Some(Order { by: OrderBy::Count, descending: true }) => {
                    result.error = counted.iter().map(|it| it.count.into()).min().unwrap_or(0);
                }
                Some(_) => result.error_unbounded = true,
            }
            result
        };
        Ok(counted.iter().zip(totals).map(result).collect())
    }
}

impl<'a> Aggregator<'a> for Groups<'a> {
    fn enter(&mut self, searcher: &Searcher<'a>, ord: usize) -> Result<()> {
        self.tally.enter(ord)?;
        self.children.enter(searcher, ord)
    }

    fn collect(&mut self, rows: &Rows) -> Result<()> {
        let (places, buckets, bucket_count) = self.tally.count(rows)?;
        self.children.hand_down(rows, places, buckets, bucket_count)
    }

    fn finish(&mut self, searcher: &Searcher<'a>, owners: &[u32]) -> Result<Vec<Partial>> {
        let mut counted = self.tally.counted(owners);
        let mut results = match self.selection {
            Some(selection) => self.select(searcher, selection, &mut counted)?,
            None => vec![Buckets::complete(Vec::new()); owners.len()],
        };
        counted.iter_mut().for_each(|it| it.sort_unstable_by(|l, r| l.keys.cmp(&r.keys)));
        let lens: Vec<_> = counted.iter().map(Vec::len).collect();
        let counted: Vec<_> = counted.into_iter().flatten().collect();
        super::reserve(&self.site.budget, &self.children, counted.len())?;

        let mut resolved = self.tally.resolve(&counted)?.into_iter().zip(&counted);
        for (result, len) in results.iter_mut().zip(lens) {
            let error_ruled_out = result.error;
            let bucket = |(key, it): (_, &Counted)| Bucket {
                error_ruled_out,
                ..Bucket::new(key, it.count.into())
            };
            result.list = resolved.by_ref().take(len).map(bucket).collect();
        }
        let numbers: Vec<_> = counted.iter().map(|it| it.bucket).collect();
        super::with_children(results, &numbers, &mut self.children, searcher)
    }
}
