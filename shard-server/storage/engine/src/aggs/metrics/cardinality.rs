//! The `cardinality` aggregation: counts a field's distinct values in each bucket, by their hashes.

use std::rc::Rc;

use sakuin_plan::aggs::{self, Partial, Source};

use crate::aggs::values::Values;
use crate::aggs::{AggContext, Aggregator, BATCH, Budget, Chunk, Rows, trim};
use crate::search::{Result, Searcher};

/// With one bucket and at most this many terms in a segment, most rows repeat a term. So the rows only
/// mark their ordinals, and each term is added once.
const FEW_TERMS: usize = 4096;

pub struct Cardinality<'a> {
    values: Values<'a>,
    initial: aggs::Cardinality,
    states: Vec<aggs::Cardinality>,
    has_one_owner: bool,
    /// Which of the segment's terms a row has had. Empty unless they are few.
    seen: Vec<bool>,
    has_seen_all: bool,
    ordinals: Vec<u64>,
    budget: Rc<Budget>,
}

impl<'a> Cardinality<'a> {
    pub fn new(context: &AggContext<'a>, source: &'a Source, threshold: u32) -> Result<Self> {
        Ok(Self {
            values: Values::hashed(context, source)?,
            initial: aggs::Cardinality::new(threshold),
            states: Vec::new(),
            has_one_owner: context.max_owners == Some(1),
            seen: Vec::new(),
            has_seen_all: false,
            ordinals: Vec::new(),
            budget: context.budget.clone(),
        })
    }

    fn add_seen(&mut self) -> Result<()> {
        let seen = std::mem::take(&mut self.seen);
        let Some(((_, hashes), state)) = self.values.hashed_terms().zip(self.states.first_mut())
        else {
            return Ok(());
        };
        let hashes = hashes.iter().zip(&seen).filter(|(_, is_seen)| **is_seen);
        self.budget.take(hashes.map(|(hash, _)| state.insert(*hash)).sum())?;
        self.budget.step(seen.len())
    }
}

impl<'a> Aggregator<'a> for Cardinality<'a> {
    fn enter_segment(&mut self, _: &Searcher<'a>, ord: usize) -> Result<()> {
        self.add_seen()?;
        self.values.enter_segment(ord)?;
        let terms = self.values.hashed_terms().map_or(0, |(_, hashes)| hashes.len());
        self.seen = vec![false; if self.has_one_owner && terms <= FEW_TERMS { terms } else { 0 }];
        self.has_seen_all = false;
        Ok(())
    }

    fn collect_segment(&mut self) -> Result<bool> {
        self.budget.grow(&mut self.states, 1, &self.initial)?;
        let is_read = self.values.read_terms()?.is_some();
        let hashes = if is_read { &self.values.batch.keys[..] } else { &[] };
        self.budget.take(self.states[0].insert_all(hashes))?;
        Ok(is_read)
    }

    fn next_chunk(&self, rows: &Rows) -> Chunk {
        self.values.next_chunk(rows)
    }

    fn trim(&mut self, kept: usize) {
        self.values.batch.trim(kept);
        trim(&mut self.ordinals, kept);
    }

    fn collect(&mut self, rows: &Rows) -> Result<()> {
        self.budget.grow(&mut self.states, rows.owner_count, &self.initial)?;
        if let Some((column, _)) = self.values.hashed_terms().filter(|_| !self.seen.is_empty()) {
            if !self.has_seen_all {
                column.read_all(rows.docs, &mut Vec::new(), &mut self.ordinals);
                self.ordinals.iter().for_each(|ordinal| self.seen[*ordinal as usize] = true);
                self.has_seen_all = !self.seen.contains(&false);
            }
            return Ok(());
        }
        self.values.read(rows);
        self.values.hashes();
        let (owners, hashes) = self.values.batch.owned(rows);
        owners.chunks(BATCH).zip(hashes.chunks(BATCH)).try_for_each(|(owners, hashes)| {
            let owned = owners.iter().zip(hashes);
            let grown = match &mut self.states[..] {
                [only] => only.insert_all(hashes),
                all => owned.map(|(&owner, &hash)| all[owner as usize].insert(hash)).sum(),
            };
            self.budget.step(hashes.len())?;
            self.budget.take(grown)
        })
    }

    fn finish(&mut self, _: &Searcher<'a>, owners: &[u32]) -> Result<Vec<Partial>> {
        self.add_seen()?;
        super::results(&self.states, owners, &self.budget, |it| Partial::Cardinality(it.clone()))
    }
}
