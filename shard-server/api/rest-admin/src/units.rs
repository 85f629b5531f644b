//! Formats sizes and durations for people, as in `1.5kb` and `999ms`, for `_cat` and `?human`.

use std::time::Duration;

use sakuin_rest::endpoint::Reply;
use sakuin_units::{format_byte_size, format_duration};
use serde_json::{Map, Value};

/// Elasticsearch's value for a figure that it does not know.
pub(crate) const UNKNOWN: i64 = -1;

/// In milliseconds.
pub(crate) const TIME_UNITS: [(&str, u64); 5] =
    [("d", 86_400_000), ("h", 3_600_000), ("m", 60_000), ("s", 1_000), ("ms", 1)];

pub(crate) fn millis(amount: u64) -> String {
    format_duration(Duration::from_millis(amount))
}

/// Rounded to the nearest whole number.
pub(crate) fn percent(part: u64, whole: u64) -> u64 {
    (100.0 * part as f64 / whole.max(1) as f64).round() as u64
}

/// How much of a recovery is done, as a percentage and as its text. An empty one is complete.
pub(crate) fn progress(done: u64, total: u64) -> (f64, String) {
    let percent = if total == 0 { 100.0 } else { 100.0 * done as f64 / total as f64 };
    (percent, format!("{percent:.1}%"))
}

/// A JSON reply, with readable sizes and times added if `human` is set.
pub(crate) fn reply(mut body: Value, human: bool) -> Reply {
    if human {
        add_human_fields(&mut body);
    }
    Reply::json(&body)
}

/// `?human`: puts a readable `size` before each `size_in_bytes`, and likewise for times.
pub(crate) fn add_human_fields(value: &mut Value) {
    if let Value::Array(items) = value {
        items.iter_mut().for_each(add_human_fields);
    }
    let Value::Object(object) = value else { return };
    let mut annotated = Map::new();
    for (key, mut value) in std::mem::take(object) {
        add_human_fields(&mut value);
        if let (Some(stem), Some(amount)) = (key.strip_suffix("_in_bytes"), value.as_u64()) {
            annotated.insert(stem.into(), format_byte_size(amount).into());
        } else if let (Some(stem), Some(amount)) = (key.strip_suffix("_in_millis"), value.as_u64())
        {
            annotated.insert(stem.into(), millis(amount).into());
        }
        annotated.insert(key, value);
    }
    *object = annotated;
}
