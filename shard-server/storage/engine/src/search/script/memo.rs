//! Remembers a script's results by the column values that it read. Scripts on keywords cannot run on
//! batches, but their inputs mostly repeat.

use foldhash::HashMap;
use sakuin_script::Value;
use smallvec::SmallVec;

/// A document's values in each field that the script may read, each field's after their count.
pub(super) type Key = SmallVec<[u64; 8]>;

const MAX_ENTRIES: usize = 2048;
const MAX_BYTES: usize = 256 << 10;
/// What an entry costs besides its text.
const ENTRY_BYTES: usize = size_of::<(Key, Vec<Value>)>();

#[derive(Default)]
pub(super) struct Memo {
    results: HashMap<Key, Vec<Value>>,
    bytes: usize,
    hits: usize,
    misses: usize,
}

impl Memo {
    pub fn get(&mut self, key: Option<&Key>) -> Option<&[Value]> {
        let found = key.and_then(|key| self.results.get(key));
        (self.hits, self.misses) =
            (self.hits + usize::from(found.is_some()), self.misses + usize::from(found.is_none()));
        found.map(Vec::as_slice)
    }

    /// Keeps only values that cannot change.
    pub fn insert(&mut self, key: Key, results: &[Value]) {
        let bytes = |value: &Value| match value {
            Value::Text(text) => Some(size_of::<Value>() + text.len()),
            Value::List(_) | Value::Map(_) | Value::Object(_) => None,
            _ => Some(size_of::<Value>()),
        };
        let total = results
            .iter()
            .map(bytes)
            .sum::<Option<usize>>()
            .map(|it| self.bytes + ENTRY_BYTES + it);
        if let Some(total) =
            total.filter(|total| *total <= MAX_BYTES && self.results.len() < MAX_ENTRIES)
        {
            self.bytes = total;
            self.results.insert(key, results.to_vec());
        }
    }

    /// False once it has had time to fill, and still mostly misses.
    pub fn is_useful(&self) -> bool {
        self.misses < MAX_ENTRIES || self.misses < 4 * self.hits
    }
}
