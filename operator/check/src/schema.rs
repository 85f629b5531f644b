//! OpenAPI schema validation: checks a value against a CRD's schema as the API server does, or
//! against the schema of a Kubernetes type.

use regex::Regex;
use sakuin_dsl::json::did_you_mean;
use serde_json::{Map, Value};

use crate::finding::{Findings, member};

pub(crate) const UNKNOWN_FIELD: &str = "unknown field";

/// Extra checks for a named type, such as `Toleration`, that its schema does not express.
pub(crate) type Rules = fn(name: &str, value: &Value, path: &str, found: &mut Findings);

pub(crate) struct SchemaValidator<'a> {
    /// The schema that has the definitions which `$ref` names.
    pub root: &'a Value,
    pub rules: Rules,
    /// Whether the value was read from YAML here, and not by kubectl.
    pub is_yaml: bool,
    pub found: &'a mut Findings,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Extent {
    Whole,
    /// The value is merged over another, which may supply the required fields.
    Patch,
}

impl SchemaValidator<'_> {
    /// Also removes null members, which mean the field's default.
    pub fn check(&mut self, schema: &Value, value: &mut Value, path: &str, extent: Extent) {
        if let Some(reference) = schema["$ref"].as_str() {
            let target = self.root.pointer(reference.trim_start_matches('#'));
            self.check(target.unwrap_or(&Value::Null), value, path, extent);
            let name = reference.rsplit('.').next().unwrap_or_default();
            return (self.rules)(name, value, path, self.found);
        }
        let wanted = schema["type"].as_str();
        if self.is_yaml
            && let Some(meant) = value.as_str().and_then(|text| as_kubectl_reads(text, wanted))
        {
            *value = meant;
        }
        if let Some(problem) = problem(schema, value) {
            return self.found.error(path, problem);
        }
        match value {
            Value::Object(object) => self.check_members(schema, object, path, extent),
            Value::Array(items) if schema["items"].is_object() => {
                for (at, item) in items.iter_mut().enumerate() {
                    // Only lists of named items are merged.
                    let extent = if item["name"].is_string() { extent } else { Extent::Whole };
                    self.check(&schema["items"], item, &format!("{path}[{at}]"), extent);
                }
            }
            _ => {}
        }
    }

    fn check_members(
        &mut self,
        schema: &Value,
        object: &mut Map<String, Value>,
        path: &str,
        extent: Extent,
    ) {
        let (known, values) = (schema["properties"].as_object(), &schema["additionalProperties"]);
        if known.is_none() && !values.is_object() {
            return;
        }
        object.retain(|key, value| {
            let field = known.and_then(|it| it.get(key)).or(values.is_object().then_some(values));
            match field {
                Some(_) if value.is_null() => return false,
                Some(field) => self.check(field, value, &member(path, key), extent),
                None => {
                    let names = known.into_iter().flat_map(Map::keys).map(String::as_str);
                    let hint = did_you_mean(key, names);
                    let separator = if hint.is_empty() { "" } else { ";" };
                    self.found
                        .error(&member(path, key), format!("{UNKNOWN_FIELD}{separator}{hint}"));
                }
            }
            true
        });
        let required = schema["required"].as_array().filter(|_| extent == Extent::Whole);
        for key in required.into_iter().flatten().filter_map(Value::as_str) {
            if !object.contains_key(key) && schema["properties"][key]["default"].is_null() {
                self.found.error(&member(path, key), "is required");
            }
        }
    }
}

/// kubectl reads YAML 1.1, in which `yes` is true and `0440` is a number.
fn as_kubectl_reads(text: &str, wanted: Option<&str>) -> Option<Value> {
    match (wanted?, text.to_lowercase().as_str()) {
        ("boolean", "yes" | "y" | "on") => Some(true.into()),
        ("boolean", "no" | "n" | "off") => Some(false.into()),
        ("integer", _) => u32::from_str_radix(text.strip_prefix('0')?, 8).ok().map(Value::from),
        _ => None,
    }
}

/// What is wrong with the value itself, ignoring its members and items.
fn problem(schema: &Value, value: &mut Value) -> Option<String> {
    let is_int_or_string = schema["x-kubernetes-int-or-string"] == true;
    // Helm writes a million as 1e+06.
    if (schema["type"] == "integer" || is_int_or_string)
        && let Some(number) = value.as_f64().filter(|it| value.is_f64() && it.fract() == 0.0)
    {
        *value = (number as i64).into();
    }
    let (fits, wanted) = match schema["type"].as_str() {
        Some("object") => (value.is_object(), "a map"),
        Some("array") => (value.is_array(), "a list"),
        Some("string") => (value.is_string(), "a string"),
        Some("boolean") => (value.is_boolean(), "true or false"),
        Some("integer") => (value.is_i64(), "a whole number"),
        Some("number") => (value.is_number(), "a number"),
        _ if is_int_or_string => (value.is_number() || value.is_string(), "a number or a string"),
        _ => (true, ""),
    };
    if !fits {
        return Some(format!("must be {wanted}, not {}", describe(value)));
    }
    if let Some(allowed) = schema["enum"].as_array().filter(|it| !it.contains(value)) {
        let names: Vec<_> = allowed.iter().filter_map(Value::as_str).collect();
        return Some(not_among(&names, value));
    }
    if let (Some(pattern), Some(text)) = (schema["pattern"].as_str(), value.as_str())
        && Regex::new(pattern).is_ok_and(|pattern| !pattern.is_match(text))
    {
        return Some(format!("{value} must match {pattern}"));
    }
    out_of_bounds(schema, value)
}

fn out_of_bounds(schema: &Value, value: &Value) -> Option<String> {
    let (size, [least, most], verb, unit) = match value {
        Value::Number(number) => (number.as_f64()?, ["minimum", "maximum"], "be", ""),
        Value::String(text) => {
            (text.chars().count() as f64, ["minLength", "maxLength"], "have", " characters")
        }
        Value::Array(items) => (items.len() as f64, ["minItems", "maxItems"], "have", " items"),
        Value::Object(object) => {
            (object.len() as f64, ["minProperties", "maxProperties"], "have", " keys")
        }
        _ => return None,
    };
    let widest = match schema["format"].as_str() {
        Some("uint32") => Some(u32::MAX.into()),
        Some("int32") => Some(i32::MAX.into()),
        _ => None,
    };
    match (schema[least].as_f64(), schema[most].as_f64().or(widest)) {
        (Some(least), _) if size < least => Some(format!("must {verb} at least {least}{unit}")),
        (_, Some(most)) if size > most => Some(format!("must {verb} at most {most}{unit}")),
        _ => None,
    }
}

pub(crate) fn not_among(allowed: &[&str], value: &Value) -> String {
    format!("must be one of {}, not {}", allowed.join(", "), describe(value))
}

fn describe(value: &Value) -> String {
    match value {
        Value::Object(_) => "a map".into(),
        Value::Array(_) => "a list".into(),
        scalar => scalar.to_string(),
    }
}
