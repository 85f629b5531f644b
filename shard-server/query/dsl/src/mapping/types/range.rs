//! The range field types (`integer_range`, `date_range`, `ip_range` and so on): a column of closed
//! intervals, each stored as its two big-endian bounds.

use std::ops::Bound;

use sakuin_plan::{Interval, Plan, Relation};
use serde_json::Value;

use super::ip;
use crate::json::{Map, Object};
use crate::mapping::params::{
    COERCE, COPY_TO, DOC_VALUES, Definition, FORMAT, FieldType, INDEX, LOCALE, META, STORE,
};
use crate::mapping::plans::EncodedFloor;
use crate::mapping::values::scalar_source_value;
use crate::mapping::{Bounds, Date, FieldKind, Number, ValueFormat};
use crate::{Error, Result};

pub(super) const RANGE: FieldType = FieldType {
    names: &["integer_range", "long_range", "float_range", "double_range", "ip_range"],
    params: &[INDEX, DOC_VALUES, STORE, COERCE, META, COPY_TO],
    build,
};

pub(super) const DATE_RANGE: FieldType = FieldType {
    names: &["date_range"],
    params: &[INDEX, DOC_VALUES, STORE, COERCE, FORMAT, LOCALE, META, COPY_TO],
    build,
};

type Ends = (Vec<u8>, Vec<u8>);

#[derive(Debug, Clone)]
pub struct Range {
    /// A number, a date or an IP address.
    pub element: Box<FieldKind>,
}

fn build(definition: &Definition) -> Result<FieldKind> {
    let element = match definition.type_name.trim_end_matches("_range") {
        "ip" => FieldKind::Ip,
        "date" => FieldKind::Date(Date::new(definition)?),
        number => FieldKind::Number(Number::new(definition, number)?),
    };
    Ok(FieldKind::Range(Range { element: Box::new(element) }))
}

impl Range {
    pub(in crate::mapping) fn encode(&self, value: &Value) -> Result<Vec<u8>> {
        if let (FieldKind::Ip, Value::String(network)) = (&*self.element, value) {
            return ip::ip_network(network).map(|(first, last)| [first, last].concat());
        }
        let mut given = Object::new("range", value)?;
        let mut bound = |inclusive, exclusive| match (given.get(inclusive), given.get(exclusive)) {
            (_, Some(value)) => Bound::Excluded(value),
            (Some(value), None) => Bound::Included(value),
            (None, None) => Bound::Unbounded,
        };
        let (lower, upper) = (bound("gte", "gt"), bound("lte", "lt"));
        given.finish()?;
        if [lower, upper].iter().any(is_relative_to_now) {
            return Err(Error::parse("a document's date range cannot be relative to [now]"));
        }
        let bounds = Bounds {
            lower,
            upper,
            format: None,
            zone: None,
            relation: Relation::Within,
            now_ms: 0,
        };
        let ends = match &*self.element {
            FieldKind::Number(number) => bounds
                .encoded(|value, _| {
                    Ok(EncodedFloor { floor: number.encode(value)?.into(), exact: true })
                })?
                .map(to_bytes),
            _ => self.ends(&bounds)?,
        };
        let empty = || Error::illegal_argument("min value is greater than max value");
        ends.map(|(lower, upper)| [lower, upper].concat()).ok_or_else(empty)
    }

    pub(in crate::mapping) fn plan(&self, field: String, bounds: &Bounds) -> Result<Plan> {
        Ok(self.ends(bounds)?.map_or(Plan::MatchNone, |(lower, upper)| {
            Plan::Interval(Interval { field, lower, upper, relation: bounds.relation })
        }))
    }

    pub(in crate::mapping) fn source_value(
        &self,
        value: &Value,
        format: &ValueFormat,
    ) -> Option<Value> {
        let Value::Object(ends) = value else { return Some(value.clone()) };
        let shown =
            |end| scalar_source_value(&self.element, end, format).unwrap_or_else(|| end.clone());
        Some(ends.iter().map(|(key, end)| (key.clone(), shown(end))).collect::<Map>().into())
    }

    fn ends(&self, bounds: &Bounds) -> Result<Option<Ends>> {
        match &*self.element {
            FieldKind::Number(number) => {
                Ok(bounds.encoded(|value, _| number.encoded_floor(value))?.map(to_bytes))
            }
            FieldKind::Date(date) => Ok(date.encoded_range(bounds)?.map(to_bytes)),
            _ => address_ends(bounds),
        }
    }
}

fn is_relative_to_now(bound: &Bound<&Value>) -> bool {
    matches!(bound, Bound::Included(Value::String(it)) | Bound::Excluded(Value::String(it)) if it.starts_with("now"))
}

fn to_bytes((lower, upper): (u64, u64)) -> Ends {
    (lower.to_be_bytes().into(), upper.to_be_bytes().into())
}

fn address_ends(bounds: &Bounds) -> Result<Option<Ends>> {
    let (lower, upper) =
        bounds.map(|value, _| ip::ip_bytes(&value.text).map(u128::from_be_bytes))?;
    let close = |bound, step, unbounded| match bound {
        Bound::Included(address) => Some(address),
        Bound::Excluded(address) => u128::checked_add_signed(address, step),
        Bound::Unbounded => Some(unbounded),
    };
    let ends = close(lower, 1, 0).zip(close(upper, -1, u128::MAX)).filter(|(min, max)| min <= max);
    Ok(ends.map(|(min, max)| (min.to_be_bytes().into(), max.to_be_bytes().into())))
}
