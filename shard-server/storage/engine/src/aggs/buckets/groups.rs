//! One bucket for each key or combination of keys: terms and histograms.

use foldhash::HashSet;
use sakuin_plan::aggs::{
    AggPlan, Bucket, Buckets, KeySource, Order, OrderBy, Partial, Partials, Selection,
};

use super::deferred::Recording;
use super::tally::{Combination, Counted, Tally};
use crate::aggs::{Aggregator, Children, NO_BUCKET, Part, Rows, Site};
use crate::search::{Result, Searcher};

/// The most buckets to lay out in advance when each is only a count, and when each has children.
const DENSE_COUNTS: usize = 1 << 20;
const DENSE_PARENTS: usize = 1 << 13;
/// Children are deferred if a row may have more keys than this.
const MANY_KEYS: usize = 256;
/// What choosing among the buckets takes for each, beside its keys and its numbers in the order.
const CHOICE_BYTES: usize = 48;

pub struct Groups<'a> {
    site: Site<'a>,
    sources: &'a [KeySource],
    selection: Option<&'a Selection>,
    tally: Tally<'a>,
    plans: &'a [AggPlan],
    below: Below<'a>,
}

enum Below<'a> {
    Collecting(Children<'a>),
    Deferred(Recording),
}

impl<'a> Groups<'a> {
    pub fn new(
        site: &Site<'a>,
        sources: &'a [KeySource],
        selection: Option<&'a Selection>,
        plans: &'a [AggPlan],
    ) -> Result<Self> {
        let dense_limit = if plans.is_empty() { DENSE_COUNTS } else { DENSE_PARENTS };
        let tally = Tally::new(site, sources, dense_limit)?;
        let below = match !plans.is_empty() && tally.may_have_over(MANY_KEYS)? {
            true => Below::Deferred(Recording::new(site.budget.clone())),
            false => Below::Collecting(Children::new(site, plans, tally.most_buckets())?),
        };
        Ok(Self { site: site.clone(), sources, selection, tally, plans, below })
    }

    /// Room for listing and ordering the buckets of `tally`.
    fn choice_bytes(&self, tally: &Tally) -> usize {
        let steps = self.selection.map_or(0, |selection| selection.order.len());
        tally.filled_buckets() * (CHOICE_BYTES + (self.sources.len() + steps) * size_of::<u64>())
    }

    fn children_of(&mut self, searcher: &Searcher<'a>, buckets: &[u32]) -> Result<Vec<Partials>> {
        match &mut self.below {
            Below::Collecting(children) => children.finish(searcher, buckets),
            Below::Deferred(recording) => {
                let mut all = Vec::with_capacity(buckets.len());
                let add = |results| all.extend(results);
                recording.finish(&self.site, self.plans, &mut self.tally, buckets, add)?;
                Ok(all)
            }
        }
    }

    /// The number that `read` takes from the result of one child, for each of `buckets`.
    fn measure(
        &mut self,
        searcher: &Searcher<'a>,
        child: usize,
        buckets: &[u32],
        read: impl Fn(&Partial) -> f64,
    ) -> Result<Vec<f64>> {
        let (budget, mut numbers) = (&self.site.budget, Vec::with_capacity(buckets.len()));
        let before = budget.usage();
        match &mut self.below {
            Below::Collecting(children) => {
                numbers.extend(children.finish_one(child, searcher, buckets)?.iter().map(read));
                budget.release_results_to(before);
            }
            Below::Deferred(recording) => {
                let plans = self.plans.get(child..=child).unwrap_or_default();
                recording.finish(&self.site, plans, &mut self.tally, buckets, |results| {
                    numbers.extend(results.iter().map(|partials| read(partials.get(0))));
                    budget.release_results_to(before);
                })?;
            }
        }
        Ok(numbers)
    }

    /// Every combination that a live row has, whether or not it matches, in order.
    fn all_keys(&self, searcher: &Searcher<'a>) -> Result<Vec<Combination>> {
        let site = Site { most_owners: Some(1), ..self.site.clone() };
        let mut tally = Tally::new(&site, self.sources, DENSE_COUNTS)?;
        for (ord, segment) in searcher.view().segments().iter().enumerate() {
            tally.enter(ord)?;
            Rows::scan(searcher, segment.live.iter(), |rows| {
                let mut rest = *rows;
                while !rest.docs.is_empty() {
                    let (rows, _memory) = rest.split_off(tally.part(&rest), &site.budget)?;
                    tally.count(&rows, |_: Option<&[u32]>, _: &[u32], _| Ok(()))?;
                    tally.trim(site.budget.kept_values);
                }
                Ok(())
            })?;
        }
        let _memory = site.budget.scratch(self.choice_bytes(&tally))?;
        let mut keys: Vec<_> =
            tally.counted(&[0])?.into_iter().flatten().map(|it| it.keys).collect();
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
        self.site.budget.step(counted.len() + size.min(all.len()))?;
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
                self.measure(searcher, path.child, &buckets, |partial| path.read(partial))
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
                self.site.budget.step(counted.len())?;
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
        match &mut self.below {
            Below::Collecting(children) => children.enter(searcher, ord)?,
            Below::Deferred(recording) => recording.enter(ord),
        }
        Ok(())
    }

    fn part(&self, rows: &Rows) -> Part {
        self.tally.part(rows)
    }

    fn trim(&mut self, kept: usize) {
        self.tally.trim(kept);
    }

    fn collect(&mut self, rows: &Rows) -> Result<()> {
        if let Below::Deferred(recording) = &mut self.below
            && !recording.add(rows)?
        {
            let children = recording.replay_all(&self.site, self.plans, &mut self.tally)?;
            self.below = Below::Collecting(children);
        }
        self.tally.count(rows, |places: Option<&[u32]>, buckets: &[u32], count| {
            match &mut self.below {
                Below::Collecting(children) => children.hand_down(rows, places, buckets, count),
                Below::Deferred(_) => Ok(()),
            }
        })
    }

    fn finish(&mut self, searcher: &Searcher<'a>, owners: &[u32]) -> Result<Vec<Partial>> {
        let memory = self.site.budget.scratch(self.choice_bytes(&self.tally))?;
        let mut counted = self.tally.counted(owners)?;
        let mut results = match self.selection {
            Some(selection) => self.select(searcher, selection, &mut counted)?,
            None => vec![Buckets::complete(Vec::new()); owners.len()],
        };
        super::reserve(&self.site.budget, counted.iter().map(Vec::len).sum())?;
        counted.iter_mut().for_each(|it| it.sort_unstable_by(|l, r| l.keys.cmp(&r.keys)));
        let lens: Vec<_> = counted.iter().map(Vec::len).collect();
        let counted: Vec<_> = counted.into_iter().flatten().collect();
        drop(memory);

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
        Ok(super::with_children(results, self.children_of(searcher, &numbers)?))
    }
}
