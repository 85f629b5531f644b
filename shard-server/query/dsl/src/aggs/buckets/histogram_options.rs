//! The options that `histogram` and `date_histogram` share: `extended_bounds`, `hard_bounds`,
//! `min_doc_count`, `order` and `keyed`. Also fills the gaps in a histogram with empty buckets.

use sakuin_plan::SortValue;
use sakuin_plan::aggs::{Bucket, Order};
use serde_json::Value;
use smallvec::smallvec;

use super::order;
use crate::aggs::format::{Format, to_f64};
use crate::aggs::output::{BucketRow, Layout};
use crate::aggs::parse::AggInput;
use crate::aggs::{AggOutput, Reducer};
use crate::json::Object;
use crate::{Error, Result};

#[derive(Debug)]
pub struct HistogramOptions {
    pub extended_bounds: Bounds,
    pub hard_bounds: Bounds,
    min_doc_count: u64,
    order: Vec<Order>,
    layout: Layout,
}

#[derive(Debug, Default)]
pub struct Bounds {
    min: Option<Value>,
    max: Option<Value>,
}

impl Bounds {
    fn parse(name: &str, value: &Value) -> Result<Self> {
        let mut args = Object::new(name, value)?;
        let bounds = Self { min: args.get("min").cloned(), max: args.get("max").cloned() };
        args.finish().map(|()| bounds)
    }

    /// Returns `min` and `max`. One that is not given is infinite.
    pub fn bind(&self, format: &Format, now_ms: i64) -> Result<(f64, f64)> {
        let end = |name, given: &Option<Value>, open: f64| match given {
            Some(value) => format.parse_bound(name, value, now_ms).map(|it| to_f64(&it)),
            None => Ok(open),
        };
        let (min, max) =
            (end("min", &self.min, f64::NEG_INFINITY)?, end("max", &self.max, f64::INFINITY)?);
        if min > max {
            let reason = format!("max bound [{max:?}] must be greater than min bound [{min:?}]");
            return Err(Error::illegal_argument(reason));
        }
        Ok((min, max))
    }
}

impl HistogramOptions {
    pub fn read(args: &mut Object, input: &AggInput) -> Result<Self> {
        Ok(Self {
            extended_bounds: args.read("extended_bounds", Bounds::parse)?.unwrap_or_default(),
            hard_bounds: args.read("hard_bounds", Bounds::parse)?.unwrap_or_default(),
            min_doc_count: input.count(args, ("min_doc_count", "minDocCount"), 0)?.unwrap_or(0),
            order: order::read(args, input)?,
            layout: if args.boolean("keyed")? == Some(true) { Layout::Keyed } else { Layout::List },
        })
    }

    /// Returns the extended bounds and the hard bounds, in that order.
    pub fn bind(&self, format: &Format, now_ms: i64) -> Result<[(f64, f64); 2]> {
        let extended = self.extended_bounds.bind(format, now_ms)?;
        let hard = self.hard_bounds.bind(format, now_ms)?;
        let is_outside = |end: f64| end.is_finite() && !(hard.0..=hard.1).contains(&end);
        if is_outside(extended.0) || is_outside(extended.1) {
            return Err(Error::illegal_argument("Extended bounds have to be inside hard bounds"));
        }
        Ok([extended, hard])
    }

    /// `extend_to` holds the keys of the extended bounds, and `next` gives the key after a key.
    pub fn reduce<'a>(
        &self,
        kind: &'static str,
        mut buckets: Vec<Bucket>,
        extend_to: [Option<SortValue>; 2],
        next: &dyn Fn(&SortValue) -> SortValue,
        reducer: &Reducer<'a>,
    ) -> Result<AggOutput<'a>> {
        buckets.retain(|bucket| bucket.doc_count >= self.min_doc_count);
        if self.min_doc_count == 0 {
            buckets = fill_gaps(buckets, extend_to, next, reducer)?;
        }
        if !self.order.is_empty() {
            buckets = order::first(buckets, &self.order, usize::MAX);
        }
        reducer.multi_bucket((kind, self.layout), buckets, |row| with_key(row, &reducer.formats[0]))
    }
}

pub fn with_key<'a>(row: BucketRow<'a>, format: &Format) -> BucketRow<'a> {
    let text = row.key.first().and_then(|key| format.key_as_string(key));
    let key = row.key.first().map(|key| Format::default().key(key));
    row.with("key_as_string", text).with("key", key)
}

/// Adds empty buckets between the given ones, and outwards to the extended bounds.
pub fn fill_gaps(
    buckets: Vec<Bucket>,
    [first, last]: [Option<SortValue>; 2],
    next: &dyn Fn(&SortValue) -> SortValue,
    reducer: &Reducer,
) -> Result<Vec<Bucket>> {
    let mut filled = Vec::with_capacity(buckets.len());
    let pad = |filled: &mut Vec<Bucket>,
               from: Option<SortValue>,
               is_wanted: &dyn Fn(&SortValue) -> bool| {
        let keys = std::iter::successors(from, |key| Some(next(key))).take_while(is_wanted);
        keys.into_iter().try_for_each(|key| {
            filled.push(Bucket::new(smallvec![key], 0));
            reducer.check_bucket_limit(filled.len())
        })
    };
    let mut expected = first;
    for bucket in buckets {
        let Some(key) = bucket.key.first() else { continue };
        pad(&mut filled, expected, &|empty| empty < key)?;
        expected = Some(next(key));
        filled.push(bucket);
    }
    pad(&mut filled, expected, &|empty| last.as_ref().is_some_and(|last| empty <= last))?;
    Ok(filled)
}
