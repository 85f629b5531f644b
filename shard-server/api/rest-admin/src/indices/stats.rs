//! `_stats`: index statistics, such as document counts, sizes, and totals of searches and writes.

use std::sync::Arc;

use sakuin_dsl::Result;
use sakuin_node::Node;
use sakuin_rest::endpoint::{PendingReply, Reply, Request, defer};
use sakuin_state::{Access, Index, IndexOptions};
use sakuin_stats::{ClusterReport, CopyStats, CopyView, Detail, IndexStats, PhaseCounts};
use serde_json::{Value, json};

use super::{Level, NameSelection, Sections};
use crate::units::add_human_fields;

const STATS_SECTIONS: &[&str] = &[
    "docs",
    "store",
    "indexing",
    "get",
    "search",
    "merges",
    "refresh",
    "flush",
    "segments",
    "translog",
    "request_cache",
];

pub(super) fn stats(node: Arc<Node>, request: &Request) -> Result<PendingReply> {
    let forbid_closed = request.boolean("forbid_closed_indices")?.unwrap_or(true);
    let options = request.index_options(IndexOptions { forbid_closed, ..IndexOptions::OPEN })?;
    let indices =
        node.state().resolve_for(Access::ReadMetadata, &request.path("index"), &options)?;
    let view = StatsView::read(request, "metric")?;
    let (level, human) = (Level::read(request, Level::Indices)?, request.flag("human")?);
    request.refuse(&[
        "fields",
        "completion_fields",
        "fielddata_fields",
        "include_segment_file_sizes",
    ])?;
    request.flag("include_unloaded_segments")?;
    defer(async move {
        let cluster_report = node.stats().cluster_report(&indices, Detail::Searches).await;
        let mut all = IndexStats::default();
        for stats in indices.iter().map(|index| cluster_report.stats(index)) {
            all.primaries.add(&stats.primaries);
            all.total.add(&stats.total);
        }
        let mut reply = json!({
            "_shards": render_shards(&cluster_report, &indices),
            "_all": render_both(&all, &view),
        });
        if level >= Level::Indices {
            let each = indices
                .iter()
                .map(|it| (it.name(), render_index(&cluster_report, it, level, &view)));
            reply["indices"] = each.collect();
        }
        if human {
            add_human_fields(&mut reply);
        }
        Ok(Reply::json(&reply))
    })
}

pub(super) fn render_shards(cluster_report: &ClusterReport, indices: &[Arc<Index>]) -> Value {
    let counts = cluster_report.health(indices);
    let total = counts.active + counts.initializing + counts.unassigned;
    json!({"total": total, "successful": counts.active, "failed": 0})
}

pub(super) fn render_routing(copy: &CopyView) -> Value {
    json!({"state": copy.state.as_str(), "primary": copy.is_primary, "node": copy.pod})
}

fn render_both(stats: &IndexStats, view: &StatsView) -> Value {
    json!({
        "primaries": view.render(&stats.primaries),
        "total": view.render(&stats.total),
    })
}

fn render_index(
    cluster_report: &ClusterReport,
    index: &Arc<Index>,
    level: Level,
    view: &StatsView,
) -> Value {
    let mut reply = render_both(&cluster_report.stats(index), view);
    reply["uuid"] = index.meta.uuid.as_str().into();
    reply["health"] = cluster_report.health(std::slice::from_ref(index)).status.as_str().into();
    reply["status"] = if index.is_closed() { "close" } else { "open" }.into();
    if level == Level::Shards {
        let shards = index.meta.table.shards.iter().map(|shard| {
            let copies = cluster_report.copies(index, shard).into_iter().filter_map(|copy| {
                let mut reply = view.render(&copy.report.as_ref()?.stats);
                reply["routing"] = render_routing(&copy);
                Some(reply)
            });
            (shard.id.to_string(), copies.collect::<Value>())
        });
        reply["shards"] = shards.collect();
    }
    reply
}

/// The parts of a copy's statistics that a request wants.
pub(crate) struct StatsView {
    sections: Sections,
    groups: Option<NameSelection>,
}

impl StatsView {
    pub(crate) fn read(request: &Request, metrics: &str) -> Result<Self> {
        Ok(Self {
            sections: Sections::new(request.list(metrics).unwrap_or_default(), STATS_SECTIONS)?,
            groups: request.list("groups").map(NameSelection::new).transpose()?,
        })
    }

    pub(crate) fn render(&self, stats: &CopyStats) -> Value {
        let (counts, documents) = (&stats.search, &stats.documents);
        let mut search = render_phases(&counts.all);
        search["open_contexts"] = (counts.scrolls + counts.points_in_time).into();
        search["scroll_current"] = counts.scrolls.into();
        search["point_in_time_current"] = counts.points_in_time.into();
        if let Some(wanted) = &self.groups {
            let groups = counts.groups.iter().filter(|(name, _)| wanted.contains(name));
            search["groups"] = groups.map(|(name, it)| (name, render_phases(it))).collect();
        }
        self.sections.filter(json!({
            "docs": {"count": stats.storage.docs, "deleted": stats.storage.deleted_docs},
            "store": {"size_in_bytes": stats.storage.store_bytes},
            "indexing": {
                "index_total": documents.indexed,
                "index_failed": documents.failed,
                "delete_total": documents.deleted,
                "noop_update_total": documents.noops,
            },
            "get": {
                "total": documents.found + documents.missing,
                "exists_total": documents.found,
                "missing_total": documents.missing,
            },
            "search": search,
            "merges": {"current": stats.storage.current_merges, "total": stats.storage.merges},
            "refresh": {"total": stats.storage.refreshes},
            "flush": {"total": stats.storage.flushes},
            "segments": {"count": stats.storage.segments},
            "translog": {
                "operations": stats.storage.log_entries,
                "size_in_bytes": stats.storage.kept_log_bytes,
                "uncommitted_operations": stats.storage.log_entries,
                "uncommitted_size_in_bytes": stats.storage.log_bytes,
            },
            "request_cache": {
                "memory_size_in_bytes": counts.cache_bytes,
                "hit_count": counts.cache_hits,
                "miss_count": counts.cache_misses,
            },
        }))
    }
}

fn render_phases(counts: &PhaseCounts) -> Value {
    json!({
        "query_total": counts.queries,
        "query_time_in_millis": counts.query_nanos / 1_000_000,
        "fetch_total": counts.fetches,
        "fetch_time_in_millis": counts.fetch_nanos / 1_000_000,
    })
}
