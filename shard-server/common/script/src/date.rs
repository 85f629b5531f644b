//! Java's dates as one type, with their arithmetic and the text that they print as.

use std::fmt;
use std::sync::LazyLock;

use jiff::Span;
use jiff::civil::DateTime;
use jiff::tz::Offset;
use sakuin_datetime::{
    Dialect, NANOS_PER_MILLI, NANOS_PER_SECOND, Pattern, TimeZone, compile, parse_zoned,
    since_epoch, to_instant, to_local,
};

use crate::{Error, Object, Result, Value};

pub(crate) const NANOS_PER_DAY: i128 = 86_400 * NANOS_PER_SECOND;

/// A `ZonedDateTime`, `OffsetDateTime`, `Instant`, `Date`, `LocalDateTime`, `LocalDate` or
/// `LocalTime`. Those without a zone are in UTC, and the last is on 1 January 1970.
#[derive(Debug, Clone)]
pub struct Date {
    pub(crate) class: &'static str,
    /// Since 1970.
    pub nanos: i128,
    pub(crate) zone: TimeZone,
}

/// How long a `ChronoUnit` is. One that follows the calendar gives its days or its months.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Unit {
    Nanos(i128),
    Days(i64),
    Months(i64),
}

pub(crate) const UNITS: [(&str, Unit); 13] = [
    ("NANOS", Unit::Nanos(1)),
    ("MICROS", Unit::Nanos(1000)),
    ("MILLIS", Unit::Nanos(NANOS_PER_MILLI)),
    ("SECONDS", Unit::Nanos(NANOS_PER_SECOND)),
    ("MINUTES", Unit::Nanos(60 * NANOS_PER_SECOND)),
    ("HOURS", Unit::Nanos(3600 * NANOS_PER_SECOND)),
    ("HALF_DAYS", Unit::Nanos(NANOS_PER_DAY / 2)),
    ("DAYS", Unit::Days(1)),
    ("WEEKS", Unit::Days(7)),
    ("MONTHS", Unit::Months(1)),
    ("YEARS", Unit::Months(12)),
    ("DECADES", Unit::Months(120)),
    ("CENTURIES", Unit::Months(1200)),
];

impl Unit {
    /// `name` is in any case.
    pub fn named(name: &str) -> Option<Self> {
        UNITS.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, unit)| *unit)
    }

    pub fn of(value: &Value) -> Result<Self> {
        match value.as_object() {
            Some(Object::Constant("ChronoUnit", name)) if let Some(unit) = Self::named(name) => {
                Ok(unit)
            }
            _ => Err(value.cannot_be("ChronoUnit")),
        }
    }

    /// Its length, if a day has 24 hours.
    pub fn nanos(self) -> Result<i128> {
        match self {
            Self::Nanos(nanos) => Ok(nanos),
            Self::Days(days) => Ok(i128::from(days) * NANOS_PER_DAY),
            Self::Months(_) => Err(Error::date_time("the unit has no exact length")),
        }
    }
}

pub(crate) fn out_of_range() -> Error {
    Error::date_time("the date is not between the years -9999 and 9999")
}

/// Keeps arithmetic on instants and durations from overflowing.
pub(crate) fn checked(nanos: i128) -> Result<i128> {
    let most = i64::MAX.unsigned_abs() as u128 * NANOS_PER_SECOND as u128;
    (nanos.unsigned_abs() <= most)
        .then_some(nanos)
        .ok_or_else(|| Error::arithmetic("long overflow"))
}

impl Date {
    /// A `ZonedDateTime` in UTC, as `doc[field].value` gives.
    pub fn utc(nanos: i128) -> Self {
        Self { class: "ZonedDateTime", nanos, zone: TimeZone::UTC }
    }

    pub(crate) fn of(value: &Value) -> Result<&Self> {
        match value.as_object() {
            Some(Object::Date(date)) => Ok(date),
            _ => Err(value.cannot_be("Temporal")),
        }
    }

    pub(crate) fn at(local: DateTime, zone: TimeZone) -> Self {
        Self { nanos: to_instant(local, &zone, None), zone, ..Self::utc(0) }
    }

    /// An ISO 8601 date, with an optional time, offset and `[region]`. Also says whether it had an
    /// offset.
    pub(crate) fn parse_iso(text: &str) -> Option<(Self, bool)> {
        static ISO: LazyLock<Pattern> = LazyLock::new(|| {
            compile("uuuu-MM-dd['T'HH:mm[:ss[.S]]][XXX]", Dialect::Strict).unwrap_or_default()
        });
        let (text, region) = match text.strip_suffix(']').and_then(|it| it.split_once('[')) {
            Some((text, region)) => (text, Some(sakuin_datetime::time_zone(region)?)),
            None => (text, None),
        };
        let (local, zone) = parse_zoned(&ISO, text, false)?;
        let (has_offset, date) = (zone.is_some(), Self::at(local, zone.unwrap_or(TimeZone::UTC)));
        Some((Self { zone: region.unwrap_or(date.zone), ..date }, has_offset))
    }

    pub fn millis(&self) -> i64 {
        self.nanos.div_euclid(NANOS_PER_MILLI) as i64
    }

    pub(crate) fn local(&self) -> Result<(DateTime, Offset)> {
        to_local(self.nanos, &self.zone).ok_or_else(out_of_range)
    }

    /// The same class and zone, at another local time.
    pub(crate) fn with_local(&self, local: DateTime) -> Result<Self> {
        Ok(Self { nanos: to_instant(local, &self.zone, Some(self.local()?.1)), ..self.clone() })
    }

    /// The same moment as another class. The local classes keep the local time instead.
    pub(crate) fn to(&self, class: &'static str) -> Result<Self> {
        let date = match class {
            "LocalDate" => Self::at(self.local()?.0.date().into(), TimeZone::UTC),
            "LocalDateTime" => Self::at(self.local()?.0, TimeZone::UTC),
            "LocalTime" => Self::utc(since_epoch(self.local()?.0).rem_euclid(NANOS_PER_DAY)),
            "OffsetDateTime" => Self { zone: TimeZone::fixed(self.local()?.1), ..self.clone() },
            "ZonedDateTime" => self.clone(),
            _ => Self::utc(self.nanos),
        };
        Ok(Self { class, ..date })
    }

    /// The `LocalDateTime` of this day and that time.
    pub(crate) fn at_time(&self, time: &Self) -> Result<Self> {
        Self::utc(self.to("LocalDate")?.nanos + time.to("LocalTime")?.nanos).to("LocalDateTime")
    }

    pub(crate) fn plus(&self, count: i64, unit: Unit) -> Result<Self> {
        let span = match unit {
            Unit::Nanos(nanos) => {
                return Ok(Self {
                    nanos: checked(self.nanos + i128::from(count) * nanos)?,
                    ..self.clone()
                });
            }
            Unit::Days(days) => Span::new().try_days(count.saturating_mul(days)),
            Unit::Months(months) => Span::new().try_months(count.saturating_mul(months)),
        };
        let local = self.local()?.0;
        self.with_local(span.and_then(|span| local.checked_add(span)).map_err(|_| out_of_range())?)
    }

    /// The whole units from this date to `end`.
    pub(crate) fn until(&self, end: &Self, unit: Unit) -> Result<i64> {
        let locals = || {
            Result::<_>::Ok((self.local()?.0, Self { nanos: end.nanos, ..self.clone() }.local()?.0))
        };
        Ok(match unit {
            Unit::Nanos(nanos) => ((end.nanos - self.nanos) / nanos) as i64,
            Unit::Days(_) => {
                let (start, end) = locals()?;
                (end.duration_since(start).as_nanos() / unit.nanos()?) as i64
            }
            Unit::Months(months) => {
                let (start, end) = locals()?;
                let month = |it: DateTime| i64::from(it.year()) * 12 + i64::from(it.month());
                let whole = month(end) - month(start);
                let within = (end.day(), end.time()).cmp(&(start.day(), start.time())) as i64;
                (if whole.signum() * within < 0 { whole + within } else { whole }) / months
            }
        })
    }

    /// The time as `DateTimeFormatter`'s ISO formats print it: with seconds, and a fraction that
    /// has no trailing zeros.
    pub(crate) fn iso_time(&self) -> Result<String> {
        Ok(self.local()?.0.time().to_string())
    }

    /// As Elasticsearch writes a date that a script returns: with milliseconds, and the offset.
    pub fn to_json_text(&self) -> String {
        let Ok((local, offset)) = self.local() else { return self.millis().to_string() };
        match self.class {
            "LocalDate" | "LocalTime" => self.to_string(),
            _ => {
                let digits = if local.subsec_nanosecond() % 1_000_000 == 0 { 3 } else { 9 };
                format!("{local:.digits$}{}", offset_id(offset))
            }
        }
    }
}

impl fmt::Display for Date {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Ok((local, offset)) = self.local() else { return write!(f, "{}", self.millis()) };
        let digits = match local.subsec_nanosecond() {
            0 => 0,
            nanos if nanos % 1_000_000 == 0 => 3,
            nanos if nanos % 1000 == 0 => 6,
            _ => 9,
        };
        let text = format!("{local:.digits$}");
        let short = text.strip_suffix(":00").filter(|_| digits == 0).unwrap_or(&text);
        match (self.class, region(&self.zone)) {
            ("LocalDate", _) => write!(f, "{}", local.date()),
            ("LocalDateTime", _) => f.write_str(short),
            ("LocalTime", _) => f.write_str(short.split_once('T').map_or(short, |(_, time)| time)),
            ("Instant", _) => write!(f, "{text}Z"),
            ("Date", _) => write!(f, "{}", local.strftime("%a %b %d %H:%M:%S UTC %Y")),
            (_, Some(region)) => write!(f, "{short}{}[{region}]", offset_id(offset)),
            (_, None) => write!(f, "{short}{}", offset_id(offset)),
        }
    }
}

/// The name of a zone that is not just an offset.
pub(crate) fn region(zone: &TimeZone) -> Option<&str> {
    zone.iana_name()
        .filter(|_| *zone != TimeZone::UTC)
        .map(|it| if it == "Etc/UTC" { "UTC" } else { it })
}

pub(crate) fn offset_id(offset: Offset) -> String {
    let (sign, minutes) =
        (if offset.is_negative() { '-' } else { '+' }, offset.seconds().abs() / 60);
    if minutes == 0 {
        "Z".to_owned()
    } else {
        format!("{sign}{:02}:{:02}", minutes / 60, minutes % 60)
    }
}

pub(crate) fn zone_id(zone: &TimeZone) -> String {
    region(zone)
        .map_or_else(|| offset_id(zone.to_fixed_offset().unwrap_or(Offset::UTC)), str::to_owned)
}

/// Java's `Duration.toString`, such as `PT1H30M`.
pub(crate) fn duration_text(nanos: i128) -> String {
    let (minutes, rest) = (nanos / (60 * NANOS_PER_SECOND), nanos % (60 * NANOS_PER_SECOND));
    let part =
        |count: i128, unit| if count == 0 { String::new() } else { format!("{count}{unit}") };
    let seconds = match rest {
        0 if minutes != 0 => String::new(),
        _ => format!("{}S", rest as f64 / NANOS_PER_SECOND as f64),
    };
    format!("PT{}{}{seconds}", part(minutes / 60, 'H'), part(minutes % 60, 'M'))
}
