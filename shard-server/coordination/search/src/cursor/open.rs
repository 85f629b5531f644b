//! Opens a cursor: gets the copies of each shard to pin one and the same segment list.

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
use super::{CALL_TIMEOUT, ask_all, check_keep_alive};
use crate::coordinator::{Failures, Program, Scope};
use crate::merge::Place;
use crate::messages::{Recourse, ShardError};
use crate::{SearchService, is_up};

/// Copies get a new list moments apart, so a shard whose copies disagree is tried again.
const ATTEMPTS: u32 = 10;
const PAUSE: Duration = Duration::from_millis(20);

/// A cursor that is closed when this is dropped, unless it has been handed over to a client.
pub(crate) struct Lease {
    service: Arc<SearchService>,
    id: CursorId,
    kind: CursorKind,
    keep_alive: Duration,
    program: Option<Arc<Program>>,
    /// Those that have been asked to pin something.
    pods: Vec<PodName>,
}

/// What each copy of a shard answered.
type Votes = Vec<(PodName, Result<ListId, ShardError>)>;

impl Lease {
    pub(crate) fn new(
        service: &Arc<SearchService>,
        kind: CursorKind,
        keep_alive: Duration,
        program: Option<Arc<Program>>,
    ) -> Self {
        Self {
            service: Arc::clone(service),
            id: CursorId::random(),
            kind,
            keep_alive,
            program,
            pods: Vec::new(),
        }
    }

    /// Describes the cursor, once `scope` is pinned.
    pub(super) fn cursor(&self, scope: &Scope) -> Cursor {
        Cursor::new(self.id, scope)
    }

    pub(super) fn hand_over(mut self) {
        self.pods.clear();
    }

    /// Pins the shards at `places`, and notes in `scope` each one's list and holders. A shard that
    /// has a list already keeps it. Returns those that no copy could pin.
    pub(crate) async fn pin(
        &mut self,
        scope: &mut Scope,
        mut places: Vec<Place>,
    ) -> Result<Failures> {
        check_keep_alive(self.keep_alive)?;
        let mut failures = Vec::new();
        let is_fixed: Vec<_> = scope.shards.iter().map(|shard| shard.list.is_some()).collect();
        for attempt in 1..=ATTEMPTS {
            let mut unsettled = Vec::new();
            for (place, votes) in self.agree(scope, &places).await? {
                let holders = votes.iter().filter(|(_, vote)| vote.is_ok()).count();
                let refusal = votes
                    .iter()
                    .filter_map(|(_, vote)| vote.as_ref().err())
                    .max_by_key(|it| it.recourse);
                let may_improve = match refusal {
                    Some(error) => error.recourse > Recourse::Unreachable && holders < 2,
                    None => holders == 0 && scope.is_starting(&self.service, place),
                };
                if may_improve && attempt < ATTEMPTS && !is_fixed[place as usize] {
                    unsettled.push(place);
                } else if holders == 0 {
                    failures.push((place, refusal.cloned().unwrap_or_else(ShardError::no_copy)));
                } else {
                    let shard = scope.shard_mut(place);
                    shard.list = votes.iter().find_map(|(_, vote)| vote.as_ref().ok().copied());
                    shard.holders =
                        votes.into_iter().filter(|it| it.1.is_ok()).map(|it| it.0).collect();
                }
            }
            if unsettled.is_empty() {
                break;
            }
            places = unsettled;
            tokio::time::sleep(PAUSE * attempt).await;
        }
        scope.cursor = Some(self.id);
        Ok(failures)
    }

    /// Has every copy pin its list, then those that are ahead go back to the oldest. That one still
    /// shows every write that a refresh has returned for, since a refresh waits for all copies.
    async fn agree(&mut self, scope: &Scope, places: &[Place]) -> Result<BTreeMap<Place, Votes>> {
        let state = self.service.context.state();
        let mut wanted = Vec::new();
        for &place in places {
            let shard = scope.shard(place);
            let copies = state.cluster.shard(&shard.key).into_iter().flat_map(|now| &now.in_sync);
            let pods = copies.map(|copy| &copy.pod).filter(|pod| is_up(&self.service, pod));
            wanted.extend(pods.map(|pod| (pod.clone(), place, shard.list)));
        }
        let mut votes: BTreeMap<_, _> = places.iter().map(|&place| (place, Votes::new())).collect();
        self.ask(scope, wanted, &mut votes).await?;

        let mut wanted = Vec::new();
        for (place, votes) in &mut votes {
            let oldest = votes.iter().filter_map(|(_, vote)| vote.as_ref().ok().copied()).min();
            let ahead =
                votes.extract_if(.., |(_, vote)| vote.as_ref().is_ok_and(|it| Some(*it) != oldest));
            wanted.extend(ahead.map(|(pod, _)| (pod, *place, oldest)));
        }
        self.ask(scope, wanted, &mut votes).await?;
        Ok(votes)
    }

    async fn ask(
        &mut self,
        scope: &Scope,
        mut wanted: Vec<(PodName, Place, Option<ListId>)>,
        votes: &mut BTreeMap<Place, Votes>,
    ) -> Result<()> {
        wanted.sort_unstable();
        let by_pod = || wanted.chunk_by(|left, right| left.0 == right.0);
        self.pods.extend(by_pod().map(|wanted| wanted[0].0.clone()));
        self.pods.sort_unstable();
        self.pods.dedup();
        let calls = by_pod().map(|wanted| {
            let shards = wanted
                .iter()
                .map(|(_, place, list)| (scope.shard(*place).key.clone(), *list))
                .collect();
            let &mut Self { id, kind, keep_alive, .. } = self;
            let call = PinCall { id, kind, keep_alive, program: self.program.clone(), shards };
            self.service.call(&wanted[0].0, call, CALL_TIMEOUT)
        });
        let replies = join_all(calls.collect::<Vec<_>>()).await;
        for (wanted, reply) in by_pod().zip(replies) {
            let pinned = match reply {
                Ok(pinned) => pinned?,
                Err(why) => vec![Err(ShardError::unreachable(&wanted[0].0, why)); wanted.len()],
            };
            for ((pod, place, _), vote) in wanted.iter().zip(pinned) {
                votes.entry(*place).or_default().push((pod.clone(), vote));
            }
        }
        Ok(())
    }

    pub(crate) fn renew(&self) {
        super::renew(&self.service, self.id, &self.pods, Some(self.keep_alive));
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Ok(runtime) = tokio::runtime::Handle::try_current()
            && !self.pods.is_empty()
        {
            let call = ReleaseCall { kind: self.kind, ids: Some(vec![self.id]) };
            runtime.spawn(ask_all(&self.service, &self.pods, call));
        }
    }
}
