//! Opens a scroll or a point in time: makes all the copies of each shard pin the same segment list.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use sakuin_cluster::PodName;
use sakuin_context::NodeService;
use sakuin_dsl::Result;
use sakuin_engine::shard::ListId;

use super::id::{Cursor, CursorId, CursorKind};
use super::pins::{PinCall, ReleaseCall};
use super::{CALL_TIMEOUT, broadcast, check_keep_alive};
use crate::coordinator::{CompiledSearch, Failures, SearchScope};
use crate::merge::ShardOrdinal;
use crate::messages::{RetryPolicy, ShardError};
use crate::{SearchService, is_up};

/// Copies get a new segment list at slightly different times, so a shard whose copies disagree is
/// retried.
const ATTEMPTS: u32 = 10;
const PAUSE: Duration = Duration::from_millis(20);

/// Closes a cursor when it is dropped, unless [`Self::keep_open`] was called.
pub(crate) struct CursorGuard {
    service: Arc<SearchService>,
    id: CursorId,
    kind: CursorKind,
    keep_alive: Duration,
    compiled: Option<Arc<CompiledSearch>>,
    /// The pods that have been asked to pin a segment list.
    pods: Vec<PodName>,
}

/// What each copy of a shard answered.
type PinResults = Vec<(PodName, Result<ListId, ShardError>)>;

impl CursorGuard {
    pub(crate) fn new(
        service: &Arc<SearchService>,
        kind: CursorKind,
        keep_alive: Duration,
        compiled: Option<Arc<CompiledSearch>>,
    ) -> Self {
        Self {
            service: Arc::clone(service),
            id: CursorId::random(),
            kind,
            keep_alive,
            compiled,
            pods: Vec::new(),
        }
    }

    /// Describes the cursor, once `scope` is pinned.
    pub(super) fn cursor(&self, scope: &SearchScope) -> Cursor {
        Cursor::new(self.id, scope)
    }

    pub(super) fn keep_open(mut self) {
        self.pods.clear();
    }

    /// Pins the shards with these ordinals, and records each one's segment list and holders in
    /// `scope`. A shard that already has a list keeps it. Returns the shards that no copy could
    /// pin.
    pub(crate) async fn pin(
        &mut self,
        scope: &mut SearchScope,
        mut ordinals: Vec<ShardOrdinal>,
    ) -> Result<Failures> {
        check_keep_alive(self.keep_alive)?;
        let mut failures = Vec::new();
        let is_fixed: Vec<_> = scope.shards.iter().map(|shard| shard.list.is_some()).collect();
        for attempt in 1..=ATTEMPTS {
            let mut to_retry = Vec::new();
            for (ordinal, results) in self.pin_common_list(scope, &ordinals).await? {
                let holders = results.iter().filter(|(_, result)| result.is_ok()).count();
                let failure = results
                    .iter()
                    .filter_map(|(_, result)| result.as_ref().err())
                    .max_by_key(|it| it.retry);
                let may_improve = match failure {
                    Some(error) => error.retry > RetryPolicy::Unreachable && holders < 2,
                    None => holders == 0 && scope.is_starting(&self.service, ordinal),
                };
                if may_improve && attempt < ATTEMPTS && !is_fixed[ordinal as usize] {
                    to_retry.push(ordinal);
                } else if holders == 0 {
                    failures.push((ordinal, failure.cloned().unwrap_or_else(ShardError::no_copy)));
                } else {
                    let shard = scope.shard_mut(ordinal);
                    shard.list =
                        results.iter().find_map(|(_, result)| result.as_ref().ok().copied());
                    shard.holders =
                        results.into_iter().filter(|it| it.1.is_ok()).map(|it| it.0).collect();
                }
            }
            if to_retry.is_empty() {
                break;
            }
            ordinals = to_retry;
            tokio::time::sleep(PAUSE * attempt).await;
        }
        scope.cursor = Some(self.id);
        Ok(failures)
    }

    /// Each copy pins its current segment list, and then those with a newer one pin the oldest
    /// instead. The oldest still has every write of a completed refresh, since a refresh waits for
    /// all copies.
    async fn pin_common_list(
        &mut self,
        scope: &SearchScope,
        ordinals: &[ShardOrdinal],
    ) -> Result<BTreeMap<ShardOrdinal, PinResults>> {
        let state = self.service.context.state();
        let mut requests = Vec::new();
        for &ordinal in ordinals {
            let shard = scope.shard(ordinal);
            let copies = state.cluster.shard(&shard.key).into_iter().flat_map(|now| &now.in_sync);
            let pods = copies.map(|copy| &copy.pod).filter(|pod| is_up(&self.service, pod));
            requests.extend(pods.map(|pod| (pod.clone(), ordinal, shard.list)));
        }
        let mut results: BTreeMap<_, _> =
            ordinals.iter().map(|&ordinal| (ordinal, PinResults::new())).collect();
        self.send_pin_calls(scope, requests, &mut results).await?;

        let mut requests = Vec::new();
        for (ordinal, results) in &mut results {
            let oldest =
                results.iter().filter_map(|(_, result)| result.as_ref().ok().copied()).min();
            let ahead = results
                .extract_if(.., |(_, result)| result.as_ref().is_ok_and(|it| Some(*it) != oldest));
            requests.extend(ahead.map(|(pod, _)| (pod, *ordinal, oldest)));
        }
        self.send_pin_calls(scope, requests, &mut results).await?;
        Ok(results)
    }

    async fn send_pin_calls(
        &mut self,
        scope: &SearchScope,
        mut requests: Vec<(PodName, ShardOrdinal, Option<ListId>)>,
        results: &mut BTreeMap<ShardOrdinal, PinResults>,
    ) -> Result<()> {
        requests.sort_unstable();
        let by_pod = || requests.chunk_by(|left, right| left.0 == right.0);
        self.pods.extend(by_pod().map(|requests| requests[0].0.clone()));
        self.pods.sort_unstable();
        self.pods.dedup();
        let calls = by_pod().map(|requests| {
            let shards = requests
                .iter()
                .map(|(_, ordinal, list)| (scope.shard(*ordinal).key.clone(), *list))
                .collect();
            let &mut Self { id, kind, keep_alive, .. } = self;
            let call = PinCall { id, kind, keep_alive, compiled: self.compiled.clone(), shards };
            self.service.call(&requests[0].0, call, CALL_TIMEOUT)
        });
        let replies = join_all(calls.collect::<Vec<_>>()).await;
        for (requests, reply) in by_pod().zip(replies) {
            let pinned = match reply {
                Ok(pinned) => pinned?,
                Err(why) => vec![Err(ShardError::unreachable(&requests[0].0, why)); requests.len()],
            };
            for ((pod, ordinal, _), result) in requests.iter().zip(pinned) {
                results.entry(*ordinal).or_default().push((pod.clone(), result));
            }
        }
        Ok(())
    }

    pub(crate) fn renew(&self) {
        super::renew(&self.service, self.id, &self.pods, Some(self.keep_alive));
    }
}

impl Drop for CursorGuard {
    fn drop(&mut self) {
        if let Ok(runtime) = tokio::runtime::Handle::try_current()
            && !self.pods.is_empty()
        {
            let call = ReleaseCall { kind: self.kind, ids: Some(vec![self.id]) };
            runtime.spawn(broadcast(&self.service, &self.pods, call));
        }
    }
}
