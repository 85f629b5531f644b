//! Cursors, which are scrolls and points in time (Elasticsearch's search contexts). A cursor pins
//! one segment list of each shard on all the shard's live copies, its "holders".
//!
//! Every copy of a segment list has the same bytes, so any holder returns the same page, and a
//! cursor survives the loss of a pod.

mod id;
mod open;
mod pins;
mod pit;
mod scan;
mod scroll;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use futures::future::join_all;
pub(crate) use id::CursorId;
pub use id::{CursorKind, fuzz_cursor_id};
pub(crate) use open::CursorGuard;
use parking_lot::Mutex;
pub(crate) use pins::PinnedCursors;
use pins::{CursorUpdate, ReleaseCall, TouchCall, renewal_interval};
pub(crate) use pit::enter_point_in_time;
pub use pit::{OpenPointInTime, PointInTime};
use sakuin_cluster::PodName;
use sakuin_context::NodeService;
use sakuin_dsl::{Error, Result};
use sakuin_state::Right;
use sakuin_transport::{CallVisitor, Handle};
pub use scan::{Scan, ScanRequest, ScannedDoc};
pub(crate) use scroll::open_scroll;

use crate::{SearchService, is_up};

const MAX_KEEP_ALIVE: Duration = Duration::from_secs(24 * 60 * 60);
/// These calls do no work, so a pod that takes longer is treated as absent.
const CALL_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_REMEMBERED_RENEWALS: usize = 1_000;

pub(crate) fn visit_calls(visitor: &mut impl CallVisitor<SearchService>) {
    visitor.visit::<pins::PinCall>();
    visitor.visit::<TouchCall>();
    visitor.visit::<ReleaseCall>();
    visitor.visit::<pins::ListPointsInTimeCall>();
}

impl SearchService {
    /// Closes the cursors with these ids, or all of a kind. Returns how many shards each one held.
    pub async fn close_cursors(
        self: &Arc<Self>,
        kind: CursorKind,
        ids: Option<&[String]>,
    ) -> Result<Vec<usize>> {
        let decode = |text: &String| match kind {
            CursorKind::PointInTime => id::decode::<id::Cursor>(kind, text),
            CursorKind::Scroll => scroll::decode(text).map(|(cursor, _)| cursor),
        };
        let cursors =
            ids.map(|ids| ids.iter().map(decode).collect::<Result<Vec<_>>>()).transpose()?;
        match (&cursors, self.context.state()) {
            (Some(cursors), state) => cursors.iter().try_for_each(|it| it.authorize(&state))?,
            (None, _) => self.context.require_cluster_wide(Right::Manage)?,
        }
        let ids =
            cursors.as_ref().map(|all| all.iter().map(|cursor| cursor.id).collect::<Vec<_>>());
        let mut pods = cursors.map_or_else(
            || self.context.live_pods(),
            |all| all.into_iter().flat_map(|it| it.pods).collect(),
        );
        pods.sort_unstable();
        pods.dedup();

        let mut held = HashMap::<_, BTreeSet<_>>::default();
        for (id, shards) in broadcast(self, &pods, ReleaseCall { kind, ids: ids.clone() })
            .await
            .into_iter()
            .flatten()
        {
            held.entry(id).or_default().extend(shards);
        }
        Ok(match ids {
            Some(ids) => ids.iter().map(|id| held.get(id).map_or(0, BTreeSet::len)).collect(),
            None => held.values().map(BTreeSet::len).collect(),
        })
    }
}

fn check_keep_alive(keep_alive: Duration) -> Result<()> {
    if keep_alive <= MAX_KEEP_ALIVE {
        return Ok(());
    }
    let asked = sakuin_units::format_duration(keep_alive);
    Err(Error::illegal_argument(format!(
        "Keep alive for request ({asked}) is too large. It must be less than (1d)."
    )))
}

/// Sends `call` to those of `pods` that are up, and returns the replies that arrive in time.
fn broadcast<C: Handle<Service = SearchService> + Clone>(
    service: &Arc<SearchService>,
    pods: &[PodName],
    call: C,
) -> impl Future<Output = Vec<C::Reply>> + Send + use<C> {
    let up = pods.iter().filter(|pod| is_up(service, pod));
    let calls: Vec<_> = up.map(|pod| service.call(pod, call.clone(), CALL_TIMEOUT)).collect();
    async { join_all(calls).await.into_iter().flatten().collect() }
}

/// When this coordinator last renewed each cursor, and for how long.
#[derive(Default)]
pub(crate) struct Renewals(Mutex<HashMap<CursorId, (Instant, Duration)>>);

/// Renews a cursor on all its holders, in the background and not on every page.
fn renew(
    service: &Arc<SearchService>,
    id: CursorId,
    holders: &[PodName],
    keep_alive: Option<Duration>,
) {
    let mut renewals = service.shared.renewals.0.lock();
    if let Some(keep_alive) = keep_alive {
        let is_recent = |&(at, last): &(Instant, _)| {
            last == keep_alive && at.elapsed() < renewal_interval(last)
        };
        if renewals.get(&id).is_some_and(is_recent) {
            return;
        }
        if renewals.len() >= MAX_REMEMBERED_RENEWALS {
            renewals.clear();
        }
        renewals.insert(id, (Instant::now(), keep_alive));
    }
    drop(renewals);
    tokio::spawn(broadcast(
        service,
        holders,
        TouchCall { id, update: CursorUpdate::Renew(keep_alive) },
    ));
}
