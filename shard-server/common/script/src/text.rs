//! Strings as scripts hold them, with Java's UTF-16 offsets, and Java's `toString`.

use std::cell::Cell;
use std::fmt::{Debug, LowerExp, Write};
use std::ops::Deref;
use std::rc::Rc;
use std::str::FromStr;

use crate::map::MapKind;
use crate::value::MAX_NESTING;
use crate::{Error, Heap, ListKind, Object, Result, Value};

thread_local! {
    /// The memory of this thread's [`Text`]s and objects.
    static LIVE_BYTES: Cell<usize> = const { Cell::new(0) };
}

/// Counts towards [`Text::live_bytes`] until it is dropped.
#[derive(Debug)]
pub(crate) struct Counted(usize);

impl Counted {
    pub fn new(bytes: usize) -> Self {
        LIVE_BYTES.set(LIVE_BYTES.get() + bytes);
        Self(bytes)
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        LIVE_BYTES.set(LIVE_BYTES.get() - self.0);
    }
}

#[derive(Debug, Clone)]
pub struct Text(Rc<Inner>);

#[derive(Debug)]
struct Inner {
    text: Box<str>,
    is_ascii: bool,
    _memory: Counted,
}

impl Text {
    pub fn new(text: &str) -> Self {
        let memory = Counted::new(2 * size_of::<Inner>() + text.len());
        Self(Rc::new(Inner { text: text.into(), is_ascii: text.is_ascii(), _memory: memory }))
    }

    pub(crate) fn live_bytes() -> usize {
        LIVE_BYTES.get()
    }

    /// The bytes that finding an offset reads.
    pub(crate) fn offset_cost(&self) -> usize {
        if self.0.is_ascii { 0 } else { 16 * self.len() }
    }

    /// The UTF-16 offset of a byte offset.
    pub(crate) fn units(&self, bytes: usize) -> usize {
        if self.0.is_ascii { bytes } else { self[..bytes].encode_utf16().count() }
    }

    /// The byte offset of a UTF-16 offset. One inside a surrogate pair moves to the pair's end.
    pub(crate) fn offset(&self, units: usize) -> Option<usize> {
        if self.0.is_ascii {
            return (units <= self.len()).then_some(units);
        }
        let mut seen = 0;
        for (at, c) in self.char_indices() {
            if seen >= units {
                return Some(at);
            }
            seen += c.len_utf16();
        }
        (seen >= units).then_some(self.len())
    }

    pub(crate) fn unit_at(&self, index: usize) -> Option<u16> {
        match self.0.is_ascii {
            true => self.as_bytes().get(index).map(|byte| (*byte).into()),
            false => self.encode_utf16().nth(index),
        }
    }
}

impl Deref for Text {
    type Target = str;

    #[inline]
    fn deref(&self) -> &str {
        &self.0.text
    }
}

/// Java's `Double.toString`.
pub fn double_text(number: f64) -> String {
    float_text(number, number)
}

/// `digits` is the same number, in the type whose shortest digits are wanted.
fn float_text<T: LowerExp + Debug + FromStr + PartialEq>(number: f64, digits: T) -> String {
    let is_plain = match number.abs() {
        f64::INFINITY if number < 0.0 => return "-Infinity".to_owned(),
        f64::INFINITY => return "Infinity".to_owned(),
        size => size == 0.0 || size.is_nan() || (1e-3..1e7).contains(&size),
    };
    let mut text = if is_plain { format!("{digits:?}") } else { format!("{digits:e}") };
    // Halfway between two shortest forms, Rust takes the upper one and Java the even one.
    let mantissa = text.split('e').next().filter(|it| it.len() > 7);
    let odd = mantissa.filter(|it| it.ends_with(['1', '3', '5', '7', '9']));
    if let Some(places) = odd.and_then(|it| Some(it.split_once('.')?.1.len())) {
        let nearest =
            if is_plain { format!("{digits:.places$?}") } else { format!("{digits:.places$e}") };
        if nearest.parse().is_ok_and(|it: T| it == digits) {
            text = nearest;
        }
    }
    if is_plain { text } else { text.replace('e', if text.contains('.') { "E" } else { ".0E" }) }
}

impl Value {
    /// Java's `String.valueOf`.
    pub fn to_text(&self, heap: &Heap) -> Result<String> {
        let mut out = String::new();
        self.write(&mut out, heap, 0).map(|()| out)
    }

    pub(crate) fn write(&self, out: &mut String, heap: &Heap, depth: usize) -> Result<()> {
        if depth > MAX_NESTING {
            return Err(Error::self_reference(""));
        }
        let start = out.len();
        match self {
            Self::Null => out.push_str("null"),
            Self::Bool(flag) => _ = write!(out, "{flag}"),
            Self::Char(unit) => {
                out.push(char::from_u32((*unit).into()).unwrap_or(char::REPLACEMENT_CHARACTER));
            }
            Self::Int(number) => _ = write!(out, "{number}"),
            Self::Long(number) => _ = write!(out, "{number}"),
            Self::Float(number) => out.push_str(&float_text((*number).into(), *number)),
            Self::Double(number) => out.push_str(&double_text(*number)),
            Self::Text(text) => out.push_str(text),
            Self::List(list) if matches!(list.kind, ListKind::Optional) => {
                out.push_str(if list.len() == 0 { "Optional.empty" } else { "Optional" });
                if list.len() > 0 {
                    write_items(&list.items.borrow(), ['[', ']'], out, heap, depth)?;
                }
            }
            Self::List(list) => write_items(&list.items.borrow(), ['[', ']'], out, heap, depth)?,
            Self::Map(set) if set.kind == MapKind::Set => {
                write_items(&set.keys(), ['[', ']'], out, heap, depth)?;
            }
            Self::Map(map) => {
                write_items(&crate::Map::entry_values(map), ['{', '}'], out, heap, depth)?
            }
            Self::Object(object) => write_object(object, out, heap, depth)?,
        }
        heap.scan(out.len() - start + 64)?;
        // The text is not counted until it is whole, so its growth is checked as it passes each size.
        if (start >> 16) != (out.len() >> 16) { heap.make_room(out.len()) } else { Ok(()) }
    }
}

fn write_items(
    items: &[Value],
    [open, close]: [char; 2],
    out: &mut String,
    heap: &Heap,
    depth: usize,
) -> Result<()> {
    out.push(open);
    for (at, item) in items.iter().enumerate() {
        out.push_str(if at > 0 { ", " } else { "" });
        item.write(out, heap, depth + 1)?;
    }
    out.push(close);
    Ok(())
}

fn write_object(object: &Object, out: &mut String, heap: &Heap, depth: usize) -> Result<()> {
    match object {
        Object::Entry(map, key) => {
            key.write(out, heap, depth + 1)?;
            out.push('=');
            map.get(key, heap)?.unwrap_or_default().write(out, heap, depth + 1)?;
        }
        Object::Builder(builder) => out.push_str(&builder.borrow().text()),
        Object::BigInteger(digits) => out.push_str(digits),
        Object::Date(date) => date.local().map(|_| out.push_str(&date.to_string()))?,
        Object::Duration(nanos) => out.push_str(&crate::date::duration_text(*nanos)),
        Object::Period(period) => out.push_str(&period.to_string()),
        Object::Zone(zone) => out.push_str(&crate::date::zone_id(zone)),
        Object::Constant(_, name) => out.push_str(name),
        Object::Point { lat, lon } => {
            _ = write!(out, "{}, {}", double_text(*lat), double_text(*lon))
        }
        Object::Exception(class, message) => _ = write!(out, "java.lang.{class}: {}", &**message),
        other => out.push_str(other.class()),
    }
    Ok(())
}
