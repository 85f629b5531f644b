//! Validates a `SearchAlias`: an index alias, or a data stream.

use std::collections::BTreeSet;

use sakuin_cluster::{AliasMember, AliasProperties, AliasTarget, JsonObject};
use sakuin_control::share_a_cluster;
use sakuin_crds::SearchAlias;
use sakuin_dsl::Schema;
use sakuin_dsl::names::{check_alias_name, check_index_name};
use sakuin_series::{
    AliasField, check_alias_members, check_alias_properties, check_stream_name,
    misplaced_alias_field,
};
use serde_json::{Value, json};

use crate::finding::{Findings, name_path};
use crate::locate::mistakes;
use crate::namespace::{Namespace, name, name_taken};
use crate::{index, template};

pub(crate) fn check(alias: &SearchAlias, namespace: &Namespace<'_>, found: &mut Findings) {
    let (spec, alias_name) = (&alias.spec, alias.alias_name());
    let AliasTarget { members, data_stream, retention } = &spec.target;
    let name_path = name_path(&spec.alias_name, "spec.aliasName");
    namespace.check_cluster(&spec.cluster, found);
    let check_name = if data_stream.is_some() { check_stream_name } else { check_alias_name };
    found.passes(name_path, check_name(alias_name));
    match misplaced_alias_field(&spec.target) {
        Some(AliasField::Members) => {
            found.error("spec.members", "a data stream has none: its indices come from a template");
        }
        Some(AliasField::Retention) => {
            found.error("spec.retention", "only a data stream can have it")
        }
        None => {}
    }
    if data_stream.is_some() {
        if namespace.is_live
            && let Err(error) = template::catalog(namespace, &spec.cluster).for_stream(alias_name)
        {
            found.warn("spec.dataStream", error.reason());
        }
        retention.iter().for_each(|it| template::check_retention(it, found));
    } else {
        check_members(alias, namespace, found);
    }

    if let Some(holder) = find(namespace, &spec.cluster, alias_name) {
        name_taken(name_path, "SearchAlias", &holder.metadata, found);
    }
    // Only a warning: an alias that replaces an index is applied before the index is deleted.
    if let Some(index) = index::find(namespace, &spec.cluster, alias_name) {
        let index = name(&index.metadata);
        found
            .warn(name_path, format!("SearchIndex [{index}] has this name, and outranks an alias"));
    }
    if let Some(at) = members.iter().position(is_write_index)
        && let Some(template) = namespace.templates().find(|it| {
            let properties = it.spec.template.index.aliases.get(alias_name);
            properties.is_some_and(|it| it.is_write_index == Some(true))
                && share_a_cluster(&it.spec.cluster, &spec.cluster)
        })
    {
        let path = format!("spec.members[{at}].isWriteIndex");
        second_write_index(&path, "SearchIndexTemplate", &template.metadata, found);
    }
}

fn check_members(alias: &SearchAlias, namespace: &Namespace<'_>, found: &mut Findings) {
    let members = &alias.spec.target.members;
    if members.is_empty() {
        found.error("spec.members", "an alias needs members, unless it has dataStream");
    }
    let parse = |part: Value| {
        let members: Vec<_> = serde_json::from_value(part).map_err(|it| it.to_string())?;
        check_alias_members(alias.alias_name(), &members).map_err(|it| it.reason().to_owned())
    };
    for mistake in mistakes(json!(members), parse) {
        mistake.report("spec.members", false, found);
    }
    let mut seen = BTreeSet::new();
    for (at, member) in members.iter().enumerate() {
        let path = format!("spec.members[{at}]");
        if !seen.insert(&member.index) {
            found.error(&format!("{path}.index"), format!("[{}] is listed twice", member.index));
        } else if found.passes(&format!("{path}.index"), check_index_name(&member.index)) {
            check_member(alias, member, &path, namespace, found);
        }
    }
}

fn check_member(
    alias: &SearchAlias,
    member: &AliasMember,
    path: &str,
    namespace: &Namespace<'_>,
    found: &mut Findings,
) {
    let (cluster, index_path) = (&alias.spec.cluster, format!("{path}.index"));
    let index = index::find(namespace, cluster, &member.index);
    let AliasProperties { index_routing, search_routing, .. } = &member.properties;
    match find(namespace, cluster, &member.index).map(|it| it.spec.target.data_stream.is_some()) {
        _ if member.index == alias.alias_name() => {
            found.error(&index_path, "an alias cannot be its own member");
        }
        _ if index.is_some() => {}
        Some(true) if index_routing.is_some() || search_routing.is_some() => {
            found.error(path, "aliases that point to data streams don't support routing");
        }
        Some(true) => {}
        Some(false) => found.warn(&index_path, format!("[{}] is an alias itself", member.index)),
        None => {
            let has_others = namespace.indices().next().is_some();
            namespace.warn_missing(&index_path, "index", &member.index, has_others, found);
        }
    }

    let known = index.filter(|_| !member.properties.filter.is_empty()).and_then(index::schema);
    let is_known = known.is_some();
    let none = JsonObject::new();
    let Some(schema) = known.or_else(|| Schema::new(&none, &none).ok()) else { return };
    let parse = |part: Value| {
        let properties = serde_json::from_value(part).map_err(|it| it.to_string())?;
        check_alias_properties(&properties, &member.index, &schema).map_err(|it| it.to_string())
    };
    for mistake in mistakes(json!(member.properties), parse) {
        let is_uncertain = needs_more_mapping(&mistake.message);
        if is_known || !is_uncertain {
            mistake.report(path, is_uncertain, found);
        }
    }
}

/// Whether a filter was refused for a field or an analyzer that the index may yet gain.
pub(crate) fn needs_more_mapping(error: &str) -> bool {
    let signs = ["failed to find nested", "failed to find geo field", "] not found"];
    signs.iter().any(|sign| error.contains(sign))
}

/// The other alias or data stream of this name.
pub(crate) fn find<'a>(
    namespace: &Namespace<'a>,
    cluster: &Option<String>,
    name: &str,
) -> Option<&'a SearchAlias> {
    namespace
        .aliases()
        .find(|it| it.alias_name() == name && share_a_cluster(&it.spec.cluster, cluster))
}

pub(crate) fn is_write_index(member: &AliasMember) -> bool {
    member.properties.is_write_index == Some(true)
}

pub(crate) fn second_write_index(
    path: &str,
    kind: &str,
    other: &sakuin_crds::ObjectMeta,
    found: &mut Findings,
) {
    let problem = format!("{kind} [{}] gives the alias a write index already", name(other));
    // An object created through REST may have changed by the time that the template creates an
    // index.
    if sakuin_crds::is_declared(other) {
        found.error(path, problem)
    } else {
        found.warn(path, problem)
    }
}
