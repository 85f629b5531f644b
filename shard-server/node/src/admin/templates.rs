//! Putting, deleting and trying out templates.

use std::sync::Arc;
use std::time::Duration;

use sakuin_cluster::{Blueprint, Template, TemplateKey, TemplateKind, TemplateMeta};
use sakuin_dsl::json::{is_pattern, matches_pattern};
use sakuin_dsl::names::{check_alias_name, check_index_name};
use sakuin_dsl::{Error, Result, Schema, settings};

use super::acknowledge::{Change, refusal};
use super::aliases::check_properties;
use super::compose::{self, Templates};
use crate::Node;

/// Well within what Kubernetes stores in one object.
const MAX_TEMPLATE_BYTES: usize = 1 << 20;

/// What an index would start with, and the patterns of the templates that lost.
pub struct Simulation {
    pub blueprint: Blueprint,
    pub overlapping: Vec<(String, Vec<String>)>,
}

impl Node {
    /// Adds or replaces a template. With `must_be_new`, only adds it.
    pub async fn put_template(
        self: &Arc<Self>,
        key: TemplateKey,
        mut template: Template,
        must_be_new: bool,
        timeout: Duration,
    ) -> Result<bool> {
        template.index.settings = settings::flatten(&template.index.settings)?;
        let (templates, checked) = (self.templates_with(&key, &template), key.clone());
        self.pools.write.try_run(move || check(&templates, &checked)).await??;
        let update = self.store.update_template(&key, |old| match old {
            Some(_) if must_be_new => {
                Err(Error::illegal_argument(format!("template [{}] already exists", key.name)))
            }
            _ => Ok(Some(template.clone())),
        });
        let written = update.await.map_err(|error| refusal(&key.name, error))??;
        Ok(self.acknowledge(vec![Change::Template(key, written.into())], timeout).await)
    }

    /// Deletes the templates of one kind whose names match. A name that is spelt out must exist.
    pub async fn delete_templates(
        self: &Arc<Self>,
        kind: TemplateKind,
        names: &[String],
        timeout: Duration,
    ) -> Result<bool> {
        let state = self.state();
        let templates = &state.cluster.templates;
        let exists =
            |name: &String| templates.contains_key(&TemplateKey { kind, name: name.clone() });
        if let Some(name) = names.iter().find(|name| !is_pattern(name) && !exists(name)) {
            let reason = format!("index_template [{name}] missing");
            return Err(Error::new(404, "index_template_missing_exception", reason));
        }
        let is_doomed = |key: &&TemplateKey| {
            key.kind == kind && names.iter().any(|it| matches_pattern(it, &key.name))
        };
        let doomed: Vec<_> = templates.keys().filter(is_doomed).collect();
        for key in &doomed {
            self.store
                .check_template_is_undeclared(key)
                .map_err(|error| refusal(&key.name, error))?;
            if let Some((user, _)) = users_of(templates, key).next() {
                return Err(Error::illegal_argument(format!(
                    "component template [{}] cannot be removed as it is still in use by index template [{}]",
                    key.name, user.name
                )));
            }
        }
        let mut changes = Vec::new();
        for key in doomed {
            let update = self.store.update_template(key, |_| Ok::<_, Error>(None));
            let written = update.await.map_err(|error| refusal(&key.name, error))??;
            changes.push(Change::Template(key.clone(), written.into()));
        }
        Ok(self.acknowledge(changes, timeout).await)
    }

    /// What the index `name` would start with, if `extra` were among the index templates. `None` if
    /// none of those matches.
    pub fn simulate_index(
        &self,
        name: &str,
        extra: Option<&Template>,
    ) -> Result<Option<Simulation>> {
        let key = TemplateKey { kind: TemplateKind::Index, name: "simulated".into() };
        let templates = extra.map_or_else(
            || self.state().cluster.templates.clone(),
            |it| self.templates_with(&key, it),
        );
        let mut losers = compose::matching(&templates, TemplateKind::Index, name);
        if losers.pop().is_none() {
            return Ok(None);
        }
        losers.extend(compose::matching(&templates, TemplateKind::Legacy, name));
        let overlapping =
            losers.iter().map(|(name, it)| ((*name).to_owned(), it.patterns.clone())).collect();
        let blueprint = checked(compose::for_index(&templates, name, &Blueprint::default())?)?;
        Ok(Some(Simulation { blueprint, overlapping }))
    }

    /// What an index template, known as `name` if at all, gives the indices that it is chosen for.
    pub fn simulate_template(&self, name: &str, template: &Template) -> Result<Simulation> {
        let state = self.state();
        let templates = &state.cluster.templates;
        let overlaps = |a: &String, b: &String| matches_pattern(a, b) || matches_pattern(b, a);
        let rivals = templates.iter().filter(|(key, other)| {
            (key.kind, key.name.as_str()) != (TemplateKind::Index, name)
                && other
                    .template
                    .patterns
                    .iter()
                    .any(|a| template.patterns.iter().any(|b| overlaps(a, b)))
        });
        Ok(Simulation {
            blueprint: checked(compose::merge(&compose::layers_of(templates, template)?)?)?,
            overlapping: rivals
                .map(|(key, it)| (key.name.clone(), it.template.patterns.clone()))
                .collect(),
        })
    }

    fn templates_with(&self, key: &TemplateKey, template: &Template) -> Templates {
        let mut templates = self.state().cluster.templates.clone();
        templates
            .insert(key.clone(), Arc::new(TemplateMeta { version: 0, template: template.clone() }));
        templates
    }
}

/// The index templates that are composed of `key`.
fn users_of<'a>(
    templates: &'a Templates,
    key: &'a TemplateKey,
) -> impl Iterator<Item = (&'a TemplateKey, &'a Template)> {
    let all = templates.iter().map(|(user, meta)| (user, &meta.template));
    all.filter(|(_, it)| key.kind == TemplateKind::Component && it.composed_of.contains(&key.name))
}

/// Checks that the template `key`, and each that is composed of it, could make an index.
fn check(templates: &Templates, key: &TemplateKey) -> Result<()> {
    let invalid = |problem: &str| {
        let reason = format!("index_template [{}] invalid, cause [{problem}]", key.name);
        Error::new(400, "invalid_index_template_exception", reason)
    };
    let template = &templates[key].template;
    check_alias_name(&key.name)
        .map_err(|_| invalid("its name must be one that an alias could have"))?;
    for pattern in &template.patterns {
        let example = pattern.replace('*', "x").to_lowercase();
        check_index_name(&example)
            .map_err(|_| invalid(&format!("no index can match [{pattern}]")))?;
    }
    if serde_json::to_vec(template)?.len() > MAX_TEMPLATE_BYTES {
        return Err(invalid(&format!("it takes over {MAX_TEMPLATE_BYTES} bytes")));
    }
    for affected in [template].into_iter().chain(users_of(templates, key).map(|(_, user)| user)) {
        checked(compose::merge(&compose::layers_of(templates, affected)?)?)?;
    }
    Ok(())
}

/// The blueprint with its mappings as an index would show them, if it could make one.
fn checked(mut blueprint: Blueprint) -> Result<Blueprint> {
    let schema = Schema::new(&blueprint.settings, &blueprint.mappings)?;
    for (alias, properties) in &blueprint.aliases {
        check_alias_name(alias)?;
        check_properties(properties, alias, &schema)?;
    }
    blueprint.mappings = schema.mappings().clone();
    Ok(blueprint)
}
