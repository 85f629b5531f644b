//! Aggregations, which are refused.

use sakuin_plan::DocId;
use sakuin_plan::aggs::{AggsPlan, Partials};

use crate::search::{Collector, Result, SearchError, Searcher};

pub struct AggCollector;

impl AggCollector {
    pub fn new(_: &AggsPlan) -> Self {
        Self
    }

    pub fn finish(self, _: &Searcher) -> Result<Partials> {
        Err(SearchError::Invalid("aggregations are not supported".into()))
    }
}

impl<'a> Collector<'a> for AggCollector {
    fn needs_scores(&self) -> bool {
        false
    }

    fn enter(&mut self, _: &Searcher<'a>, _: usize) -> Result<()> {
        Ok(())
    }

    fn collect(&mut self, _: &[DocId], _: &[f32]) -> Result<()> {
        Ok(())
    }
}
