//! Merges the settings, mappings and aliases of several templates and of a create-index request.

use std::collections::BTreeMap;

use sakuin_cluster::{IndexConfig, JsonObject};
use sakuin_dsl::{Result, settings};
use serde_json::{Value, json};

/// Later layers win. The settings come out flat.
pub(crate) fn merge<'a>(layers: impl IntoIterator<Item = &'a IndexConfig>) -> Result<IndexConfig> {
    let mut merged = IndexConfig::default();
    for layer in layers {
        merged.settings.extend(settings::flatten_declared(&layer.settings)?);
        merge_objects(&mut merged.mappings, &layer.mappings);
        merged.aliases.extend(layer.aliases.clone());
    }
    merged.settings.retain(|_, value| !value.is_null());
    merged.settings.sort_keys();
    Ok(merged)
}

/// Merges the mappings of two object fields, or of two whole documents.
fn merge_objects(base: &mut JsonObject, over: &JsonObject) {
    for (key, value) in over {
        match (key.as_str(), base.get_mut(key), value) {
            ("properties", Some(Value::Object(base)), Value::Object(over)) => {
                merge_fields(base, over)
            }
            // Server-side apply stores a map that has been emptied as null.
            ("properties" | "_meta", Some(_), Value::Null) => {}
            ("_meta", Some(Value::Object(base)), Value::Object(over)) => base.extend(over.clone()),
            ("dynamic_templates", Some(Value::Array(base)), Value::Array(over)) => {
                merge_dynamic_templates(base, over)
            }
            _ => drop(base.insert(key.clone(), value.clone())),
        }
    }
}

/// A field that is defined again is replaced whole, unless it is an object both times.
fn merge_fields(base: &mut JsonObject, over: &JsonObject) {
    *base = expand_dotted_names(base);
    for (name, field) in &expand_dotted_names(over) {
        match (base.get_mut(name), field) {
            (Some(Value::Object(base)), Value::Object(over))
                if is_object(base) && is_object(over) =>
            {
                merge_objects(base, over);
            }
            _ => drop(base.insert(name.clone(), field.clone())),
        }
    }
}

fn is_object(field: &JsonObject) -> bool {
    field.get("type").is_none_or(|it| it == "object" || it == "nested")
}

/// Moves `a.b` into the object `a`, where another layer may have it. A name that clashes with
/// another stays as it is, for the mapping to refuse.
fn expand_dotted_names(fields: &JsonObject) -> JsonObject {
    let (dotted, mut plain): (JsonObject, JsonObject) =
        fields.clone().into_iter().partition(|(name, _)| name.contains('.'));
    for (name, field) in dotted {
        let inside = name.split_once('.').and_then(|(outer, rest)| {
            let object = plain.entry(outer).or_insert_with(|| json!({})).as_object_mut();
            let object = object.filter(|object| is_object(object))?;
            let inner = object.entry("properties").or_insert_with(|| json!({})).as_object_mut()?;
            (!inner.contains_key(rest)).then(|| inner.insert(rest.into(), field.clone()))
        });
        if inside.is_none() {
            plain.insert(name, field);
        }
    }
    plain
}

/// Merges `dynamic_templates` by name. One that is defined again keeps its position.
fn merge_dynamic_templates(base: &mut Vec<Value>, over: &[Value]) {
    let name = |rule: &Value| rule.as_object().and_then(|it| it.keys().next().cloned());
    let positions: BTreeMap<_, _> = base.iter().map(name).zip(0..).collect();
    for rule in over {
        match positions.get(&name(rule)) {
            Some(&position) => base[position] = rule.clone(),
            None => base.push(rule.clone()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_is_the_same_whether_it_is_dotted_or_nested() {
        let layer = |properties| {
            serde_json::from_value::<IndexConfig>(json!({"mappings": {"properties": properties}}))
                .unwrap()
        };
        let nested = |kind| json!({"o": {"properties": {"a": {"type": kind}}}});
        let (dotted, long) = (layer(json!({"o.a": {"type": "text"}})), layer(nested("long")));
        assert_eq!(merge([&dotted, &long]).unwrap(), long);
        assert_eq!(merge([&long, &dotted]).unwrap(), layer(nested("text")));
    }

    #[test]
    fn later_layers_replace_fields_and_extend_objects() {
        let layer = |json| serde_json::from_value::<IndexConfig>(json).unwrap();
        let first = layer(json!({
            "settings": {"index": {"number_of_shards": 2}, "refresh_interval": "5s"},
            "mappings": {
                "dynamic_templates": [{"a": 1}, {"b": 1}],
                "properties": {"t": {"type": "text", "analyzer": "x"}, "o": {"properties": {"a": {}}}},
            },
        }));
        let second = layer(json!({
            "settings": {"number_of_shards": 3, "refresh_interval": null},
            "mappings": {
                "dynamic_templates": [{"c": 2}, {"a": 2}],
                "properties": {"t": {"type": "long"}, "o": {"properties": {"b": {}}}},
            },
        }));
        let expected = layer(json!({
            "settings": {"index.number_of_shards": "3"},
            "mappings": {
                "dynamic_templates": [{"a": 2}, {"b": 1}, {"c": 2}],
                "properties": {"t": {"type": "long"}, "o": {"properties": {"a": {}, "b": {}}}},
            },
        }));
        assert_eq!(merge([&first, &second]).unwrap(), expected);
    }
}
