//! Converts between the values that columns hold and those that scripts see.

use std::net::{IpAddr, Ipv6Addr};

use sakuin_plan::geo::Point;
use sakuin_plan::number::{decode_i64, encode_f64, encode_i64};
use sakuin_plan::{MAX_TERM_BYTES, NumberFormat, ValueType};
use sakuin_script::{Date, Error, Heap, Object, Result, Text, Value};

const NANOS_PER_MILLI: i128 = 1_000_000;

pub fn number_value(ty: ValueType, encoded: u64) -> Value {
    let whole = decode_i64(encoded);
    match ty {
        ValueType::Number(NumberFormat::Signed) => Value::Long(whole),
        // As in Elasticsearch, one of 2^63 or more is negative.
        ValueType::Number(NumberFormat::Unsigned) => Value::Long(encoded as i64),
        ValueType::Number(format) => Value::Double(format.to_f64(encoded)),
        ValueType::Boolean => Value::Bool(whole != 0),
        ValueType::Date => Object::Date(Date::utc(i128::from(whole) * NANOS_PER_MILLI)).into(),
        ValueType::DateNanos => Object::Date(Date::utc(whole.into())).into(),
        _ => {
            let Point { lat, lon } = Point::decode(encoded);
            Object::Point { lat, lon }.into()
        }
    }
}

pub fn bytes_value(ty: ValueType, bytes: &[u8]) -> Value {
    match (ty, <[u8; 16]>::try_from(bytes)) {
        (ValueType::Binary, _) => Object::Bytes(bytes.to_vec()).into(),
        (ValueType::Ip, Ok(address)) => {
            Value::Text(Text::new(&Ipv6Addr::from(address).to_canonical().to_string()))
        }
        _ => Value::Text(Text::new(&String::from_utf8_lossy(bytes))),
    }
}

/// An aggregation also counts a boolean or a date as a number, which is what `is_lenient` allows.
pub fn encode_number(ty: ValueType, value: &Value, is_lenient: bool) -> Result<u64> {
    let converted = match (value, value.as_object()) {
        _ if ty == ValueType::Counted => return Ok(0),
        (Value::Bool(flag), _) if is_lenient || ty == ValueType::Boolean => {
            return encode_number(ty, &Value::Long((*flag).into()), true);
        }
        (_, Some(Object::Date(date))) if is_lenient => Value::Long(date.millis()),
        (_, Some(&Object::Point { lat, lon })) if ty == ValueType::Point => {
            if !(lat.abs() <= 90.0 && lon.abs() <= 180.0) {
                return Err(Error::illegal_argument(format_args!(
                    "[{lat}, {lon}] is not a point on the Earth"
                )));
            }
            return Ok(Point { lat, lon }.encode());
        }
        _ => value.clone(),
    };
    match (ty, converted.as_long()) {
        (ValueType::Point, _) => Err(value.cannot_be("GeoPoint")),
        (ValueType::Boolean, _) if !is_lenient => Err(value.cannot_be("boolean")),
        (ValueType::Number(NumberFormat::Float), _) => Ok(encode_f64(converted.double()?)),
        (_, Some(whole)) => Ok(encode_i64(whole)),
        _ if is_lenient => Ok(encode_i64(converted.double()? as i64)),
        _ => Err(value.cannot_be("long")),
    }
}

pub fn encode_bytes(ty: ValueType, value: &Value, heap: &Heap) -> Result<Vec<u8>> {
    let text = value.to_text(heap).map_err(|error| match error.is_self_reference() {
        true => Error::self_reference(" (ScriptBytesValues value)"),
        false => error,
    })?;
    match (ty, text.len()) {
        (ValueType::Ip, _) => match text.parse() {
            Ok(IpAddr::V4(address)) => Ok(address.to_ipv6_mapped().octets().into()),
            Ok(IpAddr::V6(address)) => Ok(address.octets().into()),
            Err(_) => {
                Err(Error::illegal_argument(format_args!("'{text}' is not an IP string literal.")))
            }
        },
        (_, ..=MAX_TERM_BYTES) => Ok(text.into_bytes()),
        _ => Err(Error::illegal_argument(format_args!(
            "a script's value is longer than [{MAX_TERM_BYTES}] bytes"
        ))),
    }
}
