//! Scrolls and points in time on a data node: keeps their segment lists open until they expire or
//! are closed.

use std::sync::{Arc, Weak};
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;
use sakuin_cluster::ShardKey;
use sakuin_dsl::{Error, Result};
use sakuin_engine::shard::ListId;
use sakuin_limits::CURSORS;
use sakuin_transport::{Call, Handle};
use serde::{Deserialize, Serialize};
use tokio::task::AbortHandle;
use tokio::time::{Instant, sleep_until, timeout_at};

use super::id::{CursorId, CursorKind, ScrollProgress};
use super::pit::OpenPointInTime;
use crate::SearchService;
use crate::coordinator::CompiledSearch;
use crate::data_node::{ListView, open_list};
use crate::messages::ShardError;

/// A cursor in use is renewed this often at most, and so lives this much longer than was asked.
pub(super) fn renewal_interval(keep_alive: Duration) -> Duration {
    (keep_alive / 8).min(Duration::from_secs(1))
}

type Table = Mutex<HashMap<CursorId, PinnedCursor>>;

#[derive(Default)]
pub(crate) struct PinnedCursors(Arc<Table>);

struct PinnedCursor {
    kind: CursorKind,
    lists: HashMap<ShardKey, ListView>,
    scroll: ScrollState,
    /// The id that the client holds, for a point in time.
    client_id: Option<String>,
    opened_at: i64,
    keep_alive: Duration,
    _expiry: Expiry,
}

/// The state of a scroll that each of its pods stores.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct ScrollState {
    pub(super) compiled: Option<Arc<CompiledSearch>>,
    /// The position of a client that keeps sending the scroll's first id.
    pub(super) progress: Option<ScrollProgress>,
}

/// The task that removes a cursor when it expires. Dropping this aborts it. Until then, it releases
/// the segment lists of deleted indices, which would keep their files on disk.
struct Expiry(AbortHandle);

impl Expiry {
    fn start(
        service: &SearchService,
        table: Weak<Table>,
        id: CursorId,
        keep_alive: Duration,
    ) -> Self {
        let at = Instant::now() + keep_alive + renewal_interval(keep_alive);
        let mut states = service.context.watch_state();
        let mut state = states.borrow_and_update().clone();
        let task = tokio::spawn(async move {
            while let Ok(Ok(())) = timeout_at(at, states.changed()).await {
                let before = std::mem::replace(&mut state, states.borrow_and_update().clone());
                let is_deleted = |shard: &ShardKey, _: &mut ListView| {
                    state.index_by_uuid(&shard.index).is_none()
                        && before.index_by_uuid(&shard.index).is_some()
                };
                let deleted: Option<Vec<_>> = table.upgrade().and_then(|table| {
                    Some(table.lock().get_mut(&id)?.lists.extract_if(is_deleted).collect())
                });
                drop(deleted);
            }
            sleep_until(at).await;
            let expired = table.upgrade().and_then(|table| table.lock().remove(&id));
            drop(expired);
        });
        Self(task.abort_handle())
    }
}

impl Drop for Expiry {
    fn drop(&mut self) {
        self.0.abort();
    }
}

impl PinnedCursors {
    pub(crate) fn list(&self, id: CursorId, shard: &ShardKey) -> Option<ListView> {
        self.0.lock().get(&id)?.lists.get(shard).cloned()
    }

    /// How many cursors of a kind hold a segment list of `shard`.
    pub(crate) fn count(&self, shard: &ShardKey, kind: CursorKind) -> usize {
        self.0
            .lock()
            .values()
            .filter(|pin| pin.kind == kind && pin.lists.contains_key(shard))
            .count()
    }

    fn expiry(&self, service: &SearchService, id: CursorId, keep_alive: Duration) -> Expiry {
        Expiry::start(service, Arc::downgrade(&self.0), id, keep_alive)
    }
}

/// Pins the given segment list of each shard, or its current one, replacing any earlier pin.
#[derive(Serialize, Deserialize)]
pub(super) struct PinCall {
    pub(super) id: CursorId,
    pub(super) kind: CursorKind,
    pub(super) keep_alive: Duration,
    pub(super) compiled: Option<Arc<CompiledSearch>>,
    pub(super) shards: Vec<(ShardKey, Option<ListId>)>,
}

impl Call for PinCall {
    const NAME: &'static str = "search.pin";
    type Reply = Result<Vec<Result<ListId, ShardError>>>;
}

impl Handle for PinCall {
    type Service = SearchService;

    async fn handle(self, service: Arc<SearchService>) -> Self::Reply {
        let Self { id, kind, keep_alive, compiled, shards } = self;
        super::check_keep_alive(keep_alive)?;
        let opened: Vec<_> =
            shards.iter().map(|(key, list)| open_list(&service, key, *list)).collect();
        let pins = &service.shared.pins;
        let mut table = pins.0.lock();
        if table.len() >= CURSORS.get() && !table.contains_key(&id) {
            return Err(Error::rejected(format!(
                "Trying to create too many scroll and point in time contexts. A node holds no more \
                 than {CURSORS}: close those that are no longer needed."
            )));
        }
        let pin = table.entry(id).or_insert_with(|| PinnedCursor {
            kind,
            lists: HashMap::default(),
            scroll: ScrollState { compiled, progress: None },
            client_id: None,
            opened_at: sakuin_host::now_ms() as i64,
            keep_alive,
            _expiry: pins.expiry(&service, id, keep_alive),
        });
        let pin_one = |((key, _), opened): ((ShardKey, _), Result<ListView, ShardError>)| {
            pin.lists.remove(&key);
            opened.map(|list_view| pin.lists.entry(key).or_insert(list_view).id())
        };
        Ok(shards.into_iter().zip(opened).map(pin_one).collect())
    }
}

/// Renews a cursor, or updates or reads its stored state. The reply is `None` if the cursor is
/// gone.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct TouchCall {
    pub(super) id: CursorId,
    pub(super) update: CursorUpdate,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum CursorUpdate {
    /// With the longest keep-alive asked for so far, as in Elasticsearch.
    Renew(Option<Duration>),
    SetClientId(String),
    SetProgress(ScrollProgress),
    Read,
}

impl Call for TouchCall {
    const NAME: &'static str = "search.touch";
    type Reply = Option<ScrollState>;
}

impl Handle for TouchCall {
    type Service = SearchService;

    async fn handle(self, service: Arc<SearchService>) -> Self::Reply {
        let pins = &service.shared.pins;
        let mut table = pins.0.lock();
        let pin = table.get_mut(&self.id)?;
        match self.update {
            CursorUpdate::Renew(keep_alive) => {
                pin.keep_alive =
                    keep_alive.unwrap_or_default().clamp(pin.keep_alive, super::MAX_KEEP_ALIVE);
                pin._expiry = pins.expiry(&service, self.id, pin.keep_alive);
            }
            CursorUpdate::SetClientId(client_id) => pin.client_id = Some(client_id),
            CursorUpdate::SetProgress(progress) => pin.scroll.progress = Some(progress),
            CursorUpdate::Read => return Some(pin.scroll.clone()),
        }
        Some(ScrollState::default())
    }
}

/// Closes these cursors, or all of a kind. The reply has the shards that each one held.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct ReleaseCall {
    pub(super) kind: CursorKind,
    pub(super) ids: Option<Vec<CursorId>>,
}

impl Call for ReleaseCall {
    const NAME: &'static str = "search.release";
    type Reply = Vec<(CursorId, Vec<ShardKey>)>;
}

impl Handle for ReleaseCall {
    type Service = SearchService;

    async fn handle(self, service: Arc<SearchService>) -> Self::Reply {
        let is_named = |id: &CursorId, pin: &mut PinnedCursor| {
            pin.kind == self.kind && self.ids.as_ref().is_none_or(|ids| ids.contains(id))
        };
        let released: Vec<_> = service.shared.pins.0.lock().extract_if(is_named).collect();
        released.into_iter().map(|(id, pin)| (id, pin.lists.into_keys().collect())).collect()
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct ListPointsInTimeCall;

impl Call for ListPointsInTimeCall {
    const NAME: &'static str = "search.points_in_time";
    type Reply = Vec<OpenPointInTime>;
}

impl Handle for ListPointsInTimeCall {
    type Service = SearchService;

    async fn handle(self, service: Arc<SearchService>) -> Self::Reply {
        let describe = |pin: &PinnedCursor| {
            let keep_alive = pin.keep_alive;
            Some(OpenPointInTime {
                id: pin.client_id.clone()?,
                opened_at: pin.opened_at,
                keep_alive,
            })
        };
        service.shared.pins.0.lock().values().filter_map(describe).collect()
    }
}
