//! Sorts every index setting of Elasticsearch and OpenSearch: applied, accepted only at its
//! default, ignored (see `ignored`) or refused.

use super::codec::CODECS;
use super::ignored;
use super::setting::Kind::*;
use super::setting::Mutability::{Dynamic, Final, Static};
use super::setting::{COUNT, LONG_COUNT, POSITIVE, Setting, covers, only, setting};
use crate::{Error, Result, json};

/// Objects nest at most this deep whatever the settings say, since parsing them recurses.
pub(crate) const MAX_DEPTH: usize = 50;

/// The settings that sakuin acts on.
const APPLIED: &[Setting] = &[
    setting("analyze.max_token_count", POSITIVE, "10000", Dynamic),
    setting("auto_expand_replicas", ReplicaRange, "false", Dynamic),
    setting("blocks.metadata", Flag, "false", Dynamic),
    setting("blocks.read", Flag, "false", Dynamic),
    setting("blocks.read_only", Flag, "false", Dynamic),
    setting("blocks.read_only_allow_delete", Flag, "false", Dynamic),
    setting("blocks.write", Flag, "false", Dynamic),
    setting("codec", OneOf(CODECS), "default", Static),
    setting("gc_deletes", Time, "60s", Dynamic),
    setting("hidden", Flag, "false", Dynamic),
    setting("highlight.max_analyzed_offset", POSITIVE, "1000000", Dynamic),
    setting("lifecycle.name", Text, "", Dynamic),
    setting("lifecycle.origination_date", Integer(-1, i64::MAX), "-1", Dynamic),
    setting("lifecycle.rollover_alias", Text, "", Dynamic),
    setting("mapping.coerce", Flag, "true", Final),
    setting("mapping.depth.limit", Integer(1, i64::MAX), "20", Dynamic),
    setting(
        "mapping.field_name_length.limit",
        Integer(1, i64::MAX),
        "9223372036854775807",
        Dynamic,
    ),
    setting("mapping.ignore_above", COUNT, "2147483647", Final),
    setting("mapping.ignore_malformed", Flag, "false", Final),
    setting("mapping.nested_fields.limit", LONG_COUNT, "50", Dynamic),
    setting("mapping.nested_objects.limit", LONG_COUNT, "10000", Dynamic),
    setting("mapping.total_fields.ignore_dynamic_beyond_limit", Flag, "false", Dynamic),
    setting("mapping.total_fields.limit", LONG_COUNT, "1000", Dynamic),
    setting("max_docvalue_fields_search", COUNT, "100", Dynamic),
    setting("max_inner_result_window", POSITIVE, "100", Dynamic),
    setting("max_ngram_diff", COUNT, "1", Dynamic),
    setting("max_regex_length", POSITIVE, "1000", Dynamic),
    setting("max_rescore_window", POSITIVE, "10000", Dynamic),
    setting("max_result_window", POSITIVE, "10000", Dynamic),
    setting("max_script_fields", COUNT, "32", Dynamic),
    setting("max_shingle_diff", COUNT, "3", Dynamic),
    setting("max_slices_per_scroll", POSITIVE, "1024", Dynamic),
    setting("max_terms_count", POSITIVE, "65536", Dynamic),
    setting("mode", OneOf(&["standard", "logsdb"]), "standard", Final),
    setting("number_of_replicas", COUNT, "1", Dynamic),
    setting("number_of_routing_shards", POSITIVE, "1", Final),
    setting("number_of_shards", Integer(1, 1024), "1", Final),
    setting("query.default_field", List, "*", Dynamic),
    setting("query_string.lenient", Flag, "false", Static),
    setting("refresh_interval", Time, "1s", Dynamic),
    setting("queries.cache.enabled", Flag, "true", Static),
    setting("requests.cache.enable", Flag, "true", Dynamic),
    // The index that this one was copied from. `migrate` uses these to recognize the copies that it
    // made.
    setting("resize.source.name", Text, "", Dynamic),
    setting("resize.source.uuid", Text, "", Dynamic),
    setting("search.slowlog.threshold.fetch.debug", Time, "-1", Dynamic),
    setting("search.slowlog.threshold.fetch.info", Time, "-1", Dynamic),
    setting("search.slowlog.threshold.fetch.trace", Time, "-1", Dynamic),
    setting("search.slowlog.threshold.fetch.warn", Time, "-1", Dynamic),
    setting("search.slowlog.threshold.query.debug", Time, "-1", Dynamic),
    setting("search.slowlog.threshold.query.info", Time, "-1", Dynamic),
    setting("search.slowlog.threshold.query.trace", Time, "-1", Dynamic),
    setting("search.slowlog.threshold.query.warn", Time, "-1", Dynamic),
    setting("sort.field", List, "", Final),
    setting("sort.missing", List, "", Final),
    setting("sort.mode", List, "", Final),
    setting("sort.order", List, "", Final),
    setting("translog.flush_threshold_size", Size, "64mb", Dynamic),
    setting("write.wait_for_active_shards", ActiveShardCount, "1", Dynamic),
];

/// Groups whose members are validated together, when a schema is built.
const GROUPS: &[Setting] =
    &[setting("analysis.", Text, "", Static), setting("similarity.", Text, "", Static)];

/// Switches for features that sakuin lacks.
const AT_DEFAULT: &[Setting] = &[
    only("default_pipeline", "_none", Dynamic),
    only("final_pipeline", "_none", Dynamic),
    only("lifecycle.parse_origination_date", "false", Dynamic),
    only("lifecycle.skip", "false", Dynamic),
    only("query.parse.allow_unmapped_fields", "true", Static),
    only("routing_partition_size", "1", Final),
    only("soft_deletes.enabled", "true", Final),
];

const AT_DEFAULT_IN_OPENSEARCH: &[Setting] = &[
    only("append_only.enabled", "false", Final),
    only("auto_expand_search_replicas", "false", Dynamic),
    only("blocks.search_only", "false", Dynamic),
    only("composite_index", "false", Final),
    only("context_aware.enabled", "false", Final),
    only("ingestion_source.type", "none", Final),
    only("knn", "false", Final),
    only("number_of_search_replicas", "0", Dynamic),
    only("remote_store.enabled", "false", Final),
    only("search.default_pipeline", "_none", Dynamic),
];

const UNSUPPORTED: &[&str] = &[
    "blocks.refresh",
    "composite_index.",
    "context.",
    "context_aware.",
    "creation_date",
    "data_path",
    "dimensions",
    "downsample.",
    "frozen",
    "ingestion_source.",
    "lifecycle.",
    "look_ahead_time",
    "look_back_time",
    "opendistro.",
    "plugins.",
    "remote_store.",
    "rollup.",
    "routing_path",
    "searchable_snapshot.",
    "source_only",
    "sparse",
    "store.snapshot.",
    "time_series.",
    "xpack.",
];

/// What a cluster records about an index, and does not take from a user.
const PRIVATE: &[&str] = &[
    "history.uuid",
    "provided_name",
    "routing.allocation.initial_recovery.",
    "shrink.",
    "uuid",
    "verified_before_close",
    "verified_read_only",
    "version.",
];

/// The settings whose defaults `include_defaults` shows.
pub(super) fn with_defaults() -> impl Iterator<Item = &'static Setting> {
    let others = AT_DEFAULT.iter().chain(ignored::IN_ELASTICSEARCH);
    APPLIED.iter().chain(others.filter(|setting| !setting.default.is_empty()))
}

fn accepted() -> impl Iterator<Item = &'static Setting> {
    let tables = [APPLIED, GROUPS, AT_DEFAULT, AT_DEFAULT_IN_OPENSEARCH];
    tables.into_iter().flatten().chain(ignored::all())
}

pub(super) fn find(key: &str) -> Result<Setting> {
    let name = key.strip_prefix("index.").unwrap_or(key);
    accepted().find(|setting| covers(setting.name, name)).copied().ok_or_else(|| {
        let is_in = |names: &[&str]| names.iter().any(|declared| covers(declared, name));
        if is_in(UNSUPPORTED) {
            return Error::unsupported(format_args!("setting [{key}]"));
        }
        Error::illegal_argument(if is_in(PRIVATE) {
            format!("private index setting [{key}] can not be set explicitly")
        } else {
            let keys: Vec<_> = accepted().map(|it| format!("index.{}", it.name)).collect();
            let hint = json::did_you_mean(key, keys.iter().map(String::as_str));
            format!("unknown setting [{key}]{hint}")
        })
    })
}

/// Whether any setting's key starts with `prefix`, which ends in a dot.
pub(super) fn is_group(prefix: &str) -> bool {
    let prefix = prefix.strip_prefix("index.").unwrap_or(prefix);
    accepted().any(|setting| setting.name.starts_with(prefix))
}
