//! Detects the format of dates in JSON strings, for `sakuin load`. The strings are stored
//! unchanged, so the mapping needs a `format` that parses them.

use std::sync::LazyLock;

use sakuin_dsl::date::{DateFormat, TimeZone};

use super::super::csv::DateOrder;

const ISO: &str = "strict_date_optional_time";
const DAYS: [&str; 8] = [
    "d/M/yyyy",
    "M/d/yyyy",
    "yyyy-MM-dd",
    "yyyy/M/d",
    "d.M.yyyy",
    "d MMM yyyy",
    "MMM d, yyyy",
    "EEE, d MMM yyyy",
];
const TIMES: [&str; 8] = [
    "",
    " HH:mm",
    " HH:mm:ss",
    " HH:mm:ss.SSS",
    " HH:mm:ss.SSSSSS",
    " HH:mm:ssXXX",
    " HH:mm:ss Z",
    " HH:mm:ss 'GMT'",
];
/// The start of the year 1000, in nanoseconds since 1970. An earlier year was written with two digits.
const EARLIEST: i128 = -30_610_224_000 * 1_000_000_000;

/// The candidate formats, compiled with the server's own date parser.
struct Formats {
    iso: Option<DateFormat>,
    others: [[Option<DateFormat>; TIMES.len()]; DAYS.len()],
}

static FORMATS: LazyLock<Formats> = LazyLock::new(|| Formats {
    iso: DateFormat::new(ISO).ok(),
    others: DAYS.map(|day| TIMES.map(|time| DateFormat::new(&format!("{day}{time}")).ok())),
});

/// Which formats match every date seen so far in one field.
#[derive(Default)]
pub(super) struct DateFormats {
    ruled_out: [bool; DAYS.len()],
    times: [bool; TIMES.len()],
}

/// The dates parse both with the day first and with the month first.
pub(super) struct Ambiguous;

impl DateFormats {
    /// Returns whether `text` is an ISO 8601 date, or shares a format with all the dates before it.
    pub fn observe(&mut self, text: &str) -> bool {
        let reads = |format: &Option<DateFormat>| {
            let read = |format: &DateFormat| format.parse(text, &TimeZone::UTC, false).ok();
            format.as_ref().and_then(read).is_some_and(|nanos| nanos >= EARLIEST)
        };
        if !(8..=40).contains(&text.len()) || !text.contains(|c: char| c.is_ascii_digit()) {
            return false;
        }
        // The ISO format also accepts a bare year or month, which could equally be a code.
        if text.as_bytes()[7] == b'-' && reads(&FORMATS.iso) {
            return true;
        }
        for (ruled_out, formats) in self.ruled_out.iter_mut().zip(&FORMATS.others) {
            match (!*ruled_out).then(|| formats.iter().position(reads)).flatten() {
                Some(time) => self.times[time] = true,
                None => *ruled_out = true,
            }
        }
        self.ruled_out.contains(&false)
    }

    /// `None` if the default format will do.
    pub fn format(&self, order: Option<DateOrder>) -> Result<Option<String>, Ambiguous> {
        if !self.times.contains(&true) {
            return Ok(None);
        }
        let day = match (self.ruled_out, order) {
            ([false, false, ..], Some(DateOrder::Dmy)) => 0,
            ([false, false, ..], Some(DateOrder::Mdy)) => 1,
            ([false, false, ..], _) => return Err(Ambiguous),
            _ => self.ruled_out.iter().position(|ruled_out| !ruled_out).ok_or(Ambiguous)?,
        };
        let times = TIMES.iter().zip(self.times).filter(|(_, is_used)| *is_used);
        let patterns: Vec<_> = times.map(|(time, _)| format!("{}{time}", DAYS[day])).collect();
        Ok(Some(format!("{ISO}||{}||epoch_millis", patterns.join("||"))))
    }
}
