//! The `dis_max` query: scores a document by its best clause, plus `tie_breaker` times the others.

use sakuin_plan::Plan;

use super::lower_all;
use crate::json::Object;
use crate::query::parser::tie_breaker;
use crate::query::{Context, Parser, Query, QueryKind, dis_max_plan};
use crate::{Error, Result};

#[derive(Debug)]
pub struct DisMax {
    queries: Vec<Query>,
    tie_breaker: f32,
}

impl DisMax {
    pub fn parse(args: &mut Object, parser: &mut Parser) -> Result<Self> {
        let queries = parser.list(args, "queries")?;
        if queries.is_empty() {
            return Err(Error::parsing(
                "[dis_max] requires 'queries' field with at least one clause",
            ));
        }
        Ok(Self { queries, tie_breaker: tie_breaker(args)?.unwrap_or(0.0) })
    }
}

impl QueryKind for DisMax {
    fn lower(&self, cx: &mut Context) -> Result<Plan> {
        Ok(dis_max_plan(lower_all(&self.queries, cx)?, self.tie_breaker))
    }
}
