//! The source's definitions as resources, for a Git repository.

use std::collections::BTreeMap;

use anyhow::Result;
use sakuin_cluster::TemplateKind;
use sakuin_crds::{API_VERSION, names, yaml};
use serde_json::{Value, json};

use super::survey::{Index, Survey};
use super::templates::Template;

pub(super) fn render(survey: &Survey) -> Result<String> {
    let mut objects: Vec<_> = survey.indices.iter().map(search_index).collect();
    let mut aliases = BTreeMap::<_, Vec<_>>::new();
    for index in &survey.indices {
        for (alias, body) in &index.aliases {
            let mut member = alias_properties(body);
            member["index"] = index.name.as_str().into();
            aliases.entry(alias).or_default().push(member);
        }
    }
    for (name, members) in aliases {
        objects.push(object("SearchAlias", name, "aliasName", json!({"members": members})));
    }
    objects.extend(survey.templates.iter().map(search_index_template));
    objects.extend(survey.policies.iter().map(policy));
    Ok(yaml::write(&objects)?)
}

/// `name_field` holds the name where Kubernetes does not allow it for an object.
fn object(kind: &str, name: &str, name_field: &str, mut spec: Value) -> Value {
    let mut metadata = json!({"name": name});
    if !names::is_valid_object_name(name) {
        if spec[name_field].is_null() {
            spec[name_field] = name.into();
        }
        metadata["name"] = names::generated_name("", name).into();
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

fn search_index_template(Template { kind, name, body }: &Template) -> Value {
    let (kind, suffix, index, priority) = match *kind {
        TemplateKind::Legacy => ("Legacy", "-legacy", body, "order"),
        TemplateKind::Component => ("Component", "-component", &body["template"], "priority"),
        _ => ("Index", "", &body["template"], "priority"),
    };
    let aliases = index["aliases"].as_object().into_iter().flatten();
    let aliases: Value = aliases.map(|(name, alias)| (name, alias_properties(alias))).collect();
    let mut spec = renamed(
        body,
        &[
            ("index_patterns", "patterns"),
            (priority, "priority"),
            ("composed_of", "composedOf"),
            ("ignore_missing_component_templates", "optionalComponents"),
            ("allow_auto_create", "allowAutoCreate"),
            ("version", "version"),
            ("_meta", "meta"),
        ],
    );
    spec["type"] = kind.into();
    if let Some(stream) = body.get("data_stream") {
        spec["dataStream"] = renamed(
            stream,
            &[("hidden", "hidden"), ("allow_custom_routing", "allowCustomRouting")],
        );
        if let Some(field) = stream["timestamp_field"].get("name") {
            spec["dataStream"]["timestampField"] = field.clone();
        }
    }
    if let Some(lifecycle) = index.get("lifecycle").filter(|it| it["enabled"] != false) {
        spec["retention"] = renamed(lifecycle, &[("data_retention", "deleteAfter")]);
    }
    spec["index"] = renamed(index, &[("settings", "settings"), ("mappings", "mappings")]);
    spec["index"]["aliases"] = aliases;
    // Each kind of template has names of its own, but their objects share one space.
    spec["templateName"] = name.as_str().into();
    object("SearchIndexTemplate", &format!("{name}{suffix}"), "templateName", spec)
}

fn policy(Template { name, body, .. }: &Template) -> Value {
    let fields = [("phases", "phases"), ("_meta", "meta"), ("deprecated", "deprecated")];
    let mut spec = renamed(&body["policy"], &fields);
    spec["type"] = "Policy".into();
    spec["templateName"] = name.as_str().into();
    object("SearchIndexTemplate", &format!("{name}-policy"), "templateName", spec)
}

fn alias_properties(alias: &Value) -> Value {
    renamed(
        alias,
        &[
            ("filter", "filter"),
            ("index_routing", "indexRouting"),
            ("search_routing", "searchRouting"),
            ("is_write_index", "isWriteIndex"),
            ("is_hidden", "isHidden"),
        ],
    )
}

/// Those of the listed fields that `object` has, under their second names.
fn renamed(object: &Value, names: &[(&str, &str)]) -> Value {
    names.iter().filter_map(|(from, to)| Some((*to, object.get(from)?.clone()))).collect()
}
