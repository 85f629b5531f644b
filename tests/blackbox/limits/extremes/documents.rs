//! Test documents with long arrays, large fields and many fields.

use serde_json::{Value, json};

pub const TAGS: usize = 1_100;
const VALUES: usize = 30_000;

/// Sentences in which every other word is `word`.
pub fn prose(bytes: usize) -> String {
    let (mut text, mut rng) = (String::new(), fastrand::Rng::with_seed(1));
    while text.len() < bytes {
        text += &format!("A word w{} word w{} word. ", rng.u16(..), rng.u8(..));
    }
    text
}

fn list<T: Into<Value>>(count: usize, value: impl FnMut(usize) -> T) -> Value {
    (0..count).map(value).collect()
}

fn object(count: usize, prefix: &str) -> Value {
    (0..count).map(|n| (format!("{prefix}{n}"), json!(n))).collect()
}

pub fn tagged(numbers: usize) -> Value {
    json!({"tags": list(TAGS, |n| format!("tag-{n}")), "longs": list(numbers, |n| n)})
}

pub fn properties() -> Value {
    let parts =
        json!({"name": {"type": "keyword"}, "sizes": {"type": "long"}, "note": {"type": "text"}});
    json!({
        "tags": {"type": "keyword"},
        "keys": {"type": "keyword"},
        "longs": {"type": "long"},
        "doubles": {"type": "double"},
        "dates": {"type": "date"},
        "points": {"type": "geo_point"},
        "text": {"type": "text", "term_vector": "with_positions_offsets", "fielddata": true},
        "lines": {"type": "text"},
        "flat": {"type": "flattened"},
        "opaque": {"type": "object", "enabled": false},
        "parts": {"type": "nested", "properties": parts},
    })
}

pub fn extreme() -> Vec<Value> {
    let part =
        |n: usize| json!({"name": format!("part-{n}"), "sizes": [n, n + 1], "note": "a word"});
    let mut mixed = tagged(VALUES);
    mixed["dates"] = list(VALUES, |n| n * 3_600_000);
    mixed["text"] = prose(100_000).into();
    mixed["parts"] = list(2_000, part);
    vec![
        mixed,
        tagged(VALUES),
        json!({"tags": "tag-1", "doubles": list(VALUES, |n| n as f64 / 7.0), "keys": list(VALUES, |n| format!("key-{n}"))}),
        json!({"tags": ["tag-1", "tag-2"], "keys": list(60, |n| format!("{n}{}", "k".repeat(30_000)))}),
        json!({"tags": list(300, |n| format!("tag-{n}")), "text": prose(2_000_000)}),
        json!({"text": "word ".repeat(300_000), "longs": vec![7; VALUES]}),
        json!({"lines": list(VALUES, |n| format!("a word {n}")), "points": list(VALUES, |n| json!([n % 180, n % 90]))}),
        json!({"parts": list(9_999, part), "tags": "tag-3"}),
        json!({"wide": object(900, "f"), "flat": object(VALUES, "k")}),
        json!({"opaque": {"zeros": vec![0; 700_000], "k".repeat(2_000): object(VALUES, "k")}}),
    ]
}
