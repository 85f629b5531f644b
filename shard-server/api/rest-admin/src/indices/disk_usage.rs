//! The `_disk_usage` API: the bytes of an index, by field and structure.

use std::sync::Arc;

use sakuin_dsl::json::Map;
use sakuin_dsl::{Error, Result};
use sakuin_maintenance::Maintenance;
use sakuin_node::Node;
use sakuin_rest::endpoint::{PendingReply, Reply, Request, defer};
use sakuin_search::{DiskUsage, FieldUsage, Usage};
use sakuin_state::{Access, IndexOptions};
use sakuin_units::format_byte_size;
use serde_json::{Value, json};

pub(super) fn disk_usage(node: Arc<Node>, request: &Request) -> Result<PendingReply> {
    let options = request.index_options(IndexOptions::OPEN)?;
    let indices =
        node.state().resolve_for(Access::ReadMetadata, &request.path("index"), &options)?;
    // It reads only footers here, but scripts must not come to rely on leaving this out.
    if !request.flag("run_expensive_tasks")? {
        return Err(Error::illegal_argument(
            "set the parameter [run_expensive_tasks] to [true] to analyze the disk usage of an index",
        ));
    }
    let flushes = request.boolean("flush")?.unwrap_or(true);
    defer(async move {
        // A shard that cannot flush is measured as it is, or fails below.
        if flushes {
            node.maintenance().maintain(&indices, Maintenance::Flush).await;
        }
        Ok(Reply::json(&render(node.search().disk_usage(indices).await?)))
    })
}

fn render(DiskUsage { shards, indices, failures }: DiskUsage) -> Value {
    let failed = failures.len();
    let mut reply =
        json!({"_shards": {"total": shards, "successful": shards - failed, "failed": failed}});
    if failed > 0 {
        let each = failures
            .iter()
            .map(|it| json!({"shard": it.shard, "index": it.index, "reason": it.error.to_json()}));
        reply["_shards"]["failures"] = each.collect();
    }
    for (name, Usage { store_bytes, fields }) in indices {
        let (mut index, mut all) = (sizes(&[("store_size", store_bytes)]), FieldUsage::default());
        fields.values().for_each(|field| all += *field);
        index.insert("all_fields".into(), render_field(all));
        let fields = fields.into_iter().map(|(name, field)| (name, render_field(field)));
        index.insert("fields".into(), fields.collect());
        reply[name] = index.into();
    }
    reply
}

fn render_field(field: FieldUsage) -> Value {
    let mut parts = sizes(&[("total", field.total())]);
    parts.insert("inverted_index".into(), sizes(&[("total", field.inverted_index)]).into());
    parts.extend(sizes(&[
        ("stored_fields", field.stored),
        ("doc_values", field.column),
        ("points", field.points),
        ("norms", field.norms),
        ("term_vectors", 0),
        ("knn_vectors", 0),
    ]));
    parts.into()
}

fn sizes(parts: &[(&str, u64)]) -> Map {
    let both = |&(name, bytes): &(&str, u64)| {
        [(name.into(), format_byte_size(bytes).into()), (format!("{name}_in_bytes"), bytes.into())]
    };
    parts.iter().flat_map(both).collect()
}
