//! What a new index starts with: the templates that match its name, then the request.

use std::collections::BTreeMap;
use std::sync::Arc;

use sakuin_cluster::{Blueprint, JsonObject, Template, TemplateKey, TemplateKind, TemplateMeta};
use sakuin_dsl::json::matches_pattern;
use sakuin_dsl::{Error, Result, settings};
use serde_json::Value;

pub(super) type Templates = BTreeMap<TemplateKey, Arc<TemplateMeta>>;

/// The templates of one kind that match an index's name, the highest priority last.
pub(super) fn matching<'a>(
    templates: &'a Templates,
    kind: TemplateKind,
    index: &str,
) -> Vec<(&'a str, &'a Template)> {
    let of_kind = templates.iter().filter(|(key, _)| key.kind == kind);
    let mut found: Vec<_> =
        of_kind.map(|(key, meta)| (key.name.as_str(), &meta.template)).collect();
    found.retain(|(_, template)| template.patterns.iter().any(|it| matches_pattern(it, index)));
    found.sort_by_key(|(_, template)| template.priority.unwrap_or(0));
    found
}

/// The blueprint of the index `name`. Its settings are flat.
pub(super) fn for_index(
    templates: &Templates,
    name: &str,
    request: &Blueprint,
) -> Result<Blueprint> {
    let candidates = matching(templates, TemplateKind::Index, name);
    let mut layers = match candidates.last() {
        Some((_, best)) => {
            let is_tied =
                |it: &&(_, &Template)| it.1.priority.unwrap_or(0) == best.priority.unwrap_or(0);
            let tied: Vec<_> = candidates.iter().filter(is_tied).map(|(name, _)| *name).collect();
            if tied.len() > 1 {
                return Err(Error::illegal_argument(format!(
                    "index [{name}] matches templates [{}], which have the same priority",
                    tied.join(", ")
                )));
            }
            layers_of(templates, best)?
        }
        None => matching(templates, TemplateKind::Legacy, name)
            .iter()
            .map(|(_, it)| &it.index)
            .collect(),
    };
    layers.push(request);
    let mut blueprint = merge(&layers)?;
    let aliases = std::mem::take(&mut blueprint.aliases).into_iter();
    blueprint.aliases = aliases.map(|(alias, it)| (alias.replace("{index}", name), it)).collect();
    Ok(blueprint)
}

/// A template's components, and then the template itself.
pub(super) fn layers_of<'a>(
    templates: &'a Templates,
    template: &'a Template,
) -> Result<Vec<&'a Blueprint>> {
    let components = template.composed_of.iter().map(|name| {
        let found =
            templates.get(&TemplateKey { kind: TemplateKind::Component, name: name.clone() });
        let missing =
            || Error::illegal_argument(format!("component template [{name}] does not exist"));
        found.map(|meta| &meta.template.index).ok_or_else(missing)
    });
    components.chain([Ok(&template.index)]).collect()
}

/// Later layers win.
pub(super) fn merge(layers: &[&Blueprint]) -> Result<Blueprint> {
    let mut merged = Blueprint::default();
    for layer in layers {
        merged.settings.extend(settings::flatten(&layer.settings)?);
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
            ("_meta", Some(Value::Object(base)), Value::Object(over)) => base.extend(over.clone()),
            ("dynamic_templates", Some(Value::Array(base)), Value::Array(over)) => {
                merge_rules(base, over)
            }
            _ => drop(base.insert(key.clone(), value.clone())),
        }
    }
}

/// A field that is defined again is replaced whole, unless it is an object both times.
fn merge_fields(base: &mut JsonObject, over: &JsonObject) {
    let is_object =
        |field: &JsonObject| field.get("type").is_none_or(|it| it == "object" || it == "nested");
    for (name, field) in over {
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

/// A dynamic template keeps its place when it is defined again.
fn merge_rules(base: &mut Vec<Value>, over: &[Value]) {
    let name = |rule: &Value| rule.as_object().and_then(|it| it.keys().next().cloned());
    let places: BTreeMap<_, _> = base.iter().map(name).zip(0..).collect();
    for rule in over {
        match places.get(&name(rule)) {
            Some(&place) => base[place] = rule.clone(),
            None => base.push(rule.clone()),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn later_layers_replace_fields_and_extend_objects() {
        let layer = |json| serde_json::from_value::<Blueprint>(json).unwrap();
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
        assert_eq!(merge(&[&first, &second]).unwrap(), expected);
    }
}
