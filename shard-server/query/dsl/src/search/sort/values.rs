//! Converts sort values to and from JSON. The `sort` values of a hit parse back exactly, as
//! `search_after` requires.

use jiff::tz::TimeZone;
use sakuin_plan::SortValue;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::date::{DateFormat, NANOS_PER_MILLI};
use crate::json::{self, writer};
use crate::mapping::{Field, FieldKind, ip_bytes, ip_text, version_bytes, version_text};
use crate::{Error, Result};

/// The type of a sort key's values across the indices searched, like Lucene's `SortField.Type`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum SortType {
    Int,
    Long,
    Unsigned,
    Float,
    Double,
    /// Integers in some indices, and floats or unsigned integers in others.
    Mixed,
    Text,
    Ip,
    Version,
}

impl SortType {
    pub fn of_type(name: &str) -> Option<Self> {
        Some(match name {
            "boolean" | "byte" | "short" | "integer" => Self::Int,
            "long" | "date" | "date_nanos" | "token_count" => Self::Long,
            "unsigned_long" => Self::Unsigned,
            "float" | "half_float" => Self::Float,
            "double" | "scaled_float" => Self::Double,
            "keyword" | "constant_keyword" | "wildcard" | "text" | "string" => Self::Text,
            "ip" => Self::Ip,
            "version" => Self::Version,
            _ => return None,
        })
    }

    pub fn of_field(field: &Field) -> Self {
        let is_number = matches!(field.kind, FieldKind::Number(_));
        Self::of_type(field.type_name).unwrap_or(if is_number { Self::Long } else { Self::Text })
    }

    /// The type that can hold both, or `None` if their values cannot be compared.
    pub fn join(self, other: Self) -> Option<Self> {
        match (self, other) {
            _ if self == other => Some(self),
            (Self::Text | Self::Ip | Self::Version, _)
            | (_, Self::Text | Self::Ip | Self::Version) => None,
            (Self::Int | Self::Long, Self::Int | Self::Long) => Some(Self::Long),
            (Self::Float | Self::Double, Self::Float | Self::Double) => Some(Self::Double),
            _ => Some(Self::Mixed),
        }
    }

    /// The lowest or highest value of this type, used to sort missing values first or last.
    pub fn missing_sentinel(self, highest: bool) -> SortValue {
        let integer =
            |min: i64, max: u64| SortValue::Integer(if highest { max.into() } else { min.into() });
        match self {
            Self::Int => integer(i32::MIN.into(), i32::MAX as u64),
            Self::Long => integer(i64::MIN, i64::MAX as u64),
            Self::Unsigned => integer(0, u64::MAX),
            Self::Float | Self::Double | Self::Mixed => {
                SortValue::Float(if highest { f64::INFINITY } else { f64::NEG_INFINITY })
            }
            Self::Text | Self::Ip | Self::Version if highest => SortValue::Highest,
            Self::Text | Self::Ip | Self::Version => SortValue::Lowest,
        }
    }
}

/// How one sort key's values are parsed and printed for one index.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SortFormat {
    sort_type: SortType,
    date: Option<DateSpec>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct DateSpec {
    format: String,
    nanos: bool,
    /// Whether hits show the date in this format, and not as a number.
    shown: bool,
}

impl DateSpec {
    fn unit(&self) -> i128 {
        if self.nanos { 1 } else { NANOS_PER_MILLI }
    }
}

/// Whether this is the sentinel for a missing date, which no date format can print.
fn is_missing_sentinel(value: i128) -> bool {
    value == i64::MIN.into() || value == i64::MAX.into()
}

impl SortFormat {
    pub(super) fn new(sort_type: SortType) -> Self {
        Self { sort_type, date: None }
    }

    pub(super) fn with_date_format(self, format: &str, nanos: bool, shown: bool) -> Result<Self> {
        if shown {
            DateFormat::new(format)?;
        }
        Ok(Self { date: Some(DateSpec { format: format.to_owned(), nanos, shown }), ..self })
    }

    pub(super) fn parse(&self, value: &Value, now_ms: i64) -> Result<SortValue> {
        let text = json::text("sort value", value)?;
        let integer = text.parse::<i128>().ok();
        if let Some(date) = self
            .date
            .as_ref()
            .filter(|_| !json::is_count(value) && !integer.is_some_and(is_missing_sentinel))
        {
            let nanos =
                DateFormat::new(&date.format)?.evaluate(&text, now_ms, &TimeZone::UTC, false);
            let parsed = nanos.map(|nanos| nanos.div_euclid(date.unit()));
            let is_plain_number = !date.shown && date.nanos;
            return integer
                .filter(|_| is_plain_number || parsed.is_err())
                .map_or(parsed, Ok)
                .map(SortValue::Integer);
        }
        let invalid = || Error::number_format(format!("For input string: \"{text}\""));
        let float = || text.parse::<f64>().ok().filter(|it| !it.is_nan()).ok_or_else(invalid);
        Ok(match (self.sort_type, integer) {
            (SortType::Text, _) => SortValue::Bytes(text.as_bytes().to_vec()),
            (SortType::Version, _) => SortValue::Bytes(version_bytes(&text)),
            (SortType::Ip, _) => SortValue::Bytes(ip_bytes(&text)?.to_vec()),
            (SortType::Float, _) => SortValue::Float((float()? as f32).into()),
            (SortType::Double, _) | (SortType::Mixed, None) => SortValue::Float(float()?),
            (_, Some(integer)) => SortValue::Integer(integer),
            (_, None) => SortValue::Integer(
                text.parse::<bool>()
                    .map_or_else(|_| float().map(|it| it as i128), |it| Ok(it.into()))?,
            ),
        })
    }
}

/// Writes the `sort` array of hits.
pub struct SortWriter(Vec<(SortType, Option<(DateFormat, i128)>)>);

impl SortWriter {
    pub fn new(formats: &[SortFormat]) -> Result<Self> {
        let compile = |format: &SortFormat| {
            let shown = format.date.as_ref().filter(|date| date.shown);
            let date = shown.map(|date| DateFormat::new(&date.format).map(|it| (it, date.unit())));
            Ok((format.sort_type, date.transpose()?))
        };
        formats.iter().map(compile).collect::<Result<_>>().map(Self)
    }

    /// Values past the request's own keys are left out.
    pub fn write(&self, values: &[SortValue], out: &mut Vec<u8>) {
        out.push(b'[');
        for (at, (value, (sort_type, date))) in values.iter().zip(&self.0).enumerate() {
            if at > 0 {
                out.push(b',');
            }
            match (value, date) {
                (&SortValue::Integer(value), Some((format, unit)))
                    if !is_missing_sentinel(value) =>
                {
                    writer::write(out, &format.format(value.saturating_mul(*unit), &TimeZone::UTC));
                }
                _ => write_plain(value, *sort_type, out),
            }
        }
        out.push(b']');
    }
}

fn write_plain(value: &SortValue, sort_type: SortType, out: &mut Vec<u8>) {
    match *value {
        SortValue::Lowest | SortValue::Highest => out.extend_from_slice(b"null"),
        // Narrower integers are quicker to print.
        SortValue::Integer(value) if let Ok(value) = i64::try_from(value) => {
            writer::write(out, &value)
        }
        SortValue::Integer(value) => writer::write(out, &value),
        SortValue::Float(f64::INFINITY) => writer::write(out, "Infinity"),
        SortValue::Float(f64::NEG_INFINITY) => writer::write(out, "-Infinity"),
        SortValue::Float(value) if sort_type == SortType::Float => {
            writer::write(out, &(value as f32))
        }
        SortValue::Float(value) => writer::write(out, &value),
        SortValue::Bytes(ref bytes) => match bytes[..].try_into() {
            _ if sort_type == SortType::Version => writer::write(out, &version_text(bytes)),
            Ok(address) if sort_type == SortType::Ip => writer::write(out, &ip_text(address)),
            _ => writer::write(out, &String::from_utf8_lossy(bytes)),
        },
    }
}
