//! The `constant_score` query: gives every document that matches a filter the same score.

use sakuin_plan::Plan;

use crate::Result;
use crate::json::Object;
use crate::query::{Context, Parser, Query, QueryKind, Range};

#[derive(Debug)]
pub struct ConstantScore(Query);

impl ConstantScore {
    pub fn parse(args: &mut Object, parser: &mut Parser) -> Result<Self> {
        parser.query(args.required("filter")?).map(Self)
    }
}

impl QueryKind for ConstantScore {
    fn collect_required_ranges<'a>(&'a self, ranges: &mut Vec<&'a Range>) {
        self.0.kind.collect_required_ranges(ranges);
    }

    fn lower(&self, cx: &mut Context) -> Result<Plan> {
        Ok(Plan::ConstantScore(self.0.lower(cx)?.into()))
    }
}
