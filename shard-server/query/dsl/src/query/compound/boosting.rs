//! The `boosting` query: matches `positive`, and lowers the score of documents that also match
//! `negative`.

use sakuin_plan::Plan;

use crate::json::Object;
use crate::query::parser::non_negative;
use crate::query::{Context, Parser, Query, QueryKind};
use crate::{Error, Result};

#[derive(Debug)]
pub struct Boosting {
    positive: Query,
    negative: Query,
    factor: f32,
}

impl Boosting {
    pub fn parse(args: &mut Object, parser: &mut Parser) -> Result<Self> {
        Ok(Self {
            positive: parser.query(args.required("positive")?)?,
            negative: parser.query(args.required("negative")?)?,
            factor: non_negative(args, "negative_boost")?.ok_or_else(|| {
                Error::parsing("[boosting] query requires 'negative_boost' to be a positive value")
            })?,
        })
    }
}

impl QueryKind for Boosting {
    fn lower(&self, cx: &mut Context) -> Result<Plan> {
        let (positive, negative) =
            (self.positive.lower(cx)?.into(), self.negative.lower(cx)?.into());
        Ok(Plan::Boosting { positive, negative, factor: self.factor })
    }
}
