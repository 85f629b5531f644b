//! Every index setting that sakuin accepts, with its type and default.

use serde_json::Value;

use crate::{Error, Result, json};

#[derive(Debug, Clone, Copy)]
enum Kind {
    Flag,
    Integer(i64, i64),
    Time,
    Size,
    Text,
    List,
    /// A number, or `all`.
    ActiveShardCount,
    ReplicaRange,
    OneOf(&'static [&'static str]),
}
use Kind::{ActiveShardCount, Flag, Integer, List, OneOf, ReplicaRange, Size, Text, Time};

/// When a setting can be changed: at any time, only on a closed index, or never.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Mutability {
    Dynamic,
    Static,
    Final,
}
use Mutability::{Dynamic, Final, Static};

#[derive(Debug, Clone, Copy)]
pub(super) struct Setting {
    /// Without the `index.` prefix.
    pub name: &'static str,
    kind: Kind,
    pub default: &'static str,
    pub mutability: Mutability,
}

const MAX: i64 = i32::MAX as i64;
const COUNT: Kind = Integer(0, MAX);
const POSITIVE: Kind = Integer(1, MAX);

/// Objects nest at most this deep whatever the settings say, since parsing them recurses.
pub(crate) const MAX_DEPTH: usize = 50;

const fn setting(
    name: &'static str,
    kind: Kind,
    default: &'static str,
    mutability: Mutability,
) -> Setting {
    Setting { name, kind, default, mutability }
}

pub(super) const CATALOG: &[Setting] = &[
    setting("analyze.max_token_count", POSITIVE, "10000", Dynamic),
    setting("auto_expand_replicas", ReplicaRange, "false", Dynamic),
    setting("blocks.metadata", Flag, "false", Dynamic),
    setting("blocks.read", Flag, "false", Dynamic),
    setting("blocks.read_only", Flag, "false", Dynamic),
    setting("blocks.read_only_allow_delete", Flag, "false", Dynamic),
    setting("blocks.write", Flag, "false", Dynamic),
    setting("gc_deletes", Time, "60s", Dynamic),
    setting("hidden", Flag, "false", Dynamic),
    setting("highlight.max_analyzed_offset", POSITIVE, "1000000", Dynamic),
    setting("lifecycle.name", Text, "", Dynamic),
    setting("lifecycle.origination_date", Integer(-1, i64::MAX), "-1", Dynamic),
    setting("lifecycle.rollover_alias", Text, "", Dynamic),
    setting("mapping.coerce", Flag, "true", Final),
    setting("mapping.depth.limit", Integer(1, MAX_DEPTH as i64), "20", Dynamic),
    setting(
        "mapping.field_name_length.limit",
        Integer(1, i64::MAX),
        "9223372036854775807",
        Dynamic,
    ),
    setting("mapping.ignore_above", COUNT, "2147483647", Final),
    setting("mapping.ignore_malformed", Flag, "false", Final),
    setting("mapping.nested_fields.limit", COUNT, "50", Dynamic),
    setting("mapping.nested_objects.limit", COUNT, "10000", Dynamic),
    setting("mapping.total_fields.limit", COUNT, "1000", Dynamic),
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
    setting("number_of_replicas", COUNT, "1", Dynamic),
    setting("number_of_routing_shards", POSITIVE, "1", Final),
    setting("number_of_shards", Integer(1, 1024), "1", Final),
    setting("query.default_field", List, "*", Dynamic),
    setting("query_string.lenient", Flag, "false", Static),
    setting("refresh_interval", Time, "1s", Dynamic),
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
    setting(
        "translog.durability",
        OneOf(&["request", "async", "REQUEST", "ASYNC"]),
        "request",
        Dynamic,
    ),
    setting("translog.flush_threshold_size", Size, "64mb", Dynamic),
    setting("translog.sync_interval", Time, "5s", Dynamic),
    setting("write.wait_for_active_shards", ActiveShardCount, "1", Dynamic),
    // Accepted and stored, but ignored: these tune parts of Elasticsearch that sakuin lacks, and
    // change no result.
    setting("codec", OneOf(&["default", "best_compression"]), "default", Static),
    setting("max_refresh_listeners", COUNT, "1000", Dynamic),
    setting("merge.scheduler.max_thread_count", POSITIVE, "1", Dynamic),
    setting("priority", COUNT, "1", Dynamic),
    setting("queries.cache.enabled", Flag, "true", Static),
    setting("search.idle.after", Time, "30s", Dynamic),
    setting("soft_deletes.enabled", OneOf(&["true"]), "true", Final),
];

/// Stands for every `analysis.*` setting. Those are validated when the schema builds its analyzers.
const ANALYSIS: Setting = setting("analysis", Text, "", Static);

/// Prefixes of settings that Elasticsearch has and sakuin lacks. They are reported as unsupported,
/// not as unknown.
const UNSUPPORTED: [&str; 15] = [
    "default_pipeline",
    "final_pipeline",
    "indexing.slowlog.",
    "lifecycle.",
    "mapping.source.",
    "merge.",
    "mode",
    "routing.",
    "routing_partition_size",
    "search.",
    "similarity.",
    "soft_deletes.",
    "sort.",
    "store.",
    "unassigned.",
];

pub(super) fn find(key: &str) -> Result<Setting> {
    let name = key.strip_prefix("index.").unwrap_or(key);
    if name.starts_with("analysis.") {
        return Ok(ANALYSIS);
    }
    CATALOG.iter().find(|setting| setting.name == name).copied().ok_or_else(|| {
        if UNSUPPORTED.iter().any(|prefix| name.starts_with(prefix)) {
            return Error::unsupported(format_args!("setting [{key}]"));
        }
        Error::illegal_argument(format!("unknown setting [{key}]"))
    })
}

/// Whether any setting's key starts with `prefix`, which ends in a dot.
pub(super) fn is_group(prefix: &str) -> bool {
    let prefix = prefix.strip_prefix("index.").unwrap_or(prefix);
    prefix == "analysis." || CATALOG.iter().any(|setting| setting.name.starts_with(prefix))
}

impl Setting {
    pub fn check(&self, key: &str, value: &Value) -> Result<()> {
        let text = json::display(value);
        let fail = |why: String| {
            Error::illegal_argument(format!(
                "Failed to parse value [{text}] for setting [{key}]{why}"
            ))
        };
        match self.kind {
            Text | List => Ok(()),
            ActiveShardCount if text == "all" || text.parse::<u32>().is_ok() => Ok(()),
            ActiveShardCount => Err(fail(String::new())),
            ReplicaRange if text == "false" || super::replica_range(&text).is_some() => Ok(()),
            ReplicaRange => {
                Err(fail(" must be [false], or a range such as [0-2] or [1-all]".into()))
            }
            Flag => json::parse_boolean(&text).map(drop),
            Time => Ok(sakuin_units::parse_optional_duration(key, &text).map(drop)?),
            Size => Ok(sakuin_units::parse_byte_size(key, &text).map(drop)?),
            OneOf(choices) if choices.contains(&&*text) => Ok(()),
            OneOf(choices) => Err(fail(format!(" must be one of [{}]", choices.join(", ")))),
            Integer(min, max) => match text.parse::<i64>() {
                Ok(number) if number < min => Err(fail(format!(" must be >= {min}"))),
                Ok(number) if number > max => Err(fail(format!(" must be <= {max}"))),
                Ok(_) => Ok(()),
                Err(_) => Err(fail(String::new())),
            },
        }
    }
}
