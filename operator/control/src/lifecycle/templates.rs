//! Finds the index templates and lifecycle policies in effect in a cluster, and those with an edit
//! that is not yet accepted. Retention waits for such an edit, which may keep an index for longer.

use std::{borrow::Cow, collections::BTreeMap};

use sakuin_cluster::{TemplateKind, internal_settings};
use sakuin_crds::{HasAcceptedSpec, SearchIndexTemplate};
use sakuin_series::{PolicySource, Templates};

use super::{LifecyclePlanner, holders};
use crate::{add_templates, binding::BoundIndex, view::name};

type ByName<'a> = BTreeMap<PolicySource<'a>, &'a SearchIndexTemplate>;

pub(super) fn in_cluster<'a>(all: &'a [Cow<'a, SearchIndexTemplate>], cluster: &str) -> ByName<'a> {
    let claim = |it: &'a SearchIndexTemplate| {
        (&it.spec.cluster, PolicySource { kind: it.spec.kind, name: it.template_name() }, it)
    };
    holders(all.iter().map(|it| claim(it)), cluster)
}

pub(super) fn catalog<'a>(objects: &ByName<'a>) -> Templates<'a> {
    add_templates(
        Templates::default(),
        objects.values().copied().filter(|it| it.in_force().is_some()),
    )
}

impl<'a> LifecyclePlanner<'a> {
    /// The name of a manifest that sets the index's lifecycle, and is refused or not yet checked.
    /// It may be meant to keep the index for longer.
    pub(super) fn unaccepted_manifest(&self, bound: &BoundIndex<'a>) -> Option<&'a str> {
        let stream = internal_settings::text(bound.settings(), internal_settings::STREAM)
            .and_then(|it| self.aliases.get(it));
        if let Some(stream) = stream.copied().filter(|it| !it.is_accepted()) {
            return Some(name(&stream.metadata));
        }
        let template = *self.template_objects.get(&PolicySource::of(bound.settings())?)?;
        let components = template.spec.template.composed_of.iter().filter_map(|name| {
            self.template_objects
                .get(&PolicySource { kind: TemplateKind::Component, name })
                .copied()
        });
        components.chain([template]).find(|it| !it.is_accepted()).map(|it| name(&it.metadata))
    }
}
