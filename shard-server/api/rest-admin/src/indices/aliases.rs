//! `_alias` and `_aliases`: get, add and remove index aliases.

use std::collections::BTreeSet;
use std::sync::Arc;

use sakuin_cluster::{AliasMember, AliasProperties};
use sakuin_dsl::json::{self, Map, Object};
use sakuin_dsl::{Error, Result};
use sakuin_metadata::AliasAction;
use sakuin_node::Node;
use sakuin_rest::endpoint::{PendingReply, Reply, Request, defer};
use sakuin_rest::{Privilege, Routes};
use sakuin_series::requests::{read_alias, read_properties};
use sakuin_state::{Access, IndexOptions};
use serde_json::{Value, json};

use super::{NameSelection, acknowledged};

pub(super) fn routes(routes: &mut Routes) {
    routes.add("POST", "/_aliases", Privilege::Manage, update);
    routes.add("GET", "/_aliases", Privilege::Monitor, get);
    routes.add_with_optional_index("GET HEAD", "/_alias", Privilege::Monitor, get);
    routes.add_with_optional_index("GET HEAD", "/_alias/{name}", Privilege::Monitor, get);
    for path in ["/{index}/_alias/{name}", "/{index}/_aliases/{name}"] {
        routes.add("PUT POST", path, Privilege::Manage, put);
        routes.add("DELETE", path, Privilege::Manage, delete);
    }
}

fn get(node: Arc<Node>, request: &Request) -> Result<PendingReply> {
    request.skip_master_options()?;
    let (state, options) = (node.state(), request.index_options(IndexOptions::EVERYTHING)?);
    let indices = state.resolve_for(Access::ReadMetadata, &request.path("index"), &options)?;
    let names = request.list("name");
    let (is_filtered, names) = (names.is_some(), NameSelection::new(names.unwrap_or_default())?);
    let is_head = request.method == hyper::Method::HEAD;
    defer(async move {
        let mut missing: BTreeSet<_> = names.explicit().collect();
        let mut found = Map::new();
        // A data stream is listed in place of its backing indices.
        let mut members = state.aliases_of(&indices);
        for index in &indices {
            if let Some(stream) = state.stream_of(index) {
                members.remove(index.name());
                members
                    .entry(stream.name())
                    .or_insert_with(|| state.aliases_of_stream(stream.name()));
            }
        }
        for (index, mut aliases) in members {
            aliases.retain(|(alias, _)| names.contains(alias));
            missing.retain(|name| !aliases.iter().any(|(alias, _)| ***alias == **name));
            if !(is_filtered && aliases.is_empty()) {
                found.insert(index.into(), json!({"aliases": render_aliases(aliases.into_iter())}));
            }
        }
        if missing.is_empty() {
            return Ok(Reply::json(&found).with_status(if is_head && found.is_empty() {
                404
            } else {
                200
            }));
        }
        let noun = if missing.len() > 1 { "aliases" } else { "alias" };
        found.insert(
            "error".into(),
            format!("{noun} [{}] missing", Vec::from_iter(missing).join(",")).into(),
        );
        found.insert("status".into(), 404.into());
        Ok(Reply::json(&found).with_status(404))
    })
}

pub(super) fn render_aliases<'a>(
    aliases: impl Iterator<Item = (&'a Arc<str>, &'a AliasMember)>,
) -> Value {
    aliases
        .map(|(name, member)| (name.to_string(), render_properties(&member.properties)))
        .collect()
}

pub(super) fn render_properties(alias: &AliasProperties) -> Value {
    let properties = [
        ("filter", (!alias.filter.is_empty()).then(|| alias.filter.clone().into())),
        ("index_routing", alias.index_routing.as_deref().map(Value::from)),
        ("search_routing", alias.search_routing.as_deref().map(Value::from)),
        ("is_write_index", alias.is_write_index.map(Value::from)),
        ("is_hidden", alias.is_hidden.map(Value::from)),
    ];
    properties.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
}

fn put(node: Arc<Node>, request: &Request) -> Result<PendingReply> {
    let properties =
        request.json()?.map(|body| read_alias("alias", &body)).transpose()?.unwrap_or_default();
    let add = AliasAction::Add {
        indices: request.path("index"),
        aliases: vec![request.path("name")],
        properties,
    };
    apply(node, request, vec![add])
}

fn delete(node: Arc<Node>, request: &Request) -> Result<PendingReply> {
    let patterns = request.list("name").unwrap_or_default();
    apply(
        node,
        request,
        vec![AliasAction::Remove { indices: request.path("index"), patterns, must_exist: None }],
    )
}

fn update(node: Arc<Node>, request: &Request) -> Result<PendingReply> {
    let body = request.required_json()?;
    let mut body = Object::new("aliases", &body)?;
    let actions = body.get("actions").map(json::one_or_many).unwrap_or_default();
    body.finish()?;
    if actions.is_empty() {
        return Err(Error::illegal_argument("No action specified"));
    }
    apply(node, request, actions.iter().map(read_action).collect::<Result<_>>()?)
}

fn apply(node: Arc<Node>, request: &Request, actions: Vec<AliasAction>) -> Result<PendingReply> {
    let timeout = request.timeout()?;
    defer(async move { node.metadata().update_aliases(actions, timeout).await.map(acknowledged) })
}

fn read_action(action: &Value) -> Result<AliasAction> {
    let action = json::object("alias_action", action)?;
    let Some((kind, body)) = action.iter().next().filter(|_| action.len() == 1) else {
        return Err(Error::illegal_argument("an alias action must have exactly one operation"));
    };
    let mut body = Object::new(kind, body)?;
    let indices = read_names(&mut body, "index", "indices")?.join(",");
    let action = match kind.as_str() {
        "add" => AliasAction::Add {
            indices,
            aliases: read_names(&mut body, "alias", "aliases")?,
            properties: read_properties(&mut body)?,
        },
        "remove" => AliasAction::Remove {
            indices,
            patterns: read_names(&mut body, "alias", "aliases")?,
            must_exist: body.boolean("must_exist")?,
        },
        "remove_index" => AliasAction::RemoveIndex { indices },
        _ => return Err(Error::x_content_parse(format!("[alias_action] unknown field [{kind}]"))),
    };
    body.finish()?;
    Ok(action)
}

/// An empty name is refused here, since as an index expression it would mean every index.
fn read_names(body: &mut Object, one: &str, many: &str) -> Result<Vec<String>> {
    match (body.strings(one)?, body.strings(many)?) {
        (Some(names), None) | (None, Some(names))
            if !names.is_empty() && !names.iter().any(String::is_empty) =>
        {
            Ok(names)
        }
        _ => Err(Error::illegal_argument(format!(
            "One of [{one}] or [{many}] is required, and must not be empty"
        ))),
    }
}
