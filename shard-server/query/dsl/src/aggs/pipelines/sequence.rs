//! The `derivative`, `serial_diff` and `cumulative_sum` pipeline aggregations, which compute a
//! value for each bucket of a histogram from it and the buckets before it.

use sakuin_plan::aggs::{CalendarUnit, Period};

use super::{GapPolicy, ParentPipeline, read_path};
use crate::Result;
use crate::aggs::buckets::calendar_unit;
use crate::aggs::format::{Format, to_f64};
use crate::aggs::output::{AggOutput, BucketRow, NamedOutput};
use crate::aggs::parse::AggInput;
use crate::json::Object;

/// The average year of the Gregorian calendar.
const YEAR_MILLIS: f64 = 31_556_952_000.0;

#[derive(Debug)]
pub struct Sequence {
    path: String,
    gaps: GapPolicy,
    format: Format,
    operation: Operation,
}

#[derive(Debug, Clone, Copy)]
enum Operation {
    Derivative { unit_millis: Option<f64> },
    Difference { lag: usize },
    Sum,
}

impl Sequence {
    pub fn parse(args: &mut Object, input: &mut AggInput) -> Result<Self> {
        let operation = match input.kind {
            "derivative" => Operation::Derivative {
                unit_millis: args.string("unit")?.map(unit_millis).transpose()?,
            },
            "serial_diff" => Operation::Difference {
                lag: input.count(args, ("lag", "lag"), 1)?.unwrap_or(1) as usize,
            },
            _ => Operation::Sum,
        };
        let gaps = if let Operation::Sum = operation {
            GapPolicy::InsertZeros
        } else {
            GapPolicy::read(args)?
        };
        Ok(Self {
            path: read_path(args)?,
            gaps,
            format: Format::decimal(args.string("format")?)?,
            operation,
        })
    }
}

fn unit_millis(unit: &str) -> Result<f64> {
    Ok(match calendar_unit(unit) {
        Some(CalendarUnit::Year) => YEAR_MILLIS,
        Some(CalendarUnit::Quarter) => YEAR_MILLIS / 4.0,
        Some(CalendarUnit::Month) => YEAR_MILLIS / 12.0,
        Some(shorter) => Period::Calendar(shorter).millis() as f64,
        None => sakuin_units::parse_duration("unit", unit)?.as_millis() as f64,
    })
}

impl ParentPipeline for Sequence {
    fn kind(&self) -> &'static str {
        match self.operation {
            Operation::Derivative { .. } => "derivative",
            Operation::Difference { .. } => "serial_diff",
            Operation::Sum => "cumulative_sum",
        }
    }

    fn paths(&self) -> Vec<&str> {
        vec![&self.path]
    }

    fn needs_histogram(&self) -> bool {
        true
    }

    fn apply<'a>(
        &self,
        rows: &mut Vec<BucketRow<'a>>,
        named: &dyn Fn(AggOutput<'a>) -> NamedOutput<'a>,
    ) -> Result<()> {
        let values =
            rows.iter().map(|row| self.gaps.value(row, &self.path)).collect::<Result<Vec<_>>>()?;
        let keys: Vec<_> =
            rows.iter().map(|row| row.key.first().map_or(f64::NAN, to_f64)).collect();
        let change = |at: usize, lag| Some(values[at]? - values[at.checked_sub(lag)?]?);
        let result = |kind, value| AggOutput::new(kind).with_number("value", value, &self.format);
        let mut sum = 0.0;
        for (at, row) in rows.iter_mut().enumerate() {
            let output = match self.operation {
                Operation::Derivative { unit_millis } => change(at, 1).map(|change| {
                    let output = result("derivative", change);
                    let Some(unit) = unit_millis else { return output };
                    let units = (keys[at] - keys[at - 1]) / unit;
                    output.with_number("normalized_value", change / units, &self.format)
                }),
                Operation::Difference { lag } => {
                    change(at, lag).filter(|it| !it.is_nan()).map(|it| result("simple_value", it))
                }
                Operation::Sum => {
                    sum += values[at].unwrap_or(0.0);
                    Some(result("simple_value", sum))
                }
            };
            row.children.extend(output.map(named));
        }
        Ok(())
    }
}
