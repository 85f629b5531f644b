//! A node's configurable limits, and its memory budget (Elasticsearch's circuit breakers). A
//! process is one node, so they are statics, which are set before it starts. Cluster settings can
//! change a few of them later.

mod blocking;
mod buffer_budget;
pub mod cache;
mod cancellation;
pub mod dynamic;
pub mod memory;
mod permit;
mod system;
mod tracker;

use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub use blocking::block_in_place_if;
pub use buffer_budget::{BufferBudget, PARSING_FACTOR};
pub use cancellation::{CancelOnDrop, Cancellation};
pub use permit::MemoryPermit;
pub use system::available_memory;
pub use tracker::Tracker;

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;
const GIB: usize = 1 << 30;

/// A document must fit in one message to a peer, which bounds this.
pub static BODY_BYTES: Limit =
    Limit::new("http.max_content_length", Unit::Bytes, 100 * MIB, [KIB, 200 * MIB]);
pub static CONNECTIONS: Limit =
    Limit::new("http.max_connections", Unit::Count, 10_000, [1, 1_000_000]);
pub static CLIENT_SECONDS: Limit = Limit::new("http.client_timeout", Unit::Seconds, 30, [1, 3600]);
/// Queries are walked recursively, which bounds this.
pub static QUERY_DEPTH: Limit =
    Limit::new("indices.query.bool.max_nested_depth", Unit::Count, 30, [1, 40]);
pub static CLAUSES: Limit =
    Limit::new("indices.query.bool.max_clause_count", Unit::Count, 8192, [1, 1 << 20]);
pub static BUCKETS: Limit = Limit::new("search.max_buckets", Unit::Count, 65_536, [1, 1 << 24]);
/// What applications set to lift a limit.
const MAX_INT: usize = i32::MAX as usize;
pub static CURSORS: Limit =
    Limit::new("search.max_open_scroll_context", Unit::Count, 1_000, [1, MAX_INT]);
pub static INDICES: Limit = Limit::new("cluster.max_indices", Unit::Count, 10_000, [1, 1_000_000]);
pub static COPIES_PER_NODE: Limit =
    Limit::new("cluster.max_shards_per_node", Unit::Count, 10_000, [1, MAX_INT]);
/// All that the process may use. The budget is a part of it.
pub static MEMORY: Limit =
    Limit::new("node.memory_limit", Unit::Bytes, 4 * GIB, [32 * MIB, 1 << 50]);

static ALL: [&Limit; 10] = [
    &BODY_BYTES,
    &CONNECTIONS,
    &CLIENT_SECONDS,
    &QUERY_DEPTH,
    &CLAUSES,
    &BUCKETS,
    &CURSORS,
    &INDICES,
    &COPIES_PER_NODE,
    &MEMORY,
];

/// One configurable limit. It prints as its value and its setting: `[30]
/// ([indices.query.bool.max_nested_depth])`.
#[derive(Debug)]
pub struct Limit {
    pub setting: &'static str,
    unit: Unit,
    value: AtomicUsize,
    range: [usize; 2],
}

#[derive(Debug, Clone, Copy)]
enum Unit {
    Count,
    Bytes,
    Seconds,
}

impl Unit {
    fn suffixes(self) -> &'static [(&'static str, usize)] {
        match self {
            Self::Count => &[("", 1)],
            Self::Bytes => &[("", 1), ("b", 1), ("kb", KIB), ("mb", MIB), ("gb", GIB)],
            Self::Seconds => &[("s", 1), ("m", 60)],
        }
    }

    fn parse(self, text: &str) -> Option<usize> {
        let number = text.trim_end_matches(char::is_alphabetic);
        let suffix = &text[number.len()..];
        let (_, scale) = self.suffixes().iter().find(|it| it.0.eq_ignore_ascii_case(suffix))?;
        number.parse::<usize>().ok()?.checked_mul(*scale)
    }

    fn print(self, value: usize) -> String {
        let whole = self.suffixes().iter().rfind(|(_, scale)| value.is_multiple_of(*scale));
        whole.map_or_else(String::new, |(suffix, scale)| format!("{}{suffix}", value / scale))
    }
}

impl Limit {
    const fn new(setting: &'static str, unit: Unit, default: usize, range: [usize; 2]) -> Self {
        Self { setting, unit, value: AtomicUsize::new(default), range }
    }

    #[inline]
    pub fn get(&self) -> usize {
        self.value.load(Relaxed)
    }

    fn set(&self, value: usize) {
        self.value.store(value.clamp(self.range[0], self.range[1]), Relaxed);
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{}] ([{}])", self.unit.print(self.get()), self.setting)
    }
}

/// A validated `--limit SETTING=VALUE`.
#[derive(Debug, Clone, Copy)]
pub struct LimitOverride {
    limit: &'static Limit,
    value: usize,
}

#[derive(Debug, thiserror::Error)]
pub enum OverrideError {
    #[error("[{0}] is not a limit; there are {all}", all = ALL.map(|it| it.setting).join(", "))]
    Unknown(String),
    #[error("[{setting}] takes a value from {min} to {max}")]
    Value { setting: &'static str, min: String, max: String },
}

impl std::str::FromStr for LimitOverride {
    type Err = OverrideError;

    fn from_str(text: &str) -> Result<Self, OverrideError> {
        let (name, value) = text.split_once('=').unwrap_or((text, ""));
        let limit = ALL.into_iter().find(|limit| limit.setting == name);
        let limit = limit.ok_or_else(|| OverrideError::Unknown(name.into()))?;
        match limit.unit.parse(value) {
            Some(value) if (limit.range[0]..=limit.range[1]).contains(&value) => {
                Ok(Self { limit, value })
            }
            _ => {
                let [min, max] = limit.range.map(|bound| limit.unit.print(bound));
                Err(OverrideError::Value { setting: limit.setting, min, max })
            }
        }
    }
}

impl fmt::Display for LimitOverride {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", self.limit.setting, self.limit.unit.print(self.value))
    }
}

/// Derives the limits of a node that has `memory` bytes, and applies the overrides.
pub fn configure(memory: Option<usize>, overrides: &[LimitOverride]) {
    let apply = || overrides.iter().for_each(|it| it.limit.set(it.value));
    memory.into_iter().for_each(|bytes| MEMORY.set(bytes));
    apply();
    // Idle connections and copies hold memory that the budget does not count.
    CONNECTIONS.set(CONNECTIONS.get().min(MEMORY.get() / (512 * KIB)));
    COPIES_PER_NODE.set(COPIES_PER_NODE.get().min(MEMORY.get() / (256 * KIB)));
    apply();
    dynamic::record_start(overrides);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_override_is_parsed_in_its_unit_and_a_bad_one_names_the_valid_range() {
        let read = |text: &str| text.parse::<LimitOverride>().map_err(|error| error.to_string());
        assert_eq!(read("http.max_content_length=2MB").unwrap().value, 2 * MIB);
        for text in ["http.client_timeout=2m", "search.max_buckets=7", "node.memory_limit=1gb"] {
            assert_eq!(read(text).unwrap().to_string(), text);
        }
        for text in ["http.client_timeout=5", "http.client_timeout=0s", "http.client_timeout"] {
            assert!(read(text).unwrap_err().ends_with("from 1s to 60m"));
        }
        assert!(read("buckets=1").unwrap_err().contains("search.max_buckets"));
    }
}
