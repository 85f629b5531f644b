//! Sizes and times, written for people.

use std::time::Duration;

use sakuin_dsl::json::duration_text;
use serde_json::{Map, Value};

pub(crate) const BYTE_UNITS: [(&str, u64); 6] =
    [("pb", 1 << 50), ("tb", 1 << 40), ("gb", 1 << 30), ("mb", 1 << 20), ("kb", 1 << 10), ("b", 1)];

/// In milliseconds.
pub(crate) const TIME_UNITS: [(&str, u64); 5] =
    [("d", 86_400_000), ("h", 3_600_000), ("m", 60_000), ("s", 1_000), ("ms", 1)];

/// In the largest unit that fits, cut off after one decimal.
pub(crate) fn bytes(amount: u64) -> String {
    let (name, size) = BYTE_UNITS.into_iter().find(|(_, size)| amount >= *size).unwrap_or(("b", 1));
    match (amount / size, amount % size * 10 / size) {
        (whole, 0) => format!("{whole}{name}"),
        (whole, tenths) => format!("{whole}.{tenths}{name}"),
    }
}

pub(crate) fn millis(amount: u64) -> String {
    duration_text(Duration::from_millis(amount))
}

/// `?human`: puts a readable `size` before each `size_in_bytes`, and likewise for times.
pub(crate) fn add_readable(value: &mut Value) {
    if let Value::Array(items) = value {
        items.iter_mut().for_each(add_readable);
    }
    let Value::Object(object) = value else { return };
    let mut annotated = Map::new();
    for (key, mut value) in std::mem::take(object) {
        add_readable(&mut value);
        if let (Some(stem), Some(amount)) = (key.strip_suffix("_in_bytes"), value.as_u64()) {
            annotated.insert(stem.into(), bytes(amount).into());
        } else if let (Some(stem), Some(amount)) = (key.strip_suffix("_in_millis"), value.as_u64())
        {
            annotated.insert(stem.into(), millis(amount).into());
        }
        annotated.insert(key, value);
    }
    *object = annotated;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amounts_take_the_largest_unit_that_fits() {
        assert_eq!(
            [0, 1023, 1024, 1_600, 5 << 30].map(bytes),
            ["0b", "1023b", "1kb", "1.5kb", "5gb"]
        );
        assert_eq!([0, 999, 90_000].map(millis), ["0s", "999ms", "1.5m"]);
    }
}
