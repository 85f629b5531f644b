//! Makes dates, and has what works with them: `Duration`, `ZoneId`, `DateTimeFormatter` and the
//! constants of `ChronoUnit`, `DayOfWeek` and their like.

use sakuin_datetime::{Dialect, NANOS_PER_MILLI, NANOS_PER_SECOND, Pattern, TimeZone};

use super::Found;
use super::date_methods::{FIELDS, ISO_FIELDS, local_time, time_of_day};
use crate::date::{NANOS_PER_DAY, UNITS, Unit, checked, offset_id, out_of_range, region, zone_id};
use crate::interpreter::Machine;
use crate::{Date, Error, Object, Result, Text, Value};

pub const MONTHS: [&str; 12] = [
    "JANUARY",
    "FEBRUARY",
    "MARCH",
    "APRIL",
    "MAY",
    "JUNE",
    "JULY",
    "AUGUST",
    "SEPTEMBER",
    "OCTOBER",
    "NOVEMBER",
    "DECEMBER",
];
pub const DAYS: [&str; 7] =
    ["MONDAY", "TUESDAY", "WEDNESDAY", "THURSDAY", "FRIDAY", "SATURDAY", "SUNDAY"];
const ISO_FORMATS: &str = "ISO_INSTANT ISO_DATE ISO_LOCAL_DATE ISO_LOCAL_TIME ISO_LOCAL_DATE_TIME \
    ISO_OFFSET_DATE_TIME ISO_DATE_TIME ISO_ZONED_DATE_TIME";
const MAX_PATTERN_BYTES: usize = 256;

#[derive(Clone)]
pub struct Formatter {
    style: Style,
    /// Dates are printed in it, and parsed in it if they name none.
    zone: Option<TimeZone>,
}

#[derive(Clone)]
enum Style {
    Pattern(DatePattern),
    /// One of [`ISO_FORMATS`].
    Iso(&'static str),
}

/// A valid pattern. It is compiled at each use, because the heap counts only its text.
#[derive(Clone)]
pub struct DatePattern {
    pub source: Text,
    dialect: Dialect,
}

impl DatePattern {
    pub fn new(pattern: &str, locale: Option<&Value>) -> Result<Self> {
        if pattern.len() > MAX_PATTERN_BYTES {
            return Err(Error::illegal_argument("the date pattern is too long"));
        }
        if pattern.contains("zzzz") {
            return Err(Error::unsupported("the pattern [zzzz] is not supported by sakuin"));
        }
        let dialect = match locale.and_then(Value::as_object) {
            Some(Object::Constant("Locale", "UK")) => Dialect::Custom,
            _ => Dialect::SundayWeeks,
        };
        let pattern = Self { source: Text::new(pattern), dialect };
        pattern.compile().map(|_| pattern)
    }

    pub fn compile(&self) -> Result<Pattern> {
        sakuin_datetime::compile(&self.source, self.dialect).map_err(Error::illegal_argument)
    }
}

impl Formatter {
    fn of_pattern(pattern: &str, locale: Option<&Value>) -> Result<Self> {
        Ok(Self { style: Style::Pattern(DatePattern::new(pattern, locale)?), zone: None })
    }

    pub fn format(&self, date: &Date) -> Result<String> {
        let zone = self.zone.as_ref().filter(|_| !date.class.starts_with("Local"));
        let date = Date { zone: zone.unwrap_or(&date.zone).clone(), ..date.clone() };
        let name = match &self.style {
            Style::Pattern(pattern) => {
                return sakuin_datetime::print(&pattern.compile()?, date.nanos, &date.zone)
                    .ok_or_else(out_of_range);
            }
            Style::Iso(name) => *name,
        };
        let ((local, offset), time) = (date.local()?, date.iso_time()?);
        let offset =
            if date.class.starts_with("Local") { String::new() } else { offset_id(offset) };
        let day = local.date();
        Ok(match (name, region(&date.zone)) {
            ("ISO_INSTANT", _) => date.to("Instant")?.to_string(),
            ("ISO_DATE", _) => format!("{day}{offset}"),
            ("ISO_LOCAL_DATE", _) => day.to_string(),
            ("ISO_LOCAL_TIME", _) => time,
            ("ISO_LOCAL_DATE_TIME", _) => format!("{day}T{time}"),
            ("ISO_OFFSET_DATE_TIME", _) | (_, None) => format!("{day}T{time}{offset}"),
            (_, Some(region)) => format!("{day}T{time}{offset}[{region}]"),
        })
    }

    fn parse(&self, text: &str, class: &'static str) -> Result<Date> {
        let parsed = match &self.style {
            Style::Pattern(pattern) => {
                sakuin_datetime::parse_zoned(&pattern.compile()?, text, false).map(
                    |(local, zone)| {
                        let has_zone = zone.is_some();
                        (Date::at(local, zone.unwrap_or(TimeZone::UTC)), has_zone)
                    },
                )
            }
            Style::Iso("" | "ISO_LOCAL_TIME") if class == "LocalTime" => {
                Date::parse_iso(&format!("1970-01-01T{text}")).filter(|(_, has_zone)| !has_zone)
            }
            // The class decides which parts the text must have.
            Style::Iso("") => Date::parse_iso(text).filter(|(_, has_zone)| {
                *has_zone != class.starts_with("Local")
                    && text.contains('T') != (class == "LocalDate")
            }),
            Style::Iso(_) => Date::parse_iso(text),
        };
        let date = match (parsed, &self.zone) {
            (Some((date, false)), Some(zone)) => Date::at(date.local()?.0, zone.clone()),
            (Some((date, has_zone)), _) if has_zone || class.starts_with("Local") => date,
            _ => {
                let reason = format!("Text '{text}' could not be parsed as a {class}");
                return Err(Error::new("DateTimeParseException", reason));
            }
        };
        date.to(class)
    }
}

pub fn formatter(value: &Value) -> Result<&Formatter> {
    match value.as_object() {
        Some(Object::Formatter(formatter)) => Ok(formatter),
        _ => Err(value.cannot_be("DateTimeFormatter")),
    }
}

pub fn zone(value: &Value) -> Result<TimeZone> {
    match value.as_object() {
        Some(Object::Zone(zone)) => Ok(zone.clone()),
        _ => Err(value.cannot_be("ZoneId")),
    }
}

pub fn constant(class: &'static str, name: &str) -> Option<Value> {
    let among =
        |names: &mut dyn Iterator<Item = &'static str>| names.filter(|it| *it == name).last();
    let name = match (class, name) {
        ("ZoneOffset", "UTC") => return Some(Object::Zone(TimeZone::UTC).into()),
        ("Duration", "ZERO") => return Some(Object::Duration(0).into()),
        ("Instant", "EPOCH") => return Some(Object::Date(Date::utc(0).to(class).ok()?).into()),
        ("LocalTime", "MIN" | "MIDNIGHT" | "NOON" | "MAX") => {
            let nanos = match name {
                "NOON" => NANOS_PER_DAY / 2,
                "MAX" => NANOS_PER_DAY - 1,
                _ => 0,
            };
            return Some(Object::Date(Date::utc(nanos).to(class).ok()?).into());
        }
        ("DateTimeFormatter", "BASIC_ISO_DATE") => {
            return Some(Object::Formatter(Formatter::of_pattern("uuuuMMdd", None).ok()?).into());
        }
        ("DateTimeFormatter", _) => {
            let style = Style::Iso(among(&mut ISO_FORMATS.split(' '))?);
            return Some(Object::Formatter(Formatter { style, zone: None }).into());
        }
        ("ChronoUnit", _) => among(&mut UNITS.iter().map(|(name, _)| *name)),
        ("ChronoField", _) => among(&mut FIELDS.iter().map(|(name, _)| *name)),
        ("IsoFields", _) => among(&mut ISO_FIELDS.into_iter()),
        ("Month", _) => among(&mut MONTHS.into_iter()),
        ("DayOfWeek", _) => among(&mut DAYS.into_iter()),
        ("TextStyle", _) => among(&mut ["FULL", "SHORT"].into_iter()),
        // Names of months and days are only in English.
        ("Locale", _) => among(&mut ["ROOT", "ENGLISH", "US", "UK"].into_iter()),
        _ => None,
    };
    Some(Object::Constant(class, name?).into())
}

pub fn function(m: &mut Machine, class: &'static str, name: &str, args: &[Value]) -> Found {
    m.heap.step(100)?;
    m.heap.scan(args.iter().filter_map(|it| Some(4 * it.text().ok()?.len())).sum())?;
    let object =
        match (class, name, args) {
            ("ZoneId" | "ZoneOffset", "of", [id]) => {
                let id = id.text()?;
                // Java keeps the region `UTC` apart from the offset `Z`.
                let zone = sakuin_datetime::time_zone(if &**id == "UTC" { "Etc/UTC" } else { id });
                Object::Zone(zone.ok_or_else(|| {
                    Error::date_time(format_args!("Unknown time-zone ID: {}", &**id))
                })?)
            }
            ("ZoneId", "systemDefault", []) => Object::Zone(TimeZone::UTC),
            ("ZoneOffset", "ofHours" | "ofTotalSeconds", [count]) => {
                let seconds = count.int()?.saturating_mul(if name == "ofHours" { 3600 } else { 1 });
                Object::Zone(TimeZone::fixed(
                    jiff::tz::Offset::from_seconds(seconds).map_err(Error::date_time)?,
                ))
            }
            ("DateTimeFormatter", "ofPattern", [pattern] | [pattern, _]) => {
                Object::Formatter(Formatter::of_pattern(pattern.text()?, args.get(1))?)
            }
            ("Duration", "between", [start, end]) => {
                Object::Duration(checked(Date::of(end)?.nanos - Date::of(start)?.nanos)?)
            }
            ("Duration", "of", [count, unit]) => duration(count, Unit::of(unit)?)?,
            ("Duration", _, [count])
                if let Some(unit) = name.strip_prefix("of").and_then(Unit::named) =>
            {
                duration(count, unit)?
            }
            ("ZoneId" | "ZoneOffset" | "DateTimeFormatter" | "Duration", ..) => return Ok(None),
            _ => match new_date(m.inputs.now_ms(), class, name, args)? {
                Some(date) => Object::Date(date.to(class)?),
                None => return Ok(None),
            },
        };
    Ok(Some(object.into()))
}

fn duration(count: &Value, unit: Unit) -> Result<Object> {
    checked(i128::from(count.long()?) * unit.nanos()?).map(Object::Duration)
}

fn new_date(now_ms: i64, class: &'static str, name: &str, args: &[Value]) -> Result<Option<Date>> {
    let since_epoch =
        |count: &Value, unit: i128| checked(i128::from(count.long()?) * unit).map(Date::utc);
    Ok(Some(match (name, args) {
        ("new" | "now", []) => since_epoch(&Value::Long(now_ms), NANOS_PER_MILLI)?,
        ("new" | "ofEpochMilli", [millis]) => since_epoch(millis, NANOS_PER_MILLI)?,
        ("ofEpochSecond", [seconds]) => since_epoch(seconds, NANOS_PER_SECOND)?,
        ("ofEpochSecond", [seconds, nanos]) => {
            since_epoch(seconds, NANOS_PER_SECOND)?.plus(nanos.long()?, Unit::Nanos(1))?
        }
        ("ofEpochDay", [days]) => since_epoch(days, NANOS_PER_DAY)?,
        ("from", [date]) => Date::of(date)?.clone(),
        ("ofInstant", [instant, other]) => {
            Date { zone: zone(other)?, ..Date::of(instant)?.clone() }
        }
        ("parse", [text]) => {
            Formatter { style: Style::Iso(""), zone: None }.parse(text.text()?, class)?
        }
        ("parse", [text, with]) => formatter(with)?.parse(text.text()?, class)?,
        ("of", [_, _, ..]) if class == "LocalTime" => time_of_day(args)?,
        ("of", [day, time]) if class == "LocalDateTime" => {
            Date::of(day)?.at_time(Date::of(time)?)?
        }
        ("of", [day, time, other]) if !class.starts_with("Local") => {
            Date::at(Date::of(day)?.at_time(Date::of(time)?)?.local()?.0, zone(other)?)
        }
        ("of", [local, other]) => Date::at(Date::of(local)?.local()?.0, zone(other)?),
        ("of", [_, _, _, ..]) if class.starts_with("Local") => {
            Date::at(local_time(args)?, TimeZone::UTC)
        }
        ("of", [parts @ .., other]) if parts.len() == 7 => {
            Date::at(local_time(parts)?, zone(other)?)
        }
        _ => return Ok(None),
    }))
}

pub fn method(m: &mut Machine, of: &Object, name: &str, args: &[Value]) -> Found {
    let heap = m.heap;
    heap.step(20)?;
    Ok(Some(match (of, name, args) {
        (Object::Duration(nanos), ..) => return duration_method(*nanos, name, args),
        (Object::Zone(zone), "getId", []) => heap.text(zone_id(zone))?,
        (Object::Zone(zone), "getTotalSeconds", []) => {
            Value::Int(zone.to_fixed_offset().map_err(Error::date_time)?.seconds())
        }
        (Object::Formatter(it), "format", [date]) => heap.text(it.format(Date::of(date)?)?)?,
        (Object::Formatter(it), "withZone", [other]) => {
            Object::Formatter(Formatter { zone: Some(zone(other)?), ..it.clone() }).into()
        }
        (Object::Formatter(it), "withLocale", [locale]) => {
            let style = match &it.style {
                Style::Pattern(it) => Formatter::of_pattern(&it.source, Some(locale))?.style,
                iso => iso.clone(),
            };
            Object::Formatter(Formatter { style, zone: it.zone.clone() }).into()
        }
        (Object::Formatter(it), "parse", [text]) => {
            let text = text.text()?;
            heap.scan(8 * text.len())?;
            Object::Date(
                it.parse(text, "ZonedDateTime").or_else(|_| it.parse(text, "LocalDateTime"))?,
            )
            .into()
        }
        (Object::Constant(_, own), "name", []) => heap.text(own)?,
        (Object::Constant("ChronoUnit", own), "between", [start, end])
            if let Some(unit) = Unit::named(own) =>
        {
            Value::Long(Date::of(start)?.until(Date::of(end)?, unit)?)
        }
        (Object::Constant("Month" | "DayOfWeek", own), "getValue" | "ordinal", []) => {
            let position = |names: &[&str]| names.iter().position(|it| it == own);
            Value::count(
                position(&MONTHS).or(position(&DAYS)).unwrap_or(0)
                    + usize::from(name == "getValue"),
            )
        }
        (Object::Constant("Month" | "DayOfWeek", own), "getDisplayName", [style, _]) => {
            let is_short = matches!(style.as_object(), Some(Object::Constant(_, "SHORT")));
            let end = if is_short { 3 } else { own.len() };
            heap.text([&own[..1], &own[1..end].to_lowercase()].concat())?
        }
        _ => return Ok(None),
    }))
}

fn duration_method(nanos: i128, name: &str, args: &[Value]) -> Found {
    let length = |value: &Value| match value.as_object() {
        Some(Object::Duration(nanos)) => Ok(*nanos),
        _ => Err(value.cannot_be("Duration")),
    };
    let unit = |prefix| name.strip_prefix(prefix).and_then(Unit::named);
    let nanos = match (name, args) {
        ("getSeconds", []) => {
            return Ok(Some(Value::Long(nanos.div_euclid(NANOS_PER_SECOND) as i64)));
        }
        ("getNano", []) => return Ok(Some(Value::Int(nanos.rem_euclid(NANOS_PER_SECOND) as i32))),
        ("isNegative", []) => return Ok(Some(Value::Bool(nanos < 0))),
        ("isZero", []) => return Ok(Some(Value::Bool(nanos == 0))),
        (_, []) if let Some(unit) = unit("to") => {
            return Ok(Some(Value::Long((nanos / unit.nanos()?) as i64)));
        }
        ("abs", []) => nanos.abs(),
        ("negated", []) => -nanos,
        ("plus", [other]) => nanos + length(other)?,
        ("minus", [other]) => nanos - length(other)?,
        ("multipliedBy", [factor]) => nanos.saturating_mul(factor.long()?.into()),
        (_, [count]) if let Some(unit) = unit("plus") => {
            nanos + i128::from(count.long()?) * unit.nanos()?
        }
        (_, [count]) if let Some(unit) = unit("minus") => {
            nanos - i128::from(count.long()?) * unit.nanos()?
        }
        _ => return Ok(None),
    };
    Ok(Some(Object::Duration(checked(nanos)?).into()))
}
