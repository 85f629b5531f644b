//! The least and greatest value of a field in each of a pod's copies.

use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;
use sakuin_cluster::ShardKey;
use sakuin_context::pool_error;
use sakuin_transport::{Call, Handle};
use serde::{Deserialize, Serialize};

use crate::SearchService;

/// Few fields are searched by time, so past this many the tables are simply made again.
const MAX_FIELDS: usize = 16;

/// Encoded values, both included. `None` where no document has the field.
pub(crate) type Span = Option<(u64, u64)>;

#[derive(Serialize, Deserialize)]
pub(crate) struct Spans {
    /// Random, and kept for as long as `shards` stay the same.
    pub edition: u64,
    /// The copies that serve.
    pub shards: HashMap<ShardKey, Span>,
}

/// With the host's count of list changes when they were measured.
type Measured = (u64, Arc<Spans>);

/// By field.
#[derive(Default)]
pub(crate) struct SpanTables(Mutex<HashMap<Arc<str>, Measured>>);

/// Asks for the spans as they are now. The answer is `None` if they are those that are `known`.
#[derive(Serialize, Deserialize)]
pub(crate) struct SpansCall {
    pub field: Arc<str>,
    pub known: Option<u64>,
}

impl Call for SpansCall {
    const NAME: &'static str = "search.spans";
    type Reply = sakuin_dsl::Result<Option<Arc<Spans>>>;
}

impl Handle for SpansCall {
    type Service = SearchService;

    async fn handle(self, service: Arc<SearchService>) -> Self::Reply {
        let kept = service.shared.spans.0.lock().get(&self.field).cloned();
        let spans = match kept {
            Some((changes, spans)) if changes == service.context.host().list_changes() => spans,
            old => {
                let (pod, old) = (Arc::clone(&service), old.map(|(_, spans)| spans));
                service
                    .context
                    .pools()
                    .search
                    .try_run(move || measure(&pod, self.field, old))
                    .await
                    .map_err(pool_error)?
            }
        };
        Ok(Some(spans).filter(|spans| Some(spans.edition) != self.known))
    }
}

fn measure(service: &SearchService, field: Arc<str>, old: Option<Arc<Spans>>) -> Arc<Spans> {
    // Read first, so that a list that changes meanwhile makes this table stale.
    let changes = service.context.host().list_changes();
    let views = service.context.host().views().into_iter();
    // A copy that cannot be read is left out, so it is searched, and that reports the fault.
    let shards =
        views.filter_map(|(shard, view)| Some((shard, view.number_range(&field).ok()?))).collect();
    let same = old.filter(|old| old.shards == shards);
    let spans = same.unwrap_or_else(|| Arc::new(Spans { edition: fastrand::u64(..), shards }));
    let mut tables = service.shared.spans.0.lock();
    if tables.len() >= MAX_FIELDS && !tables.contains_key(&field) {
        tables.clear();
    }
    tables.insert(field, (changes, Arc::clone(&spans)));
    spans
}
