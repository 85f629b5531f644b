//! What the source cluster holds, and which of it sakuin does not support.

use std::fmt;

use anyhow::Result;
use sakuin_dsl::json::matches_pattern;
use serde_json::{Map, Value, json};

use super::definition::Definition;
use crate::client::{Client, escape};

pub(super) struct Index {
    pub name: String,
    pub definition: Definition,
    pub aliases: Map<String, Value>,
}

pub(super) struct Template {
    /// The endpoint that takes it.
    pub kind: &'static str,
    pub name: String,
    pub body: Value,
}

#[derive(Default)]
pub(super) struct Survey {
    pub indices: Vec<Index>,
    pub streams: Vec<String>,
    /// Components come before the templates that use them.
    pub templates: Vec<Template>,
    pub policies: Vec<Template>,
    pub unsupported: Vec<String>,
}

impl Survey {
    pub fn take(source: &Client, patterns: &[String]) -> Result<Self> {
        let mut survey = Self::default();
        let names_dots = patterns.iter().any(|pattern| pattern.starts_with('.'));
        let found = source.get(&format!("/{}", escape(&patterns.join(","))))?;
        for (name, index) in found.as_object().into_iter().flatten() {
            match index["data_stream"].as_str() {
                Some(stream) if survey.streams.iter().any(|known| known == stream) => {}
                Some(stream) => survey.streams.push(stream.into()),
                None if name.starts_with('.') && !names_dots => {}
                None => survey.add_index(name, index),
            }
        }
        survey.add_templates(source, patterns)?;
        survey.add_policies(source, patterns)?;
        Ok(survey)
    }

    fn add_index(&mut self, name: &str, index: &Value) {
        let kept = &index["mappings"]["_source"];
        if kept["enabled"] == false || kept.get("includes").or(kept.get("excludes")).is_some() {
            return self
                .unsupported
                .push(format!("index [{name}]: it does not keep whole documents"));
        }
        let definition = Definition::supported(&index["settings"], &index["mappings"], &Map::new());
        self.unsupported
            .extend(definition.left_out.iter().map(|what| format!("index [{name}]: {what}")));
        let aliases = index["aliases"].as_object().cloned().unwrap_or_default();
        self.indices.push(Index { name: name.into(), definition, aliases });
    }

    /// Takes the templates that could make an index of the given patterns, with their components.
    /// Those that came with the source's software are taken only for a stream that needs them.
    fn add_templates(&mut self, source: &Client, patterns: &[String]) -> Result<()> {
        let is_wanted = |template: &Value| overlaps(template, patterns);
        let is_own = |template: &Value| template["_meta"]["managed"] != true;
        let has_stream = |template: &Value| {
            index_patterns(template)
                .any(|pattern| self.streams.iter().any(|name| matches_pattern(pattern, name)))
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
            self.add_template("_component_template", name, body, &mut shared);
        }
        for (name, body) in composable {
            self.add_template("_index_template", name, body, &mut shared.clone());
        }
        for (name, body) in
            legacy.as_object().into_iter().flatten().filter(|(_, body)| is_wanted(body))
        {
            self.add_template("_template", name.clone(), body.clone(), &mut Map::new());
        }
        Ok(())
    }

    fn add_template(
        &mut self,
        kind: &'static str,
        name: String,
        mut body: Value,
        shared: &mut Map<String, Value>,
    ) {
        let parts = if kind == "_template" { Some(&mut body) } else { body.get_mut("template") };
        if let Some(parts) = parts.filter(|parts| parts.is_object()) {
            let definition = Definition::supported(&parts["settings"], &parts["mappings"], shared);
            self.unsupported.extend(
                definition.left_out.iter().map(|what| format!("template [{name}]: {what}")),
            );
            shared.extend(definition.settings.clone());
            parts["settings"] = definition.settings.into();
            parts["mappings"] = definition.mappings.into();
        }
        self.templates.push(Template { kind, name, body });
    }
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

/// Names and bodies. Servers from before these templates have none.
fn listed(source: &Client, kind: &str) -> Result<Vec<(String, Value)>> {
    let reply = source.send("GET", &format!("/_{kind}"), &[])?;
    if matches!(reply.status, 400 | 404 | 405) {
        return Ok(Vec::new());
    }
    let reply: Value = reply.json()?;
    let named = |entry: &Value| Some((entry["name"].as_str()?.to_owned(), entry[kind].clone()));
    Ok(reply[format!("{kind}s")].as_array().into_iter().flatten().filter_map(named).collect())
}

impl fmt::Display for Survey {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let indices: Vec<_> = self.indices.iter().map(|index| index.name.as_str()).collect();
        let streams: Vec<_> = self.streams.iter().map(String::as_str).collect();
        let templates: Vec<_> =
            self.templates.iter().map(|template| template.name.as_str()).collect();
        let policies: Vec<_> = self.policies.iter().map(|policy| policy.name.as_str()).collect();
        for (kind, names) in [
            ("Indices", indices),
            ("Data streams", streams),
            ("Templates", templates),
            ("Policies", policies),
        ] {
            writeln!(
                out,
                "{kind}: {}",
                if names.is_empty() { "none".into() } else { names.join(", ") }
            )?;
        }
        writeln!(out, "Unsupported:{}", if self.unsupported.is_empty() { " nothing" } else { "" })?;
        self.unsupported.iter().try_for_each(|what| writeln!(out, "  {what}"))
    }
}
