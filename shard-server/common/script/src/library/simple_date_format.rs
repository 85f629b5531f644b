//! `SimpleDateFormat`, Java's older date formatter, and the `TimeZone` that it takes.

use std::cell::RefCell;

use sakuin_datetime::{Dialect, NANOS_PER_MILLI, Pattern, TimeZone, compile, parse_start, print};

use super::Found;
use super::date_statics::{DatePattern, zone};
use crate::date::out_of_range;
use crate::interpreter::Machine;
use crate::{Date, Error, Object, Result, Value};

pub struct SimpleDateFormat {
    pattern: DatePattern,
    zone: RefCell<TimeZone>,
}

/// The runs of one character, outside of quotes.
fn runs(pattern: &str) -> impl Iterator<Item = &[u8]> {
    pattern.split('\'').step_by(2).flat_map(|it| it.as_bytes().chunk_by(u8::eq))
}

impl SimpleDateFormat {
    fn new(source: &str, locale: Option<&Value>) -> Result<Self> {
        let pattern = DatePattern::new(source, locale)?;
        // These mean the same as in a `DateTimeFormatter`.
        let is_shared = |run: &[u8]| match run[0] {
            b'S' => run.len() == 3,
            b'z' | b'Z' => run.len() <= 3,
            b'[' | b']' | b'{' | b'}' | b'#' => false,
            other => !other.is_ascii_alphabetic() || b"GyYMLwDdEaHkKhmsX".contains(&other),
        };
        if !runs(source).all(is_shared) {
            return Err(unsupported(source));
        }
        Ok(Self { pattern, zone: TimeZone::UTC.into() })
    }

    fn parse(&self, text: &str) -> Result<Date> {
        let source = &self.pattern.source;
        // Java takes the century from its clock.
        if runs(source).any(|run| matches!(run, b"y" | b"yy" | b"Y" | b"YY")) {
            return Err(unsupported(source));
        }
        let read = |pattern: &Pattern| parse_start(pattern, text, &self.zone.borrow());
        // Leading zeros are optional. That dialect would take `SSS` for a fraction, and has ISO weeks.
        let without_zeros = || {
            let is_plain = runs(source).all(|run| !matches!(run[0], b'S' | b'w' | b'Y'));
            read(&compile(source, Dialect::Lenient).ok().filter(|_| is_plain)?)
        };
        let nanos = read(&self.pattern.compile()?).or_else(without_zeros);
        let failure = || Error::new("ParseException", format!("Unparseable date: \"{text}\""));
        Date::utc(nanos.ok_or_else(failure)?).to("Date")
    }
}

fn unsupported(pattern: &str) -> Error {
    Error::unsupported(format_args!("the pattern [{pattern}] is not supported by sakuin"))
}

pub fn function(m: &mut Machine, class: &str, name: &str, args: &[Value]) -> Found {
    m.heap.step(100)?;
    let object =
        match (class, name, args) {
            ("SimpleDateFormat", "new", [pattern] | [pattern, _]) => {
                Object::SimpleDateFormat(SimpleDateFormat::new(pattern.text()?, args.get(1))?)
            }
            ("TimeZone", "getDefault", []) => Object::Zone(TimeZone::UTC),
            ("TimeZone", "getTimeZone", [Value::Text(id)]) => {
                m.heap.scan(4 * id.len())?;
                Object::Zone(sakuin_datetime::time_zone(id).ok_or_else(|| {
                    Error::unsupported(format_args!("unknown time zone [{}]", &**id))
                })?)
            }
            ("TimeZone", "getTimeZone", [other]) => Object::Zone(zone(other)?),
            _ => return Ok(None),
        };
    m.heap.object(object).map(Some)
}

pub fn method(m: &mut Machine, of: &SimpleDateFormat, name: &str, args: &[Value]) -> Found {
    m.heap.step(20 + of.pattern.source.len())?;
    Ok(Some(match (name, args) {
        ("format", [date]) => {
            let nanos = match date.as_object() {
                Some(Object::Date(date)) if date.class == "Date" => date.nanos,
                Some(_) => {
                    return Err(Error::illegal_argument("Cannot format given Object as a Date"));
                }
                None => i128::from(date.long()?) * NANOS_PER_MILLI,
            };
            m.heap.text(
                print(&of.pattern.compile()?, nanos, &of.zone.borrow()).ok_or_else(out_of_range)?,
            )?
        }
        ("parse", [text]) => {
            let text = text.text()?;
            m.heap.scan(8 * text.len())?;
            Object::Date(of.parse(text)?).into()
        }
        ("setTimeZone", [other]) => {
            of.zone.replace(zone(other)?);
            Value::Null
        }
        ("setLenient", [Value::Bool(false)]) => Value::Null,
        ("toPattern", []) => Value::Text(of.pattern.source.clone()),
        _ => return Ok(None),
    }))
}
