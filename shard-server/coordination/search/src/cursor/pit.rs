//! Points in time: cursors that any search can run on.

use std::sync::Arc;
use std::time::Duration;

use sakuin_dsl::search::SearchRequest;
use sakuin_dsl::{Error, Result};
use serde::{Deserialize, Serialize};

use super::id::{self, Cursor};
use super::pins::{Change, ListCall, TouchCall};
use super::{CursorKind, Lease, ask_all, check_keep_alive, renew};
use crate::coordinator::Scope;
use crate::{SearchService, Selection, ShardsSummary, now_millis};

const KIND: CursorKind = CursorKind::PointInTime;

/// A point in time that has just been opened.
pub struct PointInTime {
    pub id: String,
    pub shards: ShardsSummary,
    /// Milliseconds since the Unix epoch.
    pub opened_at: i64,
}

#[derive(Serialize, Deserialize)]
pub struct OpenPointInTime {
    pub id: String,
    /// Milliseconds since the Unix epoch.
    pub opened_at: i64,
    pub keep_alive: Duration,
}

impl SearchService {
    /// With `allow_partial`, shards that have no copy to pin are reported by each search of it.
    pub async fn open_point_in_time(
        self: &Arc<Self>,
        selection: &Selection,
        keep_alive: Duration,
        allow_partial: bool,
    ) -> Result<PointInTime> {
        let (scope, lease, failures) = loop {
            let (switches, mut scope) = (self.switches(), selection.scope(self)?);
            let mut lease = Lease::new(self, KIND, keep_alive, None);
            let places = scope.places().collect();
            let failures = lease.pin(&mut scope, places).await?;
            if failures.is_empty() || switches == self.switches() {
                break (scope, lease, failures);
            }
        };
        let shards = scope.summarize(scope.shards.len(), failures);
        if !shards.failures.is_empty() && (!allow_partial || shards.failures.len() == shards.total)
        {
            return Err(shards.into_error("open_point_in_time"));
        }

        let cursor = lease.cursor(&scope);
        let id = id::encode(KIND, &cursor)?;
        ask_all(self, &cursor.pods, TouchCall { id: cursor.id, change: Change::Label(id.clone()) })
            .await;
        lease.hand_over();
        Ok(PointInTime { id, shards, opened_at: now_millis() })
    }

    /// The cluster's points in time, oldest first.
    pub async fn points_in_time(self: &Arc<Self>) -> Vec<OpenPointInTime> {
        let mut open: Vec<_> = ask_all(self, &self.context.live_pods(), ListCall)
            .await
            .into_iter()
            .flatten()
            .collect();
        open.sort_by_key(|pit| pit.opened_at);
        let mut seen = foldhash::HashSet::default();
        open.retain(|pit| seen.insert(pit.id.clone()));
        open
    }
}

/// The shards of the request's point in time, which it renews. A sort gets its tiebreak here.
pub(crate) fn enter_point_in_time(
    service: &Arc<SearchService>,
    selection: &Selection,
    request: &mut SearchRequest,
) -> Result<Scope> {
    let given = [
        ("indices", !selection.indices.is_empty()),
        ("routing", selection.routing.is_some()),
        ("preference", selection.preference.is_some()),
    ];
    if let Some((name, _)) = given.iter().find(|(_, is_given)| *is_given) {
        return Err(Error::validation(format_args!("[{name}] cannot be used with point in time")));
    }
    let Some(pit) = &request.pit else { return selection.scope(service) };
    pit.keep_alive.map(check_keep_alive).transpose()?;
    let cursor: Cursor = id::decode(KIND, &pit.id)?;
    let scope = cursor.scope(&service.context.state())?;
    renew(service, cursor.id, &cursor.pods, pit.keep_alive);

    if !request.sort.is_empty()
        && !request.is_collapsed()
        && request.sort.shard_doc_position().is_none()
    {
        request.sort.add_shard_doc();
        // Values that the client made up itself lack the tiebreak, and go on after all their ties.
        let position = request.sort.shard_doc_position();
        if let Some(after) = request.search_after.as_mut().filter(|it| Some(it.len()) == position) {
            after.push(i64::MAX.into());
        }
    }
    Ok(scope)
}
