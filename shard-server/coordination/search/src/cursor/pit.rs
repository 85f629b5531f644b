//! The point in time (PIT) API: opens and lists points in time, and runs searches on them.

use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use sakuin_dsl::search::SearchRequest;
use sakuin_dsl::{Error, Result};
use serde::{Deserialize, Serialize};

use super::id::{self, Cursor};
use super::pins::{CursorUpdate, ListPointsInTimeCall, TouchCall};
use super::{CursorGuard, CursorKind, broadcast, check_keep_alive, renew};
use crate::coordinator::SearchScope;
use crate::{SearchService, ShardSelection, ShardsSummary};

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
    /// With `allow_partial`, it opens even if some shards have no copy to pin. Each search then
    /// reports those shards as failed.
    pub fn open_point_in_time<'a>(
        self: &'a Arc<Self>,
        selection: &'a ShardSelection,
        keep_alive: Duration,
        allow_partial: bool,
    ) -> BoxFuture<'a, Result<PointInTime>> {
        Box::pin(async move {
            self.context.await_current_routing(&selection.indices, &selection.options).await?;
            let (scope, guard, failures) = loop {
                let (switches, mut scope) = (self.switches(), selection.scope(self)?);
                let mut guard = CursorGuard::new(self, KIND, keep_alive, None);
                let ordinals = scope.ordinals().collect();
                let failures = guard.pin(&mut scope, ordinals).await?;
                if failures.is_empty() || switches == self.switches() {
                    break (scope, guard, failures);
                }
            };
            let shards = scope.summarize(scope.shards.len(), failures);
            if !shards.failures.is_empty()
                && (!allow_partial || shards.failures.len() == shards.total)
            {
                return Err(shards.into_error("open_point_in_time"));
            }

            let cursor = guard.cursor(&scope);
            let id = id::encode(KIND, &cursor)?;
            broadcast(
                self,
                &cursor.pods,
                TouchCall { id: cursor.id, update: CursorUpdate::SetClientId(id.clone()) },
            )
            .await;
            guard.keep_open();
            Ok(PointInTime { id, shards, opened_at: sakuin_host::now_ms() as i64 })
        })
    }

    /// The cluster's points in time, oldest first.
    pub async fn points_in_time(self: &Arc<Self>) -> Vec<OpenPointInTime> {
        let mut open: Vec<_> = broadcast(self, &self.context.live_pods(), ListPointsInTimeCall)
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

/// Renews the request's point in time, and returns its shards. Adds the `_shard_doc` tiebreaker to
/// the request's sort.
pub(crate) fn enter_point_in_time(
    service: &Arc<SearchService>,
    selection: &ShardSelection,
    request: &mut SearchRequest,
) -> Result<SearchScope> {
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
        // If `search_after` has no value for the tiebreaker, continue after all the hits that tie
        // with it.
        let position = request.sort.shard_doc_position();
        if let Some(after) = request.search_after.as_mut().filter(|it| Some(it.len()) == position) {
            after.push(i64::MAX.into());
        }
    }
    Ok(scope)
}
