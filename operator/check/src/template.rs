//! Validates a `SearchIndexTemplate`, together with the component templates that it is composed of.

use sakuin_cluster::{Retention, Template, TemplateKind};
use sakuin_control::{add_templates, share_a_cluster};
use sakuin_crds::SearchIndexTemplate;
use sakuin_dsl::{json::matches_pattern, names::check_alias_name};
use sakuin_series::{Policy, Templates, lacks_patterns};
use serde_json::{Value, json};

use crate::finding::{Findings, member, name_path};
use crate::locate::mistakes;
use crate::namespace::{Namespace, name, name_taken};
use crate::{alias, index};

pub(crate) fn check(object: &SearchIndexTemplate, namespace: &Namespace<'_>, found: &mut Findings) {
    let (spec, template) = (&object.spec, &object.spec.template);
    let name_path = name_path(&spec.template_name, "spec.templateName");
    namespace.check_cluster(&spec.cluster, found);
    if found.passes(name_path, check_alias_name(object.template_name())) {
        check_contents(object, namespace, found);
    }
    index::check_policy(
        &template.index.settings,
        "spec.index.settings",
        &spec.cluster,
        namespace,
        found,
    );

    for other in namespace.templates().filter(|it| share_a_cluster(&it.spec.cluster, &spec.cluster))
    {
        if other.key() == object.key() {
            name_taken(name_path, "SearchIndexTemplate", &other.metadata, found);
        } else if have_tied_priorities(object, other) {
            let other = name(&other.metadata);
            let problem = "so no index can be created whose name both match";
            found.warn(
                "spec.priority",
                format!("is that of SearchIndexTemplate [{other}], {problem}"),
            );
        }
    }
    let written = template.index.aliases.iter().filter(|(_, it)| it.is_write_index == Some(true));
    for (name, _) in written {
        if let Some(other) = alias::find(namespace, &spec.cluster, name)
            && other.spec.target.members.iter().any(alias::is_write_index)
        {
            let path = member("spec.index.aliases", name) + ".isWriteIndex";
            alias::second_write_index(&path, "SearchAlias", &other.metadata, found);
        }
    }
}

fn check_contents(object: &SearchIndexTemplate, namespace: &Namespace<'_>, found: &mut Findings) {
    let (kind, name) = (object.spec.kind, object.template_name());
    let mut template = object.spec.template.clone();
    if lacks_patterns(kind, &template) {
        found.error("spec.patterns", format!("a template of type {kind:?} needs at least one"));
        template.patterns.push("*".into());
    }
    let others = catalog(namespace, &object.spec.cluster);
    let is_absent = |it: &String| others.get(TemplateKind::Component, it).is_none();
    for (at, component) in template.composed_of.iter().enumerate() {
        if is_absent(component) && !template.optional_components.contains(component) {
            let has_others = others.of_kind(TemplateKind::Component).next().is_some();
            let path = format!("spec.composedOf[{at}]");
            namespace.warn_missing(&path, "component template", component, has_others, found);
        }
    }
    let may_change = |it: &String| namespace.is_live || is_absent(it);
    let has_unseen_parts =
        kind == TemplateKind::Index && template.composed_of.iter().any(may_change);

    // A component is checked alone: those that use it may be about to change with it.
    let base = if kind == TemplateKind::Component { Templates::default() } else { others.clone() };
    let parse = |part: Value| {
        let mut part: Template = serde_json::from_value(part).map_err(|it| it.to_string())?;
        part.optional_components.clone_from(&part.composed_of);
        base.clone().with(kind, name, &part).check(kind, name).map_err(|it| it.to_string())
    };
    for mistake in mistakes(json!(template), parse) {
        let may_be_met = mistake.is_within("composedOf")
            || mistake.is_reference()
            || alias::needs_more_mapping(&mistake.message)
            || mistake.message.contains(sakuin_cluster::internal_settings::ROLLOVER_ALIAS);
        mistake.report("spec", has_unseen_parts && may_be_met, found);
    }
    if kind == TemplateKind::Component
        && namespace.is_live
        && !found.has_errors()
        && let Err(error) = others.with(kind, name, &template).check(kind, name)
    {
        found.warn("spec", format!("a template that is composed of this one would fail: {error}"));
    }
}

pub(crate) fn check_retention(retention: &Retention, found: &mut Findings) {
    let parse = |part: Value| {
        let part = serde_json::from_value(part).map_err(|it| it.to_string())?;
        Policy::from_retention(&part).map(drop).map_err(|it| it.to_string())
    };
    for mistake in mistakes(json!(retention), parse) {
        mistake.report("spec.retention", false, found);
    }
}

/// The other templates of a cluster.
pub(crate) fn catalog<'a>(namespace: &Namespace<'a>, cluster: &Option<String>) -> Templates<'a> {
    let ours = namespace.templates().filter(|it| share_a_cluster(&it.spec.cluster, cluster));
    add_templates(Templates::default(), ours)
}

fn have_tied_priorities(a: &SearchIndexTemplate, b: &SearchIndexTemplate) -> bool {
    let are_index_templates = [a, b].iter().all(|it| it.spec.kind == TemplateKind::Index);
    let (a, b) = (&a.spec.template, &b.spec.template);
    let overlap = |a: &String, b: &String| matches_pattern(a, b) || matches_pattern(b, a);
    are_index_templates
        && a.priority.unwrap_or(0) == b.priority.unwrap_or(0)
        && a.patterns.iter().any(|a| b.patterns.iter().any(|b| overlap(a, b)))
}
