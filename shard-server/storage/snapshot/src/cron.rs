//! Parses snapshot schedules (cron expressions and `@every`), and finds when the next snapshot is
//! due.

use std::time::Duration;

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use sakuin_units::parse_duration;

const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const WEEKDAYS: [&str; 7] = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"];
/// The longest gap between two 29ths of February.
const SEARCHED_DAYS: usize = 8 * 366 + 1;

pub struct CronSchedule(Rule);

enum Rule {
    Every(Duration),
    /// Each field has a bit for each of its values.
    Cron {
        minutes: u64,
        hours: u64,
        days: u64,
        months: u64,
        weekdays: u64,
        either_day: bool,
        zone: TimeZone,
    },
}

impl CronSchedule {
    pub fn parse(schedule: &str, zone: Option<&str>) -> Result<Self, String> {
        let zone = zone.map_or(Ok(TimeZone::UTC), TimeZone::get).map_err(|it| it.to_string())?;
        if let Some(interval) = schedule.trim().strip_prefix("@every ") {
            let interval = parse_duration("schedule", interval).map_err(|it| it.to_string())?;
            let rule = (interval >= Duration::from_secs(1)).then_some(Self(Rule::Every(interval)));
            return rule.ok_or_else(|| "a schedule's interval must be at least 1s".into());
        }
        let fields = match schedule.trim() {
            "@hourly" => "0 * * * *",
            "@daily" => "0 0 * * *",
            "@weekly" => "0 0 * * 0",
            "@monthly" => "0 0 1 * *",
            fields => fields,
        };
        let [minutes, hours, days, months, weekdays] =
            fields.split_whitespace().collect::<Vec<_>>()[..]
        else {
            return Err(format!("schedule [{schedule}] must have five fields, as in [30 2 * * *]"));
        };
        let read = |text: &str, first, last, names: &[&str]| {
            field(text, first, last, names).ok_or_else(|| {
                format!("[{text}] in schedule [{schedule}] must be within {first}-{last}")
            })
        };
        let with_sunday_twice = read(weekdays, 0, 7, &WEEKDAYS)?;
        let parsed = Self(Rule::Cron {
            minutes: read(minutes, 0, 59, &[])?,
            hours: read(hours, 0, 23, &[])?,
            days: read(days, 1, 31, &[])?,
            months: read(months, 1, 12, &MONTHS)?,
            weekdays: with_sunday_twice | with_sunday_twice >> 7,
            either_day: !days.starts_with('*') && !weekdays.starts_with('*'),
            zone,
        });
        match parsed.next_after(Timestamp::UNIX_EPOCH) {
            Some(_) => Ok(parsed),
            None => Err(format!("schedule [{schedule}] never falls due")),
        }
    }

    /// A time that daylight saving skips is due just after the gap. One that it repeats is due
    /// once.
    pub fn next_after(&self, time: Timestamp) -> Option<Timestamp> {
        let (minutes, hours, days, months, weekdays, either_day, zone) = match &self.0 {
            Rule::Every(interval) => return time.checked_add(*interval).ok(),
            Rule::Cron { minutes, hours, days, months, weekdays, either_day, zone } => {
                (*minutes, *hours, *days, *months, *weekdays, *either_day, zone)
            }
        };
        let has = |bits: u64, value: i8| bits >> value & 1 == 1;
        let is_due = |date: &Date| {
            let by_date = has(days, date.day());
            let by_weekday = has(weekdays, date.weekday().to_sunday_zero_offset());
            has(months, date.month())
                && if either_day { by_date || by_weekday } else { by_date && by_weekday }
        };
        let dates =
            std::iter::successors(Some(zone.to_datetime(time).date()), |it| it.tomorrow().ok());
        dates.take(SEARCHED_DAYS).filter(is_due).find_map(|date| {
            let times = (0..24).filter(|it| has(hours, *it)).flat_map(|hour| {
                (0..60)
                    .filter(|it| has(minutes, *it))
                    .map(move |minute| date.at(hour, minute, 0, 0))
            });
            times.filter_map(|it| zone.to_timestamp(it).ok()).find(|due| *due > time)
        })
    }
}

/// Lists of `*`, `N` and `N-M`, each perhaps with `/STEP`.
fn field(text: &str, first: u32, last: u32, names: &[&str]) -> Option<u64> {
    let value = |text: &str| {
        let named = (first..).zip(names).find(|(_, name)| text.eq_ignore_ascii_case(name));
        named.map(|it| it.0).or_else(|| text.parse().ok()).filter(|it| (first..=last).contains(it))
    };
    text.split(',').try_fold(0, |bits, part| {
        let (range, step) =
            part.split_once('/').map_or((part, None), |(range, step)| (range, Some(step)));
        let (from, to) = match range.split_once('-') {
            _ if range == "*" => (first, last),
            Some((from, to)) => (value(from)?, value(to)?),
            None => (value(range)?, if step.is_some() { last } else { value(range)? }),
        };
        let step = step.map_or(Some(1), |step| step.parse().ok()).filter(|step| *step > 0)?;
        (from <= to).then(|| (from..=to).step_by(step).fold(bits, |bits, value| bits | 1 << value))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_next_time_follows_cron_and_the_zone() {
        for (schedule, zone, after, next) in [
            ("30 2 * * *", "UTC", "2025-01-01T02:30:00Z", "2025-01-02T02:30:00Z"),
            ("*/20 9-17 * * mon-fri", "UTC", "2025-01-03T17:40:00Z", "2025-01-06T09:00:00Z"),
            ("0 0 13 * 5", "UTC", "2025-01-10T00:00:00Z", "2025-01-13T00:00:00Z"),
            ("0 0 * * 7", "UTC", "2025-01-01T00:00:00Z", "2025-01-05T00:00:00Z"),
            ("0 0 29 FEB *", "UTC", "2025-01-01T00:00:00Z", "2028-02-29T00:00:00Z"),
            ("@daily", "Asia/Tokyo", "2025-01-01T00:00:00Z", "2025-01-01T15:00:00Z"),
            ("30 2 * * *", "Europe/Berlin", "2025-03-29T12:00:00Z", "2025-03-30T01:30:00Z"),
            ("30 2 * * *", "Europe/Berlin", "2025-10-26T00:30:00Z", "2025-10-27T01:30:00Z"),
            ("@every 90m", "UTC", "2025-01-01T00:00:00Z", "2025-01-01T01:30:00Z"),
        ] {
            let parsed = CronSchedule::parse(schedule, Some(zone)).unwrap();
            assert_eq!(parsed.next_after(after.parse().unwrap()), next.parse().ok(), "{schedule}");
        }
    }

    #[test]
    fn a_schedule_that_is_wrong_or_never_due_is_refused() {
        for wrong in [
            "",
            "0 0 0 * * ?",
            "60 * * * *",
            "*/0 * * * *",
            "5-1 * * * *",
            "0 0 30 2 *",
            "@every 0s",
        ] {
            assert!(CronSchedule::parse(wrong, None).is_err(), "{wrong}");
        }
        assert!(CronSchedule::parse("@daily", Some("Mars/Olympus")).is_err());
    }
}
