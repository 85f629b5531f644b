//! The columns of counters that `_cat/nodes`, `_cat/indices` and `_cat/shards` share.

use sakuin_stats::CopyStats;

use super::table::{Cell, Column, extra_column, unmeasured};

fn nanos(amount: u64) -> Cell {
    Cell::Millis(amount / 1_000_000)
}

pub(super) const STATISTICS: &[Column<CopyStats>] = &[
    unmeasured("completion.size,cs,completionSize"),
    extra_column("fielddata.memory_size,fm,fielddataMemory", "field data and ordinals", |it| {
        Cell::Bytes(it.field_data.values().sum())
    }),
    unmeasured("fielddata.evictions,fe,fielddataEvictions"),
    extra_column(
        "query_cache.memory_size,qcm,queryCacheMemory",
        "size of the filter cache",
        |it| Cell::Bytes(it.search.filter_cache.bytes),
    ),
    extra_column(
        "query_cache.evictions,qce,queryCacheEvictions",
        "filters that left the cache",
        |it| Cell::Count(it.search.filter_cache.evictions()),
    ),
    extra_column(
        "query_cache.hit_count,qchc,queryCacheHitCount",
        "hits of the filter cache",
        |it| Cell::Count(it.search.filter_cache.hits),
    ),
    extra_column(
        "query_cache.miss_count,qcmc,queryCacheMissCount",
        "misses of the filter cache",
        |it| Cell::Count(it.search.filter_cache.misses),
    ),
    extra_column(
        "request_cache.memory_size,rcm,requestCacheMemory",
        "size of the request cache",
        |it| Cell::Bytes(it.search.cache_bytes),
    ),
    unmeasured("request_cache.evictions,rce,requestCacheEvictions"),
    extra_column("request_cache.hit_count,rchc,requestCacheHitCount", "its hits", |it| {
        Cell::Count(it.search.cache_hits)
    }),
    extra_column("request_cache.miss_count,rcmc,requestCacheMissCount", "its misses", |it| {
        Cell::Count(it.search.cache_misses)
    }),
    extra_column("flush.total,ft,flushTotal", "flushes", |it| Cell::Count(it.storage.flushes)),
    extra_column("flush.total_time,ftt,flushTotalTime", "time in them", |it| {
        nanos(it.storage.flush_nanos)
    }),
    unmeasured("get.current,gc,getCurrent"),
    extra_column("get.time,gti,getTime", "time in gets", |it| nanos(it.documents.get_nanos)),
    extra_column("get.total,gto,getTotal", "gets", |it| {
        Cell::Count(it.documents.found + it.documents.missing)
    }),
    unmeasured("get.exists_time,geti,getExistsTime"),
    extra_column("get.exists_total,geto,getExistsTotal", "gets that found a document", |it| {
        Cell::Count(it.documents.found)
    }),
    unmeasured("get.missing_time,gmti,getMissingTime"),
    extra_column("get.missing_total,gmto,getMissingTotal", "gets that found none", |it| {
        Cell::Count(it.documents.missing)
    }),
    unmeasured("indexing.delete_current,idc,indexingDeleteCurrent"),
    unmeasured("indexing.delete_time,idti,indexingDeleteTime"),
    extra_column("indexing.delete_total,idto,indexingDeleteTotal", "deletes", |it| {
        Cell::Count(it.documents.deleted)
    }),
    unmeasured("indexing.index_current,iic,indexingIndexCurrent"),
    extra_column("indexing.index_time,iiti,indexingIndexTime", "time in writes", |it| {
        nanos(it.documents.write_nanos)
    }),
    extra_column("indexing.index_total,iito,indexingIndexTotal", "documents indexed", |it| {
        Cell::Count(it.documents.indexed)
    }),
    extra_column("indexing.index_failed,iif,indexingIndexFailed", "failed writes", |it| {
        Cell::Count(it.documents.failed)
    }),
    extra_column("merges.current,mc,mergesCurrent", "running merges", |it| {
        Cell::Count(it.storage.current_merges)
    }),
    unmeasured("merges.current_docs,mcd,mergesCurrentDocs"),
    unmeasured("merges.current_size,mcs,mergesCurrentSize"),
    extra_column("merges.total,mt,mergesTotal", "finished merges", |it| {
        Cell::Count(it.storage.merges)
    }),
    unmeasured("merges.total_docs,mtd,mergesTotalDocs"),
    extra_column("merges.total_size,mts,mergesTotalSize", "size of what they merged", |it| {
        Cell::Bytes(it.storage.merged_bytes)
    }),
    extra_column("merges.total_time,mtt,mergesTotalTime", "time in them", |it| {
        nanos(it.storage.merge_nanos)
    }),
    extra_column("refresh.total,rto,refreshTotal", "refreshes", |it| {
        Cell::Count(it.storage.refreshes)
    }),
    extra_column("refresh.time,rti,refreshTime", "time in them", |it| {
        nanos(it.storage.refresh_nanos)
    }),
    extra_column("refresh.external_total", "refreshes", |it| Cell::Count(it.storage.refreshes)),
    extra_column("refresh.external_time", "time in them", |it| nanos(it.storage.refresh_nanos)),
    unmeasured("refresh.listeners,rli,refreshListeners"),
    unmeasured("search.fetch_current,sfc,searchFetchCurrent"),
    extra_column("search.fetch_time,sfti,searchFetchTime", "time in fetch phases", |it| {
        nanos(it.search.all.fetch_nanos)
    }),
    extra_column("search.fetch_total,sfto,searchFetchTotal", "fetch phases", |it| {
        Cell::Count(it.search.all.fetches)
    }),
    extra_column(
        "search.open_contexts,so,searchOpenContexts",
        "open scrolls and points in time",
        |it| Cell::Count(it.search.scrolls + it.search.points_in_time),
    ),
    unmeasured("search.query_current,sqc,searchQueryCurrent"),
    extra_column("search.query_time,sqti,searchQueryTime", "time in query phases", |it| {
        nanos(it.search.all.query_nanos)
    }),
    extra_column("search.query_total,sqto,searchQueryTotal", "query phases", |it| {
        Cell::Count(it.search.all.queries)
    }),
    extra_column("search.scroll_current,scc,searchScrollCurrent", "open scrolls", |it| {
        Cell::Count(it.search.scrolls)
    }),
    unmeasured("search.scroll_time,scti,searchScrollTime"),
    unmeasured("search.scroll_total,scto,searchScrollTotal"),
    extra_column("segments.count,sc,segmentsCount", "segments", |it| {
        Cell::Count(it.storage.segments)
    }),
    extra_column(
        "segments.memory,sm,segmentsMemory",
        "always 0: segments are mapped from files",
        |_| Cell::Bytes(0),
    ),
    unmeasured("segments.index_writer_memory,siwm,segmentsIndexWriterMemory"),
    unmeasured("segments.version_map_memory,svmm,segmentsVersionMapMemory"),
    unmeasured("segments.fixed_bitset_memory,sfbm,fixedBitsetMemory"),
    unmeasured("suggest.current,suc,suggestCurrent"),
    unmeasured("suggest.time,suti,suggestTime"),
    unmeasured("suggest.total,suto,suggestTotal"),
];
