//! The methods of `ZonedDateTime`, `Instant`, `LocalDate` and Java's other dates.

use jiff::civil::DateTime;
use sakuin_datetime::{NANOS_PER_SECOND, TimeZone, since_epoch};

use super::date_statics::{DAYS, MONTHS, formatter, zone};
use super::{Found, calendar};
use crate::date::{NANOS_PER_DAY, Unit, checked};
use crate::interpreter::Machine;
use crate::{Date, Error, Object, Result, Value};

/// Each `ChronoField`, and the names that its getters and its `with` method end in. Elasticsearch
/// keeps Joda's names too.
pub const FIELDS: [(&str, &[&str]); 17] = [
    ("YEAR", &["Year", "YearOfEra"]),
    ("MONTH_OF_YEAR", &["MonthValue", "MonthOfYear", "Month"]),
    ("DAY_OF_MONTH", &["DayOfMonth"]),
    ("DAY_OF_YEAR", &["DayOfYear"]),
    ("DAY_OF_WEEK", &[]),
    ("HOUR_OF_DAY", &["Hour", "HourOfDay"]),
    ("MINUTE_OF_HOUR", &["Minute", "MinuteOfHour"]),
    ("SECOND_OF_MINUTE", &["Second", "SecondOfMinute"]),
    ("MILLI_OF_SECOND", &["MillisOfSecond"]),
    ("NANO_OF_SECOND", &["Nano"]),
    ("MINUTE_OF_DAY", &["MinuteOfDay"]),
    ("SECOND_OF_DAY", &["SecondOfDay"]),
    ("MILLI_OF_DAY", &["MillisOfDay"]),
    ("ALIGNED_WEEK_OF_YEAR", &[]),
    ("WEEK_OF_WEEK_BASED_YEAR", &["WeekOfWeekyear"]),
    ("EPOCH_DAY", &[]),
    ("INSTANT_SECONDS", &[]),
];

pub const ISO_FIELDS: [&str; 3] = ["WEEK_OF_WEEK_BASED_YEAR", "WEEK_BASED_YEAR", "QUARTER_OF_YEAR"];

pub fn field_named(suffix: &str) -> Option<&'static str> {
    FIELDS.iter().find(|(_, names)| names.contains(&suffix)).map(|(field, _)| *field)
}

pub fn field_of(value: &Value) -> Result<&'static str> {
    match value.as_object() {
        Some(Object::Constant("ChronoField" | "IsoFields", name)) => Ok(name),
        _ => Err(value.cannot_be("ChronoField")),
    }
}

/// Reads a `ChronoField` from a local time.
pub type LocalField = fn(DateTime) -> i64;

/// `None` for `INSTANT_SECONDS`, which depends on the offset too.
pub fn local_field(field: &str) -> Option<LocalField> {
    fn millis_of_day(local: DateTime) -> i64 {
        local.time().duration_since(jiff::civil::Time::MIN).as_millis() as i64
    }
    Some(match field {
        "YEAR" => |it| it.year().into(),
        "MONTH_OF_YEAR" => |it| it.month().into(),
        "DAY_OF_MONTH" => |it| it.day().into(),
        "DAY_OF_YEAR" => |it| it.day_of_year().into(),
        "DAY_OF_WEEK" => |it| it.weekday().to_monday_one_offset().into(),
        "HOUR_OF_DAY" => |it| it.hour().into(),
        "MINUTE_OF_HOUR" => |it| it.minute().into(),
        "SECOND_OF_MINUTE" => |it| it.second().into(),
        "MILLI_OF_SECOND" => |it| it.millisecond().into(),
        "NANO_OF_SECOND" => |it| it.subsec_nanosecond().into(),
        "MINUTE_OF_DAY" => |it| millis_of_day(it) / 60_000,
        "SECOND_OF_DAY" => |it| millis_of_day(it) / 1000,
        "MILLI_OF_DAY" => millis_of_day,
        "ALIGNED_WEEK_OF_YEAR" => |it| (i64::from(it.day_of_year()) + 6) / 7,
        "WEEK_OF_WEEK_BASED_YEAR" => |it| it.iso_week_date().week().into(),
        "WEEK_BASED_YEAR" => |it| it.iso_week_date().year().into(),
        "QUARTER_OF_YEAR" => |it| (i64::from(it.month()) + 2) / 3,
        "EPOCH_DAY" => |it| since_epoch(it).div_euclid(NANOS_PER_DAY) as i64,
        _ => return None,
    })
}

pub fn get(date: &Date, field: &str) -> Result<i64> {
    let (local, seconds) = (date.local()?.0, date.nanos.div_euclid(NANOS_PER_SECOND) as i64);
    Ok(local_field(field).map_or(seconds, |read| read(local)))
}

pub fn with(date: &Date, field: &str, value: i64) -> Result<Option<Date>> {
    let (range, unit) = match field {
        "YEAR" => (-9999..=9999, "YEARS"),
        "MONTH_OF_YEAR" => (1..=12, "MONTHS"),
        "DAY_OF_MONTH" => (1..=date.local()?.0.days_in_month().into(), "DAYS"),
        "DAY_OF_YEAR" => (1..=date.local()?.0.days_in_year().into(), "DAYS"),
        "DAY_OF_WEEK" => (1..=7, "DAYS"),
        "HOUR_OF_DAY" => (0..=23, "HOURS"),
        "MINUTE_OF_HOUR" => (0..=59, "MINUTES"),
        "SECOND_OF_MINUTE" => (0..=59, "SECONDS"),
        "NANO_OF_SECOND" => (0..=999_999_999, "NANOS"),
        _ => return Ok(None),
    };
    let Some(unit) = Unit::named(unit).filter(|_| range.contains(&value)) else {
        return Err(Error::date_time(format_args!("Invalid value for {field}: {value}")));
    };
    // Moving the local time keeps the other fields, even across a change of offset.
    let moved = date.to("LocalDateTime")?.plus(value - get(date, field)?, unit)?;
    date.with_local(moved.local()?.0).map(Some)
}

pub fn method(m: &mut Machine, date: &Date, name: &str, args: &[Value]) -> Found {
    m.heap.step(20)?;
    let order = |other| Result::<_>::Ok(date.nanos.cmp(&Date::of(other)?.nanos));
    Ok(Some(match (name, args) {
        ("toEpochMilli" | "getMillis" | "getTime", []) => Value::Long(date.millis()),
        ("toEpochSecond" | "getEpochSecond", []) => Value::Long(date.millis().div_euclid(1000)),
        ("toEpochSecond", [offset]) => {
            Value::Long(Date::at(date.local()?.0, zone(offset)?).millis().div_euclid(1000))
        }
        ("toEpochDay", []) => Value::Long(get(date, "EPOCH_DAY")?),
        ("getMonth", []) => {
            Object::Constant("Month", MONTHS[get(date, "MONTH_OF_YEAR")? as usize - 1]).into()
        }
        ("getDayOfWeek" | "getDayOfWeekEnum", []) => {
            Object::Constant("DayOfWeek", DAYS[get(date, "DAY_OF_WEEK")? as usize - 1]).into()
        }
        (_, []) if let Some(field) = name.strip_prefix("get").and_then(field_named) => {
            Value::narrowest(get(date, field)?)
        }
        ("get", [field]) => Value::narrowest(get(date, field_of(field)?)?),
        ("getLong", [field]) => Value::Long(get(date, field_of(field)?)?),
        ("lengthOfMonth", []) => Value::Int(date.local()?.0.days_in_month().into()),
        ("lengthOfYear", []) => Value::Int(date.local()?.0.days_in_year().into()),
        ("isLeapYear", []) => Value::Bool(date.local()?.0.in_leap_year()),
        ("isBefore" | "before", [other]) => Value::Bool(order(other)?.is_lt()),
        ("isAfter" | "after", [other]) => Value::Bool(order(other)?.is_gt()),
        ("isEqual", [other]) => Value::Bool(order(other)?.is_eq()),
        ("until", [end, unit]) => Value::Long(date.until(Date::of(end)?, Unit::of(unit)?)?),
        ("until", [end]) => Object::Period(calendar::Period::between(date, Date::of(end)?)?).into(),
        ("getZone", []) => Object::Zone(date.zone.clone()).into(),
        ("getOffset", []) => Object::Zone(TimeZone::fixed(date.local()?.1)).into(),
        ("format", [with]) => m.heap.text(formatter(with)?.format(date)?)?,
        ("toSecondOfDay", []) => Value::narrowest(get(date, "SECOND_OF_DAY")?),
        _ => match derived(date, name, args)? {
            // A time of day wraps around midnight.
            Some(time) if time.class == "LocalTime" => Object::Date(time.to(time.class)?).into(),
            Some(date) => Object::Date(date).into(),
            None => return Ok(None),
        },
    }))
}

/// The methods that give another date.
fn derived(date: &Date, name: &str, args: &[Value]) -> Result<Option<Date>> {
    let is_local = date.class.starts_with("Local");
    let in_zone = |zone: TimeZone, keeps_local: bool| match keeps_local {
        true => Result::<_>::Ok(Date::at(date.local()?.0, zone)),
        false => Ok(Date { zone, ..Date::utc(date.nanos) }),
    };
    let (sign, unit) = match name.strip_prefix("minus") {
        Some(unit) => (-1, Some(unit)),
        None => (1, name.strip_prefix("plus")),
    };
    let signed = |count: &Value| Result::<_>::Ok(count.long()?.saturating_mul(sign));
    Ok(Some(match (name, args) {
        ("toInstant", []) => date.to("Instant")?,
        ("toInstant", [offset]) => in_zone(zone(offset)?, true)?.to("Instant")?,
        ("toLocalDate", []) => date.to("LocalDate")?,
        ("toLocalTime", []) => date.to("LocalTime")?,
        ("atTime", [time]) => date.at_time(Date::of(time)?)?,
        ("atDate", [day]) => Date::of(day)?.at_time(date)?,
        ("toLocalDateTime" | "atStartOfDay", []) => date.to("LocalDateTime")?,
        ("toOffsetDateTime", []) => date.to("OffsetDateTime")?,
        ("toZonedDateTime", []) => date.to("ZonedDateTime")?,
        ("atZone" | "atStartOfDay" | "withZoneSameInstant" | "atZoneSameInstant", [other]) => {
            in_zone(zone(other)?, is_local)?
        }
        ("withZoneSameLocal", [other]) => in_zone(zone(other)?, true)?,
        ("atOffset" | "withOffsetSameInstant", [other]) => {
            in_zone(zone(other)?, is_local)?.to("OffsetDateTime")?
        }
        ("atTime", [_, _, ..]) => date.at_time(&time_of_day(args)?)?,
        ("plus" | "minus", [count, unit]) => date.plus(signed(count)?, Unit::of(unit)?)?,
        ("plus" | "minus", [length]) if let Some(Object::Duration(nanos)) = length.as_object() => {
            Date { nanos: checked(date.nanos + i128::from(sign) * nanos)?, ..date.clone() }
        }
        (_, [count]) if let Some(unit) = unit.and_then(Unit::named) => {
            date.plus(signed(count)?, unit)?
        }
        ("truncatedTo", [unit]) => {
            let (local, unit) = (date.to("LocalDateTime")?.nanos, Unit::of(unit)?.nanos()?);
            if unit > NANOS_PER_DAY {
                return Err(Error::date_time("Unit is too large to be used for truncation"));
            }
            date.with_local(Date::utc(local - local.rem_euclid(unit)).local()?.0)?
        }
        ("with", [adjuster]) => return calendar::adjust(date, adjuster),
        ("plus" | "minus", [length]) if let Some(Object::Period(period)) = length.as_object() => {
            period.add_to(date, sign)?
        }
        ("with", [field, value]) => return with(date, field_of(field)?, value.long()?),
        (_, [value]) if let Some(field) = name.strip_prefix("with").and_then(field_named) => {
            return with(date, field, value.long()?);
        }
        _ => return Ok(None),
    }))
}

/// From an hour and a minute, and optionally a second and nanosecond.
pub fn time_of_day(parts: &[Value]) -> Result<Date> {
    let day = [1970, 1, 1].map(Value::Int);
    Ok(Date::at(local_time(&[&day[..], parts].concat())?, TimeZone::UTC))
}

/// From a year, month and day, and optionally an hour, minute, second and nanosecond.
pub fn local_time(parts: &[Value]) -> Result<DateTime> {
    let mut numbers = [0; 7];
    for (number, part) in numbers.iter_mut().zip(parts) {
        *number = part.int()?;
    }
    let small = |at: usize| i8::try_from(numbers[at]).unwrap_or(i8::MAX);
    let year = i16::try_from(numbers[0]).unwrap_or(i16::MAX);
    DateTime::new(year, small(1), small(2), small(3), small(4), small(5), numbers[6])
        .map_err(Error::date_time)
}
