//! The `_mapping/field` API: returns the mappings of individual fields.

use serde_json::json;

use crate::Schema;
use crate::json::{Map, matches_pattern};
use crate::mapping::METADATA_FIELDS;

/// The fields whose full names match any of `patterns`.
pub fn field_mappings(schema: &Schema, patterns: &[String], include_defaults: bool) -> Map {
    let names = schema.fields().map(|(name, _)| name).chain(METADATA_FIELDS);
    let wanted = names.filter(|name| patterns.iter().any(|it| matches_pattern(it, name)));
    let entries = wanted.map(|name| {
        let leaf = name.rsplit('.').next().unwrap_or(name);
        let mapping =
            schema.definition(name, include_defaults).map_or(json!({}), |it| json!({leaf: it}));
        (name.to_owned(), json!({"full_name": name, "mapping": mapping}))
    });
    entries.collect()
}
