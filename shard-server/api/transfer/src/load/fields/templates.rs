//! Works out for `sakuin load` which mapping an index's dynamic templates would give a field, by
//! running the server's own document parser on a sample value.

use anyhow::Result;
use sakuin_dsl::Schema;
use sakuin_dsl::document::Parser;
use serde_json::{Map, Value, json};

use crate::definition::dotted_leaves;

pub(super) struct DynamicTemplates {
    with: Schema,
    without: Schema,
}

impl DynamicTemplates {
    /// `index` is the index's entry in the reply to `GET /{index}`. `None` if it has no dynamic
    /// templates.
    pub fn of(index: &Value) -> Result<Option<Self>> {
        let Some(templates) = index["mappings"].get("dynamic_templates") else { return Ok(None) };
        let settings = dotted_leaves(&index["settings"]).into_iter();
        let is_needed = |key: &str| key.starts_with("index.analysis.") || key.ends_with("_diff");
        let settings: Map<_, _> = settings.filter(|(key, _)| is_needed(key)).collect();
        let mappings = Map::from_iter([("dynamic_templates".to_owned(), templates.clone())]);
        let with = Schema::new(&settings, &mappings)?;
        Ok(Some(Self { with, without: Schema::new(&Map::new(), &Map::new())? }))
    }

    /// The mapping of the template that matches a field with values like `sample`, if one does.
    /// It is an error if that mapping would refuse the sample.
    pub fn mapping_for(&self, path: &[&str], sample: Value) -> Result<Option<Value>> {
        let document =
            path.iter().rev().fold(sample, |inner, key| json!({*key: inner})).to_string();
        let mapping_under = |schema| -> Result<Value> {
            let mut parsed = Default::default();
            let new =
                Parser::default().parse(schema, "id", None, document.as_bytes(), &mut parsed)?;
            let update = Value::from(new.map(|new| new.update).unwrap_or_default());
            Ok(path.iter().fold(&update, |object, key| &object["properties"][key]).clone())
        };
        let (with, without) = (mapping_under(&self.with)?, mapping_under(&self.without)?);
        Ok(Some(with).filter(|with| !with.is_null() && *with != without))
    }
}
