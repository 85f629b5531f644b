//! A cluster's templates: finds those that match an index name, and composes them from their
//! components.

use std::collections::BTreeMap;
use std::sync::Arc;

use sakuin_cluster::{
    ClusterState, IndexConfig, SharedMap, Template, TemplateKey, TemplateKind, TemplateMeta,
};
use sakuin_dsl::json::matches_pattern;
use sakuin_dsl::{Error, Result};

use crate::merge::merge;

#[derive(Clone, Default)]
pub struct Templates<'a> {
    stored: Option<&'a SharedMap<TemplateKey, Arc<TemplateMeta>>>,
    added: BTreeMap<TemplateKind, BTreeMap<&'a str, &'a Template>>,
}

impl<'a> Templates<'a> {
    pub fn of(cluster: &'a ClusterState) -> Self {
        Self { stored: Some(&cluster.templates), added: BTreeMap::new() }
    }

    /// Adds a template, in place of any that has its name.
    #[must_use]
    pub fn with(mut self, kind: TemplateKind, name: &'a str, template: &'a Template) -> Self {
        self.added.entry(kind).or_default().insert(name, template);
        self
    }

    pub fn get(&self, kind: TemplateKind, name: &str) -> Option<&'a Template> {
        let stored = || Some(&self.stored?.get(&TemplateKey { kind, name: name.into() })?.template);
        self.added.get(&kind).and_then(|added| added.get(name)).copied().or_else(stored)
    }

    pub fn of_kind(&self, kind: TemplateKind) -> impl Iterator<Item = (&'a str, &'a Template)> {
        let added = self.added.get(&kind);
        let stored = self.stored.into_iter().flatten().filter(move |(key, _)| {
            key.kind == kind && added.is_none_or(|added| !added.contains_key(key.name.as_str()))
        });
        let stored = stored.map(|(key, meta)| (key.name.as_str(), &meta.template));
        stored.chain(added.into_iter().flatten().map(|(name, template)| (*name, *template)))
    }

    /// The templates of one kind that match an index's name, the highest priority last.
    pub fn matching(&self, kind: TemplateKind, index: &str) -> Vec<(&'a str, &'a Template)> {
        let mut found: Vec<_> = self.of_kind(kind).collect();
        found.retain(|(_, template)| template.patterns.iter().any(|it| matches_pattern(it, index)));
        found.sort_by_key(|(_, template)| template.priority.unwrap_or(0));
        found
    }

    /// The matching index template with the highest priority. A tie is an error.
    pub fn best(&self, name: &str) -> Result<Option<(&'a str, &'a Template)>> {
        let mut found = self.matching(TemplateKind::Index, name);
        let highest = found.last().map(|(_, best)| best.priority.unwrap_or(0));
        found.retain(|(_, template)| Some(template.priority.unwrap_or(0)) == highest);
        if found.len() > 1 {
            let tied: Vec<_> = found.iter().map(|(name, _)| *name).collect();
            return Err(Error::illegal_argument(format!(
                "index [{name}] matches templates [{}], which have the same priority",
                tied.join(", ")
            )));
        }
        Ok(found.pop())
    }

    /// The index templates that are composed of a component.
    pub fn users_of(&self, component: &str) -> impl Iterator<Item = (&'a str, &'a Template)> {
        let all = self.of_kind(TemplateKind::Index);
        all.filter(move |(_, template)| template.composed_of.iter().any(|it| it == component))
    }

    /// A template merged over its components. The settings are flat.
    pub fn compose(&self, template: &'a Template) -> Result<IndexConfig> {
        merge(self.layers_of(template)?.iter().map(|layer| &layer.index))
    }

    /// A template's components, and then the template itself.
    pub(crate) fn layers_of(&self, template: &'a Template) -> Result<Vec<&'a Template>> {
        let mut layers = Vec::new();
        for name in &template.composed_of {
            match self.get(TemplateKind::Component, name) {
                Some(component) => layers.push(component),
                None if template.optional_components.contains(name) => {}
                None => {
                    let reason = format!("component template [{name}] does not exist");
                    return Err(Error::illegal_argument(reason));
                }
            }
        }
        layers.push(template);
        Ok(layers)
    }
}
