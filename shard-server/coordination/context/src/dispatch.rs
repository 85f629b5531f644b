//! Takes work to primaries, one call per pod, and holds and retries it through a failover.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::join_all;
use sakuin_backoff::Backoff;
use sakuin_cluster::{PodName, ShardKey, Term};
use sakuin_dsl::{Error, Result};
use sakuin_host::HostError;
use sakuin_state::{Index, State};
use sakuin_transport::{Call, CallError, Handle};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep_until, timeout};

use crate::{NodeService, host_error};

const RETRY_BACKOFF: Backoff = Backoff::new(Duration::from_millis(2), Duration::from_millis(200));
/// How long a live pod has to answer once one of its shards has a new primary. Without it, each of
/// a run of handovers would have the work for all the pod's other shards sent again.
const DEPOSED_GRACE: Duration = Duration::from_secs(1);

/// Work for the primary of one shard. Doing it twice must come to the same as doing it once.
pub trait PrimaryWork: Serialize + DeserializeOwned + Send + Sync + 'static {
    const NAME: &'static str;
    /// The service that sends it, and that runs it on the primary's service.
    type Service: NodeService;
    type Output: Serialize + DeserializeOwned + Send + 'static;

    fn address(&self) -> &Address;

    /// Refuses the work on the coordinator. Never asked once an attempt may have taken effect, since
    /// only the primary can tell what came of that.
    fn permit(&self, _: &Index) -> Result<()> {
        Ok(())
    }

    /// Whether a 4xx would tell the client that a change was not made.
    fn is_write(&self) -> bool {
        false
    }

    /// The error to report for a write that was refused after an attempt that may have been applied.
    fn in_doubt(&self, _: &Self::Service, error: Error) -> Error {
        error
    }

    fn run(
        self: Arc<Self>,
        service: &Arc<Self::Service>,
        index: Arc<Index>,
    ) -> impl Future<Output = Result<Self::Output, Failure>> + Send;
}

/// A shard, and what its sender knew of the index.
#[derive(Clone, Serialize, Deserialize)]
pub struct Address {
    pub shard: ShardKey,
    index_name: Arc<str>,
    routing_epoch: u64,
    /// One of the shard's slots, which leads to a shard that has replaced it.
    slot: u32,
    definition_version: u64,
}

impl Address {
    pub fn new(index: &Index, shard: sakuin_cluster::ShardId) -> Self {
        Self {
            shard: index.meta.key(shard),
            index_name: index.meta.name.clone(),
            routing_epoch: index.meta.table.routing.epoch,
            slot: index.meta.table.get(shard).map_or(0, |shard| shard.range.start),
            definition_version: index.meta.definition.version,
        }
    }

    /// The index as it is now, and a shard that has this one's receipts.
    pub fn successor<'a>(&self, state: &'a State) -> Result<(&'a Index, Self)> {
        let index = state.index_by_uuid(&self.shard.index);
        let index = index.ok_or_else(|| Error::index_not_found(&self.index_name))?;
        let heir = Self::new(index, index.meta.table.at_slot(self.slot).id);
        Ok((index, Self { slot: self.slot, ..heir }))
    }

    pub fn unavailable(&self, why: impl std::fmt::Display) -> Error {
        Error::unavailable_shards(format!("[{}][{}] {why}", self.index_name, self.shard.shard))
    }

    /// The index, if this node knows as much of it as the sender did.
    fn index(&self, state: &State) -> Result<Arc<Index>, Failure> {
        let index = state.index_by_uuid(&self.shard.index).filter(|index| {
            index.meta.table.routing.epoch == self.routing_epoch
                && index.meta.definition.version >= self.definition_version
        });
        let behind = || Failure::Passing(self.unavailable("the primary's node is not up to date"));
        index.cloned().ok_or_else(behind)
    }

    fn primary<'a>(
        &self,
        state: &'a State,
        permit: impl FnOnce(&Index) -> Result<()>,
    ) -> Result<(&'a PodName, Term), Failure> {
        let index = state.index_by_uuid(&self.shard.index);
        let index = index.ok_or_else(|| Error::index_not_found(&self.index_name))?;
        permit(index)?;
        if index.meta.table.routing.epoch > self.routing_epoch {
            return Err(Failure::Replaced);
        }
        let shard = index.meta.table.get(self.shard.shard);
        let primary = shard.and_then(|shard| Some((shard.primary_pod()?, shard.term)));
        primary.ok_or_else(|| Failure::Passing(self.unavailable("primary shard is not active")))
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Failure {
    /// Another attempt may succeed. This one had no effect.
    Passing(Error),
    /// Another attempt may succeed. This one may have taken effect.
    InDoubt(Error),
    Final(Error),
    /// The index has new shards. An earlier attempt may have taken effect on the old one.
    Replaced,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Final(error)
    }
}

impl From<HostError> for Failure {
    fn from(error: HostError) -> Self {
        match error {
            _ if !error.is_retryable() => Self::Final(host_error(error)),
            HostError::AfterLogging(_) => Self::InDoubt(host_error(error)),
            _ => Self::Passing(host_error(error)),
        }
    }
}

/// All the work for one pod.
#[derive(Serialize, Deserialize)]
pub struct ToPrimaries<W>(Vec<Arc<W>>);

impl<W: PrimaryWork> Call for ToPrimaries<W> {
    const NAME: &'static str = W::NAME;
    type Reply = Vec<Result<W::Output, Failure>>;
}

impl<W: PrimaryWork> Handle for ToPrimaries<W> {
    type Service = W::Service;

    async fn handle(self, service: Arc<W::Service>) -> Self::Reply {
        let service = &service;
        let each = self.0.into_iter().map(|work| async move {
            let index = work.address().index(&service.context().state())?;
            work.run(service, index).await
        });
        join_all(each).await
    }
}

/// How long to keep at it.
#[derive(Clone, Copy)]
pub struct Patience {
    /// For a primary to appear.
    pub retry: Duration,
    /// For one to answer.
    pub reply: Duration,
}

/// The outcome of each piece of work, in order. `None` where the shard has been replaced.
pub async fn deliver<W: PrimaryWork>(
    service: &Arc<W::Service>,
    work: &[Arc<W>],
    patience: Patience,
) -> Vec<Option<Result<W::Output>>> {
    let deadline = Instant::now() + patience.retry;
    let mut pending: Vec<usize> = (0..work.len()).collect();
    let mut settled = Vec::with_capacity(work.len());
    let mut in_doubt = vec![false; work.len()];
    let mut backoff = RETRY_BACKOFF;
    loop {
        let mut changes = service.context().watch_state();
        changes.mark_unchanged();
        let due = std::mem::take(&mut pending);
        let outcomes = attempt(service, work, due, &in_doubt, patience.reply, deadline).await;
        let in_time = Instant::now() < deadline;
        for (at, outcome) in outcomes {
            in_doubt[at] |= work[at].is_write() && matches!(outcome, Err(Failure::InDoubt(_)));
            match outcome {
                Ok(output) => settled.push((at, Some(Ok(output)))),
                Err(Failure::Replaced) => settled.push((at, None)),
                Err(Failure::Passing(_) | Failure::InDoubt(_)) if in_time => pending.push(at),
                Err(Failure::Final(error)) if in_doubt[at] => {
                    if in_time && error.status() == 429 {
                        pending.push(at);
                    } else {
                        settled.push((at, Some(Err(work[at].in_doubt(service, error)))));
                    }
                }
                Err(Failure::Passing(error) | Failure::InDoubt(error)) => {
                    let waited = sakuin_units::format_duration(patience.retry);
                    let reason = format!("{}. Timeout: [{waited}]", error.reason());
                    settled.push((at, Some(Err(error.with_reason(reason)))));
                }
                Err(Failure::Final(error)) => settled.push((at, Some(Err(error)))),
            }
        }
        if pending.is_empty() {
            settled.sort_unstable_by_key(|(at, _)| *at);
            return settled.into_iter().map(|(_, outcome)| outcome).collect();
        }
        let _ = timeout(backoff.next_delay(), changes.changed()).await;
    }
}

type Attempted<W> = Vec<(usize, Result<<W as PrimaryWork>::Output, Failure>)>;

async fn attempt<W: PrimaryWork>(
    service: &Arc<W::Service>,
    work: &[Arc<W>],
    pending: Vec<usize>,
    in_doubt: &[bool],
    patience: Duration,
    deadline: Instant,
) -> Attempted<W> {
    let state = service.context().state();
    let mut by_pod = BTreeMap::<&PodName, Vec<(usize, Term)>>::new();
    let mut outcomes = Vec::with_capacity(pending.len());
    for at in pending {
        let permit = |index: &Index| if in_doubt[at] { Ok(()) } else { work[at].permit(index) };
        match work[at].address().primary(&state, permit) {
            Ok((pod, term)) => by_pod.entry(pod).or_default().push((at, term)),
            Err(failure) => outcomes.push((at, Err(failure))),
        }
    }
    let calls =
        by_pod.iter().map(|(pod, share)| call(service, pod, work, share, patience, deadline));
    outcomes.extend(join_all(calls).await.into_iter().flatten());
    outcomes
}

async fn call<W: PrimaryWork>(
    service: &Arc<W::Service>,
    pod: &PodName,
    work: &[Arc<W>],
    share: &[(usize, Term)],
    patience: Duration,
    deadline: Instant,
) -> Attempted<W> {
    let message = ToPrimaries(share.iter().map(|(at, _)| work[*at].clone()).collect());
    // A pod that has gone silent never answers, but its shards get new primaries.
    let deposed = |state: &Arc<State>| {
        share.iter().any(|(at, term)| {
            state.cluster.shard(&work[*at].address().shard).is_none_or(|now| now.term != *term)
        })
    };
    let is_past_hope = async {
        let _ = service.context().watch_state().wait_for(deposed).await;
        let _ = timeout(DEPOSED_GRACE, service.context().host().lost(pod)).await;
    };
    let (why, failure): (_, fn(Error) -> Failure) = tokio::select! {
        biased;
        reply = service.call(pod, message, patience) => match reply {
            Ok(replies) if replies.len() == share.len() => {
                return share.iter().map(|(at, _)| *at).zip(replies).collect();
            }
            Ok(_) => ("its reply is incomplete".to_owned(), Failure::Final),
            Err(error @ (CallError::TooLarge(_) | CallError::Handler(_))) => {
                (error.to_string(), Failure::Final)
            }
            Err(error) if error.never_sent() => (error.to_string(), Failure::Passing),
            Err(error) => (error.to_string(), Failure::InDoubt),
        },
        // A sole copy gets no successor.
        () = sleep_until(deadline).then(|()| service.context().host().lost(pod)) => ("it is silent".to_owned(), Failure::InDoubt),
        () = is_past_hope => ("it is no longer the primary".to_owned(), Failure::InDoubt),
    };
    let fail = |&(at, _): &(usize, Term)| {
        let error = work[at].address().unavailable(format_args!("no answer from [{pod}]: {why}"));
        (at, Err(failure(error)))
    };
    share.iter().map(fail).collect()
}
