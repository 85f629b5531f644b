//! Dates as people write them.

use jiff::civil::{Date, Time};
use jiff::fmt::strtime::BrokenDownTime;

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub(super) enum Order {
    /// 31/12/2024
    Dmy,
    /// 12/31/2024
    Mdy,
}

impl Order {
    pub const BOTH: [Self; 2] = [Self::Dmy, Self::Mdy];

    fn formats(self) -> &'static [&'static str] {
        match self {
            Self::Dmy => &["%d/%m/%Y", "%d-%m-%Y", "%d/%m/%y"],
            Self::Mdy => &["%m/%d/%Y", "%m-%d-%Y", "%m/%d/%y"],
        }
    }
}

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

/// The cell in ISO 8601.
pub(super) fn read(cell: &str, order: Order) -> Option<String> {
    if !(6..=LONGEST_BYTES).contains(&cell.len()) || !cell.contains(|c: char| c.is_ascii_digit()) {
        return None;
    }
    UNAMBIGUOUS.iter().chain(order.formats()).find_map(|format| {
        let (parts, rest) = read_prefix(format, cell)?;
        // Without this, %Y would take the 24 of 1/5/24 for a year.
        let date: Date = parts.to_date().ok().filter(|date| date.year() >= 1000)?;
        if rest.is_empty() {
            return Some(date.to_string());
        }
        let (time, zone) = read_time(rest.strip_prefix(['T', ' ', ',', ':'])?.trim_start())?;
        Some(format!("{date}T{time}{zone}"))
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
            assert_eq!(read(cell, Order::Dmy).as_deref(), Some("2024-03-05"), "{cell}");
        }
    }

    #[test]
    fn times_and_zones_are_kept() {
        for (cell, iso) in [
            ("3/5/2024 2:07 PM", "2024-03-05T14:07:00"),
            ("2024-03-05 14:07:09.25Z", "2024-03-05T14:07:09.25Z"),
            ("05/Mar/2024:14:07:09 +0900", "2024-03-05T14:07:09+09:00"),
        ] {
            assert_eq!(read(cell, Order::Mdy).as_deref(), Some(iso));
        }
    }

    #[test]
    fn versions_and_impossible_days_are_not_dates() {
        for cell in ["10.11.12", "2024-02-30", "2024-03-05 or so", "20240305"] {
            assert_eq!(Order::BOTH.map(|order| read(cell, order)), [None, None], "{cell}");
        }
    }
}
