//! Aggregation paths such as `filter>stats.avg`, as used in `order` and `buckets_path`: validates
//! them, and looks up the value that they refer to.

use sakuin_plan::aggs::{Measure, MetricPath};
use sakuin_script::double_text;
use serde_json::Value;

use super::format::to_f64;
use super::output::{self, AggOutput, Body, BucketRow, NamedOutput};
use super::{Level, ResultShape};
use crate::{Error, Result};

/// The index in `names` of the aggregation that `path` starts with, and the rest of the path. Names
/// may contain dots, so the longest match wins.
pub fn first_step<'n, 'p>(
    names: impl Iterator<Item = &'n str>,
    path: &'p str,
) -> Option<(usize, &'p str)> {
    let rests = names.enumerate().filter_map(|(at, name)| Some((at, path.strip_prefix(name)?)));
    let whole = rests.filter(|(_, rest)| rest.is_empty() || rest.starts_with(['>', '.', '[']));
    whole.min_by_key(|(_, rest)| rest.len())
}

/// The key in `.key`, `[key]` or `['key']`, and what follows it.
fn split_key(rest: &str) -> (Option<&str>, &str) {
    match rest.strip_prefix('[').and_then(|inside| inside.split_once(']')) {
        Some((key, after)) => (Some(key.trim_matches('\'')), after),
        None => (rest.get(1..), ""),
    }
}

/// Resolves an `order` path against the sub-aggregations in `level`.
pub(super) fn metric(mut level: &Level, whole: &str) -> Result<MetricPath> {
    let invalid = |why: &str| {
        Error::illegal_argument(format!("Invalid aggregation order path [{whole}]. {why}"))
    };
    let (mut steps, mut path) = (Vec::new(), whole);
    let measure = loop {
        let (at, rest) =
            first_step(level.nodes.iter().map(|it| &*it.name), path).ok_or_else(|| {
                invalid(&format!("The provided aggregation [{path}] does not exist."))
            })?;
        steps.push(at);
        let subtree = &level.nodes[at].definition;
        match (subtree.aggregation.shape(), split_key(rest).0) {
            (ResultShape::SingleBucket, None | Some("doc_count" | "_count")) => {
                break Measure::Count;
            }
            (ResultShape::SingleBucket, _) => (level, path) = (&subtree.children, &rest[1..]),
            (ResultShape::Metric, key) => {
                let unknown = || invalid("It must name one of the aggregation's values.");
                break subtree.aggregation.measure(key).ok_or_else(unknown)?;
            }
            _ => {
                return Err(invalid(
                    "Buckets can only be sorted on a sub-aggregator path that is built out of zero \
                     or more single-bucket aggregations within the path and a final single-bucket \
                     or a metrics aggregation at the path end.",
                ));
            }
        }
    };
    Ok(MetricPath { child: steps.remove(0), below: steps, measure })
}

/// Checks that the aggregations in a `buckets_path` exist, starting from `level`.
pub(super) fn check(level: &Level, path: &str) -> Result<()> {
    let is_pipeline = first_step(level.pipelines.iter().map(|it| &*it.name), path).is_some();
    if is_pipeline || matches!(path, "_count" | "_key" | "_bucket_count") {
        return Ok(());
    }
    let (at, rest) = first_step(level.nodes.iter().map(|it| &*it.name), path)
        .ok_or_else(|| Error::validation(format_args!("No aggregation found for path [{path}]")))?;
    let subtree = &level.nodes[at].definition;
    let rest = if rest.starts_with('[') { split_key(rest).1 } else { rest };
    match rest.get(1..).filter(|_| subtree.aggregation.shape() != ResultShape::Metric) {
        None | Some("doc_count") => Ok(()),
        Some(below) => check(&subtree.children, below),
    }
}

/// The value at `path` in a bucket: NaN if it is `null`, and `None` if a pipeline produced no
/// result there.
pub fn number(row: &BucketRow, path: &str) -> Result<Option<f64>> {
    match path {
        "_count" => return Ok(Some(row.doc_count as f64)),
        "_key" => return Ok(row.key.first().map(to_f64)),
        _ => {}
    }
    let Some((member, rest)) = member_at(&row.children, path) else { return Ok(None) };
    match (&member.output.body, split_key(rest)) {
        (Body::Bucket(row), (None | Some("doc_count"), _)) => number(row, "_count"),
        (Body::Bucket(row), _) => number(row, &rest[1..]),
        (Body::Buckets { rows, .. }, (Some("_bucket_count"), _)) => Ok(Some(rows.len() as f64)),
        (Body::Buckets { rows, .. }, (Some(key), below)) if rest.starts_with('[') => {
            let row = rows.iter().find(|row| row.name().as_deref() == Some(key));
            row.map_or(Ok(None), |row| number(row, below.get(1..).unwrap_or("_count")))
        }
        (Body::Buckets { .. }, (Some(_), _)) => Err(not_a_number(member, "Object[]")),
        (Body::Buckets { .. } | Body::Json(_), _) => Err(not_a_number(member, class_name(member))),
        (Body::None, (key, _)) => metric_value(member.name, &member.output, key).map(Some),
    }
}

pub fn member_at<'m, 'a, 'p>(
    members: &'m [NamedOutput<'a>],
    path: &'p str,
) -> Option<(&'m NamedOutput<'a>, &'p str)> {
    first_step(members.iter().map(|it| it.name), path).map(|(at, rest)| (&members[at], rest))
}

fn metric_value(name: &str, output: &AggOutput, key: Option<&str>) -> Result<f64> {
    let top = |name: &str| output::field(&output.fields, name);
    let found = match key {
        _ if output.kind == "top_metrics" => top_metric(top("top"), key),
        None => top("value"),
        Some(key) => top(key)
            .or_else(|| percentile(top("values")?, key.parse().ok()?))
            .or_else(|| top("std_deviation_bounds")?.get(key.strip_prefix("std_")?))
            .or_else(|| coordinate(output, key)),
    };
    let found = found.ok_or_else(|| {
        Error::illegal_argument(match key {
            Some(key) => format!("aggregation [{name}] has no value [{key}]"),
            None => format!(
                "buckets_path must reference either a number value or a single value numeric \
                 metric aggregation, but [{name}] contains multiple values. Please specify which \
                 to use."
            ),
        })
    })?;
    Ok(found.as_f64().unwrap_or(f64::NAN))
}

/// A metric of the first entry of a `top_metrics`. It needs no name if it is the only one.
fn top_metric<'v>(top: Option<&'v Value>, key: Option<&str>) -> Option<&'v Value> {
    let Some(metrics) = top?[0]["metrics"].as_object() else { return Some(&Value::Null) };
    match key {
        Some(key) => metrics.get(key),
        None => metrics.values().next().filter(|_| metrics.len() == 1),
    }
}

/// An edge of a `geo_bounds`, or a coordinate of a `geo_centroid`.
fn coordinate<'v>(output: &'v AggOutput, key: &str) -> Option<&'v Value> {
    let (name, pointer) = match (output.kind, key) {
        ("geo_bounds", "top") => ("bounds", "/top_left/lat"),
        ("geo_bounds", "left") => ("bounds", "/top_left/lon"),
        ("geo_bounds", "bottom") => ("bounds", "/bottom_right/lat"),
        ("geo_bounds", "right") => ("bounds", "/bottom_right/lon"),
        ("geo_centroid", "lat") => ("location", "/lat"),
        ("geo_centroid", "lon") => ("location", "/lon"),
        _ => return None,
    };
    output::field(&output.fields, name).map_or(Some(&Value::Null), |it| it.pointer(pointer))
}

fn percentile(values: &Value, key: f64) -> Option<&Value> {
    match values {
        Value::Array(listed) => listed.iter().find(|it| it["key"] == key)?.get("value"),
        keyed => keyed.get(double_text(key)),
    }
}

/// Elasticsearch's class name for a result. It appears in an error message that clients match on.
fn class_name<'m>(member: &'m NamedOutput) -> &'m str {
    match member.output.kind {
        "lterms" => "LongTerms",
        "dterms" => "DoubleTerms",
        "sterms" => "StringTerms",
        other => other,
    }
}

fn not_a_number(member: &NamedOutput, found: &str) -> Error {
    Error::illegal_argument(format!(
        "buckets_path must reference either a number value or a single value numeric metric \
         aggregation, got: [{found}] at aggregation [{}]",
        member.name
    ))
}
