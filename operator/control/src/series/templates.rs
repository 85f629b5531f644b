//! The templates of a cluster, and whether those from manifests can be used.

use std::collections::BTreeMap;

use sakuin_cluster::TemplateKind;
use sakuin_crds::{Condition, SearchIndexTemplate};
use sakuin_series::{PolicySource, Templates};

use super::{Agenda, holders};
use crate::{
    Action, Step,
    binding::Placed,
    status::Verdict,
    world::{World, name},
};

type ByName<'a> = BTreeMap<PolicySource<'a>, &'a SearchIndexTemplate>;

fn key(object: &SearchIndexTemplate) -> PolicySource<'_> {
    PolicySource { kind: object.spec.kind, name: object.template_name() }
}

pub(super) fn in_cluster<'a>(world: &World<'a>, cluster: &str) -> ByName<'a> {
    let all = world.objects.templates.iter();
    holders(all.map(|it| (&it.metadata, &it.spec.cluster, key(it), *it)), cluster)
}

pub(super) fn catalog<'a>(objects: &ByName<'a>) -> Templates<'a> {
    let add = |all: Templates<'a>, (key, object): (&PolicySource<'a>, &&'a SearchIndexTemplate)| {
        all.with(key.kind, key.name, &object.spec.template)
    };
    objects.iter().fold(Templates::default(), add)
}

/// Checks each manifest's template once it has changed, and for as long as it is refused.
pub(crate) fn review_templates(world: &World<'_>) -> Vec<Action> {
    let declared =
        world.objects.templates.iter().filter(|it| sakuin_crds::is_declared(&it.metadata));
    declared
        .filter(|object| !is_accepted(object))
        .filter_map(|object| review(world, object))
        .collect()
}

impl<'a> Agenda<'a> {
    /// A manifest that governs the index and is refused, or has yet to be checked.
    pub(super) fn unaccepted_template(&self, placed: &Placed<'a>) -> Option<&'a str> {
        let template = *self.template_objects.get(&PolicySource::of(placed.settings())?)?;
        let components = template.spec.template.composed_of.iter().filter_map(|name| {
            self.template_objects
                .get(&PolicySource { kind: TemplateKind::Component, name })
                .copied()
        });
        let is_pending =
            |it: &&SearchIndexTemplate| sakuin_crds::is_declared(&it.metadata) && !is_accepted(it);
        components.chain([template]).find(is_pending).map(|it| name(&it.metadata))
    }
}

fn is_accepted(object: &SearchIndexTemplate) -> bool {
    let accepted = object.status.as_ref().and_then(|it| it.conditions.get(Condition::ACCEPTED));
    accepted
        .is_some_and(|it| it.holds() && Some(it.observed_generation) == object.metadata.generation)
}

fn review(world: &World<'_>, object: &SearchIndexTemplate) -> Option<Action> {
    let any_cluster = || world.objects.clusters.first().map(|cluster| name(&cluster.metadata));
    let objects = in_cluster(world, object.spec.cluster.as_deref().or_else(any_cluster)?);
    let holder = name(&objects.get(&key(object))?.metadata);
    let verdict = if holder != name(&object.metadata) {
        let taken = object.template_name();
        Verdict::no("NameTaken", format!("SearchIndexTemplate {holder} holds the name {taken}."))
    } else {
        match catalog(&objects).check(object.spec.kind, object.template_name()) {
            Ok(()) => crate::definition::in_force(),
            Err(error) => Verdict::no("Refused", error.to_string()),
        }
    };
    let mut status = object.status.clone().unwrap_or_default();
    let note = verdict.record(world, Condition::ACCEPTED, &object.metadata, &mut status.conditions);
    (object.status.as_ref() != Some(&status)).then(|| {
        let action = Action::from(Step::SetTemplate(name(&object.metadata).into(), status));
        note.into_iter().fold(action, |action, note| action.noting(object, note))
    })
}
