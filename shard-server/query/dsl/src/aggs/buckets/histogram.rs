//! The `histogram` aggregation: numeric buckets of a fixed width.

use sakuin_plan::SortValue;
use sakuin_plan::aggs::{AggKind, Binning, KeySource, Partial};

use super::histogram_options::HistogramOptions;
use crate::aggs::field::{FieldSpec, ValueType};
use crate::aggs::format::to_f64;
use crate::aggs::parse::AggInput;
use crate::aggs::{AggOutput, Aggregation, Binder, Binding, Reducer, ResultShape, reduce};
use crate::json::Object;
use crate::{Error, Result};

const ACCEPTED: &[ValueType] =
    &[ValueType::Integer, ValueType::Float, ValueType::Date, ValueType::Boolean, ValueType::Range];

#[derive(Debug)]
pub struct Histogram {
    field: FieldSpec,
    interval: f64,
    offset: f64,
    options: HistogramOptions,
}

pub fn read_interval(args: &mut Object) -> Result<f64> {
    let interval = args.float("interval")?.filter(|interval| *interval > 0.0);
    interval
        .ok_or_else(|| Error::illegal_argument("[interval] must be >0 for histogram aggregation"))
}

impl Histogram {
    pub fn parse(args: &mut Object, input: &mut AggInput) -> Result<Self> {
        Ok(Self {
            field: FieldSpec::read(input.kind, args)?,
            interval: read_interval(args)?,
            offset: args.float("offset")?.unwrap_or(0.0),
            options: HistogramOptions::read(args, input)?,
        })
    }

    /// The key of the bucket that holds `value`. Adding zero turns -0.0 into 0.0, as in the shards'
    /// keys.
    fn round(&self, value: f64) -> SortValue {
        let steps = ((value - self.offset) / self.interval).floor() + 0.0;
        SortValue::Float(steps * self.interval + self.offset)
    }
}

impl Aggregation for Histogram {
    fn shape(&self) -> ResultShape {
        ResultShape::Histogram
    }

    fn bind(&self, binder: &mut Binder) -> Result<Binding> {
        let (source, format) = self.field.bind(&binder.cx, ACCEPTED)?;
        let [extended, bounds] = self.options.bind(&format, binder.cx.now_ms)?;
        let binning = Binning::Histogram { interval: self.interval, offset: self.offset, bounds };
        let kind = AggKind::GroupBy { keys: vec![KeySource { source, binning }], selection: None };
        Ok(Binding::new(kind, vec![format]).with_bounds(vec![extended]))
    }

    fn reduce<'a>(&'a self, partial: Partial, reducer: &Reducer<'a>) -> Result<AggOutput<'a>> {
        let (min, max) = reducer.bounds[0];
        let ends = [
            min.is_finite().then(|| self.round(min)),
            max.is_finite().then_some(SortValue::Float(max)),
        ];
        let next = |key: &SortValue| self.round(to_f64(key) + self.interval + self.interval / 2.0);
        self.options.reduce("histogram", reduce::buckets(partial).list, ends, &next, reducer)
    }
}
