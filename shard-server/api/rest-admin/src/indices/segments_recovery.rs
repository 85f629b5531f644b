//! `_segments` and `_recovery`: the segments of each shard copy, and the progress of its recovery.

use std::sync::Arc;

use sakuin_cluster::{PodName, ShardState};
use sakuin_dsl::Result;
use sakuin_node::Node;
use sakuin_rest::endpoint::{PendingReply, Reply, Request, defer};
use sakuin_rest::{Privilege, Routes};
use sakuin_state::{Access, Index, IndexOptions};
use sakuin_stats::{ClusterReport, CopyReport, CopyView, Detail};
use serde_json::{Value, json};

use super::stats::{render_routing, render_shards};
use crate::units::{UNKNOWN, add_human_fields, progress};

pub(super) fn routes(routes: &mut Routes) {
    routes.add_with_optional_index("GET", "/_segments", Privilege::Monitor, segments);
    routes.add_with_optional_index("GET", "/_recovery", Privilege::Monitor, recovery);
}

fn describe(
    node: Arc<Node>,
    request: &Request,
    detail: Detail,
    render: impl FnOnce(&ClusterReport, &[Arc<Index>]) -> Value + Send + 'static,
) -> Result<PendingReply> {
    let (options, human) = (request.index_options(IndexOptions::OPEN)?, request.flag("human")?);
    let indices =
        node.state().resolve_for(Access::ReadMetadata, &request.path("index"), &options)?;
    defer(async move {
        let mut reply = render(&node.stats().cluster_report(&indices, detail).await, &indices);
        if human {
            add_human_fields(&mut reply);
        }
        Ok(Reply::json(&reply))
    })
}

fn segments(node: Arc<Node>, request: &Request) -> Result<PendingReply> {
    describe(node, request, Detail::Segments, |cluster_report, indices| {
        let each = indices.iter().map(|index| {
            let shards = index.meta.table.shards.iter().map(|shard| {
                let copies = cluster_report.copies(index, shard);
                let copies =
                    copies.iter().filter_map(|it| Some(render_segments(it, it.report.as_ref()?)));
                (shard.id.to_string(), copies.collect::<Value>())
            });
            (index.name(), json!({"shards": shards.collect::<Value>()}))
        });
        json!({"_shards": render_shards(cluster_report, indices), "indices": each.collect::<Value>()})
    })
}

fn render_segments(copy: &CopyView, CopyReport { segments, .. }: &CopyReport) -> Value {
    let each = segments.iter().map(|segment| {
        let details = json!({
            "num_docs": segment.docs,
            "deleted_docs": segment.deleted_docs,
            "size_in_bytes": segment.bytes,
            "committed": segment.is_committed,
            "search": copy.state.is_active(),
            // Typed clients require these, which describe a Lucene segment.
            "generation": UNKNOWN,
            "version": "0.0.0",
            "compound": false,
            "attributes": {},
        });
        (&segment.name, details)
    });
    json!({
        "routing": render_routing(copy),
        "num_committed_segments": segments.iter().filter(|it| it.is_committed).count(),
        "num_search_segments": segments.len(),
        "segments": each.collect::<Value>(),
    })
}

fn recovery(node: Arc<Node>, request: &Request) -> Result<PendingReply> {
    let active_only = request.flag("active_only")?;
    if request.flag("detailed")? {
        request.refuse(&["detailed"])?;
    }
    describe(node, request, Detail::Basic, move |cluster_report, indices| {
        let each = indices.iter().filter_map(|index| {
            let wanted = cluster_report
                .copies_of(index)
                .filter(|(_, it)| !(active_only && it.state.is_active()));
            let copies: Vec<_> =
                wanted.filter_map(|(shard, it)| render_recovery(shard, &it)).collect();
            (!copies.is_empty()).then(|| (index.name(), json!({"shards": copies})))
        });
        each.collect()
    })
}

fn render_recovery(shard: &ShardState, copy: &CopyView) -> Option<Value> {
    let recovery = &copy.report.as_ref()?.recovery;
    let node =
        |pod: &Option<PodName>| pod.as_ref().map_or(json!({}), |it| json!({"id": it, "name": it}));
    Some(json!({
        "id": shard.id.number(),
        "type": if recovery.source.is_some() { "PEER" } else { "EXISTING_STORE" },
        "stage": recovery.stage.to_uppercase(),
        "primary": copy.is_primary,
        "start_time_in_millis": UNKNOWN,
        "total_time_in_millis": recovery.millis,
        "source": node(&recovery.source),
        "target": node(&copy.pod),
        "index": {
            "size": {
                "total_in_bytes": recovery.bytes,
                "reused_in_bytes": recovery.bytes_done.saturating_sub(recovery.bytes_copied),
                "recovered_in_bytes": recovery.bytes_copied,
                "percent": progress(recovery.bytes_done, recovery.bytes).1,
            },
            "files": {
                "total": recovery.files,
                "reused": UNKNOWN,
                "recovered": recovery.files_done,
                "percent": progress(recovery.files_done, recovery.files).1,
            },
            "total_time_in_millis": UNKNOWN,
            "source_throttle_time_in_millis": UNKNOWN,
            "target_throttle_time_in_millis": UNKNOWN,
        },
        "translog": {
            "recovered": recovery.log_entries,
            "total": UNKNOWN,
            "total_on_start": UNKNOWN,
            "percent": "-1.0%",
            "total_time_in_millis": UNKNOWN,
        },
        "verify_index": {"check_index_time_in_millis": UNKNOWN, "total_time_in_millis": UNKNOWN},
    }))
}
