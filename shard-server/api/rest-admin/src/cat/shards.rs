//! `_cat/shards`, `_cat/recovery` and `_cat/segments`: tables with a row for each shard copy or
//! segment.

use std::sync::Arc;

use sakuin_cluster::{Member, ShardId, Term};
use sakuin_dsl::Result;
use sakuin_node::Node;
use sakuin_rest::endpoint::{PendingReply, Request};
use sakuin_state::IndexOptions;
use sakuin_stats::{CopyState, CopyStats, CopyView, Detail, Recovery, SegmentReport};

use super::statistics::STATISTICS;
use super::table::{Cell, Column, Columns, column, extra_column, maybe, table, text, unmeasured};

struct Row {
    index: Arc<str>,
    shard: ShardId,
    term: Term,
    copy: CopyView,
    member: Option<Arc<Member>>,
    source: Option<Arc<Member>>,
}

impl Row {
    fn role(&self) -> Cell {
        text(if self.copy.is_primary { "p" } else { "r" })
    }

    fn stats(&self, cell: fn(&CopyStats) -> Cell) -> Cell {
        maybe(self.copy.report.as_ref(), |report| cell(&report.stats))
    }

    fn recovery(&self, cell: fn(&Recovery) -> Cell) -> Cell {
        maybe(self.copy.report.as_ref(), |report| cell(&report.recovery))
    }
}

async fn rows(
    node: Arc<Node>,
    expression: String,
    options: IndexOptions,
    detail: Detail,
) -> Result<Vec<Row>> {
    let indices = node.state().resolve_indices(&expression, &options)?;
    let cluster_report = node.stats().cluster_report(&indices, detail).await;
    let member = |pod: Option<&_>| cluster_report.state.cluster.members.get(pod?).cloned();
    let rows = indices.iter().flat_map(|index| {
        cluster_report.copies_of(index).map(|(shard, copy)| Row {
            index: Arc::clone(&index.meta.name),
            shard: shard.id,
            term: shard.term,
            member: member(copy.pod.as_ref()),
            source: member(copy.report.as_ref().and_then(|report| report.recovery.source.as_ref())),
            copy,
        })
    });
    Ok(rows.collect())
}

const SHARDS: &[Column<Row>] = &[
    column("index,i,idx", "name of the index", |row| text(&row.index)),
    column("shard,s,sh", "number of the shard", |row| Cell::Label(row.shard.number().into())),
    column("prirep,p,pr,primaryOrReplica", "primary or replica", Row::role),
    column("state,st", "state of the copy", |row| text(row.copy.state.as_str())),
    column("docs,d,dc", "searchable documents", |row| row.stats(|it| Cell::Count(it.storage.docs))),
    column("store,sto", "size on disk", |row| row.stats(|it| Cell::Bytes(it.storage.store_bytes))),
    column("ip", "address of its node", |row| maybe(row.member.as_ref(), |it| text(it.http.ip()))),
    extra_column("id", "id of its node", |row| maybe(row.copy.pod.as_ref(), text)),
    column("node,n", "name of its node", |row| maybe(row.copy.pod.as_ref(), text)),
    extra_column("term", "counts the shard's primaries", |row| Cell::Count(row.term.0)),
    extra_column("dataset", "size on disk", |row| {
        row.stats(|it| Cell::Bytes(it.storage.store_bytes))
    }),
    extra_column("docs.deleted,dd,docsDeleted", "deleted, until merged", |row| {
        row.stats(|it| Cell::Count(it.storage.deleted_docs))
    }),
    unmeasured("seq_no.max,sqm,maxSeqNo"),
    unmeasured("seq_no.local_checkpoint,sql,localCheckpoint"),
    unmeasured("seq_no.global_checkpoint,sqg,globalCheckpoint"),
    unmeasured("recoverysource.type,rs"),
    unmeasured("unassigned.at,ua"),
    unmeasured("unassigned.for,uf"),
    extra_column("unassigned.reason,ur", "why it does not serve", |row| match &row.copy.report {
        Some(report) => maybe(report.failure.as_ref(), |_| text("ALLOCATION_FAILED")),
        None => maybe((row.copy.state == CopyState::Unassigned).then_some("NO_LIVE_NODE"), text),
    }),
    extra_column("unassigned.details,ud", "how it failed", |row| {
        maybe(row.copy.report.as_ref().and_then(|report| report.failure.as_ref()), text)
    }),
];

pub(super) fn shards(node: Arc<Node>, request: &Request) -> Result<PendingReply> {
    let columns =
        Columns::new(SHARDS).and("", STATISTICS, |row| Some(&row.copy.report.as_ref()?.stats));
    columns.table(
        request,
        rows(node, request.path("index"), IndexOptions::EVERYTHING, Detail::Searches),
    )
}

fn percent(done: u64, of: u64) -> Cell {
    let (percent, text) = crate::units::progress(done, of);
    Cell::Decimal(percent, text)
}

fn or_none(member: &Option<Arc<Member>>, part: fn(&Member) -> &str) -> Cell {
    text(member.as_deref().map_or("n/a", part))
}

const RECOVERY: &[Column<Row>] = &[
    column("index,i,idx", "name of the index", |row| text(&row.index)),
    column("shard,s,sh", "number of the shard", |row| Cell::Label(row.shard.number().into())),
    column("time,t,ti", "time taken", |row| row.recovery(|it| Cell::Millis(it.millis))),
    column("type,ty", "where the data comes from", |row| {
        row.recovery(|it| text(if it.source.is_some() { "peer" } else { "existing_store" }))
    }),
    column("stage,st", "how far it has got", |row| row.recovery(|it| text(&it.stage))),
    column("source_host,shost", "machine that sends", |row| or_none(&row.source, |it| &it.host)),
    column("source_node,snode", "node that sends", |row| {
        or_none(&row.source, |it| it.name.as_str())
    }),
    column("target_host,thost", "machine that receives", |row| or_none(&row.member, |it| &it.host)),
    column("target_node,tnode", "node that receives", |row| {
        or_none(&row.member, |it| it.name.as_str())
    }),
    column("files,f", "files to copy", |row| row.recovery(|it| Cell::Count(it.files))),
    column("files_recovered,fr", "files copied", |row| {
        row.recovery(|it| Cell::Count(it.files_done))
    }),
    column("files_percent,fp", "share of files copied", |row| {
        row.recovery(|it| percent(it.files_done, it.files))
    }),
    column("bytes,b", "bytes to copy", |row| row.recovery(|it| Cell::Bytes(it.bytes))),
    column("bytes_recovered,br", "bytes copied", |row| {
        row.recovery(|it| Cell::Bytes(it.bytes_done))
    }),
    column("bytes_percent,bp", "share of bytes copied", |row| {
        row.recovery(|it| percent(it.bytes_done, it.bytes))
    }),
    extra_column("files_total,tf", "files in all", |row| row.recovery(|it| Cell::Count(it.files))),
    extra_column("bytes_total,tb", "bytes in all", |row| row.recovery(|it| Cell::Bytes(it.bytes))),
    unmeasured("start_time,start"),
    unmeasured("start_time_millis,start_millis"),
    unmeasured("stop_time,stop"),
    unmeasured("stop_time_millis,stop_millis"),
    unmeasured("repository,rep"),
    unmeasured("snapshot,snap"),
    unmeasured("translog_ops,to"),
    unmeasured("translog_ops_percent,top"),
    extra_column("bytes_copied,bc", "bytes that were not here already", |row| {
        row.recovery(|it| Cell::Bytes(it.bytes_copied))
    }),
    column("translog_ops_recovered,tor", "log entries replayed", |row| {
        row.recovery(|it| Cell::Count(it.log_entries))
    }),
];

pub(super) fn recovery(node: Arc<Node>, request: &Request) -> Result<PendingReply> {
    let (rows, active_only) = (
        rows(node, request.path("index"), IndexOptions::EVERYTHING, Detail::Basic),
        request.flag("active_only")?,
    );
    // The table has no further detail to give, here or in Elasticsearch.
    request.flag("detailed")?;
    table(request, RECOVERY, async move {
        let mut rows = rows.await?;
        rows.retain(|row| {
            row.copy.report.is_some() && !(active_only && row.copy.state.is_active())
        });
        Ok(rows)
    })
}

const SEGMENTS: &[Column<(Arc<Row>, SegmentReport)>] = &[
    column("index,i,idx", "name of the index", |(row, _)| text(&row.index)),
    column("shard,s,sh", "number of the shard", |(row, _)| Cell::Label(row.shard.number().into())),
    column("prirep,p,pr,primaryOrReplica", "primary or replica", |(row, _)| row.role()),
    column("ip", "address of its node", |(row, _)| {
        maybe(row.member.as_ref(), |it| text(it.http.ip()))
    }),
    extra_column("id", "id of its node", |(row, _)| maybe(row.copy.pod.as_ref(), text)),
    column("segment,seg", "name of its file", |(_, it)| text(&it.name)),
    column("docs.count,dc,docsCount", "live documents", |(_, it)| Cell::Count(it.docs.into())),
    column("docs.deleted,dd,docsDeleted", "deleted documents", |(_, it)| {
        Cell::Count(it.deleted_docs.into())
    }),
    column("size,si", "size on disk", |(_, it)| Cell::Bytes(it.bytes)),
    extra_column("size.memory,sm,sizeMemory", "always 0: it is mapped", |_| Cell::Count(0)),
    extra_column("compound,ico,isCompound", "always true: it is one file", |_| text(true)),
    unmeasured("generation,g,gen"),
    unmeasured("version,v,ver"),
    column("committed,ic,isCommitted", "whether it has been flushed", |(_, it)| {
        text(it.is_committed)
    }),
    column("searchable,is,isSearchable", "whether its copy serves", |(row, _)| {
        text(row.copy.state.is_active())
    }),
];

pub(super) fn segments(node: Arc<Node>, request: &Request) -> Result<PendingReply> {
    let forbid_closed = request.boolean("allow_closed")? == Some(false);
    let defaults =
        IndexOptions { forbid_closed, expand_closed: !forbid_closed, ..IndexOptions::EVERYTHING };
    let rows =
        rows(node, request.path("index"), request.index_options(defaults)?, Detail::Segments);
    table(request, SEGMENTS, async move {
        let each = rows.await?.into_iter().flat_map(|mut row| {
            let segments = row.copy.report.take().map(|report| report.segments).unwrap_or_default();
            std::iter::repeat(Arc::new(row)).zip(segments)
        });
        Ok(each.collect())
    })
}
