//! An aggregation's values source: parses `field`, `script`, `missing`, `format`, `time_zone` and
//! `value_type`, and resolves them to a column of an index.

use sakuin_plan::aggs::{Column, Source};
use sakuin_plan::{self as plan, NumberFormat, ScriptValues, SortValue};
use serde_json::Value;

use super::format::{Format, Style};
use crate::date::{DateFormat, TimeZone, time_zone};
use crate::json::Object;
use crate::mapping::{self, Field, FieldKind};
use crate::query::{Context, choice};
use crate::script::{ScriptContext, ScriptSpec};
use crate::{Error, Result};

/// Field types, grouped by how aggregations treat them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ValueType {
    Text,
    Integer,
    Float,
    Date,
    Boolean,
    Ip,
    Point,
    Range,
}

/// The value types that an aggregation accepts. An unmapped field is treated as the first of the
/// list.
pub const NUMBERS: &[ValueType] =
    &[ValueType::Integer, ValueType::Float, ValueType::Date, ValueType::Boolean];
pub const TERMS: &[ValueType] = &[
    ValueType::Text,
    ValueType::Integer,
    ValueType::Float,
    ValueType::Date,
    ValueType::Boolean,
    ValueType::Ip,
];
pub const ANY: &[ValueType] = &[
    ValueType::Text,
    ValueType::Integer,
    ValueType::Float,
    ValueType::Date,
    ValueType::Boolean,
    ValueType::Ip,
    ValueType::Point,
    ValueType::Range,
];

const VALUE_TYPES: [(&str, ValueType); 15] = [
    ("string", ValueType::Text),
    ("keyword", ValueType::Text),
    ("long", ValueType::Integer),
    ("integer", ValueType::Integer),
    ("short", ValueType::Integer),
    ("byte", ValueType::Integer),
    ("number", ValueType::Integer),
    ("numeric", ValueType::Integer),
    ("double", ValueType::Float),
    ("float", ValueType::Float),
    ("date", ValueType::Date),
    ("boolean", ValueType::Boolean),
    ("ip", ValueType::Ip),
    ("geo_point", ValueType::Point),
    ("range", ValueType::Range),
];

#[derive(Debug)]
pub struct FieldSpec {
    /// The aggregation's type, for error messages.
    kind: String,
    /// Empty if a script gives the values by itself.
    name: String,
    script: Option<ScriptSpec>,
    missing: Option<Value>,
    pub format: Option<String>,
    pub zone: Option<TimeZone>,
    value_type: Option<ValueType>,
}

impl FieldSpec {
    pub fn read(kind: &str, args: &mut Object) -> Result<Self> {
        let script = ScriptSpec::read(args)?;
        let name = args.string("field")?.or(script.as_ref().map(|_| "")).ok_or_else(|| {
            Error::illegal_argument(
                "Required one of fields [field, script], but none were specified. ",
            )
        })?;
        let zone = args.get("time_zone").map(|zone| match zone.as_i64() {
            Some(hours) => time_zone(&format!("{hours:+03}")),
            None => time_zone(crate::json::string("time_zone", zone)?),
        });
        Ok(Self {
            kind: kind.to_owned(),
            name: name.to_owned(),
            script,
            missing: args.get("missing").cloned(),
            format: args.string("format")?.map(Into::into),
            zone: zone.transpose()?,
            value_type: choice(args, "value_type", &VALUE_TYPES)?,
        })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Fails if the field's value type is not in `accepted`. An unmapped field has the type in
    /// `value_type`, or else the first accepted one.
    pub fn bind(&self, cx: &Context, accepted: &[ValueType]) -> Result<(Source, Format)> {
        let field = cx.field(&self.name);
        let refuse = |type_name| {
            let (name, kind) = (&self.name, &self.kind);
            Error::illegal_argument(format!(
                "Field [{name}] of type [{type_name}] is not supported for aggregation [{kind}]"
            ))
        };
        if let Some(script) =
            self.script.as_ref().filter(|_| field.is_some() || self.name.is_empty())
        {
            let value_type =
                match (field.as_deref().map(|it| value_type_of(&it.kind)), self.value_type) {
                    (None, Some(given)) => given,
                    (mapped, _) => Some(mapped.unwrap_or(accepted[0]))
                        .filter(|it| *it != ValueType::Integer)
                        .unwrap_or(ValueType::Float),
                };
            return match accepted.contains(&value_type) {
                true => self.bind_script(cx, script, field.as_deref(), value_type),
                false => Err(refuse(field.map_or("script", |it| it.type_name))),
            };
        }
        let script = field.as_deref().map(|it| cx.runtime_values(it)).transpose()?.flatten();
        let (column, constant, format) = match field.as_deref() {
            None => {
                let value_type = self.value_type.unwrap_or(accepted[0]);
                if !accepted.contains(&value_type) {
                    return Err(refuse("unmapped"));
                }
                // No segment has this column, but its format lets `missing` be any point.
                let column = match value_type {
                    ValueType::Point => {
                        Column::Numbers { field: self.name.clone(), format: NumberFormat::Unsigned }
                    }
                    _ => Column::Unmapped,
                };
                (column, None, self.format_of(value_type, None)?)
            }
            Some(field) => {
                let (column, constant) = column_of(field, cx)?;
                let element = element_of(field);
                let is_ip_range =
                    matches!((&field.kind, element), (FieldKind::Range(_), FieldKind::Ip));
                if !accepted.contains(&value_type_of(&field.kind))
                    || (is_ip_range && accepted != ANY)
                {
                    return Err(refuse(field.type_name));
                }
                // Called only to check that the field supports the format.
                field.value_format(self.format.as_deref(), None)?;
                (column, constant, self.format_of(value_type_of(element), Some(element))?)
            }
        };
        let missing = match (&self.missing, &column) {
            (Some(_), Column::Intervals { .. }) => {
                return Err(Error::illegal_argument("Can't apply missing values on a range field"));
            }
            (Some(point), Column::Numbers { .. })
                if field.is_none_or(|it| matches!(it.kind, FieldKind::GeoPoint)) =>
            {
                Some(SortValue::Integer(mapping::geo_point(point)?.encode().into()))
            }
            (Some(value), _) => Some(format.parse("missing", value, cx.now_ms)?),
            (None, _) => None,
        };
        let is_float = format.is_float || matches!(missing, Some(SortValue::Float(_)));
        Ok((
            Source { column, missing: constant.or(missing), script },
            Format { is_float, ..format },
        ))
    }

    /// With a field, the script runs on each of its values. Without one, it runs on each document.
    fn bind_script(
        &self,
        cx: &Context,
        script: &ScriptSpec,
        field: Option<&Field>,
        value_type: ValueType,
    ) -> Result<(Source, Format)> {
        // A column of strings would hold a document's equal values once.
        let is_counted = self.kind == "value_count" && self.missing.is_none();
        let output = match value_type {
            _ if is_counted => plan::ValueType::Counted,
            ValueType::Text => plan::ValueType::Keyword,
            ValueType::Integer => plan::ValueType::LONG,
            ValueType::Float => plan::ValueType::DOUBLE,
            ValueType::Date => plan::ValueType::Date,
            ValueType::Boolean => plan::ValueType::Boolean,
            ValueType::Ip => plan::ValueType::Ip,
            ValueType::Point | ValueType::Range => {
                return Err(Error::unsupported(format_args!(
                    "a [script] of points or ranges in [{}]",
                    self.kind
                )));
            }
        };
        let column = match output {
            plan::ValueType::Number(format) => Column::Numbers { field: String::new(), format },
            _ if output.is_bytes() => Column::Bytes { field: String::new() },
            _ => Column::Numbers { field: String::new(), format: NumberFormat::Signed },
        };
        let kind = field.map(|it| &it.kind).filter(|kind| matches!(kind, FieldKind::Date(_)));
        let format = Format { is_mapped: true, ..self.format_of(value_type, kind)? };
        let missing =
            self.missing.as_ref().map(|it| format.parse("missing", it, cx.now_ms)).transpose()?;
        let values = cx.script(script, ScriptContext::Aggregation, output)?;
        let script =
            Some(ScriptValues { input: field.map(|it| cx.doc_field(it)), ..values }.into());
        let is_float = format.is_float || matches!(missing, Some(SortValue::Float(_)));
        Ok((Source { column, missing, script }, Format { is_float, ..format }))
    }

    fn format_of(&self, value_type: ValueType, kind: Option<&FieldKind>) -> Result<Format> {
        let pattern = self.format.as_deref();
        let style = match (value_type, kind) {
            (ValueType::Date, _) => {
                let format = match (pattern, kind) {
                    (Some(pattern), _) => DateFormat::new(pattern)?,
                    (None, Some(FieldKind::Date(date))) => date.format.clone(),
                    (None, _) => DateFormat::default(),
                };
                Style::Date(format, self.zone.clone().unwrap_or(TimeZone::UTC))
            }
            // The field is unmapped here. The pattern may be a date format for another index, so an
            // invalid one is ignored.
            (ValueType::Integer | ValueType::Float, None) => {
                Format::decimal(pattern).unwrap_or_default().style
            }
            (ValueType::Integer | ValueType::Float, _) => Format::decimal(pattern)?.style,
            (ValueType::Boolean, _) => Style::Boolean,
            (ValueType::Ip, _) => Style::Ip,
            (_, Some(FieldKind::Keyword(keyword))) if keyword.is_version => Style::Version,
            (_, Some(FieldKind::Binary)) => Style::Binary,
            (ValueType::Point, _) => Style::Number,
            (ValueType::Text | ValueType::Range, _) => Style::Text,
        };
        Ok(Format {
            style,
            is_float: value_type == ValueType::Float,
            is_single_precision: matches!(kind, Some(FieldKind::Number(it)) if it.is_single_precision()),
            is_mapped: kind.is_some(),
        })
    }
}

/// The field's kind, or for a range field the kind of its bounds.
fn element_of(field: &Field) -> &FieldKind {
    if let FieldKind::Range(range) = &field.kind { &range.element } else { &field.kind }
}

fn value_type_of(kind: &FieldKind) -> ValueType {
    match kind {
        FieldKind::Number(number) => match number.format() {
            NumberFormat::Signed | NumberFormat::Unsigned => ValueType::Integer,
            NumberFormat::Float | NumberFormat::Scaled(_) => ValueType::Float,
        },
        FieldKind::Date(_) => ValueType::Date,
        FieldKind::Boolean => ValueType::Boolean,
        FieldKind::Ip => ValueType::Ip,
        FieldKind::GeoPoint => ValueType::Point,
        FieldKind::Range(_) => ValueType::Range,
        _ => ValueType::Text,
    }
}

/// The field's column. For `_index` and `constant_keyword`, no column and the value that every
/// document has.
fn column_of(field: &Field, cx: &Context) -> Result<(Column, Option<SortValue>)> {
    let constant =
        |text: Option<&str>| Ok((Column::Unmapped, text.map(|it| SortValue::Bytes(it.into()))));
    match &field.kind {
        FieldKind::Index => return constant(Some(cx.index)),
        FieldKind::Constant(value) => return constant(value.as_deref()),
        _ => {}
    }
    let (stored, name) = (field.column_type()?, field.name.clone());
    let column = match (&field.kind, element_of(field), stored) {
        (FieldKind::Date(date), ..) if date.nanos => Column::Nanos { field: name },
        (FieldKind::Range(_), FieldKind::Number(number), _) => {
            Column::Intervals { field: name, format: number.format() }
        }
        (FieldKind::Range(_), ..) => {
            Column::Intervals { field: name, format: NumberFormat::Signed }
        }
        (.., mapping::Column::Numbers(format)) => Column::Numbers { field: name, format },
        (.., mapping::Column::Points) => {
            Column::Numbers { field: name, format: NumberFormat::Unsigned }
        }
        (.., mapping::Column::Bytes) => Column::Bytes { field: name },
    };
    Ok((column, None))
}
