//! Parses the common human date formats of CSV cells into ISO 8601, for `sakuin load`.

use std::sync::LazyLock;

use jiff::Timestamp;
use jiff::civil::{Date, Time};
use jiff::fmt::strtime::BrokenDownTime;
use jiff::tz::Offset;

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub(in crate::load) enum DateOrder {
    /// 31/12/2024
    Dmy,
    /// 12/31/2024
    Mdy,
    /// 24/12/31
    Ymd,
}

impl DateOrder {
    pub const ALL: [Self; 3] = [Self::Dmy, Self::Mdy, Self::Ymd];

    /// The part that comes first, and the value of `--date-order`.
    pub fn words(self) -> (&'static str, &'static str) {
        [("day", "dmy"), ("month", "mdy"), ("year", "ymd")][self as usize]
    }

    fn formats(self) -> &'static [&'static str] {
        match self {
            Self::Dmy => &["%d/%m/%Y", "%d-%m-%Y", "%d/%m/%y"],
            Self::Mdy => &["%m/%d/%Y", "%m-%d-%Y", "%m/%d/%y"],
            Self::Ymd => &[YEAR_FIRST],
        }
    }
}

const YEAR_FIRST: &str = "%y/%m/%d";
const UNAMBIGUOUS: [&str; 17] = [
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%Y年%m月%d日",
    "%d.%m.%Y",
    "%d %B %Y",
    "%d %b %Y",
    "%d-%b-%Y",
    "%d-%b-%y",
    "%d/%b/%Y",
    "%B %d, %Y",
    "%b %d, %Y",
    "%B %d %Y",
    "%b %d %Y",
    "%a, %d %b %Y",
    "%A, %B %d, %Y",
    "%A, %d %B %Y",
];
const TIMES: [&str; 4] = ["%I:%M:%S %p", "%I:%M %p", "%H:%M:%S%.f", "%H:%M"];
const LONGEST_BYTES: usize = 60;

/// By POSIX's rule, a two-digit year is in the hundred years from this one.
const POSIX_FIRST_YEAR: i16 = 1969;

#[derive(Debug, PartialEq)]
pub(super) struct ParsedDate {
    /// In ISO 8601.
    pub iso: String,
    /// The year, if the cell has only its last two digits.
    pub short_year: Option<i16>,
}

/// Examples of a column's two-digit years, each a cell with its location.
#[derive(Default)]
pub(super) struct TwoDigitYears {
    pub first: Option<String>,
    /// A year that POSIX's rule puts in the future. It could equally be a century earlier.
    pub ambiguous: Option<String>,
}

impl TwoDigitYears {
    pub fn observe(&mut self, year: i16, cell: impl Fn() -> String) {
        static THIS_YEAR: LazyLock<i16> =
            LazyLock::new(|| Offset::UTC.to_datetime(Timestamp::now()).year());
        self.first.get_or_insert_with(&cell);
        if year > *THIS_YEAR {
            self.ambiguous.get_or_insert_with(&cell);
        }
    }
}

pub(super) fn is_date(cell: &str) -> bool {
    DateOrder::ALL.iter().any(|order| read(cell, *order, None).is_some())
}

pub(super) fn read(cell: &str, order: DateOrder, years_from: Option<i16>) -> Option<ParsedDate> {
    if !(6..=LONGEST_BYTES).contains(&cell.len()) || !cell.contains(|c: char| c.is_ascii_digit()) {
        return None;
    }
    UNAMBIGUOUS.iter().chain(order.formats()).find_map(|format| {
        let (parts, rest) = read_prefix(format, cell)?;
        // Without this, %Y would take the 24 of 1/5/24 for a year.
        let mut date: Date = parts.to_date().ok().filter(|date| date.year() >= 1000)?;
        let (day, is_short) = (&cell[..cell.len() - rest.len()], format.contains("%y"));
        let year = if *format == YEAR_FIRST {
            day.split('/').next()
        } else {
            day.rsplit(['/', '-']).next()
        };
        if is_short {
            year.filter(|digits| digits.len() == 2)?;
            let first = years_from.unwrap_or(POSIX_FIRST_YEAR);
            date = date.with().year(first + (date.year() - first).rem_euclid(100)).build().ok()?;
        }
        let iso = match rest {
            "" => date.to_string(),
            _ => {
                let (time, zone) =
                    read_time(rest.strip_prefix(['T', ' ', ',', ':'])?.trim_start())?;
                format!("{date}T{time}{zone}")
            }
        };
        Some(ParsedDate { iso, short_year: is_short.then(|| date.year()) })
    })
}

fn read_prefix<'a>(format: &str, text: &'a str) -> Option<(BrokenDownTime, &'a str)> {
    let (parts, length) = BrokenDownTime::parse_prefix(format, text).ok()?;
    Some((parts, text.get(length..)?))
}

fn read_time(text: &str) -> Option<(Time, String)> {
    TIMES.iter().find_map(|format| {
        let (parts, zone) = read_prefix(format, text)?;
        let zone = match zone.trim_start() {
            "" => String::new(),
            "Z" | "UTC" | "GMT" => "Z".into(),
            offset => {
                let parts = ["%:z", "%z", "%:::z"]
                    .iter()
                    .find_map(|f| BrokenDownTime::parse(f, offset).ok());
                parts?.to_string("%:z").ok()?
            }
        };
        Some((parts.to_time().ok()?, zone))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_day_read_alike() {
        for cell in [
            "2024-03-05",
            "2024/3/5",
            "5.3.2024",
            "5 March 2024",
            "05-Mar-24",
            "Mar 5, 2024",
            "2024年3月5日",
            "05/03/2024",
            "5/3/24",
        ] {
            assert_eq!(read(cell, DateOrder::Dmy, None).unwrap().iso, "2024-03-05", "{cell}");
        }
    }

    #[test]
    fn times_and_zones_are_kept() {
        for (cell, iso) in [
            ("3/5/2024 2:07 PM", "2024-03-05T14:07:00"),
            ("2024-03-05 14:07:09.25Z", "2024-03-05T14:07:09.25Z"),
            ("05/Mar/2024:14:07:09 +0900", "2024-03-05T14:07:09+09:00"),
        ] {
            assert_eq!(read(cell, DateOrder::Mdy, None).unwrap().iso, iso);
        }
    }

    #[test]
    fn versions_and_impossible_days_are_not_dates() {
        for cell in ["10.11.12", "2024-02-30", "2024-03-05 or so", "20240305", "1/2/3 4:05"] {
            assert!(!is_date(cell), "{cell}");
        }
    }
}
