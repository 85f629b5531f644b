//! Copies index, component and legacy templates for `sakuin migrate`, without the parts that sakuin
//! does not support.

use std::fmt;

use anyhow::{Result, ensure};
use sakuin_cluster::{ClusterState, TemplateKind};
use sakuin_dsl::json::matches_pattern;
use sakuin_dsl::settings::flatten;
use sakuin_series::Templates;
use sakuin_series::requests::{read_policy, read_template};
use serde_json::{Map, Value, json};

use super::Migration;
use super::inventory::Inventory;
use crate::client::{Client, escape};
use crate::definition::Definition;

/// Elasticsearch 9.2 returns these, but rejects them in a request.
const DATES: [&str; 4] =
    ["created_date", "created_date_millis", "modified_date", "modified_date_millis"];
/// Unsupported features that can be dropped from a template: a JSON pointer to the parent, and the
/// key.
const OPTIONAL: [(&str, &str); 4] = [
    ("/template", "data_stream_options"),
    ("/template/lifecycle", "downsampling"),
    ("/data_stream", "failure_store"),
    ("/data_stream", "index_mode"),
];

pub(super) struct Template {
    pub kind: TemplateKind,
    pub name: String,
    pub body: Value,
}

impl Template {
    fn path(&self) -> String {
        let endpoint = match self.kind {
            TemplateKind::Index => "_index_template",
            TemplateKind::Component => "_component_template",
            TemplateKind::Legacy => "_template",
            TemplateKind::Policy => "_ilm/policy",
        };
        format!("/{endpoint}/{}", escape(&self.name))
    }

    /// Whether the server's template of this name is the same. `None` if it has none.
    pub fn equals_template_on(&self, server: &Client) -> Result<Option<bool>> {
        let found = server.get_optional(&self.path())?;
        let existing = match self.kind {
            TemplateKind::Index => found["index_templates"][0]["index_template"].clone(),
            TemplateKind::Component => {
                found["component_templates"][0]["component_template"].clone()
            }
            TemplateKind::Legacy | TemplateKind::Policy => found[&self.name].clone(),
        };
        Ok((!existing.is_null()).then(|| self.normalize(&existing) == self.normalize(&self.body)))
    }

    /// Parses a body and fills in defaults, so that templates from different servers can be
    /// compared.
    fn normalize(&self, body: &Value) -> Option<sakuin_cluster::Template> {
        if self.kind == TemplateKind::Policy {
            return read_policy(&json!({"policy": body["policy"]})).ok();
        }
        let mut template = read_template(body, self.kind).ok()?;
        template.index.settings = flatten(&template.index.settings).ok()?;
        template.priority = template.priority.filter(|priority| *priority != 0);
        if let Some(stream) = &mut template.data_stream {
            stream.hidden.get_or_insert(false);
            stream.allow_custom_routing.get_or_insert(false);
            stream.timestamp_field = Some(stream.timestamp_field().into());
        }
        Some(template)
    }
}

impl fmt::Display for Template {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = if self.kind == TemplateKind::Policy { "policy" } else { "template" };
        write!(out, "{kind} [{}]", self.name)
    }
}

impl Migration<'_> {
    /// A template that was created on the target looks the same as an earlier copy, so only
    /// `--delete` replaces one.
    pub(super) fn copy_template(&self, template: &Template) -> Result<()> {
        match template.equals_template_on(self.target)? {
            Some(true) => return Ok(()),
            Some(false) => ensure!(self.may_delete, "the target's differs; --delete replaces it"),
            None => {}
        }
        self.target.change("PUT", &template.path(), &template.body)
    }
}

impl Inventory {
    /// Adds the templates that could match an index of the given patterns, with their components.
    /// The source's built-in templates are added only if a data stream needs them.
    pub(super) fn add_templates(&mut self, source: &Client, patterns: &[String]) -> Result<()> {
        let is_wanted = |template: &Value| overlaps(template, patterns);
        let is_own = |template: &Value| template["_meta"]["managed"] != true;
        let has_stream = |template: &Value| {
            index_patterns(template)
                .any(|pattern| self.streams.iter().any(|it| matches_pattern(pattern, &it.name)))
        };
        let mut composable = listed(source, "index_template")?;
        composable.retain(|(_, body)| is_wanted(body) && is_own(body) || has_stream(body));
        let mut components = listed(source, "component_template")?;
        let uses = |body: &Value, name: &str| {
            body["composed_of"].as_array().is_some_and(|all| all.contains(&json!(name)))
        };
        let takes_all = patterns.iter().any(|pattern| pattern == "*");
        components.retain(|(name, body)| {
            takes_all && is_own(body) || composable.iter().any(|(_, body)| uses(body, name))
        });
        let legacy = source.get("/_template")?;

        let mut shared = Map::new();
        for (name, body) in components {
            self.add_template(TemplateKind::Component, name, body, &mut shared);
        }
        for (name, body) in composable {
            self.add_template(TemplateKind::Index, name, body, &mut shared.clone());
        }
        for (name, body) in
            legacy.as_object().into_iter().flatten().filter(|(_, body)| is_wanted(body))
        {
            self.add_template(TemplateKind::Legacy, name.clone(), body.clone(), &mut Map::new());
        }
        self.check_templates();
        Ok(())
    }

    fn add_template(
        &mut self,
        kind: TemplateKind,
        name: String,
        mut body: Value,
        shared: &mut Map<String, Value>,
    ) {
        let mut left_out = Vec::new();
        for date in DATES {
            take(&mut body, "", date);
        }
        for (parent, key) in OPTIONAL {
            let is_off = |it: &Value| {
                it == false || it == "standard" || it["failure_store"]["enabled"] == false
            };
            if take(&mut body, parent, key).is_some_and(|it| !it.is_null() && !is_off(&it)) {
                left_out.push(format!("[{key}] is not supported"));
            }
        }
        let parts =
            if kind == TemplateKind::Legacy { Some(&mut body) } else { body.get_mut("template") };
        if let Some(parts) = parts.filter(|parts| parts.is_object()) {
            let definition = Definition::supported(&parts["settings"], &parts["mappings"], shared);
            left_out.extend(definition.left_out);
            shared.extend(definition.settings.clone());
            parts["settings"] = definition.settings.into();
            parts["mappings"] = definition.mappings.into();
        }
        self.unsupported.extend(left_out.iter().map(|what| format!("template [{name}]: {what}")));
        self.templates.push(Template { kind, name, body });
    }

    /// Drops each template that the server would reject, given those before it, and each data
    /// stream that is then left without a template.
    fn check_templates(&mut self) {
        let (empty, all) = (ClusterState::default(), std::mem::take(&mut self.templates));
        let parsed: Vec<_> = all.iter().map(|it| read_template(&it.body, it.kind)).collect();
        let (mut accepted, mut is_accepted) = (Templates::of(&empty), Vec::new());
        for (Template { kind, name, .. }, parsed) in all.iter().zip(&parsed) {
            let tried = parsed.as_ref().map_err(Clone::clone).and_then(|parsed| {
                let tried = accepted.clone().with(*kind, name, parsed);
                tried.check(*kind, name).map(|()| tried)
            });
            is_accepted.push(tried.is_ok());
            match tried {
                Ok(tried) => accepted = tried,
                Err(error) => {
                    self.unsupported.push(format!("template [{name}], as a whole: {error}"))
                }
            }
        }
        self.streams.retain(|stream| {
            let refusal = accepted.for_stream(&stream.name).err();
            self.unsupported
                .extend(refusal.iter().map(|why| format!("data stream [{}]: {why}", stream.name)));
            refusal.is_none()
        });
        self.templates = all
            .into_iter()
            .zip(is_accepted)
            .filter_map(|(it, is_kept)| is_kept.then_some(it))
            .collect();
    }
}

fn take(body: &mut Value, parent: &str, key: &str) -> Option<Value> {
    body.pointer_mut(parent)?.as_object_mut()?.shift_remove(key)
}

/// Whether a template could make an index of the given patterns.
pub(super) fn overlaps(template: &Value, patterns: &[String]) -> bool {
    index_patterns(template).filter(|theirs| !theirs.starts_with('.')).any(|theirs| {
        patterns.iter().any(|ours| matches_pattern(ours, theirs) || matches_pattern(theirs, ours))
    })
}

fn index_patterns(template: &Value) -> impl Iterator<Item = &str> {
    template["index_patterns"].as_array().into_iter().flatten().filter_map(Value::as_str)
}

/// The name and body of each template of this kind. Empty if the server is too old to have the API.
fn listed(source: &Client, kind: &str) -> Result<Vec<(String, Value)>> {
    let reply = source.send("GET", &format!("/_{kind}"), &[])?;
    if matches!(reply.status, 400 | 404 | 405) {
        return Ok(Vec::new());
    }
    let reply: Value = reply.json()?;
    let named = |entry: &Value| Some((entry["name"].as_str()?.to_owned(), entry[kind].clone()));
    Ok(reply[format!("{kind}s")].as_array().into_iter().flatten().filter_map(named).collect())
}
