//! Parses a date string with a compiled pattern, and converts the fields found to an instant.

use jiff::civil::{Date, DateTime, ISOWeekDate, Time, Weekday};
use jiff::tz::TimeZone;

use crate::pattern::{FIELD_COUNT, Field, Part};
use crate::zone::{leading_zone, to_instant};

#[derive(Default, Clone)]
struct ParsedFields {
    values: [Option<i32>; FIELD_COUNT],
    zone: Option<TimeZone>,
}

pub fn parse(parts: &[Part], text: &str, zone: &TimeZone, round_up: bool) -> Option<i128> {
    let (local, named) = parse_zoned(parts, text, round_up)?;
    Some(to_instant(local, named.as_ref().unwrap_or(zone), None))
}

/// The local time, and the zone if the text names one.
pub fn parse_zoned(
    parts: &[Part],
    text: &str,
    round_up: bool,
) -> Option<(DateTime, Option<TimeZone>)> {
    let mut found = ParsedFields::default();
    found.read(parts, text).filter(|rest| rest.is_empty())?;
    Some((found.local(round_up)?, found.zone))
}

/// Like [`parse`], but ignores what follows the date, unless that is a digit.
pub fn parse_start(parts: &[Part], text: &str, zone: &TimeZone) -> Option<i128> {
    let mut found = ParsedFields::default();
    found.read(parts, text).filter(|rest| digit_count(rest) == 0)?;
    Some(to_instant(found.local(false)?, found.zone.as_ref().unwrap_or(zone), None))
}

impl ParsedFields {
    /// Returns the text that follows the parts.
    fn read<'t>(&mut self, parts: &[Part], mut text: &'t str) -> Option<&'t str> {
        for (index, part) in parts.iter().enumerate() {
            text = match *part {
                Part::Literal(c) => text.strip_prefix(c)?,
                Part::Number { field, min, max } => {
                    self.number(field, min..=max, reserved_digits(&parts[index + 1..]), text)?
                }
                Part::Fraction { min, max } => {
                    let count = Some(digit_count(text).min(max)).filter(|count| *count >= min)?;
                    let digits: i32 = text[..count].parse().ok()?;
                    self.set(Field::Nano, digits * 10i32.pow(9 - count as u32));
                    &text[count..]
                }
                Part::Name { field, names, short } => {
                    let (value, rest) = (1..).zip(names).find_map(|(value, name)| {
                        let name = name.get(..3).filter(|_| short).unwrap_or(name);
                        Some((value, text.strip_prefix(name)?))
                    })?;
                    self.set(field, value);
                    rest
                }
                Part::Zone(_) => {
                    let (zone, rest) = leading_zone(text)?;
                    self.zone = Some(zone);
                    rest
                }
                Part::Optional(ref section) => {
                    let mut trial = self.clone();
                    trial.read(section, text).inspect(|_| *self = trial).unwrap_or(text)
                }
            };
        }
        Some(text)
    }

    fn number<'t>(
        &mut self,
        field: Field,
        widths: std::ops::RangeInclusive<usize>,
        reserved: usize,
        text: &'t str,
    ) -> Option<&'t str> {
        let is_year = field.is_year();
        let unsigned = text.strip_prefix('-').filter(|_| is_year);
        let (sign, text) = unsigned.map_or((1, text), |text| (-1, text));
        let count =
            digit_count(text).saturating_sub(reserved).clamp(*widths.start(), *widths.end());
        let value: i32 = text.get(..count).filter(|it| digit_count(it) == count)?.parse().ok()?;
        let century = if is_year && widths == (2..=2) { 2000 } else { 0 };
        self.set(field, sign * value + century);
        Some(&text[count..])
    }

    fn set(&mut self, field: Field, value: i32) {
        self.values[field as usize] = Some(value);
    }

    /// The field's value, or else `default`. `None` if that does not fit in `T`.
    fn or<T: TryFrom<i32>>(&self, field: Field, default: i32) -> Option<T> {
        self.get(field).unwrap_or(default).try_into().ok()
    }

    fn get(&self, field: Field) -> Option<i32> {
        self.values[field as usize]
    }

    fn local(&self, round_up: bool) -> Option<DateTime> {
        Some(self.date()?.to_datetime(self.time(round_up)?))
    }

    fn date(&self) -> Option<Date> {
        let weekday = Weekday::from_monday_one_offset(self.or(Field::Weekday, 1)?).ok()?;
        let week_year = self.get(Field::WeekYear).or(self.get(Field::SundayWeekYear));
        let year: i16 = self.or(Field::Year, week_year.unwrap_or(1970))?;
        let year = if self.get(Field::Era) == Some(1) { 1i16.checked_sub(year)? } else { year };
        if self.get(Field::WeekYear).is_some() && self.get(Field::Month).is_none() {
            return Some(ISOWeekDate::new(year, self.or(Field::Week, 1)?, weekday).ok()?.date());
        }
        if week_year.is_some() && self.get(Field::Month).is_none() {
            let week: i32 = self.or(Field::SundayWeek, 1).filter(|it| (1..=53).contains(it))?;
            let named = self.get(Field::Weekday).map_or(1, |it| it % 7 + 1);
            let day: i32 =
                self.or(Field::SundayWeekday, named).filter(|it| (1..=7).contains(it))?;
            let first = Date::new(year, 1, 1).ok()?;
            let days = (week - 1) * 7 + day - i32::from(first.weekday().to_sunday_one_offset());
            return first.checked_add(jiff::Span::new().days(days)).ok();
        }
        let month = self.or(Field::Month, self.get(Field::Quarter).map_or(1, |it| it * 3 - 2))?;
        let mut date = Date::new(year, month, self.or(Field::Day, 1)?).ok()?;
        if let Some(day) = self.get(Field::DayOfYear) {
            date = date.with().day_of_year(day as i16).build().ok()?;
        }
        let both = self.get(Field::Weekday).and(self.get(Field::Day)).is_some();
        (!both || date.weekday() == weekday).then_some(date)
    }

    fn time(&self, round_up: bool) -> Option<Time> {
        let missing = |last: i32| if round_up { last } else { 0 };
        let afternoon = if self.get(Field::HalfDay) == Some(2) { 12 } else { 0 };
        let clocks = [
            (Field::HourFromOne, 1..=24, 24, 0),
            (Field::HalfDayHour, 0..=11, 12, afternoon),
            (Field::HalfDayHourFromOne, 1..=12, 12, afternoon),
        ];
        let mut hour = missing(23);
        for (field, valid, period, base) in clocks {
            if let Some(value) = self.get(field) {
                hour = valid.contains(&value).then_some(base + value % period)?;
            }
        }
        let time = Time::new(
            self.or(Field::Hour, hour)?,
            self.or(Field::Minute, missing(59))?,
            self.or(Field::Second, missing(59))?,
            self.or(Field::Nano, missing(999_999_999))?,
        );
        time.ok()
    }
}

fn digit_count(text: &str) -> usize {
    text.bytes().take_while(u8::is_ascii_digit).count()
}

/// How many digits a number must leave for the numbers that directly follow it, as in `yMMdd`.
fn reserved_digits(following: &[Part]) -> usize {
    let widths = following.iter().map_while(|part| match part {
        Part::Number { min, .. } | Part::Fraction { min, .. } => Some(min),
        _ => None,
    });
    widths.sum()
}
