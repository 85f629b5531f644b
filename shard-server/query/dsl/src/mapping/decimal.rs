//! Formats numbers by Java's `DecimalFormat` patterns, such as `#,##0.00` and `0.#%`.

use crate::{Error, Result};

const MAX_PATTERN_LENGTH: usize = 256;

#[derive(Debug, Clone)]
pub(super) struct Decimal {
    prefix: String,
    suffix: String,
    min_whole: usize,
    min_fraction: usize,
    max_fraction: usize,
    grouping: Option<usize>,
    multiplier: f64,
}

impl Decimal {
    pub fn new(pattern: &str) -> Result<Self> {
        let is_digit = |c| matches!(c, '0' | '#' | ',' | '.');
        let (prefix, rest) = pattern.split_at(pattern.find(is_digit).unwrap_or(pattern.len()));
        let (digits, suffix) = rest.split_at(rest.find(|c| !is_digit(c)).unwrap_or(rest.len()));
        let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
        let malformed = suffix.contains(['0', '#', ';']) || fraction.contains(['.', ',']);
        if malformed || pattern.len() > MAX_PATTERN_LENGTH {
            return Err(Error::unsupported(format_args!("the number format [{pattern}]")));
        }
        Ok(Self {
            prefix: prefix.replace('\'', ""),
            suffix: suffix.replace('\'', ""),
            min_whole: whole.matches('0').count().max(usize::from(fraction.starts_with('#'))),
            min_fraction: fraction.matches('0').count(),
            max_fraction: fraction.len(),
            grouping: whole.rsplit_once(',').map(|(_, group)| group.len()).filter(|it| *it > 0),
            multiplier: if pattern.contains('%') && !pattern.contains("'%") { 100.0 } else { 1.0 },
        })
    }

    pub fn print(&self, value: f64) -> String {
        if !value.is_finite() {
            return value.to_string().replace("inf", "∞");
        }
        let rounded = format!("{:.*}", self.max_fraction, (value * self.multiplier).abs());
        let (whole, fraction) = rounded.split_once('.').unwrap_or((&rounded, ""));
        let fraction = &fraction
            [..fraction.trim_end_matches('0').len().max(self.min_fraction).min(fraction.len())];
        let width = self.min_whole.max(usize::from(fraction.is_empty()));
        let whole = format!("{:0>width$}", whole.trim_start_matches('0'));
        let mut out = format!("{}{}", if value < 0.0 { "-" } else { "" }, self.prefix);
        for (at, digit) in whole.char_indices() {
            let starts_group = self.grouping.is_some_and(|size| (whole.len() - at) % size == 0);
            out.extend((starts_group && at > 0).then_some(','));
            out.push(digit);
        }
        out.extend((!fraction.is_empty()).then_some('.'));
        out + fraction + &self.suffix
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_pad_round_and_group() {
        for (pattern, value, expected) in [
            ("Value is ##0.0", 50.0, "Value is 50.0"),
            ("#,##0.00", -1234567.891, "-1,234,567.89"),
            ("#.0", 0.25, ".2"),
            ("#.##", 0.5, "0.5"),
            ("000", 7.0, "007"),
            ("0.#%", 0.256, "25.6%"),
        ] {
            assert_eq!(Decimal::new(pattern).unwrap().print(value), expected);
        }
    }
}
