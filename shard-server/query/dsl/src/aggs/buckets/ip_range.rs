//! The `ip_range` aggregation: a bucket for each range of IP addresses or CIDR mask.

use sakuin_plan::SortValue;
use sakuin_plan::aggs::{AggKind, Partial};
use serde_json::Value;

use super::range::{RangeSpec, read_ranges};
use crate::Result;
use crate::aggs::field::{FieldSpec, ValueType};
use crate::aggs::output::Layout;
use crate::aggs::parse::AggInput;
use crate::aggs::{AggOutput, Aggregation, Binder, Binding, Reducer, ResultShape, reduce};
use crate::json::{self, Object};
use crate::mapping::{ip_bytes, ip_network, ip_text};

type Address = [u8; 16];

#[derive(Debug)]
pub struct IpRanges {
    field: FieldSpec,
    /// Each range with its parsed `from` and `to`, sorted by them.
    ranges: Vec<([Option<Address>; 2], RangeSpec)>,
    layout: Layout,
    is_in_histogram: bool,
}

impl IpRanges {
    pub fn parse(args: &mut Object, input: &mut AggInput) -> Result<Self> {
        let (ranges, layout) = read_ranges(args, apply_mask)?;
        let address = |name, end: &Option<Value>| {
            end.as_ref().map(|it| ip_bytes(json::string(name, it)?)).transpose()
        };
        let with_ends = |range: RangeSpec| {
            Ok(([address("from", &range.from)?, address("to", &range.to)?], range))
        };
        let mut ranges = ranges.into_iter().map(with_ends).collect::<Result<Vec<_>>>()?;
        ranges.sort_by_key(|&([from, to], _)| (from, to.is_none(), to));
        let is_in_histogram =
            input.ancestors.last().is_some_and(|kind| kind.ends_with("histogram"));
        Ok(Self { field: FieldSpec::read(input.kind, args)?, ranges, layout, is_in_histogram })
    }
}

fn apply_mask(range: RangeSpec, args: &mut Object) -> Result<RangeSpec> {
    let Some(mask) = args.string("mask")? else { return Ok(range) };
    let (first, last) = ip_network(mask)?;
    let from = (first != Address::default()).then_some(first);
    let to = u128::from_be_bytes(last).checked_add(1).map(u128::to_be_bytes);
    let [from, to] = [from, to].map(|end| end.map(|address| ip_text(address).into()));
    Ok(RangeSpec { key: range.key.or_else(|| Some(mask.to_owned())), from, to })
}

impl Aggregation for IpRanges {
    fn shape(&self) -> ResultShape {
        ResultShape::MultiBucket
    }

    fn bind(&self, binder: &mut Binder) -> Result<Binding> {
        let (source, _) = self.field.bind(&binder.cx, &[ValueType::Ip])?;
        let end = |end: Option<Address>, open| end.map_or(open, |it| SortValue::Bytes(it.into()));
        let ranges = self
            .ranges
            .iter()
            .map(|&([from, to], _)| (end(from, SortValue::Lowest), end(to, SortValue::Highest)));
        Ok(Binding::new(AggKind::Ranges { source, ranges: ranges.collect() }, Vec::new()))
    }

    fn reduce<'a>(&'a self, partial: Partial, reducer: &Reducer<'a>) -> Result<AggOutput<'a>> {
        let mut ranges = self.ranges.iter();
        // Unlike other range aggregations, this one lists no buckets under an empty histogram
        // bucket.
        let buckets = match self.is_in_histogram {
            true => reduce::buckets(partial).list,
            false => super::fixed_buckets(partial, self.ranges.len()),
        };
        reducer.multi_bucket(("ip_range", self.layout), buckets, |row| {
            let Some((ends, range)) = ranges.next() else { return row };
            let [from, to] = ends.map(|end| end.map(ip_text));
            let name = range.name([from.as_deref(), to.as_deref()]);
            row.with("key", Some(name)).with("from", from).with("to", to)
        })
    }
}
