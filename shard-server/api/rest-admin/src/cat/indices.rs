//! The `_cat/indices`, `_cat/aliases` and `_cat/templates` tables.

use std::sync::Arc;

use sakuin_cluster::{AliasMember, Health, TemplateKey, TemplateKind, TemplateMeta};
use sakuin_dsl::Result;
use sakuin_node::Node;
use sakuin_rest::endpoint::{PendingReply, Request};
use sakuin_state::{Index, IndexOptions};
use sakuin_stats::{CopyStats, Detail, IndexStats};

use super::table::{Cell, Column, column, count, extra_column, maybe, table, text};
use crate::cluster::read_health;
use crate::indices::{NameSelection, creation_date};

struct Row {
    index: Arc<Index>,
    health: Health,
    /// `None` for a closed index.
    stats: Option<IndexStats>,
}

impl Row {
    fn primaries(&self, cell: fn(&CopyStats) -> Cell) -> Cell {
        maybe(self.stats.as_ref(), |stats| cell(&stats.primaries))
    }

    fn total(&self, cell: fn(&CopyStats) -> Cell) -> Cell {
        maybe(self.stats.as_ref(), |stats| cell(&stats.total))
    }
}

const INDICES: &[Column<Row>] = &[
    column("health,h", "health of its worst shard", |row| text(row.health.as_str())),
    column("status,s", "open or close", |row| {
        text(if row.index.is_closed() { "close" } else { "open" })
    }),
    column("index,i,idx", "name", |row| text(row.index.name())),
    column("uuid,id", "unique id", |row| text(&row.index.meta.uuid)),
    column("pri,p,shards.primary,shardsPrimary", "shards", |row| {
        count(row.index.meta.table.shards.len())
    }),
    column("rep,r,shards.replica,shardsReplica", "replicas of each", |row| {
        Cell::Count(row.index.meta.replicas.into())
    }),
    column("docs.count,dc,docsCount", "searchable documents", |row| {
        row.primaries(|it| Cell::Count(it.storage.docs))
    }),
    column("docs.deleted,dd,docsDeleted", "deleted, until merged", |row| {
        row.primaries(|it| Cell::Count(it.storage.deleted_docs))
    }),
    extra_column("creation.date,cd", "milliseconds since 1970", |row| {
        Cell::Count(row.index.meta.created_at.unsigned_abs())
    }),
    extra_column("creation.date.string,cds", "when it was created", |row| {
        text(creation_date(&row.index))
    }),
    column("store.size,ss,storeSize", "size of all copies", |row| {
        row.total(|it| Cell::Bytes(it.storage.store_bytes))
    }),
    column("pri.store.size", "size of the primaries", |row| {
        row.primaries(|it| Cell::Bytes(it.storage.store_bytes))
    }),
    extra_column("dataset.size", "size of the primaries", |row| {
        row.primaries(|it| Cell::Bytes(it.storage.store_bytes))
    }),
    extra_column("segments.count,sc,segmentsCount", "segments of all copies", |row| {
        row.total(|it| Cell::Count(it.storage.segments))
    }),
    extra_column("pri.segments.count", "segments of the primaries", |row| {
        row.primaries(|it| Cell::Count(it.storage.segments))
    }),
    extra_column("merges.total,mt,mergesTotal", "finished merges", |row| {
        row.total(|it| Cell::Count(it.storage.merges))
    }),
    extra_column("refresh.total,rto,refreshTotal", "refreshes", |row| {
        row.total(|it| Cell::Count(it.storage.refreshes))
    }),
    extra_column("flush.total,ft,flushTotal", "flushes", |row| {
        row.total(|it| Cell::Count(it.storage.flushes))
    }),
    extra_column("search.query_total,sqto,searchQueryTotal", "query phases", |row| {
        row.total(|it| Cell::Count(it.search.all.queries))
    }),
];

pub(super) fn indices(node: Arc<Node>, request: &Request) -> Result<PendingReply> {
    let (expression, options) =
        (request.path("index"), request.index_options(IndexOptions::OPEN_OR_CLOSED)?);
    let wanted = read_health(request, "health")?;
    // Accepted and ignored: the `pri.*` columns can be requested with `h`, and every segment is
    // always loaded.
    request.flag("pri")?;
    request.flag("include_unloaded_segments")?;
    table(request, INDICES, async move {
        let indices = node.state().resolve_indices(&expression, &options)?;
        let cluster_report = node.stats().cluster_report(&indices, Detail::Searches).await;
        let rows = indices.into_iter().map(|index| Row {
            health: cluster_report.health(std::slice::from_ref(&index)).status,
            stats: (!index.is_closed()).then(|| cluster_report.stats(&index)),
            index,
        });
        Ok(rows.filter(|row| wanted.is_none_or(|wanted| row.health == wanted)).collect())
    })
}

fn or_dash(value: Option<impl ToString>) -> Cell {
    value.map_or_else(|| text("-"), text)
}

const ALIASES: &[Column<(Arc<str>, AliasMember)>] = &[
    column("alias,a", "name", |row| text(&row.0)),
    column("index,i,idx", "an index that it points to", |row| text(&row.1.index)),
    column("filter,f,fi", "* if it has a filter", |row| {
        or_dash((!row.1.properties.filter.is_empty()).then_some("*"))
    }),
    column("routing.index,ri,routingIndex", "routing of writes", |row| {
        or_dash(row.1.properties.index_routing.as_ref())
    }),
    column("routing.search,rs,routingSearch", "routing of searches", |row| {
        or_dash(row.1.properties.search_routing.as_ref())
    }),
    column("is_write_index,w,isWriteIndex", "whether writes go here", |row| {
        or_dash(row.1.properties.is_write_index)
    }),
];

pub(super) fn aliases(node: Arc<Node>, request: &Request) -> Result<PendingReply> {
    let names = NameSelection::new(request.list("name").unwrap_or_default())?;
    let options = request.index_options(IndexOptions::EVERYTHING)?;
    table(request, ALIASES, async move {
        let state = node.state();
        let indices = state.resolve_indices("", &options)?;
        let of_streams = state.streams().flat_map(|it| state.aliases_of_stream(it.name()));
        let members = state.aliases_of(&indices).into_values().flatten().chain(of_streams);
        let wanted = members.filter(|(alias, _)| names.contains(alias));
        Ok(wanted.map(|(alias, member)| (Arc::clone(alias), member.clone())).collect())
    })
}

fn list(items: &[String]) -> Cell {
    text(format_args!("[{}]", items.join(", ")))
}

const TEMPLATES: &[Column<(TemplateKey, Arc<TemplateMeta>)>] = &[
    column("name,n", "name", |(key, _)| text(&key.name)),
    column("index_patterns,t", "index names that it is for", |(_, it)| list(&it.template.patterns)),
    column("order,o,p", "priority", |(_, it)| {
        let priority = it.template.priority.unwrap_or(0);
        Cell::Decimal(priority as f64, priority.to_string())
    }),
    column("version,v", "its owner's version", |(_, it)| maybe(it.template.version, text)),
    column("composed_of,c", "its components", |(key, it)| {
        maybe((key.kind == TemplateKind::Index).then_some(&it.template.composed_of[..]), list)
    }),
];

pub(super) fn templates(node: Arc<Node>, request: &Request) -> Result<PendingReply> {
    let names = NameSelection::new(request.list("name").unwrap_or_default())?;
    table(request, TEMPLATES, async move {
        let state = node.state();
        let all = state.cluster.templates.iter().map(|(key, meta)| (key.clone(), meta.clone()));
        Ok(all
            .filter(|(key, _)| {
                matches!(key.kind, TemplateKind::Index | TemplateKind::Legacy)
                    && names.contains(&key.name)
            })
            .collect())
    })
}
