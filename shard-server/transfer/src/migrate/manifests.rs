//! The source's definitions as resources, for a Git repository.

use std::collections::BTreeMap;

use anyhow::Result;
use sakuin_crds::{API_VERSION, names, yaml};
use serde_json::{Value, json};

use super::survey::{Index, Survey};

pub(super) fn render(survey: &Survey) -> Result<String> {
    let mut objects: Vec<_> = survey.indices.iter().map(search_index).collect();
    let mut aliases = BTreeMap::<_, Vec<_>>::new();
    for index in &survey.indices {
        for (alias, body) in &index.aliases {
            aliases.entry(alias).or_default().push(alias_member(&index.name, body));
        }
    }
    for (name, members) in aliases {
        objects.push(object("SearchAlias", name, "aliasName", json!({"members": members})));
    }
    Ok(yaml::write(&objects)?)
}

/// `name_field` holds the name where Kubernetes does not allow it for an object.
fn object(kind: &str, name: &str, name_field: &str, mut spec: Value) -> Value {
    let mut metadata = json!({"name": name});
    if !names::is_allowed(name) {
        spec[name_field] = name.into();
        metadata["name"] = names::made_name("", name).into();
    }
    json!({"apiVersion": API_VERSION, "kind": kind, "metadata": metadata, "spec": spec})
}

fn search_index(index: &Index) -> Value {
    let mut settings = index.definition.settings.clone();
    let mut take =
        |key| settings.shift_remove(key).and_then(|count| count.as_str()?.parse::<u32>().ok());
    let (shards, replicas) = (take("index.number_of_shards"), take("index.number_of_replicas"));
    let spec = json!({
        "shards": shards.unwrap_or(1),
        "replicas": replicas.unwrap_or(1),
        "settings": settings,
        "mappings": index.definition.mappings,
    });
    object("SearchIndex", &index.name, "indexName", spec)
}

fn alias_member(index: &str, alias: &Value) -> Value {
    let fields = [
        ("index", index.into()),
        ("filter", alias.get("filter").map(Value::to_string).into()),
        ("indexRouting", alias["index_routing"].clone()),
        ("searchRouting", alias["search_routing"].clone()),
        ("isWriteIndex", alias["is_write_index"].clone()),
        ("isHidden", alias["is_hidden"].clone()),
    ];
    fields.into_iter().filter(|(_, value)| !value.is_null()).collect()
}
