//! Parses and formats time values and byte sizes in Elasticsearch's units: `30s`, `512mb`.
//!
//! Each parser takes the name of the setting, for its error message, and then the text.

mod distance;

pub use distance::{great_circle_meters, parse_meters, plane_meters, unit_meters};

use std::time::Duration;

/// Each unit of time, in nanoseconds.
const NANOS: [(&str, u128); 7] = [
    ("nanos", 1),
    ("micros", 1_000),
    ("ms", 1_000_000),
    ("s", 1_000_000_000),
    ("m", 60_000_000_000),
    ("h", 3_600_000_000_000),
    ("d", 86_400_000_000_000),
];

/// Each unit of size, in bytes.
pub const BYTE_UNITS: [(&str, u64); 6] =
    [("b", 1), ("kb", 1 << 10), ("mb", 1 << 20), ("gb", 1 << 30), ("tb", 1 << 40), ("pb", 1 << 50)];

/// A value that could not be parsed. The messages are Elasticsearch's.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ParseError {
    #[error("failed to parse setting [{name}] with value [{text}] as a time value: {problem}")]
    Duration { name: String, text: String, problem: DurationProblem },
    #[error(
        "failed to parse setting [{name}] with value [{text}] as a size in bytes: \
         unit is missing or unrecognized"
    )]
    ByteSize { name: String, text: String },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DurationProblem {
    #[error("unit is missing or unrecognized")]
    UnknownUnit,
    #[error("negative durations are not supported")]
    Negative,
    #[error("fractional time values are not supported")]
    Fractional,
}

/// A time value, capped at 292 years so that adding it to a clock cannot overflow.
pub fn parse_duration(name: &str, text: &str) -> Result<Duration, ParseError> {
    let fail = |problem| ParseError::Duration { name: name.into(), text: text.into(), problem };
    let lower = text.trim().to_ascii_lowercase();
    if lower == "0" {
        return Ok(Duration::ZERO);
    }
    let (number, unit) = NANOS
        .iter()
        .find_map(|(suffix, unit)| Some((lower.strip_suffix(suffix)?.trim(), unit)))
        .filter(|_| !text.ends_with('M'))
        .ok_or_else(|| fail(DurationProblem::UnknownUnit))?;
    let count: u64 = number.parse().map_err(|_| match number.parse::<f64>() {
        Ok(number) if number < 0.0 => fail(DurationProblem::Negative),
        Ok(_) => fail(DurationProblem::Fractional),
        Err(_) => fail(DurationProblem::UnknownUnit),
    })?;
    Ok(Duration::from_nanos((u128::from(count) * unit).min(i64::MAX as u128) as u64))
}

/// A time value, or `None` for `-1`, which means never.
pub fn parse_optional_duration(name: &str, text: &str) -> Result<Option<Duration>, ParseError> {
    let unit = text.trim().strip_prefix("-1");
    if unit.is_some_and(|unit| unit.is_empty() || NANOS.iter().any(|(known, _)| *known == unit)) {
        return Ok(None);
    }
    parse_duration(name, text).map(Some)
}

/// A size such as `1.5kb`. `k` may stand for `kb`, and only `0` needs no unit.
pub fn parse_byte_size(name: &str, text: &str) -> Result<u64, ParseError> {
    let lower = text.trim().to_ascii_lowercase();
    let (number, unit) = lower.split_at(lower.find(char::is_alphabetic).unwrap_or(lower.len()));
    let scale = match unit {
        "" if number == "0" => Some(1),
        _ => BYTE_UNITS
            .into_iter()
            .find_map(|(known, scale)| (known == unit || known[..1] == *unit).then_some(scale)),
    };
    match (number.trim().parse::<f64>(), scale) {
        (Ok(number), Some(scale)) if number >= 0.0 => Ok((number * scale as f64) as u64),
        _ => Err(ParseError::ByteSize { name: name.into(), text: text.into() }),
    }
}

/// In the largest unit that fits, truncated to one decimal: `1.5m`.
pub fn format_duration(duration: Duration) -> String {
    in_largest_unit(duration.as_nanos(), NANOS).unwrap_or_else(|| "0s".into())
}

/// In the largest unit that fits, truncated to one decimal: `1.5kb`.
pub fn format_byte_size(bytes: u64) -> String {
    let units = BYTE_UNITS.map(|(name, scale)| (name, scale.into()));
    in_largest_unit(bytes.into(), units).unwrap_or_else(|| "0b".into())
}

/// With the units that Kubernetes users expect, for conditions and events: `1.5 GiB`.
pub fn format_iec_bytes(bytes: u64) -> String {
    let units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
    match bytes.max(1).ilog(1024) {
        0 => format!("{bytes} B"),
        power => {
            format!("{:.1} {}", bytes as f64 / 1024_f64.powi(power as i32), units[power as usize])
        }
    }
}

fn in_largest_unit<const N: usize>(amount: u128, units: [(&str, u128); N]) -> Option<String> {
    let (name, scale) = units.into_iter().rfind(|(_, scale)| amount >= *scale)?;
    Some(match (amount / scale, amount % scale * 10 / scale) {
        (whole, 0) => format!("{whole}{name}"),
        (whole, tenths) => format!("{whole}.{tenths}{name}"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_need_a_unit() {
        assert_eq!(parse_duration("t", "1500ms"), Ok(Duration::from_millis(1500)));
        assert_eq!(parse_optional_duration("t", "-1"), Ok(None));
        assert_eq!(parse_byte_size("b", "1.5kb"), Ok(1536));
        for bad in ["5", "1.5s", "-2s", "1M", "s"] {
            assert!(parse_duration("t", bad).is_err(), "{bad}");
        }
        assert!(parse_byte_size("b", "12").is_err());
    }

    #[test]
    fn amounts_take_the_largest_unit_that_fits() {
        assert_eq!(
            [0, 1023, 1024, 1_600, 5 << 30].map(format_byte_size),
            ["0b", "1023b", "1kb", "1.5kb", "5gb"]
        );
        let durations = [0, 999, 90_000].map(Duration::from_millis);
        assert_eq!(durations.map(format_duration), ["0s", "999ms", "1.5m"]);
    }
}
