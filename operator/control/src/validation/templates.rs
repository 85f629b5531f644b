//! Validates the templates that manifests declare, and sets their `Accepted` condition.

use std::{borrow::Cow, collections::BTreeMap};

use sakuin_cluster::{TemplateKey, TemplateKind};
use sakuin_crds::{Condition, HasAcceptedSpec, NamePriority, SearchIndexTemplate, is_declared};
use sakuin_series::{Templates, lacks_patterns};

use super::{Claim, add_templates, as_in_force, claim_priority, digest, last_accepted, refused};
use crate::{
    Action, Step, definition,
    status::ConditionValue,
    view::{NamespaceView, name},
};

/// The templates with their specs in effect, by type and name. The one that holds the name is
/// first.
type Claims<'a> = BTreeMap<TemplateKey, Vec<Cow<'a, SearchIndexTemplate>>>;

pub(super) fn validate(view: &NamespaceView<'_>) -> Vec<Action> {
    let all = &view.objects.templates;
    let declared: Vec<_> = all.iter().filter(|it| is_declared(&it.metadata)).collect();
    if declared.is_empty() {
        return Vec::new();
    }
    let mut claims = Claims::new();
    for object in all.iter().map(|it| as_in_force(*it)) {
        claims.entry(object.key()).or_default().push(object);
    }
    for claimants in claims.values_mut() {
        claimants.sort_by_cached_key(|it| it.name_priority().then_by_age(&it.metadata));
    }
    declared.into_iter().filter_map(|object| validate_one(view, &claims, object)).collect()
}

fn claim(object: &SearchIndexTemplate, priority: NamePriority) -> Claim<'_> {
    Claim { metadata: &object.metadata, cluster: object.spec.cluster.as_deref(), priority }
}

fn validate_one(
    view: &NamespaceView<'_>,
    claims: &Claims<'_>,
    object: &SearchIndexTemplate,
) -> Option<Action> {
    let claimants = |key: &TemplateKey| claims.get(key).into_iter().flatten();
    let (key, old) = (object.key(), object.status.as_ref());
    let keeps_its_name = claimants(&key).any(|it| it.metadata.name == object.metadata.name);
    let claimed = claim(object, claim_priority(object, keeps_its_name)).check(
        view,
        ("SearchIndexTemplate", &key.name),
        claimants(&key).map(|it| claim(it, it.name_priority())),
    );
    let components = object.spec.template.composed_of.iter().flat_map(|name| {
        claimants(&TemplateKey { kind: TemplateKind::Component, name: name.clone() })
    });
    let inputs =
        digest(components.map(|it| (&it.metadata.uid, it.metadata.generation, it.is_accepted())));
    if claimed.is_ok()
        && object.is_accepted()
        && old.is_some_and(|it| it.last_accepted.checked_against == inputs)
    {
        return None;
    }
    let mut status = old.cloned().unwrap_or_default();
    let checked = claimed.and_then(|()| check(view, claims, object));
    if checked.is_ok() {
        status.last_accepted = last_accepted(&object.spec, inputs);
    }
    let condition = checked.err().unwrap_or_else(definition::in_force);
    let event =
        condition.record(view, Condition::ACCEPTED, &object.metadata, &mut status.conditions);
    (old != Some(&status)).then(|| {
        let action = Action::from(Step::SetTemplate(name(&object.metadata).into(), status));
        event.into_iter().fold(action, |action, event| action.with_event(object, event))
    })
}

/// The template must be valid with the others' accepted specs, or else with their latest specs,
/// since a template and its component may have been edited together.
fn check(
    view: &NamespaceView<'_>,
    claims: &Claims<'_>,
    object: &SearchIndexTemplate,
) -> Result<(), ConditionValue> {
    let (kind, own_name, template) =
        (object.spec.kind, object.template_name(), &object.spec.template);
    if lacks_patterns(kind, template) {
        return Err(refused(format!("A template of type {kind:?} needs spec.patterns.")));
    }
    let any_cluster = || view.objects.clusters.first().map(|cluster| name(&cluster.metadata));
    let cluster = object.spec.cluster.as_deref().or_else(any_cluster);
    let is_here = |it: &SearchIndexTemplate| {
        it.spec.cluster.is_none() || it.spec.cluster.as_deref() == cluster
    };
    let holders = claims.values().filter_map(|claimants| claimants.iter().find(|it| is_here(it)));
    let in_force = add_templates(
        Templates::default(),
        holders.map(|it| &**it).filter(|it| it.in_force().is_some()),
    );
    let Err(error) = add_templates(in_force.clone(), [object]).check(kind, own_name) else {
        return Ok(());
    };

    let edited =
        view.objects.templates.iter().copied().filter(|it| is_here(it) && !it.is_accepted());
    let written = add_templates(in_force, edited.chain([object]));
    let is_valid = |component: &String| {
        written.get(TemplateKind::Component, component).is_none()
            || written.check(TemplateKind::Component, component).is_ok()
    };
    let fits = written.check(kind, own_name).is_ok() && template.composed_of.iter().all(is_valid);
    if fits { Ok(()) } else { Err(refused(error)) }
}
