//! A bucket for each filter.

use std::rc::Rc;

use sakuin_plan::Plan;
use sakuin_plan::aggs::{AggPlan, Partial};

use super::slots::Slots;
use crate::aggs::{Aggregator, Budget, Rows, Site};
use crate::search::{Result, Searcher};
use crate::segment::Bits;

pub struct Filters<'a> {
    plans: &'a [Plan],
    has_other: bool,
    matches: Vec<Bits>,
    /// The most that `matches` has taken.
    matches_bytes: usize,
    slots: Slots<'a>,
    budget: Rc<Budget>,
}

impl<'a> Filters<'a> {
    pub fn new(
        site: &Site<'a>,
        plans: &'a [Plan],
        has_other: bool,
        below: &'a [AggPlan],
    ) -> Result<Self> {
        let slots = Slots::new(site, plans.len() + usize::from(has_other), below)?;
        Ok(Self {
            plans,
            has_other,
            matches: Vec::new(),
            matches_bytes: 0,
            slots,
            budget: site.budget.clone(),
        })
    }
}

impl<'a> Aggregator<'a> for Filters<'a> {
    fn enter(&mut self, searcher: &Searcher<'a>, ord: usize) -> Result<()> {
        self.matches.clear();
        let bytes = self.plans.len() * searcher.view().segment(ord).max_doc() as usize / 8;
        self.budget.take(bytes.saturating_sub(self.matches_bytes))?;
        self.matches_bytes = self.matches_bytes.max(bytes);
        for plan in self.plans {
            self.matches.push(searcher.matches(plan, ord)?);
        }
        self.slots.enter(searcher, ord)
    }

    fn trim(&mut self, kept: usize) {
        self.slots.trim(kept);
    }

    fn collect(&mut self, rows: &Rows) -> Result<()> {
        let placed = || (0..).zip(rows.docs);
        for (slot, matches) in self.matches.iter().enumerate() {
            let inside = placed().filter(|(_, doc)| matches.contains(**doc));
            self.slots.fill(slot, rows, inside.map(|(place, _)| place))?;
        }
        if self.has_other {
            let outside =
                placed().filter(|(_, doc)| !self.matches.iter().any(|it| it.contains(**doc)));
            self.slots.fill(self.matches.len(), rows, outside.map(|(place, _)| place))?;
        }
        Ok(())
    }

    fn finish(&mut self, searcher: &Searcher<'a>, owners: &[u32]) -> Result<Vec<Partial>> {
        self.slots.finish(searcher, owners)
    }
}
