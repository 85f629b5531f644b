//! Converts a document's JSON to a script's maps and lists, and a script's values to JSON.

use std::rc::Rc;

use base64::Engine;
use foldhash::HashMap;
use sakuin_limits::Tracker;
use sakuin_plan::VisibleSource;
use sakuin_script::{Error, Heap, Object, Result, Text, Value, double_text};

use crate::document::{Next, Reader};
use crate::fetch::SourceFilter;
use crate::json::writer;
use crate::mapping::ScalarKind;

/// A little more than a document may nest, so that the indexer reports that limit.
const MAX_DEPTH: usize = 110;
const USUAL_FIELDS: usize = 14;

/// How the document wrote the numbers that would be printed differently, such as `1.10`. A number
/// that a script leaves alone is written back as it was, since in a keyword its text is its value.
#[derive(Default)]
pub(super) struct Spellings {
    /// By the address of the map or list, the key (or nothing, in a list), and the number's bits.
    texts: HashMap<(usize, String, u64), String>,
    /// Keeps those addresses from being used again.
    containers: Vec<Value>,
}

fn address(container: &Value) -> usize {
    match container {
        Value::List(list) => Rc::as_ptr(list).addr(),
        Value::Map(map) => Rc::as_ptr(map).addr(),
        _ => 0,
    }
}

fn invalid(error: crate::Error) -> Error {
    Error::illegal_argument(error.reason())
}

/// `params._source`: what the mapping shows of a stored document.
pub fn read_source(source: &[u8], visible: &VisibleSource, heap: &Heap) -> Result<Value> {
    let filter = SourceFilter::new(visible.includes.clone(), visible.excludes.clone());
    let shown = filter.apply("", source, &Tracker::default()).map_err(invalid)?;
    Spellings::default().parse(shown.as_deref().unwrap_or(b"{}"), heap)
}

pub fn to_json(value: &Value, heap: &Heap) -> Result<Vec<u8>> {
    Spellings::default().to_json(value, 0, heap)
}

impl Spellings {
    pub fn parse(&mut self, source: &[u8], heap: &Heap) -> Result<Value> {
        let mut reader = Reader::new(str::from_utf8(source).map_err(Error::illegal_argument)?);
        let value = self.read(&mut reader, (&Value::Null, ""), heap)?;
        reader.finish().map_err(invalid).map(|()| value)
    }

    /// `place` is the map and key, or the list, that the value goes in.
    fn read(&mut self, reader: &mut Reader, place: (&Value, &str), heap: &Heap) -> Result<Value> {
        match reader.peek() {
            Next::Null => reader.skip().map_err(invalid).map(|_| Value::Null),
            Next::Object => {
                let (map, mut object) = (heap.map()?, reader.open().map_err(invalid)?);
                if place.0.is_null() {
                    map.reserve(USUAL_FIELDS);
                }
                let container = Value::Map(map.clone());
                while let Some(key) = reader.key(&mut object).map_err(invalid)? {
                    map.set(&key, self.read(reader, (&container, &key), heap)?, heap)?;
                }
                Ok(container)
            }
            Next::Array => {
                let (list, mut array) = (heap.list(Vec::new())?, reader.open().map_err(invalid)?);
                while reader.item(&mut array).map_err(invalid)? {
                    list.push(self.read(reader, (&list, ""), heap)?, heap)?;
                }
                Ok(list)
            }
            Next::Scalar => {
                let scalar = reader.scalar().map_err(invalid)?;
                match scalar.kind {
                    ScalarKind::String => heap.text(scalar.text),
                    ScalarKind::Boolean => Ok(Value::Bool(scalar.text == "true")),
                    ScalarKind::Number => self.number(&scalar.text, place),
                }
            }
        }
    }

    fn number(&mut self, text: &str, (container, key): (&Value, &str)) -> Result<Value> {
        if !text.contains(['.', 'e', 'E']) && text != "-0" {
            return Ok(text
                .parse()
                .map_or_else(|_| Object::BigInteger(Text::new(text)).into(), Value::narrowest));
        }
        let number: f64 = text.parse().map_err(Error::number_format)?;
        if double_text(number) != text {
            self.texts
                .insert((address(container), key.to_owned(), number.to_bits()), text.to_owned());
            self.containers.push(container.clone());
        }
        Ok(Value::Double(number))
    }

    pub fn to_json(&self, value: &Value, capacity: usize, heap: &Heap) -> Result<Vec<u8>> {
        heap.make_room(capacity)?;
        let mut out = Vec::with_capacity(capacity);
        self.write(value, (&Value::Null, ""), &mut out, heap, 0).map(|()| out)
    }

    fn write(
        &self,
        value: &Value,
        place: (&Value, &str),
        out: &mut Vec<u8>,
        heap: &Heap,
        depth: usize,
    ) -> Result<()> {
        if depth > MAX_DEPTH {
            return Err(Error::self_reference(""));
        }
        let capacity = out.capacity();
        match value {
            Value::Null => out.extend_from_slice(b"null"),
            Value::Bool(flag) => writer::write(out, flag),
            Value::Int(number) => writer::write(out, number),
            Value::Long(number) => writer::write(out, number),
            Value::Text(text) => heap.scan(text.len()).map(|()| writer::write(out, &**text))?,
            Value::Double(number)
                if !self.texts.is_empty()
                    && let Some(text) = self.texts.get(&(
                        address(place.0),
                        place.1.to_owned(),
                        number.to_bits(),
                    )) =>
            {
                out.extend_from_slice(text.as_bytes());
            }
            Value::Float(_) | Value::Double(_) if value.double()?.is_finite() => {
                out.extend_from_slice(value.to_text(heap)?.as_bytes());
            }
            Value::Char(_) | Value::Float(_) | Value::Double(_) => {
                writer::write(out, &value.to_text(heap)?)
            }
            _ if value.is_collection() => {
                out.push(b'[');
                for (at, item) in value.items(heap)?.iter().enumerate() {
                    out.extend((at > 0).then_some(b','));
                    self.write(item, (value, ""), out, heap, depth + 1)?;
                }
                out.push(b']');
            }
            Value::Map(map) => {
                out.push(b'{');
                for (at, (key, item)) in map.pairs().iter().enumerate() {
                    out.extend((at > 0).then_some(b','));
                    let key = if let Value::Text(key) = key {
                        key
                    } else {
                        &Text::new(&key.to_text(heap)?)
                    };
                    heap.scan(key.len())?;
                    writer::write_key(out, key);
                    self.write(item, (value, key), out, heap, depth + 1)?;
                }
                out.push(b'}');
            }
            _ => write_object(value, out, heap)?,
        }
        if out.capacity() > capacity { heap.make_room(out.len()) } else { heap.step(1) }
    }
}

fn write_object(value: &Value, out: &mut Vec<u8>, heap: &Heap) -> Result<()> {
    match value.as_object() {
        Some(Object::Date(date)) => writer::write(out, &date.to_json_text()),
        Some(Object::BigInteger(digits)) => out.extend_from_slice(digits.as_bytes()),
        Some(Object::Point { lat, lon }) => {
            writer::write(out, &serde_json::json!({"lat": lat, "lon": lon}))
        }
        Some(Object::Bytes(bytes)) => {
            writer::write(out, &base64::engine::general_purpose::STANDARD.encode(bytes))
        }
        Some(Object::Constant(..) | Object::Zone(_) | Object::Duration(_) | Object::Builder(_)) => {
            writer::write(out, &value.to_text(heap)?);
        }
        _ => {
            return Err(Error::illegal_argument(format_args!(
                "cannot write a [{}] as JSON",
                value.class()
            )));
        }
    }
    Ok(())
}
