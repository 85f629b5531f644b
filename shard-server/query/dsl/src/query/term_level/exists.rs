//! The `exists` query: matches the documents that have a value for a field.

use sakuin_plan::Plan;

use crate::json::{self, Object, is_pattern};
use crate::query::{Context, QueryKind};
use crate::{Error, Result};

#[derive(Debug)]
pub struct Exists(String);

impl Exists {
    pub fn parse(args: &mut Object) -> Result<Self> {
        match json::string("field", args.required("field")?)? {
            "" => Err(Error::illegal_argument("field name is null or empty")),
            field => Ok(Self(field.to_owned())),
        }
    }
}

impl QueryKind for Exists {
    fn lower(&self, cx: &mut Context) -> Result<Plan> {
        exists(cx, &self.0)
    }
}

/// Matches documents with a value in a field, an object, or any field that a pattern covers.
pub fn exists(cx: &mut Context, name: &str) -> Result<Plan> {
    if name == "_source" {
        return Err(Error::query_shard("The _source field is not searchable"));
    }
    if !is_pattern(name) {
        return Ok(cx.schema.exists_plan(name));
    }
    let fields = cx.fields_matching(name);
    let any = |field: &str| cx.count_clause().map(|()| cx.schema.exists_plan(field));
    let plans = fields.iter().map(|field| &*field.name).map(any).collect::<Result<_>>()?;
    Ok(Plan::ConstantScore(Plan::any(plans).into()))
}
