//! Puts, deletes and simulates index templates, component templates and lifecycle policies.

use std::sync::Arc;
use std::time::Duration;

use sakuin_cluster::{
    IndexConfig, Retention, Template, TemplateKey, TemplateKind, internal_settings,
};
use sakuin_context::{pool_error, store_error};
use sakuin_dsl::json::matches_pattern;
use sakuin_dsl::{Error, Result, settings};
use sakuin_series::Templates;
use sakuin_state::State;

use crate::MetadataService;
use crate::acknowledge::Change;

/// The result of the simulate APIs: what a new index would start with, and the other templates
/// whose patterns overlap.
pub struct SimulatedIndex {
    pub config: IndexConfig,
    pub retention: Option<Retention>,
    pub overlapping: Vec<(String, Vec<String>)>,
}

impl MetadataService {
    /// Adds or replaces a template. With `must_be_new`, only adds it.
    pub async fn put_template(
        self: &Arc<Self>,
        key: TemplateKey,
        mut template: Template,
        must_be_new: bool,
        timeout: Duration,
    ) -> Result<bool> {
        template.index.settings = settings::flatten(&template.index.settings)?;
        let (state, checked) = (self.context.state(), key.clone());
        let check = move || check(&state, &checked, &template).map(|()| template);
        let template = self.context.pools().write.try_run(check).await.map_err(pool_error)??;
        let update = self.store.update_template(&key, |old| match old {
            Some(_) if must_be_new => {
                Err(Error::illegal_argument(format!("template [{}] already exists", key.name)))
            }
            _ => Ok(Some(template.clone())),
        });
        let written = update.await.map_err(|error| store_error(&key.name, error))??;
        Ok(self.acknowledge(vec![Change::Template(key, written.into())], timeout).await)
    }

    /// Deletes the templates of one kind whose names match. Each name but `*` must match one.
    pub async fn delete_templates(
        self: &Arc<Self>,
        kind: TemplateKind,
        names: &[String],
        timeout: Duration,
    ) -> Result<bool> {
        let state = self.context.state();
        let templates = &state.cluster.templates;
        let exists = |name: &str| {
            templates.keys().any(|key| key.kind == kind && matches_pattern(name, &key.name))
        };
        if let Some(name) = names.iter().find(|name| *name != "*" && !exists(name)) {
            return Err(match kind {
                TemplateKind::Policy => {
                    Error::resource_not_found(format!("Lifecycle policy not found: {name}"))
                }
                TemplateKind::Component => Error::resource_not_found(name),
                _ => Error::new(
                    404,
                    "index_template_missing_exception",
                    format!("index_template [{name}] missing"),
                ),
            });
        }
        let is_selected = |key: &&TemplateKey| {
            key.kind == kind && names.iter().any(|it| matches_pattern(it, &key.name))
        };
        let to_delete: Vec<_> = templates.keys().filter(is_selected).collect();
        for key in &to_delete {
            self.store
                .check_template_is_undeclared(key)
                .map_err(|error| store_error(&key.name, error))?;
            check_unused(&state, key)?;
        }
        let mut changes = Vec::new();
        for key in to_delete {
            let update = self.store.update_template(key, |_| Ok::<_, Error>(None));
            let written = update.await.map_err(|error| store_error(&key.name, error))??;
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
    ) -> Result<Option<SimulatedIndex>> {
        let state = self.context.state();
        let mut templates = Templates::of(&state.cluster);
        if let Some(extra) = extra {
            templates = templates.with(TemplateKind::Index, "simulated", extra);
        }
        let Some((best, template)) = templates.best(name)? else { return Ok(None) };
        SimulatedIndex::new(&templates, (best, template), name).map(Some)
    }

    /// What `template` would give a new index. A stored template called `name` is not counted as
    /// overlapping.
    pub fn simulate_template(&self, name: &str, template: &Template) -> Result<SimulatedIndex> {
        SimulatedIndex::new(
            &Templates::of(&self.context.state().cluster),
            (name, template),
            "{index}",
        )
    }
}

impl SimulatedIndex {
    fn new<'a>(
        templates: &Templates<'a>,
        (name, template): (&str, &'a Template),
        index: &str,
    ) -> Result<Self> {
        let overlaps = |a: &String, b: &String| matches_pattern(a, b) || matches_pattern(b, a);
        let others = templates.of_kind(TemplateKind::Index).filter(|(other, _)| *other != name);
        let overlapping =
            templates.of_kind(TemplateKind::Legacy).chain(others).filter(|(_, other)| {
                other.patterns.iter().any(|a| template.patterns.iter().any(|b| overlaps(a, b)))
            });
        Ok(Self {
            config: templates.simulate(template, index)?,
            retention: templates.retention_of(template)?.cloned(),
            overlapping: overlapping.map(|(name, it)| (name.into(), it.patterns.clone())).collect(),
        })
    }
}

/// Validates a template together with the others, and checks that every data stream would still
/// have a template to roll over with.
fn check(state: &State, key: &TemplateKey, template: &Template) -> Result<()> {
    let before = Templates::of(&state.cluster);
    let after = before.clone().with(key.kind, &key.name, template);
    after.check(key.kind, &key.name)?;
    let versions = || before.get(key.kind, &key.name).into_iter().chain([template]);
    let is_unmatched = |name: &&str| {
        versions().flat_map(|it| &it.patterns).any(|pattern| matches_pattern(pattern, name))
            && before.for_stream(name).is_ok()
            && after.for_stream(name).is_err()
    };
    let unmatched: Vec<_> = state.streams().map(|it| it.name()).filter(is_unmatched).collect();
    if unmatched.is_empty() {
        return Ok(());
    }
    Err(Error::illegal_argument(format!(
        "composable template [{}] would cause data streams [{}] to no longer match a data stream template",
        key.name,
        unmatched.join(", ")
    )))
}

fn check_unused(state: &State, TemplateKey { kind, name }: &TemplateKey) -> Result<()> {
    let templates = Templates::of(&state.cluster);
    let (noun, by, user) = match kind {
        TemplateKind::Legacy => return Ok(()),
        TemplateKind::Component => {
            let mut users = templates.users_of(name);
            let user = users.find(|(_, user)| !user.optional_components.contains(name));
            ("component template", "index template", user.map(|(user, _)| user))
        }
        TemplateKind::Index => {
            let is_user =
                |stream: &&str| templates.for_stream(stream).is_ok_and(|(it, ..)| it == name);
            ("index template", "data stream", state.streams().map(|it| it.name()).find(is_user))
        }
        TemplateKind::Policy => {
            let mut indices = state.indices();
            let user = indices.find(|it| {
                internal_settings::text(&it.meta.definition.settings, internal_settings::POLICY)
                    == Some(name)
            });
            ("policy", "index", user.map(|index| index.name()))
        }
    };
    user.map_or(Ok(()), |user| {
        Err(Error::illegal_argument(format!(
            "{noun} [{name}] cannot be removed as it is still in use by {by} [{user}]"
        )))
    })
}
