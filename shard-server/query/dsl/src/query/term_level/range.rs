//! The `range` query: matches values between a lower and an upper bound.

use std::ops::Bound;

use jiff::tz::TimeZone;
use sakuin_plan::{Plan, Relation};
use serde_json::Value;

use crate::json::Object;
use crate::mapping::Bounds;
use crate::query::parser::scalar;
use crate::query::{Context, QueryKind, choice};
use crate::{Result, date};

const RELATIONS: [(&str, Relation); 3] = [
    ("intersects", Relation::Intersects),
    ("contains", Relation::Contains),
    ("within", Relation::Within),
];

#[derive(Debug)]
pub struct Range {
    field: String,
    lower: Bound<Value>,
    upper: Bound<Value>,
    format: Option<String>,
    zone: Option<TimeZone>,
    relation: Relation,
}

impl Range {
    pub fn new(
        field: &str,
        lower: Bound<Value>,
        upper: Bound<Value>,
        zone: Option<TimeZone>,
    ) -> Self {
        let relation = Relation::Intersects;
        Self { field: field.to_owned(), lower, upper, format: None, zone, relation }
    }

    pub fn field(&self) -> &str {
        &self.field
    }

    pub fn plan(&self, cx: &mut Context) -> Result<Plan> {
        self.lower(cx)
    }

    pub fn parse(field: &str, args: &mut Object) -> Result<Self> {
        Ok(Self {
            field: field.to_owned(),
            lower: read_bound(args, ["gt", "gte", "from", "include_lower"])?,
            upper: read_bound(args, ["lt", "lte", "to", "include_upper"])?,
            format: args.string("format")?.map(Into::into),
            zone: args.string("time_zone")?.map(date::time_zone).transpose()?,
            relation: choice(args, "relation", &RELATIONS)?.unwrap_or(Relation::Intersects),
        })
    }
}

/// If a bound is given twice, as with `gt` and `gte`, the later key wins.
fn read_bound(args: &mut Object, keys: [&str; 4]) -> Result<Bound<Value>> {
    let [excluding, including, _, flag] = keys;
    let (mut end, mut included) = (None, true);
    while let Some((key, value)) = args.next_of(&keys) {
        if key == flag {
            included = crate::json::boolean(key, value)?;
            continue;
        }
        end = (!value.is_null()).then(|| scalar(key, value)).transpose()?;
        included = key == including || (key != excluding && included);
    }
    Ok(end.map_or(Bound::Unbounded, if included { Bound::Included } else { Bound::Excluded }))
}

impl QueryKind for Range {
    fn collect_required_ranges<'a>(&'a self, ranges: &mut Vec<&'a Range>) {
        ranges.push(self);
    }

    fn lower(&self, cx: &mut Context) -> Result<Plan> {
        let Some(field) = cx.field(&self.field) else { return Ok(Plan::MatchNone) };
        if (&self.lower, &self.upper) == (&Bound::Unbounded, &Bound::Unbounded) {
            return super::exists(cx, &self.field);
        }
        field.range_plan(&Bounds {
            lower: self.lower.as_ref(),
            upper: self.upper.as_ref(),
            format: self.format.as_deref(),
            zone: self.zone.as_ref(),
            relation: self.relation,
            now_ms: cx.now_ms,
        })
    }
}
