//! What a search's script reads its document with: `doc`, its lists of values, the `field` API and
//! `emit`.

use sakuin_units::{great_circle_meters, plane_meters};

use super::Found;
use crate::interpreter::Machine;
use crate::{Error, List, ListKind, Object, Result, Value};

/// Elasticsearch's limit on the values of a runtime field in one document.
const MAX_EMITTED: usize = 100;

pub fn no_doc_value() -> Error {
    Error::illegal_state(
        "A document doesn't have a value for a field! Use doc[<field>].size()==0 to check if a \
         document is missing a field!",
    )
}

pub fn function(m: &mut Machine, name: &str, args: &[Value]) -> Found {
    let mut field = |name: &Value| match m.inputs.has_field(name.text()?) {
        true => m.doc_values(name.text()?, ListKind::Field),
        false => m.heap.list_of(ListKind::Field, Vec::new()).map(Value::List),
    };
    let emitted = match (name, args) {
        ("field", [name]) => return field(name).map(Some),
        ("$", [name, default]) => {
            let first = field(name)?.items(m.heap)?.into_iter().next();
            return Ok(Some(first.unwrap_or_else(|| default.clone())));
        }
        ("emit", [value]) => value.clone(),
        ("emit", [lat, lon]) => Object::Point { lat: lat.double()?, lon: lon.double()? }.into(),
        _ => return Ok(None),
    };
    if m.emitted.len() >= MAX_EMITTED {
        return Err(Error::illegal_argument(format_args!(
            "Runtime field is emitting [{}] values while the maximum number of values allowed is \
             [{MAX_EMITTED}]",
            MAX_EMITTED + 1
        )));
    }
    m.emitted.push(emitted);
    Ok(Some(Value::Null))
}

/// The methods that `doc[name]` and `field(name)` have, besides a list's.
pub fn values_method(values: &List, name: &str, args: &[Value]) -> Found {
    let first = || values.get(0).ok_or_else(no_doc_value);
    Ok(Some(match (&values.kind, name, args) {
        (ListKind::Field, "get", [default]) => values.get(0).unwrap_or_else(|| default.clone()),
        (ListKind::Field, "get", [index, default]) => {
            values.get(index.int()? as usize).unwrap_or_else(|| default.clone())
        }
        (_, "getValue" | "getDate", []) => first()?,
        (_, "getLat", []) => Value::Double(point(&first()?)?.0),
        (_, "getLon", []) => Value::Double(point(&first()?)?.1),
        (_, "arcDistanceWithDefault" | "planeDistanceWithDefault", [.., default])
            if values.len() == 0 =>
        {
            Value::Double(default.double()?)
        }
        (_, "arcDistance", [lat, lon]) | (_, "arcDistanceWithDefault", [lat, lon, _]) => {
            Value::Double(great_circle_meters(point(&first()?)?, (lat.double()?, lon.double()?)))
        }
        (_, "planeDistance", [lat, lon]) | (_, "planeDistanceWithDefault", [lat, lon, _]) => {
            Value::Double(plane_meters(point(&first()?)?, (lat.double()?, lon.double()?)))
        }
        _ => return Ok(None),
    }))
}

pub fn point(value: &Value) -> Result<(f64, f64)> {
    match value.as_object() {
        Some(Object::Point { lat, lon }) => Ok((*lat, *lon)),
        _ => Err(value.cannot_be("GeoPoint")),
    }
}

pub fn method(m: &mut Machine, of: &Object, name: &str, args: &[Value]) -> Found {
    Ok(Some(match (of, name, args) {
        (Object::Doc, "get", [field]) => m.doc_values(field.text()?, ListKind::DocValues)?,
        (Object::Doc, "containsKey", [field]) => Value::Bool(m.inputs.has_field(field.text()?)),
        (Object::Point { lat, .. }, "getLat" | "lat", []) => Value::Double(*lat),
        (Object::Point { lon, .. }, "getLon" | "lon", []) => Value::Double(*lon),
        (Object::Bytes(bytes), "utf8ToString", []) => {
            m.heap.text(String::from_utf8_lossy(bytes))?
        }
        (Object::Bytes(bytes), "getLength", []) => Value::count(bytes.len()),
        (Object::Bytes(_), "getOffset", []) => Value::Int(0),
        (Object::Bytes(bytes), "getBytes", []) => {
            m.heap.make_room(bytes.len() * size_of::<Value>())?;
            let items = bytes.iter().map(|byte| Value::Int((*byte as i8).into())).collect();
            Value::List(m.heap.list_of(ListKind::Array(crate::types::Type::Byte), items)?)
        }
        _ => return Ok(None),
    }))
}
