//! Parses the field values in an aggregation request, and formats those in its response, like
//! Elasticsearch's `DocValueFormat`.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use sakuin_plan::SortValue;
use sakuin_script::double_text;
use serde_json::Value;

use crate::date::{DateFormat, NANOS_PER_MILLI, TimeZone};
use crate::mapping::{ValueFormat, ip_bytes, ip_text, version_bytes, version_text};
use crate::{Error, Result, json};

#[derive(Debug, Clone, Default)]
pub struct Format {
    pub style: Style,
    /// Whether the field is floating-point in any of the indices searched.
    pub is_float: bool,
    /// Whether the field's values were rounded to `f32` or less when indexed.
    pub is_single_precision: bool,
    pub is_mapped: bool,
}

#[derive(Debug, Clone, Default)]
pub enum Style {
    #[default]
    Number,
    Decimal(ValueFormat),
    /// Values are milliseconds.
    Date(DateFormat, TimeZone),
    Boolean,
    Text,
    Ip,
    Version,
    Binary,
}

impl Format {
    /// Plain numbers, or numbers in a decimal pattern.
    pub fn decimal(pattern: Option<&str>) -> Result<Self> {
        let style = pattern.map(|it| ValueFormat::decimal(Some(it)).map(Style::Decimal));
        Ok(Self { style: style.transpose()?.unwrap_or_default(), ..Self::default() })
    }

    pub fn holds_bytes(&self) -> bool {
        matches!(self.style, Style::Text | Style::Ip | Style::Version | Style::Binary)
    }

    /// A number's `*_as_string` form, if it has one.
    pub fn as_string(&self, number: f64) -> Option<String> {
        match &self.style {
            Style::Decimal(decimal) => decimal.float(number),
            Style::Date(format, zone) => {
                Some(format.format(i128::from(number as i64) * NANOS_PER_MILLI, zone))
            }
            Style::Boolean => Some((number != 0.0).to_string()),
            _ => None,
        }
    }

    /// A bucket's `key`.
    pub fn key(&self, value: &SortValue) -> Value {
        match (value, &self.style) {
            (SortValue::Integer(_), _) if self.is_float => to_f64(value).into(),
            (&SortValue::Integer(integer), _) => {
                serde_json::Number::from_i128(integer).map_or(Value::Null, Value::Number)
            }
            (&SortValue::Float(number), _) => number.into(),
            (SortValue::Bytes(bytes), Style::Version) => version_text(bytes).into(),
            (SortValue::Bytes(bytes), Style::Binary) => STANDARD.encode(bytes).into(),
            (SortValue::Bytes(bytes), style) => match (style, bytes[..].try_into()) {
                (Style::Ip, Ok(address)) => ip_text(address).into(),
                _ => String::from_utf8_lossy(bytes).into(),
            },
            (SortValue::Lowest | SortValue::Highest, _) => Value::Null,
        }
    }

    pub fn key_as_string(&self, value: &SortValue) -> Option<String> {
        Some(to_f64(value)).filter(|it| !it.is_nan()).and_then(|number| self.as_string(number))
    }

    /// One part of a `composite` or `multi_terms` key, which has no `key_as_string` of its own.
    pub fn key_part(&self, value: &SortValue) -> Value {
        match (value, &self.style) {
            (&SortValue::Integer(flag), Style::Boolean) => (flag != 0).into(),
            _ => self.key_as_string(value).map_or_else(|| self.key(value), Value::from),
        }
    }

    /// Parses a value from the request, such as `missing`, so that it compares with the field's
    /// values.
    pub fn parse(&self, name: &str, value: &Value, now_ms: i64) -> Result<SortValue> {
        let text = json::text(name, value)?;
        Ok(match &self.style {
            Style::Number | Style::Decimal(_) => match text.parse::<i128>() {
                Ok(integer) if !self.is_float => SortValue::Integer(integer),
                _ => integer_or_float(json::float(name, value)?, self.is_float),
            },
            Style::Date(format, zone) => {
                let nanos = format.evaluate(&text, now_ms, zone, false)?;
                SortValue::Integer(nanos.div_euclid(NANOS_PER_MILLI))
            }
            Style::Boolean if matches!(&*text, "0" | "1") => {
                SortValue::Integer((text == "1").into())
            }
            Style::Boolean => SortValue::Integer(json::parse_boolean(&text)?.into()),
            Style::Text => SortValue::Bytes(text.into_owned().into()),
            Style::Version => SortValue::Bytes(version_bytes(&text)),
            Style::Ip => SortValue::Bytes(ip_bytes(&text)?.into()),
            Style::Binary => SortValue::Bytes(STANDARD.decode(&*text).map_err(|_| {
                Error::illegal_argument(format!("[{name}] must be Base64, but was [{text}]"))
            })?),
        })
    }

    /// Like [`Self::parse`], except that a JSON number for a date is epoch milliseconds, whatever
    /// the date format.
    pub fn parse_bound(&self, name: &str, value: &Value, now_ms: i64) -> Result<SortValue> {
        match &self.style {
            Style::Date(..) if json::is_count(value) => Self::default().parse(name, value, now_ms),
            _ => self.parse(name, value, now_ms),
        }
    }
}

fn integer_or_float(number: f64, is_float: bool) -> SortValue {
    let is_integer = !is_float && number == (number as i64) as f64;
    if is_integer { SortValue::Integer(number as i128) } else { SortValue::Float(number) }
}

/// NaN if the value is not a number.
pub fn to_f64(value: &SortValue) -> f64 {
    match *value {
        SortValue::Integer(integer) => integer as f64,
        SortValue::Float(number) => number,
        _ => f64::NAN,
    }
}

/// A bucket key as a string, for use as a name in a JSON object.
pub fn key_text(key: &Value) -> String {
    match key.as_f64().filter(|_| key.is_f64()) {
        Some(number) => double_text(number),
        None => json::display(key).into_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn floats_are_named_as_in_java() {
        let names = [0.0, 50.0, 99.9, 1e7, -12_345_678.0, 0.000_25].map(double_text);
        assert_eq!(names, ["0.0", "50.0", "99.9", "1.0E7", "-1.2345678E7", "2.5E-4"]);
    }
}
