//! Reduces an index's settings and mappings to what sakuin supports, and says what was left out.

use sakuin_dsl::{Schema, settings};
use serde_json::{Map, Value, json};

type Object = Map<String, Value>;

/// Settings that the source cluster made up, or that only make sense there.
const LOCAL_SETTINGS: [&str; 10] = [
    "index.creation_date",
    "index.history.",
    "index.provided_name",
    "index.replication.",
    "index.resize.",
    "index.routing.",
    "index.shrink.",
    "index.uuid",
    "index.verified_",
    "index.version.",
];

#[derive(Default)]
pub(super) struct Definition {
    /// Flat.
    pub settings: Object,
    pub mappings: Object,
    pub left_out: Vec<String>,
}

impl Definition {
    /// A template's mapping may use analyzers that another template defines: `shared` has those.
    pub fn supported(settings: &Value, mappings: &Value, shared: &Object) -> Self {
        let mut definition = Self::default();
        definition.keep_settings(settings);
        let mut context = shared.clone();
        context.extend(definition.settings.clone());
        let mappings = mappings.as_object().cloned().unwrap_or_default();
        if Schema::new(&context, &mappings).is_ok() {
            return Self { mappings, ..definition };
        }
        let check = |mappings: Value| {
            let mappings = mappings.as_object().cloned().unwrap_or_default();
            Schema::new(&context, &mappings).map(drop).map_err(|error| error.to_string())
        };
        for (key, mut value) in mappings {
            if key == "properties" {
                keep_fields(&mut value, "", &check, &mut definition.left_out);
            } else if let Err(reason) = check(json!({&key: value})) {
                definition.left_out.push(format!("mapping [{key}]: {reason}"));
                continue;
            }
            definition.mappings.insert(key, value);
        }
        definition
    }

    /// Each is tried beside those kept so far. An analyzer needs its parts, so it is tried last.
    fn keep_settings(&mut self, settings: &Value) {
        let mut groups = indexmap::IndexMap::<String, Object>::new();
        for (key, value) in leaves(settings) {
            if !LOCAL_SETTINGS.iter().any(|local| key.starts_with(local)) {
                let parts = if key.starts_with("index.analysis.") { 4 } else { usize::MAX };
                let group = key.split('.').take(parts).collect::<Vec<_>>().join(".");
                groups.entry(group).or_default().insert(key, value);
            }
        }
        groups.sort_by_cached_key(|name, _| {
            (
                name.starts_with("index.analysis."),
                name.contains(".analyzer.") || name.contains(".normalizer."),
            )
        });
        for (name, group) in groups {
            let mut tried = self.settings.clone();
            tried.extend(group);
            match settings::flatten(&tried).and_then(|flat| Schema::new(&flat, &Map::new())) {
                Ok(_) => self.settings = tried,
                Err(error) => self.left_out.push(format!("setting [{name}]: {error}")),
            }
        }
    }
}

/// Every value that is not an object, by its dotted path.
fn leaves(object: &Value) -> Vec<(String, Value)> {
    let below = |(key, value): (&String, &Value)| match value {
        Value::Object(_) => {
            leaves(value).into_iter().map(|(rest, leaf)| (format!("{key}.{rest}"), leaf)).collect()
        }
        _ => vec![(key.clone(), value.clone())],
    };
    object.as_object().into_iter().flatten().flat_map(below).collect()
}

/// A field that is refused becomes one that is not read at all. Its sub-fields go one by one.
fn keep_fields(
    fields: &mut Value,
    parent: &str,
    check: &dyn Fn(Value) -> Result<(), String>,
    left_out: &mut Vec<String>,
) {
    let alone = |name: &str, field: &Value| check(json!({"properties": {name: field}}));
    for (name, field) in fields.as_object_mut().into_iter().flatten() {
        let path = format!("{parent}{name}");
        if let Some(inner) = field.get_mut("properties") {
            keep_fields(inner, &format!("{path}."), check, left_out);
            continue;
        }
        if let Some(inner) = field.get_mut("fields").and_then(Value::as_object_mut) {
            let mut note =
                |name: &str, reason| left_out.push(format!("field [{path}.{name}]: {reason}"));
            inner.retain(|name, inner| {
                alone(name, inner).map_err(|reason| note(name, reason)).is_ok()
            });
        }
        if field["type"] != "alias"
            && let Err(reason) = alone(name, field)
        {
            left_out.push(format!("field [{path}]: {reason}"));
            *field = json!({"type": "object", "enabled": false});
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_unsupported_is_listed_and_the_rest_is_kept() {
        let settings = json!({"index": {"uuid": "x", "knn": "true", "refresh_interval": "5s"}});
        let mappings = json!({"properties": {
            "title": {"type": "text", "fields": {"suggest": {"type": "completion"}}},
            "inner": {"properties": {"vector": {"type": "knn_vector", "dimension": 3}}},
        }});
        let kept = Definition::supported(&settings, &mappings, &Map::new());
        assert_eq!(Value::from(kept.settings), json!({"index.refresh_interval": "5s"}));
        let fields = json!({
            "title": {"type": "text", "fields": {}},
            "inner": {"properties": {"vector": {"type": "object", "enabled": false}}},
        });
        assert_eq!(kept.mappings["properties"], fields);
        let names: Vec<_> =
            kept.left_out.iter().filter_map(|what| what.split(':').next()).collect();
        assert_eq!(names, ["setting [index.knn]", "field [title.suggest]", "field [inner.vector]"]);
    }
}
