//! The `stats` and `extended_stats` aggregations: count, min, max, average and sum, and in the
//! extended form variance and standard deviation.

use sakuin_plan::aggs::VarianceKind::{Population, Sampling};
use sakuin_plan::aggs::{AggKind, Measure, Partial, StatsNeeded};
use serde_json::Value;

use crate::Result;
use crate::aggs::field::{FieldSpec, NUMBERS};
use crate::aggs::format::Format;
use crate::aggs::parse::AggInput;
use crate::aggs::{AggOutput, Aggregation, Binder, Binding, Reducer, ResultShape};
use crate::json::{Map, Object};

const BASIC: [(&str, Measure); 4] = [
    ("min", Measure::Min),
    ("max", Measure::Max),
    ("avg", Measure::Average),
    ("sum", Measure::Sum),
];
const EXTENDED: [(&str, Measure); 7] = [
    ("sum_of_squares", Measure::SumOfSquares),
    ("variance", Measure::Variance(Population)),
    ("variance_population", Measure::Variance(Population)),
    ("variance_sampling", Measure::Variance(Sampling)),
    ("std_deviation", Measure::Deviation(Population)),
    ("std_deviation_population", Measure::Deviation(Population)),
    ("std_deviation_sampling", Measure::Deviation(Sampling)),
];

#[derive(Debug)]
pub struct Stats {
    field: FieldSpec,
    /// Set only for `extended_stats`.
    sigma: Option<f64>,
}

impl Stats {
    pub fn parse(args: &mut Object, input: &mut AggInput) -> Result<Self> {
        Ok(Self { field: FieldSpec::read(input.kind, args)?, sigma: read_sigma(args, input)? })
    }
}

pub fn read_sigma(args: &mut Object, input: &AggInput) -> Result<Option<f64>> {
    if !input.kind.starts_with("extended") {
        return Ok(None);
    }
    Ok(input.at_least(args, ("sigma", "sigma"), 0)?.or(Some(2.0)))
}

fn bounds(sigma: f64) -> [(&'static str, Measure); 6] {
    [
        ("upper", Measure::Bound(Population, sigma)),
        ("lower", Measure::Bound(Population, -sigma)),
        ("upper_population", Measure::Bound(Population, sigma)),
        ("lower_population", Measure::Bound(Population, -sigma)),
        ("upper_sampling", Measure::Bound(Sampling, sigma)),
        ("lower_sampling", Measure::Bound(Sampling, -sigma)),
    ]
}

pub fn output<'a>(
    kind: &'static str,
    partial: &Partial,
    sigma: Option<f64>,
    format: &Format,
) -> AggOutput<'a> {
    let count = partial.measure(Measure::Count) as u64;
    let format = if count == 0 { &Format::default() } else { format };
    // The sampling variance of one value is the string "NaN". With no values, every statistic is
    // null.
    let statistic = |measure| match partial.measure(measure) {
        _ if count == 0 => Value::Null,
        number if number.is_nan() => "NaN".into(),
        number => number.into(),
    };
    let mut output = AggOutput::new(kind).with("count", count);
    for (name, measure) in BASIC {
        output = output.with_number(name, partial.measure(measure), format);
    }
    let Some(sigma) = sigma else { return output };
    for (name, measure) in EXTENDED {
        output = match statistic(measure) {
            Value::Number(_) => output.with_number(name, partial.measure(measure), format),
            other => output.with(name, other),
        };
    }
    let numbers: Map =
        bounds(sigma).into_iter().map(|(name, it)| (name.into(), statistic(it))).collect();
    let text = |(name, it): (&String, &Value)| {
        Some((name.clone(), format.as_string(it.as_f64()?)?.into()))
    };
    let texts: Map = numbers.iter().filter_map(text).collect();
    output = output.with("std_deviation_bounds", numbers);
    if texts.is_empty() { output } else { output.with("std_deviation_bounds_as_string", texts) }
}

impl Aggregation for Stats {
    fn shape(&self) -> ResultShape {
        ResultShape::Metric
    }

    fn bind(&self, binder: &mut Binder) -> Result<Binding> {
        let (source, format) = self.field.bind(&binder.cx, NUMBERS)?;
        Ok(Binding::new(AggKind::Stats(source, StatsNeeded::All), vec![format]))
    }

    fn reduce<'a>(&'a self, partial: Partial, reducer: &Reducer<'a>) -> Result<AggOutput<'a>> {
        let kind = if self.sigma.is_some() { "extended_stats" } else { "stats" };
        Ok(output(kind, &partial, self.sigma, &reducer.formats[0]))
    }

    fn measure(&self, key: Option<&str>) -> Option<Measure> {
        let find = |listed: &[(&str, Measure)], key| Some(listed.iter().find(|it| it.0 == key)?.1);
        let key = key?;
        find(&BASIC, key).or((key == "count").then_some(Measure::Count)).or_else(|| {
            let bounds = bounds(self.sigma?);
            find(&EXTENDED, key).or_else(|| find(&bounds, key.strip_prefix("std_")?))
        })
    }
}
