//! `index.codec` and `index.mode`, which choose between fast segments and dense ones.

use crate::json::Map;

/// Elasticsearch's and OpenSearch's. Those that favour speed come first.
pub(super) const CODECS: &[&str] = &[
    "default",
    "legacy_default",
    "lucene_default",
    "lz4",
    "qat_lz4",
    "best_compression",
    "legacy_best_compression",
    "zlib",
    "zstd",
    "zstd_no_dict",
    "qat_deflate",
    "qat_zstd",
];
const FAST_CODECS: usize = 5;

/// `None` if the settings do not say.
pub fn asks_for_dense_form(flat: &Map) -> Option<bool> {
    let is = |key: &str, name: &str| {
        flat.get(key).and_then(|it| it.as_str()).is_some_and(|it| it.eq_ignore_ascii_case(name))
    };
    match CODECS.iter().position(|codec| is("index.codec", codec)) {
        Some(codec) => Some(codec >= FAST_CODECS),
        None => is("index.mode", "logsdb").then_some(true),
    }
}
