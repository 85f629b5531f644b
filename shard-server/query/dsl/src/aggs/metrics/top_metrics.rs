//! The `top_metrics` aggregation: some fields of the documents that sort first in each bucket.

use sakuin_plan::aggs::{AggKind, Measure, Partial, TopHit, TopHitsPlan};
use sakuin_plan::{Cast, SortKey, SortSource, SortValue};
use sakuin_script::double_text;
use serde_json::{Value, json};

use crate::aggs::field::{FieldSpec, TERMS};
use crate::aggs::format::Format;
use crate::aggs::parse::AggInput;
use crate::aggs::{AggOutput, Aggregation, Binder, Binding, Reducer, ResultShape};
use crate::date::NANOS_PER_MILLI;
use crate::json::{self, Map, Object};
use crate::mapping::FieldKind;
use crate::query::Context;
use crate::search::InnerHits;
use crate::{Error, Result};

const MAX_METRICS: usize = 256;

#[derive(Debug)]
pub struct TopMetrics {
    /// Only its sort is used.
    hits: InnerHits,
    size: usize,
    metrics: Vec<FieldSpec>,
}

impl TopMetrics {
    pub fn parse(args: &mut Object, input: &mut AggInput) -> Result<Self> {
        let sort = args.required("sort")?;
        let listed = json::one_or_many(args.required("metrics")?);
        if !(1..=MAX_METRICS).contains(&listed.len()) {
            let reason = format!("[metrics] must hold between 1 and {MAX_METRICS} fields");
            return Err(Error::illegal_argument(reason));
        }
        if json::one_or_many(sort).len() != 1 || sort.as_object().is_some_and(|it| it.len() != 1) {
            return Err(Error::illegal_argument("[sort] must contain exactly one sort"));
        }
        let metric = |metric| {
            let mut args = Object::new("metrics", metric)?;
            let field = FieldSpec::read("top_metrics", &mut args)?;
            args.finish().map(|()| field)
        };
        let page = json!({"sort": sort, "_source": false});
        Ok(Self {
            hits: InnerHits::read_page(&mut Object::new(input.kind, &page)?, input.parser)?,
            size: input.count(args, ("size", "size"), 1)?.unwrap_or(1) as usize,
            metrics: listed.iter().map(metric).collect::<Result<_>>()?,
        })
    }

    /// `formats` has one for each metric, and then the sort's.
    fn entry(&self, top: &TopHit, formats: &[Format]) -> Value {
        let values = &top.hit.sort[..];
        let (sort, values) = values.split_at(values.len().saturating_sub(self.metrics.len()));
        let score = SortValue::Float(top.hit.score.unwrap_or(0.0).into());
        let sort = formats.last().map(|format| show(sort.first().unwrap_or(&score), format));
        let named = self.metrics.iter().zip(values.iter().zip(formats));
        let metrics: Map = named
            .map(|(field, (value, format))| (field.name().into(), show(value, format)))
            .collect();
        json!({"sort": [sort], "metrics": metrics})
    }
}

/// A document without the sort's field has an extreme value, which no date format can print.
fn show(value: &SortValue, format: &Format) -> Value {
    match *value {
        SortValue::Float(number) if !number.is_finite() => double_text(number).into(),
        SortValue::Integer(number) if number == i64::MIN.into() || number == i64::MAX.into() => {
            format.key(value)
        }
        _ => format.key_as_string(value).map_or_else(|| format.key(value), Value::from),
    }
}

/// How a sort's values are shown. Dates are made milliseconds, as they are in other aggregations.
fn sort_format(key: Option<&mut SortKey>, cx: &Context) -> Result<Format> {
    let name = match key.map(|key| &mut key.source) {
        Some(SortSource::Number { field, cast, .. }) => {
            let is_nanos = |kind: &FieldKind| matches!(kind, FieldKind::Date(date) if date.nanos);
            if cx.field(field).is_some_and(|it| is_nanos(&it.kind)) {
                *cast = Cast::Integer { multiply: 1, divide: NANOS_PER_MILLI as i64 };
            }
            field
        }
        Some(SortSource::Bytes { field }) => field,
        _ => return Ok(Format::default()),
    };
    let args = json!({"field": name});
    let field = FieldSpec::read("top_metrics", &mut Object::new("sort", &args)?)?;
    Ok(field.bind(cx, TERMS)?.1)
}

impl Aggregation for TopMetrics {
    fn shape(&self) -> ResultShape {
        ResultShape::Metric
    }

    fn bind(&self, binder: &mut Binder) -> Result<Binding> {
        let (limit, most) = (self.size, binder.cx.settings().max_inner_result_window);
        if limit > most {
            return Err(Error::illegal_argument(format!(
                "[top_metrics.size] must not be more than [{most}] but was [{limit}]. This limit \
                 can be set by changing the [index.max_inner_result_window] index level setting."
            )));
        }
        binder.cx.extras = Default::default();
        let (mut sort, _) = self.hits.bind_page(&binder.search.query.plan, &mut binder.cx)?;
        let bound = self.metrics.iter().map(|field| field.bind(&binder.cx, TERMS));
        let (metrics, mut formats): (Vec<_>, Vec<_>) = bound.collect::<Result<_>>()?;
        formats.push(sort_format(sort.first_mut(), &binder.cx)?);
        let plan = TopHitsPlan { sort, limit, track_scores: false, fetch: None, metrics };
        Ok(Binding::new(AggKind::TopHits(plan), formats))
    }

    fn reduce<'a>(&'a self, partial: Partial, reducer: &Reducer<'a>) -> Result<AggOutput<'a>> {
        let hits = if let Partial::TopHits(top) = partial { top.hits } else { Vec::new() };
        let top: Vec<_> = hits.iter().map(|hit| self.entry(hit, &reducer.formats)).collect();
        Ok(AggOutput::new("top_metrics").with("top", top))
    }

    fn measure(&self, key: Option<&str>) -> Option<Measure> {
        let is_named =
            |field: &FieldSpec| key.map_or(self.metrics.len() == 1, |it| it == field.name());
        self.metrics.iter().position(is_named).map(Measure::TopMetric)
    }
}
