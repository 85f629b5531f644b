//! The `constant_score` query: gives every document that matches a filter the same score.

use sakuin_plan::Plan;

use crate::Result;
use crate::json::Object;
use crate::query::{Context, Kind, Parser, Query, Range};

#[derive(Debug)]
pub struct ConstantScore(Query);

impl ConstantScore {
    pub fn parse(args: &mut Object, parser: &mut Parser) -> Result<Self> {
        parser.query(args.required("filter")?).map(Self)
    }
}

impl Kind for ConstantScore {
    fn require<'a>(&'a self, ranges: &mut Vec<&'a Range>) {
        self.0.kind.require(ranges);
    }

    fn lower(&self, cx: &mut Context) -> Result<Plan> {
        Ok(Plan::Constant(self.0.lower(cx)?.into()))
    }
}
