//! The part of Java's library that scripts can call. Methods are found at run time, by the
//! receiver's class, the name and the number of arguments.
//!
//! Each module's `method` and `function` return `None` for a call that they do not know.

mod builder;
mod calendar;
pub(crate) mod date_methods;
pub(crate) mod date_statics;
mod document;
mod format;
mod functional;
mod lists;
mod maps;
pub(crate) mod math;
mod moving;
mod numbers;
mod random;
mod regex;
pub(crate) mod scoring;
mod simple_date_format;
mod streams;
mod strings;
mod utilities;

pub use builder::Builder;
pub use calendar::Period;
pub use date_statics::Formatter;
pub use document::no_doc_value;
pub use functional::{apply_partial, partial};
pub use lists::{add, item, unmodifiable};
pub use regex::{Matcher, Regex};
pub use scoring::is_score_function;
pub use simple_date_format::SimpleDateFormat;
pub use strings::compare_text;

use crate::interpreter::Machine;
use crate::map::MapKind;
use crate::operators::compare;
use crate::{Error, ListKind, Object, Result, Value};

/// What a call gives, or `None` if there is no such method.
type Found = Result<Option<Value>>;

pub fn call_method(m: &mut Machine, of: &Value, name: &str, args: &[Value]) -> Result<Value> {
    try_method(m, of, name, args)?.ok_or_else(|| not_found(of.class(), name, args.len()))
}

pub fn try_method(m: &mut Machine, of: &Value, name: &str, args: &[Value]) -> Found {
    let found = match of {
        Value::Null => {
            return Err(Error::null_pointer(format_args!(
                "cannot access method/field [{name}] from a null def reference"
            )));
        }
        Value::Text(text) => strings::method(m, text, name, args)?,
        Value::Map(map) if map.kind == MapKind::Map => maps::method(m, map, name, args)?,
        Value::List(list) if matches!(list.kind, ListKind::Stream | ListKind::Optional) => {
            streams::method(m, list, name, args)?
        }
        Value::List(list)
            if matches!(list.kind, ListKind::DocValues | ListKind::Field)
                && let Some(found) = document::values_method(list, name, args)? =>
        {
            Some(found)
        }
        Value::List(_) | Value::Map(_) => lists::method(m, of, name, args)?,
        Value::Object(object) => object_method(m, of, object, name, args)?,
        _ => numbers::method(of, name, args)?,
    };
    Ok(Some(match (found, name, args) {
        (Some(found), ..) => found,
        (_, "toString", []) => m.heap.text(of.to_text(m.heap)?)?,
        (_, "equals", [other]) => Value::Bool(of.equals(other, m.heap, 0)?),
        (_, "hashCode", []) => {
            return utilities::hash_code(of, m.heap, 0).map(|it| it.map(Value::Int));
        }
        (_, "compareTo", [other]) => Value::Int(compare(of, other, m.heap)? as i32),
        _ => return Ok(None),
    }))
}

fn object_method(
    m: &mut Machine,
    of: &Value,
    object: &Object,
    name: &str,
    args: &[Value],
) -> Found {
    match object {
        Object::Date(date) => date_methods::method(m, date, name, args),
        Object::Duration(_) | Object::Zone(_) | Object::Formatter(_) | Object::Constant(..) => {
            date_statics::method(m, object, name, args)
        }
        Object::SimpleDateFormat(format) => simple_date_format::method(m, format, name, args),
        Object::Doc | Object::Point { .. } | Object::Bytes(_) => {
            document::method(m, object, name, args)
        }
        Object::Builder(builder) => builder::method(m, of, builder, name, args),
        Object::Pattern(_) | Object::Matcher(_) => regex::method(m, of, object, name, args),
        Object::Entry(map, key) => maps::entry_method(m, map, key, name, args),
        Object::Iterator { .. } => lists::iterator_method(m, object, name, args),
        Object::Lambda { .. } | Object::Partial { .. } => functional::method(m, of, name, args),
        Object::Exception(_, message) => Ok(matches!(name, "getMessage" | "getLocalizedMessage")
            .then(|| Value::Text(message.clone()))),
        Object::Period(period) => Ok(period.method(name, args)),
        Object::Random(state) => random::method(state, name, args),
        Object::BigInteger(_) => Ok(None),
    }
}

pub fn call_static(
    m: &mut Machine,
    class: &'static str,
    name: &str,
    args: &[Value],
) -> Result<Value> {
    try_static(m, class, name, args)?.ok_or_else(|| not_found(class, name, args.len()))
}

fn try_static(m: &mut Machine, class: &'static str, name: &str, args: &[Value]) -> Found {
    match class {
        "Math" | "StrictMath" => math::function(name, args),
        "" if is_score_function(name) => scoring::function(m, name, args),
        "" => document::function(m, name, args),
        "Byte" | "Short" | "Integer" | "Long" | "Float" | "Double" | "Boolean" | "Character" => {
            numbers::function(m, class, name, args)
        }
        "String" => strings::function(m, name, args),
        "StringBuilder" | "StringBuffer" | "StringJoiner" if name == "new" => {
            builder::new(m, class, args)
        }
        "Instant" | "ZonedDateTime" | "OffsetDateTime" | "LocalDateTime" | "LocalDate"
        | "LocalTime" | "Date" | "Duration" | "ZoneId" | "ZoneOffset" | "DateTimeFormatter" => {
            date_statics::function(m, class, name, args)
        }
        "SimpleDateFormat" | "TimeZone" => simple_date_format::function(m, class, name, args),
        "Comparator" | "Collectors" | "Function" | "Map.Entry" => {
            functional::function(m, name, args)
        }
        "Optional" | "Stream" | "IntStream" | "LongStream" | "DoubleStream" => {
            streams::function(m, class, name, args)
        }
        "Period" | "TemporalAdjusters" => calendar::function(m, class, name, args),
        "Random" if name == "new" && args.len() <= 1 => random::new(args.first()).map(Some),
        "MovingFunctions" => moving::function(m, name, args),
        _ => utilities::function(m, class, name, args),
    }
}

pub fn static_field(class: &'static str, name: &str) -> Result<Value> {
    numbers::constant(class, name).or_else(|| date_statics::constant(class, name)).ok_or_else(
        || {
            Error::unsupported(format_args!(
                "field [{class}.{name}] not found, or not supported by sakuin"
            ))
        },
    )
}

pub fn not_found(class: &str, name: &str, arity: usize) -> Error {
    Error::unsupported(format_args!(
        "dynamic method [{class}, {name}/{arity}] not found, or not supported by sakuin"
    ))
}
