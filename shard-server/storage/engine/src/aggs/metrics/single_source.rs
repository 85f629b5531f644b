//! The aggregator that `stats`, `percentiles` and their kin share: it reads one field, and
//! keeps a metric's state for each parent bucket.

use std::rc::Rc;

use sakuin_plan::aggs::Partial;

use crate::aggs::values::Values;
use crate::aggs::{AggContext, Aggregator, Budget, Chunk, Rows, trim};
use crate::search::{Result, Searcher};

/// How one kind of metric updates its state.
pub(in crate::aggs) trait Metric {
    type State: Clone;

    /// The state of a bucket with no values.
    fn initial(&self) -> &Self::State;

    /// Adds the values that have just been read for `rows` to the states of the rows' owners.
    fn update(&self, states: &mut [Self::State], input: &mut Input, rows: &Rows) -> Result<()>;

    /// Adds every value of the segment to a state, if it can without reading them.
    fn update_from_segment(&self, _state: &mut Self::State, _values: &Values) -> bool {
        false
    }

    fn result(state: &Self::State) -> Partial;
}

pub(in crate::aggs) struct Input<'a> {
    pub values: Values<'a>,
    /// A buffer for the metrics that decode the values.
    pub floats: Vec<f64>,
    pub budget: Rc<Budget>,
}

pub(in crate::aggs) struct SingleSource<'a, M: Metric> {
    metric: M,
    input: Input<'a>,
    states: Vec<M::State>,
}

impl<'a, M: Metric> SingleSource<'a, M> {
    pub(super) fn new(context: &AggContext<'a>, values: Values<'a>, metric: M) -> Self {
        let input = Input { values, floats: Vec::new(), budget: context.budget.clone() };
        Self { metric, input, states: Vec::new() }
    }
}

impl<'a, M: Metric> Aggregator<'a> for SingleSource<'a, M> {
    fn enter_segment(&mut self, _: &Searcher<'a>, ord: usize) -> Result<()> {
        self.input.values.enter_segment(ord)
    }

    fn collect_segment(&mut self) -> Result<bool> {
        self.input.budget.grow(&mut self.states, 1, self.metric.initial())?;
        Ok(self.metric.update_from_segment(&mut self.states[0], &self.input.values))
    }

    fn next_chunk(&self, rows: &Rows) -> Chunk {
        self.input.values.next_chunk(rows)
    }

    fn trim(&mut self, kept: usize) {
        self.input.values.batch.trim(kept);
        trim(&mut self.input.floats, kept);
    }

    fn collect(&mut self, rows: &Rows) -> Result<()> {
        self.input.budget.grow(&mut self.states, rows.owner_count, self.metric.initial())?;
        self.input.values.read(rows);
        self.metric.update(&mut self.states, &mut self.input, rows)
    }

    fn finish(&mut self, _: &Searcher<'a>, owners: &[u32]) -> Result<Vec<Partial>> {
        super::results(&self.states, owners, &self.input.budget, M::result)
    }
}
