//! `_stats`: index statistics, such as document counts, sizes, and totals of searches and writes.

use std::sync::Arc;

use sakuin_dsl::Result;
use sakuin_node::Node;
use sakuin_rest::endpoint::{PendingReply, Request, defer};
use sakuin_state::{Access, Index, IndexOptions};
use sakuin_stats::{ClusterReport, CopyStats, CopyView, Detail, IndexStats, PhaseCounts};
use serde_json::{Value, json};

use super::{Level, Metrics, NameSelection, Sections};
use crate::units::UNKNOWN;

const METRICS: Metrics = Metrics {
    reported: &[
        "docs",
        "store",
        "indexing",
        "get",
        "search",
        "merges",
        "refresh",
        "flush",
        "warmer",
        "query_cache",
        "fielddata",
        "segments",
        "translog",
        "request_cache",
    ],
    unmeasured: &[
        "bulk",
        "completion",
        "dense_vector",
        "mappings",
        "recovery",
        "shard_stats",
        "sparse_vector",
    ],
};

pub(super) fn stats(node: Arc<Node>, request: &Request) -> Result<PendingReply> {
    let forbid_closed = request.boolean("forbid_closed_indices")?.unwrap_or(true);
    let options = request.index_options(IndexOptions { forbid_closed, ..IndexOptions::OPEN })?;
    let indices =
        node.state().resolve_for(Access::ReadMetadata, &request.path("index"), &options)?;
    let view = StatsView::read(request, "metric")?;
    let (level, human) = (Level::read(request, Level::Indices)?, request.flag("human")?);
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
        Ok(crate::units::reply(reply, human).with_warnings(view.warnings()))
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
    /// The fields whose field data is listed.
    fields: Option<NameSelection>,
}

impl StatsView {
    pub(crate) fn read(request: &Request, metrics: &str) -> Result<Self> {
        Ok(Self {
            sections: Sections::new(request.list(metrics).unwrap_or_default(), &METRICS)?,
            fields: request
                .list("fielddata_fields")
                .or(request.list("fields"))
                .map(NameSelection::new)
                .transpose()?,
            groups: request.list("groups").map(NameSelection::new).transpose()?,
        })
    }

    pub(crate) fn warnings(&self) -> impl Iterator<Item = String> {
        self.sections.warnings()
    }

    pub(crate) fn render(&self, stats: &CopyStats) -> Value {
        let mut all = render_sections(stats);
        if let Some(wanted) = &self.groups {
            let groups = stats.search.groups.iter().filter(|(name, _)| wanted.contains(name));
            all["search"]["groups"] = groups.map(|(name, it)| (name, render_phases(it))).collect();
        }
        if let Some(wanted) = &self.fields {
            let fields = stats.field_data.iter().filter(|(name, _)| wanted.contains(name));
            all["fielddata"]["fields"] =
                fields.map(|(name, it)| (name, json!({"memory_size_in_bytes": it}))).collect();
        }
        self.sections.filter(all)
    }
}

/// The figures of each section that are not measured, and without which a typed client rejects the
/// whole reply.
const UNKNOWN_FIGURES: [(&str, &str); 9] = [
    ("indexing", "index_current delete_current delete_time_in_millis"),
    ("get", "current exists_time_in_millis missing_time_in_millis"),
    (
        "search",
        "query_current fetch_current scroll_total scroll_time_in_millis suggest_current \
         suggest_total suggest_time_in_millis",
    ),
    ("merges", "current_docs current_size_in_bytes total_docs"),
    ("refresh", "listeners"),
    ("flush", "periodic"),
    ("segments", "index_writer_memory_in_bytes version_map_memory_in_bytes"),
    ("translog", "earliest_last_modified_age"),
    ("request_cache", "evictions"),
];

/// The zeros are true: nothing is throttled or warmed, there is no query cache, and segments are
/// mapped from files.
pub(crate) fn render_sections(
    CopyStats { storage, search: counts, documents, field_data }: &CopyStats,
) -> Value {
    let mut search = render_phases(&counts.all);
    search["open_contexts"] = (counts.scrolls + counts.points_in_time).into();
    search["scroll_current"] = counts.scrolls.into();
    search["point_in_time_current"] = counts.points_in_time.into();
    let mut sections = json!({
        "docs": {
            "count": storage.docs,
            "deleted": storage.deleted_docs,
            "total_size_in_bytes": storage.list_bytes,
        },
        "store": {
            "size_in_bytes": storage.store_bytes,
            "total_data_set_size_in_bytes": storage.store_bytes,
            "reserved_in_bytes": 0,
        },
        "indexing": {
            "index_total": documents.indexed,
            "index_time_in_millis": documents.write_nanos / 1_000_000,
            "index_failed": documents.failed,
            "delete_total": documents.deleted,
            "noop_update_total": documents.noops,
            "is_throttled": false,
            "throttle_time_in_millis": 0,
        },
        "get": {
            "total": documents.found + documents.missing,
            "time_in_millis": documents.get_nanos / 1_000_000,
            "exists_total": documents.found,
            "missing_total": documents.missing,
        },
        "search": search,
        "merges": {
            "current": storage.current_merges,
            "total": storage.merges,
            "total_time_in_millis": storage.merge_nanos / 1_000_000,
            "total_size_in_bytes": storage.merged_bytes,
            "total_stopped_time_in_millis": 0,
            "total_throttled_time_in_millis": 0,
            "total_auto_throttle_in_bytes": 0,
        },
        "refresh": {
            "total": storage.refreshes,
            "total_time_in_millis": storage.refresh_nanos / 1_000_000,
            "external_total": storage.refreshes,
            "external_total_time_in_millis": storage.refresh_nanos / 1_000_000,
        },
        "flush": {"total": storage.flushes, "total_time_in_millis": storage.flush_nanos / 1_000_000},
        "warmer": {"current": 0, "total": 0, "total_time_in_millis": 0},
        "query_cache": {
            "memory_size_in_bytes": counts.filter_cache.bytes,
            "total_count": counts.filter_cache.hits + counts.filter_cache.misses,
            "hit_count": counts.filter_cache.hits,
            "miss_count": counts.filter_cache.misses,
            "cache_size": counts.filter_cache.filters,
            "cache_count": counts.filter_cache.added,
            "evictions": counts.filter_cache.evictions(),
        },
        "fielddata": {
            "memory_size_in_bytes": field_data.values().sum::<u64>(),
            "global_ordinals": {"build_time_in_millis": UNKNOWN},
        },
        "segments": {
            "count": storage.segments,
            "memory_in_bytes": 0,
            "terms_memory_in_bytes": 0,
            "stored_fields_memory_in_bytes": 0,
            "term_vectors_memory_in_bytes": 0,
            "norms_memory_in_bytes": 0,
            "points_memory_in_bytes": 0,
            "doc_values_memory_in_bytes": 0,
            "fixed_bit_set_memory_in_bytes": 0,
            "max_unsafe_auto_id_timestamp": UNKNOWN,
            "file_sizes": {},
        },
        "translog": {
            "operations": storage.log_entries,
            "size_in_bytes": storage.kept_log_bytes,
            "uncommitted_operations": storage.log_entries,
            "uncommitted_size_in_bytes": storage.log_bytes,
        },
        "request_cache": {
            "memory_size_in_bytes": counts.cache_bytes,
            "hit_count": counts.cache_hits,
            "miss_count": counts.cache_misses,
        },
    });
    for (section, figures) in UNKNOWN_FIGURES {
        figures.split(' ').for_each(|figure| sections[section][figure] = UNKNOWN.into());
    }
    sections
}

fn render_phases(counts: &PhaseCounts) -> Value {
    json!({
        "query_total": counts.queries,
        "query_time_in_millis": counts.query_nanos / 1_000_000,
        "fetch_total": counts.fetches,
        "fetch_time_in_millis": counts.fetch_nanos / 1_000_000,
    })
}
