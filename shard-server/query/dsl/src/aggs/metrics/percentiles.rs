//! The `percentiles` and `percentile_ranks` aggregations, by t-digest or HDR histogram.

use sakuin_plan::aggs::{AggKind, Measure, Partial};
use sakuin_script::double_text;
use serde_json::{Value, json};

use crate::aggs::field::{FieldSpec, NUMBERS};
use crate::aggs::format::Format;
use crate::aggs::parse::AggInput;
use crate::aggs::{AggOutput, Aggregation, Binder, Binding, Reducer, ResultShape};
use crate::json::{self, Map, Object};
use crate::{Error, Result};

const DEFAULT_PERCENTS: [f64; 7] = [1.0, 5.0, 25.0, 50.0, 75.0, 95.0, 99.0];
pub const DEFAULT_COMPRESSION: f64 = 100.0;
const MAX_COMPRESSION: f64 = 10_000.0;
const MAX_POINTS: usize = 1024;

#[derive(Debug)]
pub struct Percentiles {
    field: FieldSpec,
    points: Points,
    are_ranks: bool,
    method: Method,
}

#[derive(Debug, Clone, Copy)]
enum Method {
    Digest { compression: f64 },
    Hdr { digits: u8 },
}

/// The requested `percents` or `values`, and the `keyed` option.
#[derive(Debug)]
pub struct Points {
    points: Vec<f64>,
    keyed: bool,
}

impl Points {
    pub fn percents(args: &mut Object) -> Result<Self> {
        let read = Self::read(args, "percents", &DEFAULT_PERCENTS)?;
        match read.points.iter().find(|percent| !(0.0..=100.0).contains(*percent)) {
            Some(bad) => {
                Err(Error::x_content_parse(format!("percent must be in [0,100], got [{bad:?}]")))
            }
            None => Ok(read),
        }
    }

    fn read(args: &mut Object, key: &str, default: &[f64]) -> Result<Self> {
        let mut points = match args.take(key) {
            Some(given) => json::one_or_many(given)
                .iter()
                .map(|it| json::float(key, it))
                .collect::<Result<_>>()?,
            None => default.to_vec(),
        };
        if !(1..=MAX_POINTS).contains(&points.len()) {
            let reason =
                format!("[{key}] must not be empty or hold more than [{MAX_POINTS}] numbers");
            return Err(Error::x_content_parse(reason));
        }
        points.sort_by(f64::total_cmp);
        if let Some([twice, _]) =
            points.array_windows().find(|[left, right]| left == right).filter(|_| key == "percents")
        {
            return Err(Error::x_content_parse(format!(
                "percent [{twice:?}] has been specified twice"
            )));
        }
        Ok(Self { points, keyed: args.boolean("keyed")?.unwrap_or(true) })
    }

    pub fn output<'a>(
        &self,
        kind: &'static str,
        format: &Format,
        answer: impl Fn(f64) -> f64,
    ) -> AggOutput<'a> {
        let (mut keyed, mut listed) = (Map::new(), Vec::new());
        for &point in &self.points {
            let value = answer(point);
            let text = format.as_string(value).filter(|_| value.is_finite()).map(Value::from);
            if self.keyed {
                keyed.insert(double_text(point), value.into());
                keyed.extend(text.map(|text| (double_text(point) + "_as_string", text)));
            } else {
                listed.push(match text {
                    Some(text) => json!({"key": point, "value": value, "value_as_string": text}),
                    None => json!({"key": point, "value": value}),
                });
            }
        }
        AggOutput::new(kind)
            .with("values", if self.keyed { Value::from(keyed) } else { listed.into() })
    }
}

pub fn read_compression(args: &mut Object, input: &AggInput, least: u8) -> Result<Option<f64>> {
    // Only validated: small sets of values are always kept exactly, so the hint changes nothing.
    args.string("execution_hint")?;
    match input.at_least(args, ("compression", "compression"), least)? {
        Some(compression) if compression > MAX_COMPRESSION => Err(Error::illegal_argument(
            format!("[compression] must be at most [{MAX_COMPRESSION}]"),
        )),
        compression => Ok(compression),
    }
}

impl Percentiles {
    pub fn parse(args: &mut Object, input: &mut AggInput) -> Result<Self> {
        let are_ranks = input.kind == "percentile_ranks";
        let points =
            if are_ranks { Points::read(args, "values", &[])? } else { Points::percents(args)? };
        let method = Method::read(args, input)?;
        Ok(Self { field: FieldSpec::read(input.kind, args)?, points, are_ranks, method })
    }

    fn at(&self, point: f64) -> Measure {
        if self.are_ranks { Measure::Rank(point) } else { Measure::Percentile(point) }
    }
}

impl Method {
    fn read(args: &mut Object, input: &AggInput) -> Result<Self> {
        let (digest, hdr) = (args.read("tdigest", json::object)?, args.read("hdr", json::object)?);
        let none = Map::new();
        let (mut options, is_hdr) = match (digest, hdr) {
            (Some(_), Some(_)) => {
                return Err(Error::x_content_parse(
                    "Only one percentiles method should be declared.",
                ));
            }
            (None, Some(hdr)) => (Object::from_map("hdr", hdr), true),
            (digest, None) => (Object::from_map("tdigest", digest.unwrap_or(&none)), false),
        };
        let method = if is_hdr {
            let key = "number_of_significant_value_digits";
            let digits = options.take(key).map_or(Ok(3), |it| json::integer::<i64>(key, it))?;
            let digits =
                u8::try_from(digits).ok().filter(|digits| *digits <= 5).ok_or_else(|| {
                    Error::illegal_argument(
                        "[numberOfSignificantValueDigits] must be between 0 and 5",
                    )
                })?;
            Self::Hdr { digits }
        } else {
            let compression = read_compression(&mut options, input, 0)?;
            Self::Digest { compression: compression.unwrap_or(DEFAULT_COMPRESSION) }
        };
        options.finish().map(|()| method)
    }
}

impl Aggregation for Percentiles {
    fn shape(&self) -> ResultShape {
        ResultShape::Metric
    }

    fn bind(&self, binder: &mut Binder) -> Result<Binding> {
        let (source, format) = self.field.bind(&binder.cx, NUMBERS)?;
        let kind = match self.method {
            Method::Digest { compression } => AggKind::TDigest { source, compression },
            Method::Hdr { digits } => AggKind::HdrHistogram { source, digits },
        };
        Ok(Binding::new(kind, vec![format]))
    }

    fn reduce<'a>(&'a self, partial: Partial, reducer: &Reducer<'a>) -> Result<AggOutput<'a>> {
        let kind = match (self.method, self.are_ranks) {
            (Method::Digest { .. }, false) => "tdigest_percentiles",
            (Method::Digest { .. }, true) => "tdigest_percentile_ranks",
            (Method::Hdr { .. }, false) => "hdr_percentiles",
            (Method::Hdr { .. }, true) => "hdr_percentile_ranks",
        };
        Ok(self.points.output(kind, &reducer.formats[0], |point| partial.measure(self.at(point))))
    }

    fn measure(&self, key: Option<&str>) -> Option<Measure> {
        match (key, &self.points.points[..]) {
            (None, &[only]) => Some(self.at(only)),
            _ => key?.parse().ok().map(|point| self.at(point)),
        }
    }
}
