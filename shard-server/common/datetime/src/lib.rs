//! Java's date patterns and time zones, which both date fields and scripts use.
//!
//! An instant is an `i128` of nanoseconds since 1970, which holds both `date` and `date_nanos`.

mod parse;
mod pattern;
mod print;
mod zone;

pub use jiff::tz::TimeZone;
pub use parse::{parse, parse_start, parse_zoned};
pub use pattern::{Dialect, MONTHS, Pattern, WEEKDAYS, compile};
pub use print::print;
pub use zone::{since_epoch, time_zone, to_instant, to_local};

pub const NANOS_PER_MILLI: i128 = 1_000_000;
pub const NANOS_PER_SECOND: i128 = 1_000_000_000;
