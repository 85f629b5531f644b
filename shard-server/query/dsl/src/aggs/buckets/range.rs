//! The `range`, `date_range` and `geo_distance` aggregations: a bucket for each range in the
//! request.

use sakuin_limits::BUCKETS;
use sakuin_plan::SortValue;
use sakuin_plan::aggs::{AggKind, Column, Partial, Source};
use sakuin_plan::geo::Point;
use sakuin_script::double_text;
use serde_json::Value;

use crate::aggs::field::{FieldSpec, NUMBERS, ValueType};
use crate::aggs::format::{Format, to_f64};
use crate::aggs::output::{BucketRow, Layout};
use crate::aggs::parse::AggInput;
use crate::aggs::{AggOutput, Aggregation, Binder, Binding, Reducer, ResultShape};
use crate::json::{self, Object};
use crate::mapping::geo_point;
use crate::query::{choice, distance_unit};
use crate::{Error, Result};

#[derive(Debug)]
pub struct Ranges {
    field: FieldSpec,
    axis: Axis,
    ranges: Vec<RangeSpec>,
    layout: Layout,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Axis {
    Numbers,
    Dates,
    Distances { origin: Point, unit_meters: f64, is_plane: bool },
}

#[derive(Debug)]
pub struct RangeSpec {
    pub key: Option<String>,
    pub from: Option<Value>,
    pub to: Option<Value>,
}

/// Reads `ranges` and `keyed`. `finish` may read more of each range's parameters.
pub fn read_ranges(
    args: &mut Object,
    finish: impl Fn(RangeSpec, &mut Object) -> Result<RangeSpec>,
) -> Result<(Vec<RangeSpec>, Layout)> {
    let listed = args.read("ranges", json::array)?.unwrap_or_default();
    if !(1..=BUCKETS.get()).contains(&listed.len()) {
        let reason = format!("No [ranges] specified for the aggregation, or more than {BUCKETS}");
        return Err(Error::illegal_argument(reason));
    }
    let read = |range| {
        let mut args = Object::new("range", range)?;
        let (from, to) = (args.get("from").cloned(), args.get("to").cloned());
        let range = RangeSpec { key: args.text("key")?.map(Into::into), from, to };
        let range = finish(range, &mut args)?;
        args.finish().map(|()| range)
    };
    let layout =
        if args.boolean("keyed")? == Some(true) { Layout::KeyedWithoutKey } else { Layout::List };
    Ok((listed.iter().map(read).collect::<Result<_>>()?, layout))
}

impl RangeSpec {
    /// The range's `key`, or else `from-to`.
    pub fn name(&self, [from, to]: [Option<&str>; 2]) -> String {
        self.key.clone().unwrap_or_else(|| format!("{}-{}", from.unwrap_or("*"), to.unwrap_or("*")))
    }
}

impl Ranges {
    pub fn parse(args: &mut Object, input: &mut AggInput) -> Result<Self> {
        let axis = match input.kind {
            "range" => Axis::Numbers,
            "date_range" => Axis::Dates,
            _ => {
                let types = [("arc", false), ("plane", true)];
                let is_plane = choice(args, "distance_type", &types)?.unwrap_or(false);
                let unit_meters = distance_unit(args.string("unit")?.unwrap_or("m"))?;
                let origin = match args.next_of(&["center", "point", "por"]) {
                    Some((_, origin)) => origin,
                    None => args.required("origin")?,
                };
                Axis::Distances { origin: geo_point(origin)?, unit_meters, is_plane }
            }
        };
        let (ranges, layout) = read_ranges(args, |range, _| Ok(range))?;
        Ok(Self { field: FieldSpec::read(input.kind, args)?, axis, ranges, layout })
    }

    fn source(&self, binder: &Binder) -> Result<(Source, Format)> {
        let Axis::Distances { origin, unit_meters, is_plane } = self.axis else {
            let dates = &[ValueType::Date, ValueType::Integer, ValueType::Float];
            return self
                .field
                .bind(&binder.cx, if self.axis == Axis::Dates { dates } else { NUMBERS });
        };
        let (mut source, format) = self.field.bind(&binder.cx, &[ValueType::Point])?;
        if let Column::Numbers { field, .. } = source.column {
            source.column = Column::Distances { field, origin, unit_meters, is_plane };
            if let Some(SortValue::Integer(point)) = source.missing {
                let meters_to = if is_plane { Point::plane_meters_to } else { Point::meters_to };
                let meters = meters_to(origin, Point::decode(point as u64));
                source.missing = Some(SortValue::Float(meters / unit_meters));
            }
        }
        Ok((source, format))
    }

    fn ends(&self, range: &RangeSpec, format: &Format, now_ms: i64) -> Result<(f64, f64)> {
        let end = |name, given: &Option<Value>, open: f64| match (given, self.axis) {
            (None, _) => Ok(open),
            (Some(value), Axis::Dates) => format.parse(name, value, now_ms).map(|it| to_f64(&it)),
            (Some(value), _) => format.parse_bound(name, value, now_ms).map(|it| to_f64(&it)),
        };
        let least =
            if matches!(self.axis, Axis::Distances { .. }) { 0.0 } else { f64::NEG_INFINITY };
        Ok((end("from", &range.from, least)?, end("to", &range.to, f64::INFINITY)?))
    }

    fn label<'a>(&self, row: BucketRow<'a>, slot: usize, reducer: &Reducer) -> BucketRow<'a> {
        let format = &reducer.formats[0];
        let [from, to] =
            <[f64; 2]>::from(reducer.bounds[slot]).map(|end| end.is_finite().then_some(end));
        let is_distance = matches!(self.axis, Axis::Distances { .. });
        let texts = [from.filter(|from| !is_distance || *from != 0.0), to]
            .map(|end| end.map(|end| format.as_string(end).unwrap_or_else(|| double_text(end))));
        row.with("key", Some(self.ranges[slot].name(texts.each_ref().map(Option::as_deref))))
            .with("from", from)
            .with("from_as_string", from.and_then(|end| format.as_string(end)))
            .with("to", to)
            .with("to_as_string", to.and_then(|end| format.as_string(end)))
    }
}

impl Aggregation for Ranges {
    fn shape(&self) -> ResultShape {
        ResultShape::MultiBucket
    }

    fn bind(&self, binder: &mut Binder) -> Result<Binding> {
        let (source, format) = self.source(binder)?;
        let ends = self.ranges.iter().map(|range| self.ends(range, &format, binder.cx.now_ms));
        let ends = ends.collect::<Result<Vec<_>>>()?;
        // Bounds are rounded to the field's precision, so that a `float` 0.1 falls in a range from
        // 0.1.
        let stored = |end: f64| {
            SortValue::Float(if format.is_single_precision { (end as f32).into() } else { end })
        };
        let ranges = ends.iter().map(|&(from, to)| (stored(from), stored(to))).collect();
        Ok(Binding::new(AggKind::Ranges { source, ranges }, vec![format]).with_bounds(ends))
    }

    fn reduce<'a>(&'a self, partial: Partial, reducer: &Reducer<'a>) -> Result<AggOutput<'a>> {
        let mut slots: Vec<_> =
            super::fixed_buckets(partial, self.ranges.len()).into_iter().enumerate().collect();
        slots.sort_by(|(left, _), (right, _)| {
            let (left, right) = (reducer.bounds[*left], reducer.bounds[*right]);
            left.0.total_cmp(&right.0).then(left.1.total_cmp(&right.1))
        });
        let (indices, buckets): (Vec<_>, Vec<_>) = slots.into_iter().unzip();
        let kind = match self.axis {
            Axis::Numbers => "range",
            Axis::Dates => "date_range",
            Axis::Distances { .. } => "geo_distance",
        };
        let mut indices = indices.into_iter();
        reducer.multi_bucket((kind, self.layout), buckets, |row| {
            self.label(row, indices.next().unwrap_or(0), reducer)
        })
    }
}
