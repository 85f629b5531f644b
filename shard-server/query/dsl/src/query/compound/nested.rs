//! The `nested` query: matches the documents that have a nested object which matches an inner
//! query.

use std::mem;

use sakuin_plan::{NestedScore, Plan};

use crate::json::{self, Object};
use crate::query::{Context, Parser, Query, QueryKind, choice};
use crate::search::InnerHits;
use crate::{Error, Result};

const MODES: [(&str, NestedScore); 5] = [
    ("avg", NestedScore::Average),
    ("max", NestedScore::Max),
    ("min", NestedScore::Min),
    ("sum", NestedScore::Sum),
    ("none", NestedScore::Zero),
];

#[derive(Debug)]
pub struct Nested {
    path: String,
    query: Query,
    score: NestedScore,
    ignore_unmapped: bool,
    inner_hits: Option<InnerHits>,
}

impl Nested {
    pub fn parse(args: &mut Object, parser: &mut Parser) -> Result<Self> {
        Ok(Self {
            path: json::string("path", args.required("path")?)?.to_owned(),
            query: parser.query(args.required("query")?)?,
            score: choice(args, "score_mode", &MODES)?.unwrap_or(NestedScore::Average),
            ignore_unmapped: args.boolean("ignore_unmapped")?.unwrap_or(false),
            inner_hits: args
                .get("inner_hits")
                .map(|it| InnerHits::parse(it, parser))
                .transpose()?,
        })
    }

    fn lower_inside(&self, cx: &mut Context) -> Result<Plan> {
        let Some(inner_hits) = &self.inner_hits else { return self.query.lower(cx) };
        // Named queries and inner hits inside the inner query belong to these inner hits, not to
        // the outer hit.
        let outer = mem::take(&mut cx.extras);
        let plan = self.query.lower(cx)?;
        let hits = inner_hits.bind_nested(&self.path, plan.clone(), cx)?;
        cx.extras = outer;
        if cx.extras.inner_hits.iter().any(|known| known.name == hits.name) {
            let name = &hits.name;
            return Err(Error::illegal_argument(format!(
                "[inner_hits] already contains an entry for key [{name}]"
            )));
        }
        cx.extras.inner_hits.push(hits);
        Ok(plan)
    }
}

impl QueryKind for Nested {
    fn lower(&self, cx: &mut Context) -> Result<Plan> {
        match cx.check_nested(&self.path) {
            Err(_) if self.ignore_unmapped => return Ok(Plan::MatchNone),
            checked => checked?,
        }
        let plan = cx.within(&self.path, |cx| self.lower_inside(cx))?;
        let (path, parent) = (self.path.clone(), cx.nested.clone());
        Ok(Plan::Nested(sakuin_plan::Nested { path, parent, plan, score: self.score }.into()))
    }
}
