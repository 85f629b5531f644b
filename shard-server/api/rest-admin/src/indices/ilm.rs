//! `_ilm`: index lifecycle management. Gets and puts policies, and explains the next step for each
//! index.

use std::collections::BTreeSet;
use std::sync::Arc;

use sakuin_cluster::{Template, TemplateKey, TemplateKind, internal_settings};
use sakuin_dsl::json::Map;
use sakuin_dsl::{Error, Result};
use sakuin_node::Node;
use sakuin_rest::endpoint::{PendingReply, Reply, Request, defer};
use sakuin_rest::{Privilege, Routes};
use sakuin_series::Templates;
use sakuin_series::requests::read_policy;
use sakuin_state::{Access, Index, IndexOptions, State};
use serde_json::{Value, json};

use super::{NameSelection, acknowledged};

pub(super) fn routes(routes: &mut Routes) {
    routes.add("GET", "/_ilm/policy", Privilege::MonitorCluster, get);
    routes.add("GET", "/_ilm/policy/{name}", Privilege::MonitorCluster, get);
    routes.add("PUT", "/_ilm/policy/{name}", Privilege::ManageCluster, put);
    routes.add("DELETE", "/_ilm/policy/{name}", Privilege::ManageCluster, |node, request| {
        super::templates::delete(node, request, TemplateKind::Policy)
    });
    routes.add("GET", "/_ilm/status", Privilege::Authenticated, |_, _| {
        defer(async { Ok(Reply::json(&json!({"operation_mode": "RUNNING"}))) })
    });
    routes.add("GET", "/{index}/_ilm/explain", Privilege::Monitor, explain);
    routes.add("POST", "/{index}/_ilm/remove", Privilege::Manage, remove);
}

fn put(node: Arc<Node>, request: &Request) -> Result<PendingReply> {
    let mut template = read_policy(&request.required_json()?)?;
    let key = TemplateKey { kind: TemplateKind::Policy, name: request.path("name") };
    let timeout = request.timeout()?;
    defer(async move {
        let old = node.state().cluster.templates.get(&key).map(|meta| meta.template.clone());
        template.version = old.as_ref().and_then(|old| old.version);
        if old.as_ref() != Some(&template) {
            template.version = Some(template.version.unwrap_or(0).saturating_add(1));
        }
        node.metadata().put_template(key, template, false, timeout).await.map(acknowledged)
    })
}

fn get(node: Arc<Node>, request: &Request) -> Result<PendingReply> {
    request.timeout()?;
    let names = NameSelection::new(request.list("name").unwrap_or_default())?;
    defer(async move {
        let state = node.state();
        let templates = Templates::of(&state.cluster);
        if let Some(name) =
            names.explicit().find(|it| templates.get(TemplateKind::Policy, it).is_none())
        {
            return Err(Error::resource_not_found(format!("Lifecycle policy not found: {name}")));
        }
        let wanted =
            templates.of_kind(TemplateKind::Policy).filter(|(name, _)| names.contains(name));
        let each = wanted.map(|(name, policy)| {
            let users = render_users(&state, &templates, name);
            let reply = json!({
                "version": policy.version.unwrap_or(1),
                // Typed clients require it. The time is not kept.
                "modified_date": "1970-01-01T00:00:00.000Z",
                "policy": render(policy),
                "in_use_by": users,
            });
            (name, reply)
        });
        Ok(Reply::json(&each.collect::<Value>()))
    })
}

fn render(policy: &Template) -> Value {
    let mut phases = policy.phases.clone();
    for phase in phases.values_mut().filter_map(Value::as_object_mut) {
        phase.entry("min_age").or_insert_with(|| "0ms".into());
    }
    let mut reply = json!({"phases": phases});
    if !policy.meta.is_empty() {
        reply["_meta"] = policy.meta.clone().into();
    }
    policy.deprecated.into_iter().for_each(|flag| reply["deprecated"] = flag.into());
    reply
}

fn policy_of(index: &Index) -> Option<&str> {
    internal_settings::text(&index.meta.definition.settings, internal_settings::POLICY)
}

fn render_users(state: &State, templates: &Templates<'_>, policy: &str) -> Value {
    let indices: Vec<_> =
        state.indices().filter(|index| policy_of(index) == Some(policy)).collect();
    let streams = indices.iter().filter_map(|index| Some(state.stream_of(index)?.name()));
    let naming = templates.of_kind(TemplateKind::Index).filter(|(_, template)| {
        templates.compose(template).is_ok_and(|it| {
            internal_settings::text(&it.settings, internal_settings::POLICY) == Some(policy)
        })
    });
    json!({
        "indices": indices.iter().map(|index| index.name()).collect::<Value>(),
        "data_streams": streams.collect::<BTreeSet<_>>(),
        "composable_templates": naming.map(|(name, _)| name).collect::<Value>(),
    })
}

/// Also covers indices that have no policy, but get rollover and retention from their template.
fn explain(node: Arc<Node>, request: &Request) -> Result<PendingReply> {
    let options = request.index_options(IndexOptions::OPEN_OR_CLOSED)?;
    let indices =
        node.state().resolve_for(Access::ReadMetadata, &request.path("index"), &options)?;
    let (only_managed, only_errors) = (request.flag("only_managed")?, request.flag("only_errors")?);
    request.timeout()?;
    defer(async move {
        let steps = node.metadata().next_steps();
        let each = indices.iter().filter_map(|index| {
            let (policy, next) = (policy_of(index), steps.get(&index.meta.uuid));
            let is_managed = policy.is_some() || next.is_some();
            let mut reply = json!({"index": index.name(), "managed": is_managed});
            if is_managed {
                reply["policy"] = policy.into();
                reply["index_creation_date_millis"] = index.meta.created_at.into();
                reply["next"] = json!(next);
            }
            let is_stuck = next.is_some_and(|next| next.action == "Wait");
            ((is_managed || !only_managed) && (is_stuck || !only_errors))
                .then(|| (index.name(), reply))
        });
        Ok(Reply::json(&json!({"indices": each.collect::<Value>()})))
    })
}

fn remove(node: Arc<Node>, request: &Request) -> Result<PendingReply> {
    let options = request.index_options(IndexOptions::OPEN_OR_CLOSED)?;
    let (indices, timeout) =
        (node.state().resolve_indices(&request.path("index"), &options)?, request.timeout()?);
    defer(async move {
        let reset = Map::from_iter([("index.lifecycle.*".to_owned(), Value::Null)]);
        node.metadata().put_settings(indices, &reset, false, timeout).await?;
        Ok(Reply::json(&json!({"has_failures": false, "failed_indexes": []})))
    })
}
