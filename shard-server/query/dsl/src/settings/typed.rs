//! [`Settings`]: the index settings that affect behaviour, parsed into typed values with their
//! defaults.

use std::borrow::Cow;
use std::time::Duration;

use sakuin_analysis::Limits;

use sakuin_plan::IndexSortKey;

use super::{MAX_DEPTH, NamedSimilarities, SlowLog, catalog, index_sort};
use crate::Result;
use crate::json::{self, Map};

#[derive(Debug, Clone)]
pub struct Settings {
    /// `None` turns periodic refreshes off.
    pub refresh_interval: Option<Duration>,
    pub gc_deletes: Duration,

    pub hidden: bool,
    pub blocks: Blocks,
    pub filter_cache: bool,
    pub request_cache: bool,
    pub default_fields: Vec<String>,
    pub lenient: bool,
    pub max_result_window: usize,
    pub max_inner_result_window: usize,
    pub max_rescore_window: usize,
    pub max_docvalue_fields_search: usize,
    pub max_script_fields: usize,
    pub max_terms_count: usize,
    pub max_regex_length: usize,
    pub max_slices_per_scroll: usize,
    pub max_analyzed_offset: usize,
    pub max_analyzed_tokens: usize,
    pub slow_log: SlowLog,
    pub mapping: MappingLimits,
    pub analysis: Limits,
    pub sort: Vec<IndexSortKey>,
    pub(crate) similarities: NamedSimilarities,
}

#[derive(Debug, Clone, Copy)]
pub struct Blocks {
    pub read_only: bool,
    pub read_only_allow_delete: bool,
    pub read: bool,
    pub write: bool,
    pub metadata: bool,
}

/// `index.mapping.*`: limits, and the defaults of field parameters.
#[derive(Debug, Clone, Copy)]
pub struct MappingLimits {
    pub total_fields: usize,
    /// Whether a new field beyond `total_fields` is left unmapped, where it would fail its document.
    pub ignore_beyond_limit: bool,
    pub depth: usize,
    pub nested_fields: usize,
    pub nested_objects: usize,
    pub field_name_length: usize,
    pub coerce: bool,
    pub ignore_malformed: bool,
    pub ignore_above: usize,
}

impl Settings {
    /// Keys that this release does not know are left alone: a newer one may have written them.
    pub fn new(flat: &Map) -> Result<Self> {
        let given = |name: &str| flat.get(&format!("index.{name}")).filter(|it| !it.is_null());
        let text = |name: &str| match given(name) {
            Some(value) => Ok(json::display(value)),
            None => catalog::find(name).map(|setting| Cow::Borrowed(setting.default)),
        };
        let flag = |name| json::parse_boolean(&text(name)?);
        let count = |name| json::integer::<usize>(name, &text(name)?.into());
        let time = |name: &str| -> Result<_> {
            Ok(sakuin_units::parse_optional_duration(name, &text(name)?)?)
        };

        let default_fields = match given("query.default_field") {
            Some(list) if list.is_array() => json::strings("query.default_field", list)?,
            _ => text("query.default_field")?.split(',').map(|it| it.trim().to_owned()).collect(),
        };
        let max_result_window = count("max_result_window")?;
        Ok(Self {
            refresh_interval: time("refresh_interval")?,
            gc_deletes: time("gc_deletes")?.unwrap_or_default(),

            hidden: flag("hidden")?,
            blocks: Blocks {
                read_only: flag("blocks.read_only")?,
                read_only_allow_delete: flag("blocks.read_only_allow_delete")?,
                read: flag("blocks.read")?,
                write: flag("blocks.write")?,
                metadata: flag("blocks.metadata")?,
            },
            filter_cache: flag("queries.cache.enabled")?,
            request_cache: flag("requests.cache.enable")?,
            default_fields,
            lenient: flag("query_string.lenient")?,
            max_result_window,
            max_inner_result_window: count("max_inner_result_window")?,
            max_rescore_window: match given("max_rescore_window") {
                Some(_) => count("max_rescore_window")?,
                None => max_result_window,
            },
            max_script_fields: count("max_script_fields")?,
            max_docvalue_fields_search: count("max_docvalue_fields_search")?,
            max_terms_count: count("max_terms_count")?,
            max_regex_length: count("max_regex_length")?,
            max_slices_per_scroll: count("max_slices_per_scroll")?,
            max_analyzed_offset: count("highlight.max_analyzed_offset")?,
            max_analyzed_tokens: count("analyze.max_token_count")?,
            sort: index_sort(flat)?,
            similarities: NamedSimilarities::new(flat)?,
            slow_log: SlowLog::new(time)?,
            mapping: MappingLimits {
                total_fields: count("mapping.total_fields.limit")?,
                ignore_beyond_limit: flag("mapping.total_fields.ignore_dynamic_beyond_limit")?,
                depth: count("mapping.depth.limit")?.min(MAX_DEPTH),
                nested_fields: count("mapping.nested_fields.limit")?,
                nested_objects: count("mapping.nested_objects.limit")?,
                field_name_length: count("mapping.field_name_length.limit")?,
                coerce: flag("mapping.coerce")?,
                ignore_malformed: flag("mapping.ignore_malformed")?,
                ignore_above: count("mapping.ignore_above")?,
            },
            analysis: Limits {
                max_ngram_diff: count("max_ngram_diff")?,
                max_shingle_diff: count("max_shingle_diff")?,
            },
        })
    }
}
