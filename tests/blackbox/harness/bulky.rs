//! Documents that take much disk space and little time to index.

use serde_json::{Value, json};

/// Documents of about a kilobyte that hardly compress.
pub fn bulky(count: usize) -> impl Iterator<Item = Value> {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut noise = move || (0..1_000).map(|_| rng.alphanumeric()).collect::<String>();
    (0..count).map(move |n| json!({"n": n, "noise": noise()}))
}

pub fn bulky_fields() -> Value {
    json!({"n": {"type": "long"}, "noise": {"type": "keyword", "index": false, "doc_values": false}})
}
