//! `_data_stream`: creates, gets, modifies and deletes data streams, and sets their retention.

use std::sync::Arc;

use sakuin_cluster::{Retention, internal_settings};
use sakuin_dsl::json::{self, Object, is_pattern};
use sakuin_dsl::search::SearchRequest;
use sakuin_dsl::{Error, Result};
use sakuin_node::Node;
use sakuin_rest::endpoint::{PendingReply, Reply, Request, defer};
use sakuin_rest::{Privilege, Routes};
use sakuin_search::{Search, SearchOptions, ShardSelection};
use sakuin_series::Templates;
use sakuin_series::requests::read_lifecycle;
use sakuin_state::{AliasUse, Index, IndexOptions, State, Stream, expand_date_math};
use sakuin_stats::Detail;
use sakuin_units::format_byte_size;
use serde_json::{Value, json};

use super::acknowledged;
use super::stats::render_shards;

pub(super) fn routes(routes: &mut Routes) {
    routes.add("GET", "/_data_stream", Privilege::Monitor, get);
    routes.add("GET", "/_data_stream/{name}", Privilege::Monitor, get);
    routes.add("PUT", "/_data_stream/{name}", Privilege::Manage, create);
    routes.add("DELETE", "/_data_stream/{name}", Privilege::Manage, delete);
    routes.add("GET", "/_data_stream/_stats", Privilege::Monitor, stats);
    routes.add("GET", "/_data_stream/{name}/_stats", Privilege::Monitor, stats);
    routes.add("GET", "/_data_stream/{name}/_lifecycle", Privilege::Monitor, get_lifecycle);
    routes.add("PUT DELETE", "/_data_stream/{name}/_lifecycle", Privilege::Manage, set_lifecycle);
    routes.add("POST", "/_data_stream/_modify", Privilege::Manage, modify);
    routes.add("POST", "/_data_stream/_migrate/{name}", Privilege::Manage, migrate);
}

/// The data streams that a request names. They are resolved later, against the cluster state at
/// that time.
struct StreamSelector {
    expression: String,
    options: IndexOptions,
}

impl StreamSelector {
    fn read(request: &Request) -> Result<Self> {
        request.skip_master_options()?;
        Ok(Self {
            expression: request.path("name"),
            options: request.index_options(IndexOptions::OPEN)?,
        })
    }

    /// For a change that can delete any backing index of a stream. A stream is left out if the
    /// expression excludes one of its indices.
    fn read_for_deletion(request: &Request) -> Result<Self> {
        let mut selector = Self::read(request)?;
        selector.options.aliases = AliasUse::Refuse;
        Ok(selector)
    }

    /// A name that is not a wildcard must exist.
    fn find<'a>(&self, state: &'a State) -> Result<Vec<&'a Stream>> {
        let is_explicit =
            |it: &&str| !(it.is_empty() || it.starts_with('-') || *it == "_all" || is_pattern(it));
        let explicit = || self.expression.split(',').filter(is_explicit);
        explicit().try_for_each(|name| state.authorize_name(name))?;
        match explicit().find(|it| state.stream(it).is_none()) {
            Some(missing) => Err(Error::index_not_found(missing)),
            None => state.select_streams(&self.expression, &self.options),
        }
    }
}

fn create(node: Arc<Node>, request: &Request) -> Result<PendingReply> {
    let (name, timeout) =
        (expand_date_math(&request.path("name"))?.into_owned(), request.timeout()?);
    defer(async move { node.metadata().create_stream(&name, timeout).await.map(acknowledged) })
}

fn delete(node: Arc<Node>, request: &Request) -> Result<PendingReply> {
    let (selector, timeout) = (StreamSelector::read_for_deletion(request)?, request.timeout()?);
    node.state().check_destructive(&selector.expression)?;
    defer(async move {
        node.metadata()
            .delete_streams(&selector.find(&node.state())?, timeout)
            .await
            .map(acknowledged)
    })
}

fn migrate(node: Arc<Node>, request: &Request) -> Result<PendingReply> {
    let (name, timeout) = (request.path("name"), request.timeout()?);
    defer(
        async move { node.metadata().convert_alias_to_stream(&name, timeout).await.map(acknowledged) },
    )
}

fn modify(node: Arc<Node>, request: &Request) -> Result<PendingReply> {
    let (body, timeout) = (request.required_json()?, request.timeout()?);
    let mut body = Object::new("data_stream_actions", &body)?;
    let actions = json::array("actions", body.required("actions")?)?;
    body.finish()?;
    if actions.is_empty() {
        return Err(Error::illegal_argument("no data stream actions specified"));
    }
    let additions = actions.iter().map(read_addition).collect::<Result<Vec<_>>>()?;
    defer(async move {
        node.metadata().add_backing_indices(&additions, timeout).await.map(acknowledged)
    })
}

/// The names of a stream and of an index.
fn read_addition(action: &Value) -> Result<(String, String)> {
    let mut action = Object::new("data_stream_action", action)?;
    action.refuse(&["remove_backing_index"])?;
    let mut add = Object::new("add_backing_index", action.required("add_backing_index")?)?;
    let stream = json::string("data_stream", add.required("data_stream")?)?.to_owned();
    let index = json::string("index", add.required("index")?)?.to_owned();
    add.finish().and(action.finish()).map(|()| (stream, index))
}

fn all_indices(streams: &[&Stream]) -> Vec<Arc<Index>> {
    streams.iter().flat_map(|stream| stream.indices.iter().cloned()).collect()
}

fn get(node: Arc<Node>, request: &Request) -> Result<PendingReply> {
    let (selector, is_verbose) = (StreamSelector::read(request)?, request.flag("verbose")?);
    defer(async move {
        let state = node.state();
        let streams = selector.find(&state)?;
        let cluster_report =
            node.stats().cluster_report(&all_indices(&streams), Detail::Basic).await;
        let mut each = Vec::new();
        for stream in streams {
            let mut reply = render(&state, stream);
            let health = cluster_report.health(&stream.indices).status.as_str();
            reply["status"] =
                if stream.indices.is_empty() { "RED".into() } else { health.to_uppercase() }.into();
            if is_verbose {
                reply["maximum_timestamp"] = max_timestamp(&node, stream).await?.into();
            }
            each.push(reply);
        }
        Ok(Reply::json(&json!({"data_streams": each})))
    })
}

pub(crate) fn render(state: &State, stream: &Stream) -> Value {
    let policy = |index: &Index| {
        internal_settings::text(&index.meta.definition.settings, internal_settings::POLICY)
            .map(Value::from)
    };
    let indices = stream.indices.iter().map(|index| {
        let mut reply = json!({"index_name": index.name(), "index_uuid": index.meta.uuid});
        policy(index).into_iter().for_each(|policy| reply["ilm_policy"] = policy);
        reply
    });
    let mut reply = json!({
        "name": stream.name(),
        "timestamp_field": {"name": stream.options.timestamp_field()},
        "indices": indices.collect::<Value>(),
        "generation": stream.generation(),
        "hidden": stream.is_hidden(),
        "system": false,
        "allow_custom_routing": stream.options.allow_custom_routing == Some(true),
        "replicated": false,
        "rollover_on_write": false,
        "prefer_ilm": true,
        "settings": {},
    });
    let template = Templates::of(&state.cluster).for_stream(stream.name()).ok();
    let optional = [
        ("template", template.map(|(name, ..)| name.into())),
        ("_meta", template.filter(|it| !it.1.meta.is_empty()).map(|it| it.1.meta.clone().into())),
        ("ilm_policy", stream.write_index().and_then(|index| policy(index))),
        ("lifecycle", lifecycle_of(state, stream)),
    ];
    for (key, value) in optional.into_iter().filter_map(|(key, value)| Some((key, value?))) {
        reply[key] = value;
    }
    let manager = match (reply.get("ilm_policy"), reply.get("lifecycle")) {
        (Some(_), _) => "Index Lifecycle Management",
        (None, Some(_)) => "Data stream lifecycle",
        (None, None) => "Unmanaged",
    };
    reply["next_generation_managed_by"] = manager.into();
    reply
}

fn stats(node: Arc<Node>, request: &Request) -> Result<PendingReply> {
    let (selector, human) = (StreamSelector::read(request)?, request.flag("human")?);
    defer(async move {
        let state = node.state();
        let streams = selector.find(&state)?;
        let indices = all_indices(&streams);
        let cluster_report = node.stats().cluster_report(&indices, Detail::Basic).await;
        let with_size = |mut reply: Value, key: &str, indices: &[Arc<Index>]| {
            let size: u64 = indices
                .iter()
                .map(|index| cluster_report.stats(index).total.storage.store_bytes)
                .sum();
            reply["backing_indices"] = indices.len().into();
            if human {
                reply[key] = format_byte_size(size).into();
            }
            reply[format!("{key}_bytes")] = size.into();
            reply
        };
        let mut each = Vec::new();
        for stream in &streams {
            let reply = json!({"data_stream": stream.name(), "maximum_timestamp": max_timestamp(&node, stream).await?});
            each.push(with_size(reply, "store_size", &stream.indices));
        }
        let shards = render_shards(&cluster_report, &indices);
        let reply =
            json!({"_shards": shards, "data_stream_count": each.len(), "data_streams": each});
        Ok(Reply::json(&with_size(reply, "total_store_size", &indices)))
    })
}

/// The latest timestamp in a stream, in milliseconds since 1970. Zero if it is empty.
async fn max_timestamp(node: &Arc<Node>, stream: &Stream) -> Result<i64> {
    let order = json!({"order": "desc", "numeric_type": "date"});
    let body = json!({"size": 1, "_source": false, "track_total_hits": false, "sort": {stream.options.timestamp_field(): order}});
    let options = IndexOptions { ignore_unavailable: true, ..IndexOptions::OPEN };
    let search = Search {
        selection: ShardSelection {
            indices: stream.name().into(),
            options,
            routing: None,
            preference: None,
        },
        request: SearchRequest::from_json(json::object("search", &body)?)?,
        options: SearchOptions::default(),
        source: body.to_string().into(),
    };
    let hit = node
        .search()
        .search(search)
        .await?
        .hits
        .first()
        .map(|hit| serde_json::from_slice::<Value>(hit));
    Ok(hit.transpose()?.and_then(|hit| hit["sort"][0].as_i64()).unwrap_or(0))
}

pub(super) fn render_lifecycle(retention: &Retention) -> Value {
    match &retention.delete_after {
        Some(age) => json!({"enabled": true, "data_retention": age}),
        None => json!({"enabled": true}),
    }
}

fn lifecycle_of(state: &State, stream: &Stream) -> Option<Value> {
    let templates = Templates::of(&state.cluster);
    let inherited = || {
        let source = stream.policy_source()?;
        templates.retention_of(templates.get(source.kind, source.name)?).ok()?.cloned()
    };
    stream.retention().or_else(inherited).as_ref().map(render_lifecycle)
}

fn get_lifecycle(node: Arc<Node>, request: &Request) -> Result<PendingReply> {
    let selector = StreamSelector::read(request)?;
    defer(async move {
        let state = node.state();
        let each =
            selector.find(&state)?.into_iter().map(|stream| match lifecycle_of(&state, stream) {
                Some(lifecycle) => json!({"name": stream.name(), "lifecycle": lifecycle}),
                None => json!({"name": stream.name()}),
            });
        Ok(Reply::json(&json!({"data_streams": each.collect::<Value>()})))
    })
}

/// A stream whose lifecycle is deleted or disabled keeps everything, whatever its template says.
fn set_lifecycle(node: Arc<Node>, request: &Request) -> Result<PendingReply> {
    let (selector, timeout) = (StreamSelector::read_for_deletion(request)?, request.timeout()?);
    let body = if request.method == hyper::Method::PUT { request.json()? } else { None };
    let retention = body.map(|body| read_lifecycle("lifecycle", &body)).transpose()?.flatten();
    defer(async move {
        let state = node.state();
        node.metadata()
            .set_retention(&selector.find(&state)?, retention.unwrap_or_default(), timeout)
            .await
            .map(acknowledged)
    })
}
