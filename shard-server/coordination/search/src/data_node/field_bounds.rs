//! Reports a field's minimum and maximum value in each of a node's shard copies, for the
//! coordinator's can-match pre-filter.

use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;
use sakuin_cluster::ShardKey;
use sakuin_context::pool_error;
use sakuin_transport::{Call, Handle};
use serde::{Deserialize, Serialize};

use crate::SearchService;

/// Few fields are searched by time range, so the cache is simply cleared when it has this many.
const MAX_FIELDS: usize = 16;

/// A field's minimum and maximum, as its column encodes them. `None` if no document has the field.
pub(crate) type MinMax = Option<(u64, u64)>;

#[derive(Serialize, Deserialize)]
pub(crate) struct FieldBounds {
    /// Random, and unchanged for as long as `shards` is, like an HTTP ETag.
    pub(crate) etag: u64,
    /// The bounds in each copy that is serving.
    pub(crate) shards: HashMap<ShardKey, MinMax>,
}

/// Bounds, with the host's count of segment list changes at the time that they were read.
type CacheEntry = (u64, Arc<FieldBounds>);

/// By field.
#[derive(Default)]
pub(crate) struct FieldBoundsCache(Mutex<HashMap<Arc<str>, CacheEntry>>);

/// Asks for the current bounds. The reply is `None` if their etag is still `known`.
#[derive(Serialize, Deserialize)]
pub(crate) struct FieldBoundsCall {
    pub(crate) field: Arc<str>,
    pub(crate) known: Option<u64>,
}

impl Call for FieldBoundsCall {
    const NAME: &'static str = "search.spans";
    type Reply = sakuin_dsl::Result<Option<Arc<FieldBounds>>>;
}

impl Handle for FieldBoundsCall {
    type Service = SearchService;

    async fn handle(self, service: Arc<SearchService>) -> Self::Reply {
        let cached = service.shared.field_bounds.0.lock().get(&self.field).cloned();
        let bounds = match cached {
            Some((changes, bounds)) if changes == service.context.host().list_changes() => bounds,
            old => {
                let (owned, old) = (Arc::clone(&service), old.map(|(_, bounds)| bounds));
                service
                    .context
                    .pools()
                    .search
                    .try_run(move || read_bounds(&owned, self.field, old))
                    .await
                    .map_err(pool_error)?
            }
        };
        Ok(Some(bounds).filter(|bounds| Some(bounds.etag) != self.known))
    }
}

fn read_bounds(
    service: &SearchService,
    field: Arc<str>,
    old: Option<Arc<FieldBounds>>,
) -> Arc<FieldBounds> {
    // Read first, so that a segment list that changes meanwhile makes this entry stale.
    let changes = service.context.host().list_changes();
    let views = service.context.host().views().into_iter();
    // A copy that cannot be read is left out, so it is searched, and that reports the fault.
    let shards =
        views.filter_map(|(shard, view)| Some((shard, view.number_range(&field).ok()?))).collect();
    let same = old.filter(|old| old.shards == shards);
    let bounds = same.unwrap_or_else(|| Arc::new(FieldBounds { etag: rand::random(), shards }));
    let mut cache = service.shared.field_bounds.0.lock();
    if cache.len() >= MAX_FIELDS && !cache.contains_key(&field) {
        cache.clear();
    }
    cache.insert(field, (changes, Arc::clone(&bounds)));
    bounds
}
