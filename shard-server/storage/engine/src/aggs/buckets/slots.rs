//! A fixed list of buckets for each owner.

use std::rc::Rc;

use sakuin_plan::SortValue;
use sakuin_plan::aggs::{AggPlan, Bucket, Buckets, Partial};
use smallvec::smallvec;

use crate::aggs::{Budget, Children, NO_BUCKET, Rows, Site, trim};
use crate::search::{Result, Searcher};

pub struct Slots<'a> {
    width: usize,
    counts: Vec<u32>,
    places: Vec<u32>,
    buckets: Vec<u32>,
    children: Children<'a>,
    budget: Rc<Budget>,
}

impl<'a> Slots<'a> {
    pub fn new(site: &Site<'a>, width: usize, below: &'a [AggPlan]) -> Result<Self> {
        let most = site.most_owners.and_then(|owners| owners.checked_mul(width));
        let (counts, places, buckets) = Default::default();
        let (children, budget) = (Children::new(site, below, most)?, site.budget.clone());
        Ok(Self { width, counts, places, buckets, children, budget })
    }

    pub fn enter(&mut self, searcher: &Searcher<'a>, ord: usize) -> Result<()> {
        self.children.enter(searcher, ord)
    }

    pub fn trim(&mut self, kept: usize) {
        trim(&mut self.places, kept);
        trim(&mut self.buckets, kept);
    }

    /// Puts the rows at `places` in a slot of their owners. A place may come twice running.
    #[inline]
    pub fn fill(
        &mut self,
        slot: usize,
        rows: &Rows,
        places: impl Iterator<Item = u32>,
    ) -> Result<()> {
        self.budget.grow(&mut self.counts, rows.owner_count.saturating_mul(self.width), &0)?;
        self.budget.step(rows.docs.len())?;
        self.places.clear();
        self.places.extend(places);
        self.places.dedup();
        self.buckets.clear();
        for &place in &self.places {
            let bucket = rows.owners[place as usize] as usize * self.width + slot;
            self.counts[bucket] += 1;
            self.buckets.push(bucket as u32);
        }
        self.children.hand_down(rows, Some(&self.places), &self.buckets, self.counts.len())
    }

    pub fn finish(&mut self, searcher: &Searcher<'a>, owners: &[u32]) -> Result<Vec<Partial>> {
        super::reserve(&self.budget, owners.len().saturating_mul(self.width))?;
        let mut numbers = Vec::new();
        let mut bucket = |owner: u32, slot: usize| {
            let number = owner as usize * self.width + slot;
            let count = self.counts.get(number);
            numbers.push(count.map_or(NO_BUCKET, |_| number as u32));
            Bucket::new(
                smallvec![SortValue::Integer(slot as i128)],
                count.map_or(0, |&it| it.into()),
            )
        };
        let results = owners.iter().map(|&owner| {
            Buckets::complete((0..self.width).map(|slot| bucket(owner, slot)).collect())
        });
        Ok(super::with_children(results.collect(), self.children.finish(searcher, &numbers)?))
    }
}
