//! A scroll for this node's own use, which gives documents instead of JSON for a client.

use std::sync::Arc;
use std::time::Duration;

use sakuin_dsl::Result;
use sakuin_dsl::search::SearchRequest;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::Lease;
use super::scroll::Scroll;
use crate::Node;
use crate::search::coordinator::resolve_lookups;
use crate::search::{SearchOptions, SearchResponse, Selection};

#[derive(Clone)]
pub struct ScanRequest {
    pub selection: Selection,
    /// Its `size` is the size of a batch.
    pub request: SearchRequest,
    pub options: SearchOptions,
    pub keep_alive: Duration,
}

#[derive(Debug, Deserialize)]
pub struct ScannedDoc {
    #[serde(rename = "_index")]
    pub index: String,
    #[serde(rename = "_id")]
    pub id: String,
    #[serde(rename = "_routing")]
    pub routing: Option<String>,
    #[serde(rename = "_version")]
    pub version: i64,
    #[serde(rename = "_seq_no")]
    pub seq_no: u64,
    #[serde(rename = "_primary_term")]
    pub primary_term: u64,
    #[serde(rename = "_source")]
    pub source: Option<Box<RawValue>>,
}

/// Every match of a query as of one moment. Dropping it closes its cursor.
pub struct Scan {
    node: Arc<Node>,
    scroll: Scroll,
    first: Option<SearchResponse>,
    total: u64,
    _lease: Lease,
}

impl Scan {
    /// Fails if any shard does.
    pub async fn open(node: &Arc<Node>, scan: ScanRequest) -> Result<Self> {
        let ScanRequest { selection, mut request, options, keep_alive } = scan;
        resolve_lookups(node, &request).await?;
        (request.fetch.version, request.fetch.seq_no_primary_term) = (true, true);
        let options = SearchOptions { forbid_partial_results: true, ..options };
        let (scroll, lease, first) = loop {
            let switches = node.switches();
            let opened = Scroll::open(node, &selection, &request, options, keep_alive).await;
            if opened.is_ok() || switches == node.switches() {
                break opened?;
            }
        };
        let total = first.total.map_or(0, |total| total.count);
        Ok(Self { node: Arc::clone(node), scroll, first: Some(first), total, _lease: lease })
    }

    pub fn total(&self) -> u64 {
        self.total
    }

    /// The next batch, never empty. The cursor then lasts for `keep_alive`.
    pub async fn next(&mut self, keep_alive: Duration) -> Result<Option<Vec<ScannedDoc>>> {
        let mut page = match self.first.take() {
            Some(first) => {
                self.scroll.renew(&self.node, Some(keep_alive));
                first
            }
            None => self.scroll.next(&self.node, Some(keep_alive)).await?,
        };
        page.gather().await?;
        let docs = page
            .hits
            .iter()
            .map(|hit| serde_json::from_slice(hit))
            .collect::<Result<Vec<_>, _>>()?;
        Ok(Some(docs).filter(|docs| !docs.is_empty()))
    }
}
