//! Reads every document of an index for `sakuin dump` and `migrate`, with the scroll API, as of the
//! moment the scroll began.

use anyhow::{Result, ensure};
use indicatif::ProgressBar;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::client::{Client, escape};

const KEEP_ALIVE: &str = "5m";
const PAGE_SIZE: usize = 1000;

/// A hit of a search, or a document of an `_mget`.
#[derive(Deserialize)]
pub(crate) struct Hit {
    #[serde(rename = "_index", default)]
    pub index: String,
    #[serde(rename = "_id")]
    pub id: String,
    #[serde(rename = "_routing")]
    pub routing: Option<String>,
    #[serde(rename = "_version")]
    pub version: Option<i64>,
    #[serde(rename = "_source")]
    pub source: Option<Box<RawValue>>,
    pub found: Option<bool>,
    pub error: Option<Value>,
}

#[derive(Deserialize)]
struct Page {
    #[serde(rename = "_scroll_id")]
    scroll_id: Option<String>,
    #[serde(rename = "_shards")]
    shards: Value,
    timed_out: bool,
    hits: Hits,
}

#[derive(Deserialize)]
struct Hits {
    total: Value,
    hits: Vec<Hit>,
}

/// Calls `each` with each page and the total, and fails unless it has seen every document.
pub(crate) fn scroll(
    client: &Client,
    index: &str,
    with_source: bool,
    bar: &ProgressBar,
    mut each: impl FnMut(Vec<Hit>, u64) -> Result<()>,
) -> Result<u64> {
    client.refresh(index)?;
    let path = format!("/{}/_search?scroll={KEEP_ALIVE}", escape(index));
    let start = |source: Value| {
        let search =
            json!({"size": PAGE_SIZE, "sort": ["_doc"], "version": true, "_source": source});
        client.call("POST", &path, &search)
    };
    // Elasticsearch 9.2 omits vectors from `_source` by default. A server that rejects this option
    // never omits them.
    let with_vectors = with_source.then(|| start(json!({"exclude_vectors": false}))).transpose()?;
    let mut page: Page = match with_vectors.filter(|reply| reply.status != 400) {
        Some(reply) => reply.json()?,
        None => start(with_source.into())?.json()?,
    };
    let total = page.hits.total["value"].as_u64().or(page.hits.total.as_u64()).unwrap_or(0);
    bar.set_length(total);
    let mut seen = 0;
    loop {
        ensure!(
            page.shards["failed"] == 0 && !page.timed_out,
            "some shards of [{index}] did not answer"
        );
        if page.hits.hits.is_empty() {
            break;
        }
        seen += page.hits.hits.len() as u64;
        bar.set_position(seen);
        each(page.hits.hits, total)?;
        let next = json!({"scroll": KEEP_ALIVE, "scroll_id": page.scroll_id});
        page = client.call("POST", "/_search/scroll", &next)?.json()?;
    }
    // The scroll expires by itself if this fails.
    let _ = client.send_once(
        "DELETE",
        "/_search/scroll",
        json!({"scroll_id": page.scroll_id}).to_string().as_bytes(),
    );
    ensure!(seen == total, "read {seen} of the {total} documents of [{index}]; try again");
    Ok(total)
}
