//! Quantities written with a unit: `30s`, `512mb`.

use std::time::Duration;

use crate::{Error, Result};

const NANOS: [(&str, u128); 7] = [
    ("nanos", 1),
    ("micros", 1_000),
    ("ms", 1_000_000),
    ("s", 1_000_000_000),
    ("m", 60_000_000_000),
    ("h", 3_600_000_000_000),
    ("d", 86_400_000_000_000),
];

/// A time value of at most 292 years, so that adding it to a clock cannot overflow.
pub fn duration(name: &str, text: &str) -> Result<Duration> {
    let fail = |why: &str| {
        Error::illegal_argument(format!(
            "failed to parse setting [{name}] with value [{text}] as a time value: {why}"
        ))
    };
    let lower = text.trim().to_ascii_lowercase();
    if lower == "0" {
        return Ok(Duration::ZERO);
    }
    let (number, unit) = NANOS
        .iter()
        .find_map(|(suffix, unit)| Some((lower.strip_suffix(suffix)?.trim(), unit)))
        .filter(|_| !text.ends_with('M'))
        .ok_or_else(|| fail("unit is missing or unrecognized"))?;
    let count: u64 = number.parse().map_err(|_| match number.parse::<f64>() {
        Ok(number) if number < 0.0 => fail("negative durations are not supported"),
        Ok(_) => fail("fractional time values are not supported"),
        Err(_) => fail("unit is missing or unrecognized"),
    })?;
    Ok(Duration::from_nanos((u128::from(count) * unit).min(i64::MAX as u128) as u64))
}

/// A time value, or `None` for `-1`, which means never.
pub fn optional_duration(name: &str, text: &str) -> Result<Option<Duration>> {
    let unit = text.trim().strip_prefix("-1");
    if unit.is_some_and(|unit| unit.is_empty() || NANOS.iter().any(|(known, _)| *known == unit)) {
        return Ok(None);
    }
    duration(name, text).map(Some)
}

/// In the largest unit that fits, cut off after one decimal.
pub fn duration_text(duration: Duration) -> String {
    let nanos = duration.as_nanos();
    let Some((name, unit)) = NANOS.iter().rfind(|(_, unit)| nanos >= *unit) else {
        return "0s".to_owned();
    };
    match (nanos / unit, nanos % unit * 10 / unit) {
        (whole, 0) => format!("{whole}{name}"),
        (whole, tenths) => format!("{whole}.{tenths}{name}"),
    }
}

pub fn byte_size(name: &str, text: &str) -> Result<u64> {
    let lower = text.trim().to_ascii_lowercase();
    let (number, unit) = lower.split_at(lower.find(char::is_alphabetic).unwrap_or(lower.len()));
    let power = match unit {
        "" if number == "0" => Some(0),
        "b" => Some(0),
        _ => ["kb", "mb", "gb", "tb", "pb"]
            .iter()
            .position(|known| *known == unit || known[..1] == *unit)
            .map(|at| at as i32 + 1),
    };
    match (number.trim().parse::<f64>(), power) {
        (Ok(number), Some(power)) if number >= 0.0 => Ok((number * 1024f64.powi(power)) as u64),
        _ => Err(Error::parse(format!(
            "failed to parse setting [{name}] with value [{text}] as a size in bytes: \
             unit is missing or unrecognized"
        ))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_need_a_unit() {
        assert_eq!(duration("t", "1500ms"), Ok(Duration::from_millis(1500)));
        assert_eq!(optional_duration("t", "-1"), Ok(None));
        assert_eq!(byte_size("b", "1.5kb"), Ok(1536));
        for bad in ["5", "1.5s", "-2s", "1M", "s"] {
            assert!(duration("t", bad).is_err(), "{bad}");
        }
        assert!(byte_size("b", "12").is_err());
    }
}
