//! Date rounding for date histograms: rounds a timestamp down to a fixed or calendar interval in a
//! time zone, allowing for daylight saving time.

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::{Offset, TimeZone};
use serde::{Deserialize, Serialize};

const SECOND: i64 = 1000;
const MINUTE: i64 = 60 * SECOND;
const HOUR: i64 = 60 * MINUTE;
const DAY: i64 = 24 * HOUR;
/// The calendar repeats after 400 years.
const CYCLE: i64 = 146_097 * DAY;

/// All times are milliseconds since the epoch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rounding {
    pub period: Period,
    #[serde(with = "jiff::fmt::serde::tz::required")]
    pub zone: TimeZone,
    /// Moves the start of every period.
    pub offset: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Period {
    Fixed(i64),
    Calendar(CalendarUnit),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum CalendarUnit {
    Second,
    Minute,
    Hour,
    Day,
    Week,
    Month,
    Quarter,
    Year,
}

impl Period {
    /// Its longest length, ignoring changes of the UTC offset.
    pub fn millis(self) -> i64 {
        match self {
            Self::Fixed(millis) => millis.max(1),
            Self::Calendar(CalendarUnit::Second) => SECOND,
            Self::Calendar(CalendarUnit::Minute) => MINUTE,
            Self::Calendar(CalendarUnit::Hour) => HOUR,
            Self::Calendar(CalendarUnit::Day) => DAY,
            Self::Calendar(CalendarUnit::Week) => 7 * DAY,
            Self::Calendar(CalendarUnit::Month) => 31 * DAY,
            Self::Calendar(CalendarUnit::Quarter) => 92 * DAY,
            Self::Calendar(CalendarUnit::Year) => 366 * DAY,
        }
    }

    fn months(self) -> Option<i8> {
        match self {
            Self::Calendar(CalendarUnit::Month) => Some(1),
            Self::Calendar(CalendarUnit::Quarter) => Some(3),
            Self::Calendar(CalendarUnit::Year) => Some(12),
            _ => None,
        }
    }

    /// Rounds a local time down.
    fn floor(self, local: i64) -> i64 {
        let past = match self.months() {
            Some(months) => past_month_start(local.rem_euclid(CYCLE), months),
            // The epoch was a Thursday, and weeks start on Mondays.
            None if self == Self::Calendar(CalendarUnit::Week) => {
                local.saturating_add(3 * DAY).rem_euclid(7 * DAY)
            }
            None => local.rem_euclid(self.millis()),
        };
        local.saturating_sub(past)
    }
}

fn past_month_start(local: i64, months: i8) -> i64 {
    let date = Offset::UTC.to_datetime(timestamp(local)).date();
    let start = Date::new(date.year(), date.month() - (date.month() - 1) % months, 1);
    let days = date.day_of_year() - start.unwrap_or(date).day_of_year();
    i64::from(days) * DAY + local % DAY
}

/// Offsets change only on whole seconds.
fn timestamp(millis: i64) -> Timestamp {
    let nearest = if millis < 0 { Timestamp::MIN } else { Timestamp::MAX };
    Timestamp::from_second(millis.div_euclid(SECOND)).unwrap_or(nearest)
}

impl Rounding {
    pub fn round(&self, instant: i64) -> i64 {
        self.round_in_zone(instant.saturating_sub(self.offset)).saturating_add(self.offset)
    }

    /// The start of the period after the one that starts at `start`, or `i64::MAX` if none does.
    pub fn next(&self, start: i64) -> i64 {
        let (mut probe, mut next) = (start, start);
        while next <= start {
            probe = probe.saturating_add(self.period.millis());
            if probe == i64::MAX {
                return probe;
            }
            next = self.round(probe);
        }
        // An offset transition can make a period so short that the probe passes it.
        loop {
            let earlier = self.round(next - 1);
            if earlier <= start || earlier >= next {
                return next;
            }
            next = earlier;
        }
    }

    /// The length of the periods, if they all have the same.
    pub fn constant_millis(&self) -> Option<i64> {
        let is_constant = self.period.months().is_none() && self.zone.to_fixed_offset().is_ok();
        is_constant.then(|| self.period.millis())
    }

    fn offset_at(&self, instant: i64) -> i64 {
        i64::from(self.zone.to_offset(timestamp(instant)).seconds()) * SECOND
    }

    /// The zone's last offset transition at or before `instant`.
    fn last_transition(&self, instant: i64) -> Option<i64> {
        let mut changes = self.zone.preceding(timestamp(instant.saturating_add(SECOND)));
        changes.next().map(|change| change.timestamp().as_millisecond())
    }

    fn round_in_zone(&self, mut instant: i64) -> i64 {
        let starts_at_midnight =
            matches!(self.period, Period::Calendar(unit) if unit >= CalendarUnit::Day);
        loop {
            let offset = self.offset_at(instant);
            let local = self.period.floor(instant.saturating_add(offset));
            let start = local.saturating_sub(offset);
            let Some(change) = self.last_transition(instant) else { return start };
            let local_at_change = change + self.offset_at(change - 1);
            let is_before_change = local < local_at_change;
            if start >= change {
                // If midnight occurs twice, the day starts at the first.
                let earlier = local.saturating_sub(self.offset_at(change - 1));
                return if starts_at_midnight && is_before_change { earlier } else { start };
            }
            // The period's start falls in a gap in local time, so it starts at the transition.
            if !is_before_change && (starts_at_midnight || matches!(self.period, Period::Fixed(_)))
            {
                return change;
            }
            instant = change - 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::CalendarUnit::*;
    use super::*;

    fn millis(text: &str) -> i64 {
        text.parse::<Timestamp>().unwrap().as_millisecond()
    }

    fn rounding(period: Period, zone: &str) -> Rounding {
        Rounding { period, zone: TimeZone::get(zone).unwrap(), offset: 0 }
    }

    #[test]
    fn periods_follow_offset_transitions() {
        #[rustfmt::skip]
        let cases = [
            (Day, "Europe/Berlin", "2024-03-31T12:00Z", "2024-03-31T00:00+01", "2024-04-01T00:00+02"),
            (Day, "America/Sao_Paulo", "2017-10-15T12:00Z", "2017-10-15T01:00-02", "2017-10-16T00:00-02"),
            (Day, "Atlantic/Azores", "2000-10-29T12:00Z", "2000-10-29T00:00+00", "2000-10-30T00:00-01"),
            (Day, "Pacific/Apia", "2011-12-29T23:00-10", "2011-12-29T00:00-10", "2011-12-31T00:00+14"),
            (Hour, "Europe/Berlin", "2024-10-27T02:30+02", "2024-10-27T02:00+02", "2024-10-27T02:00+01"),
            (Hour, "Asia/Kathmandu", "2024-01-01T00:00Z", "2024-01-01T05:00+05:45", "2024-01-01T06:00+05:45"),
            (Week, "UTC", "1969-12-31T00:00Z", "1969-12-29T00:00Z", "1970-01-05T00:00Z"),
            (Month, "UTC", "1900-02-28T23:59Z", "1900-02-01T00:00Z", "1900-03-01T00:00Z"),
            (Quarter, "America/New_York", "2024-12-31T23:00Z", "2024-10-01T00:00-04", "2025-01-01T00:00-05"),
            (Year, "Europe/Berlin", "2024-12-01T00:00Z", "2024-01-01T00:00+01", "2025-01-01T00:00+01"),
        ];
        for (unit, zone, instant, start, next) in cases {
            let rounding = rounding(Period::Calendar(unit), zone);
            assert_eq!(rounding.round(millis(instant)), millis(start), "{zone} {instant}");
            assert_eq!(rounding.next(millis(start)), millis(next), "{zone} {instant}");
        }
    }

    #[test]
    fn every_instant_lies_in_the_period_it_rounds_to() {
        let periods = [Period::Fixed(50 * MINUTE), Period::Calendar(Hour), Period::Calendar(Day)];
        for period in periods {
            let rounding = rounding(period, "Australia/Lord_Howe");
            for change in ["2024-04-06T15:00Z", "2024-10-05T15:30Z"].map(millis) {
                for instant in (-40..40).map(|step| change + step * 7 * MINUTE) {
                    let start = rounding.round(instant);
                    assert!((start..rounding.next(start)).contains(&instant), "{period:?}");
                    assert_eq!(rounding.round(start), start);
                }
            }
        }
    }

    #[test]
    fn extreme_timestamps_do_not_overflow() {
        let rounding = rounding(Period::Calendar(Month), "Europe/Berlin");
        assert!(rounding.round(i64::MIN) < rounding.next(rounding.round(i64::MIN)));
        assert_eq!(rounding.next(rounding.round(i64::MAX)), i64::MAX);
    }
}
