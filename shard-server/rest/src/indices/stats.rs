//! `_stats`.

use std::sync::Arc;

use sakuin_dsl::Result;
use sakuin_node::admin::{CopyStats, IndexStats, Survey};
use sakuin_node::{Access, Index, IndexOptions, Node};
use serde_json::{Value, json};

use super::{Level, Sections};
use crate::frame::{Action, Reply, Request, act};
use crate::units::add_readable;

pub(crate) const STATS_SECTIONS: &[&str] = &[
    "docs",
    "store",
    "search",
    "merges",
    "refresh",
    "flush",
    "segments",
    "translog",
    "request_cache",
];

pub(super) fn stats(node: Arc<Node>, request: &Request) -> Result<Action> {
    let forbid_closed = request.boolean("forbid_closed_indices")?.unwrap_or(true);
    let options = request.index_options(IndexOptions { forbid_closed, ..IndexOptions::OPEN })?;
    let indices =
        node.state().resolve_for(Access::ReadMetadata, &request.path("index"), &options)?;
    let sections = Sections::new(request.list("metric").unwrap_or_default(), STATS_SECTIONS)?;
    let (level, human) = (Level::read(request, Level::Indices)?, request.flag("human")?);
    request.refuse(&[
        "fields",
        "completion_fields",
        "fielddata_fields",
        "groups",
        "include_segment_file_sizes",
    ])?;
    request.flag("include_unloaded_segments")?;
    act(async move {
        let survey = node.survey(&indices).await;
        let (counts, mut all) = (survey.health(&indices), IndexStats::default());
        for stats in indices.iter().map(|index| survey.stats(index)) {
            all.primaries += stats.primaries;
            all.total += stats.total;
        }
        let total = counts.active + counts.initializing + counts.unassigned;
        let mut reply = json!({
            "_shards": {"total": total, "successful": counts.active, "failed": 0},
            "_all": render_both(&all, &sections),
        });
        if level >= Level::Indices {
            let each =
                indices.iter().map(|it| (it.name(), render_index(&survey, it, level, &sections)));
            reply["indices"] = each.collect();
        }
        if human {
            add_readable(&mut reply);
        }
        Ok(Reply::json(&reply))
    })
}

fn render_both(stats: &IndexStats, sections: &Sections) -> Value {
    json!({
        "primaries": sections.filter(render_stats(&stats.primaries)),
        "total": sections.filter(render_stats(&stats.total)),
    })
}

fn render_index(survey: &Survey, index: &Arc<Index>, level: Level, sections: &Sections) -> Value {
    let mut reply = render_both(&survey.stats(index), sections);
    reply["uuid"] = index.meta.uuid.as_str().into();
    reply["health"] = survey.health(std::slice::from_ref(index)).status.as_str().into();
    reply["status"] = if index.is_closed() { "close" } else { "open" }.into();
    if level == Level::Shards {
        let shards = index.meta.table.shards.iter().map(|shard| {
            let copies = survey.copies(index, shard).into_iter().filter_map(|copy| {
                let mut reply = sections.filter(render_stats(&copy.report?.stats));
                reply["routing"] = json!({"state": copy.state.as_str(), "primary": copy.is_primary, "node": copy.pod});
                Some(reply)
            });
            (shard.id.to_string(), copies.collect::<Value>())
        });
        reply["shards"] = shards.collect();
    }
    reply
}

pub(crate) fn render_stats(stats: &CopyStats) -> Value {
    json!({
        "docs": {"count": stats.docs, "deleted": stats.deleted_docs},
        "store": {"size_in_bytes": stats.store_bytes},
        "search": {
            "query_total": stats.queries,
            "query_time_in_millis": stats.query_millis,
            "fetch_total": stats.fetches,
            "fetch_time_in_millis": stats.fetch_millis,
        },
        "merges": {"current": stats.current_merges, "total": stats.merges},
        "refresh": {"total": stats.refreshes},
        "flush": {"total": stats.flushes},
        "segments": {"count": stats.segments},
        "translog": {"operations": stats.log_entries, "size_in_bytes": stats.log_bytes},
        "request_cache": {"hit_count": stats.cache_hits, "miss_count": stats.cache_misses},
    })
}
