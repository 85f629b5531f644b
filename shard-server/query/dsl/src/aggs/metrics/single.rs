//! Single-value metric aggregations: `min`, `max`, `sum`, `avg`, `value_count` and
//! `median_absolute_deviation`.

use sakuin_plan::aggs::{AggKind, Measure, Partial, StatsNeeded};

use super::percentiles::read_compression;
use crate::Result;
use crate::aggs::field::{ANY, FieldSpec, NUMBERS};
use crate::aggs::parse::AggInput;
use crate::aggs::{AggOutput, Aggregation, Binder, Binding, Reducer, ResultShape};

const KINDS: [(&str, Measure); 6] = [
    ("min", Measure::Min),
    ("max", Measure::Max),
    ("sum", Measure::Sum),
    ("avg", Measure::Average),
    ("value_count", Measure::Count),
    ("median_absolute_deviation", Measure::MedianDeviation),
];
const DEVIATION_COMPRESSION: f64 = 1000.0;

#[derive(Debug)]
pub struct SingleValue {
    kind: &'static str,
    measure: Measure,
    field: FieldSpec,
    compression: Option<f64>,
}

impl SingleValue {
    pub fn parse(input: &mut AggInput) -> Result<Option<Self>> {
        let Some(&(kind, measure)) = KINDS.iter().find(|(kind, _)| *kind == input.kind) else {
            return Ok(None);
        };
        input.read(|args, input| {
            let compression = match measure {
                Measure::MedianDeviation => read_compression(args, input, 1)?,
                _ => None,
            };
            Ok(Some(Self { kind, measure, field: FieldSpec::read(kind, args)?, compression }))
        })
    }
}

impl Aggregation for SingleValue {
    fn shape(&self) -> ResultShape {
        ResultShape::Metric
    }

    fn bind(&self, binder: &mut Binder) -> Result<Binding> {
        let accepted = if self.measure == Measure::Count { ANY } else { NUMBERS };
        let (source, format) = self.field.bind(&binder.cx, accepted)?;
        let kind = match self.measure {
            Measure::Count => AggKind::Stats(source, StatsNeeded::Count),
            Measure::Min | Measure::Max => AggKind::Stats(source, StatsNeeded::MinMax),
            Measure::MedianDeviation => AggKind::TDigest {
                source,
                compression: self.compression.unwrap_or(DEVIATION_COMPRESSION),
            },
            _ => AggKind::Stats(source, StatsNeeded::Sum),
        };
        Ok(Binding::new(kind, vec![format]))
    }

    fn reduce<'a>(&'a self, partial: Partial, reducer: &Reducer<'a>) -> Result<AggOutput<'a>> {
        let (output, value) = (AggOutput::new(self.kind), partial.measure(self.measure));
        Ok(match self.measure {
            Measure::Count => output.with("value", value as u64),
            _ => output.with_number("value", value, &reducer.formats[0]),
        })
    }

    fn measure(&self, key: Option<&str>) -> Option<Measure> {
        super::single_value_measure(self.measure, key)
    }
}
