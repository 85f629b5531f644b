//! The `rescore` option of a search: scores each shard's top hits again with a second query.

use sakuin_plan::Combine;
use serde_json::Value;

use super::read_passes;
use crate::json::Object;
use crate::query::{Context, Parser, Query, choice};
use crate::{Error, Result};

const MODES: [(&str, Combine); 5] = [
    ("total", Combine::Sum),
    ("multiply", Combine::Multiply),
    ("avg", Combine::Average),
    ("max", Combine::Max),
    ("min", Combine::Min),
];

#[derive(Debug, Clone)]
pub struct Rescore {
    query: Query,
    window: usize,
    query_weight: f32,
    rescore_weight: f32,
    mode: Combine,
}

impl Rescore {
    pub fn read(args: &mut Object, parser: &mut Parser) -> Result<Vec<Self>> {
        read_passes(args, "rescore")?.iter().map(|value| Self::parse(value, parser)).collect()
    }

    fn parse(value: &Value, parser: &mut Parser) -> Result<Self> {
        let mut outer = Object::new("rescore", value)?;
        outer.refuse(&["learning_to_rank", "script"])?;
        let mut args = Object::new("query", outer.required("query")?)?;
        let rescore = Self {
            query: parser.query(args.required("rescore_query")?)?,
            window: outer.integer("window_size")?.unwrap_or(10),
            query_weight: args.float("query_weight")?.unwrap_or(1.0) as f32,
            rescore_weight: args.float("rescore_query_weight")?.unwrap_or(1.0) as f32,
            mode: choice(&mut args, "score_mode", &MODES)?.unwrap_or(Combine::Sum),
        };
        args.finish()?;
        outer.finish()?;
        Ok(rescore)
    }

    pub fn bind(&self, cx: &mut Context) -> Result<sakuin_plan::Rescore> {
        let &Self { window, query_weight, rescore_weight, mode, .. } = self;
        let limit = cx.settings().max_rescore_window;
        if window > limit {
            return Err(Error::illegal_argument(format!(
                "Rescore window [{window}] is too large. It must be less than [{limit}]. This \
                 prevents allocating massive heaps for storing the results to be rescored. This \
                 limit can be set by changing the [index.max_rescore_window] index level setting."
            )));
        }
        let plan = self.query.lower(cx)?;
        Ok(sakuin_plan::Rescore { plan, window, query_weight, rescore_weight, mode })
    }
}
