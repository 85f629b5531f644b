//! Sends requests to shards' primaries, in one call per pod, and retries them through a failover.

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
/// How long a live pod still has to reply after one of its shards gets a new primary. Without it,
/// each handoff in a series would resend the requests for all the pod's other shards.
const OLD_PRIMARY_GRACE: Duration = Duration::from_secs(1);

/// A request to the primary of one shard. It must be idempotent, since it may be sent again.
pub trait PrimaryRequest: Serialize + DeserializeOwned + Send + Sync + 'static {
    const NAME: &'static str;
    /// The service that sends the request, and that runs it on the primary's node.
    type Service: NodeService;
    type Output: Serialize + DeserializeOwned + Send + 'static;

    fn locator(&self) -> &ShardLocator;

    /// Lets the coordinator reject the request before sending it. Not called once an attempt may
    /// have taken effect, since only the primary knows that attempt's outcome.
    fn check_allowed(&self, _: &Index) -> Result<()> {
        Ok(())
    }

    /// Whether a 4xx would tell the client that a change was not made.
    fn is_write(&self) -> bool {
        false
    }

    /// The error for a write that was refused after an attempt that may have been applied.
    fn in_doubt(&self, _: &Self::Service, error: Error) -> Error {
        error
    }

    fn run(
        self: Arc<Self>,
        service: &Arc<Self::Service>,
        index: Arc<Index>,
    ) -> impl Future<Output = Result<Self::Output, AttemptError>> + Send;
}

/// Identifies a shard, with the versions of the index's routing and definition that the sender saw.
#[derive(Clone, Serialize, Deserialize)]
pub struct ShardLocator {
    pub shard: ShardKey,
    index_name: Arc<str>,
    routing_epoch: u64,
    /// One of the shard's hash slots. After a reshard, it identifies a shard that replaced this
    /// one.
    slot: u32,
    definition_version: u64,
}

impl ShardLocator {
    pub fn new(index: &Index, shard: sakuin_cluster::ShardId) -> Self {
        Self {
            shard: index.meta.key(shard),
            index_name: index.meta.name.clone(),
            routing_epoch: index.meta.table.routing.epoch,
            slot: index.meta.table.get(shard).map_or(0, |shard| shard.range.start),
            definition_version: index.meta.definition.version,
        }
    }

    /// The current index, and the shard that now holds this shard's stored outcomes: itself, or a
    /// target shard after a reshard.
    pub fn current_shard<'a>(&self, state: &'a State) -> Result<(&'a Index, Self)> {
        let index = state.index_by_uuid(&self.shard.index);
        let index = index.ok_or_else(|| Error::index_not_found(&self.index_name))?;
        let current = Self::new(index, index.meta.table.at_slot(self.slot).id);
        Ok((index, Self { slot: self.slot, ..current }))
    }

    pub fn unavailable(&self, why: impl std::fmt::Display) -> Error {
        Error::unavailable_shards(format!("[{}][{}] {why}", self.index_name, self.shard.shard))
    }

    /// The index, if this node has the sender's routing and a definition at least as new.
    fn index(&self, state: &State) -> Result<Arc<Index>, AttemptError> {
        let index = state.index_by_uuid(&self.shard.index).filter(|index| {
            index.meta.table.routing.epoch == self.routing_epoch
                && index.meta.definition.version >= self.definition_version
        });
        let behind =
            || AttemptError::Transient(self.unavailable("the primary's node is not up to date"));
        index.cloned().ok_or_else(behind)
    }

    fn primary<'a>(
        &self,
        state: &'a State,
        check_allowed: impl FnOnce(&Index) -> Result<()>,
    ) -> Result<(&'a PodName, Term), AttemptError> {
        let index = state.index_by_uuid(&self.shard.index);
        let index = index.ok_or_else(|| Error::index_not_found(&self.index_name))?;
        check_allowed(index)?;
        if index.meta.table.routing.epoch > self.routing_epoch {
            return Err(AttemptError::Replaced);
        }
        let shard = index.meta.table.get(self.shard.shard);
        let primary = shard.and_then(|shard| Some((shard.primary_pod()?, shard.term)));
        primary
            .ok_or_else(|| AttemptError::Transient(self.unavailable("primary shard is not active")))
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub enum AttemptError {
    /// Another attempt may succeed. This one had no effect.
    Transient(Error),
    /// Another attempt may succeed. This one may have taken effect.
    InDoubt(Error),
    Final(Error),
    /// The index was resharded. An earlier attempt may have taken effect on the source shard.
    Replaced,
}

impl From<Error> for AttemptError {
    fn from(error: Error) -> Self {
        Self::Final(error)
    }
}

impl From<HostError> for AttemptError {
    fn from(error: HostError) -> Self {
        match error {
            _ if !error.is_retryable() => Self::Final(host_error(error)),
            HostError::AfterLogging(_) => Self::InDoubt(host_error(error)),
            _ => Self::Transient(host_error(error)),
        }
    }
}

/// The call that carries all the requests for one pod's primaries.
#[derive(Serialize, Deserialize)]
pub struct ToPrimaries<R>(Vec<Arc<R>>);

impl<R: PrimaryRequest> Call for ToPrimaries<R> {
    const NAME: &'static str = R::NAME;
    type Reply = Vec<Result<R::Output, AttemptError>>;
}

impl<R: PrimaryRequest> Handle for ToPrimaries<R> {
    type Service = R::Service;

    async fn handle(self, service: Arc<R::Service>) -> Self::Reply {
        let service = &service;
        let each = self.0.into_iter().map(|request| async move {
            let index = request.locator().index(&service.context().state())?;
            request.run(service, index).await
        });
        join_all(each).await
    }
}

/// The time limits of [`send_to_primaries`].
#[derive(Clone, Copy)]
pub struct Timeouts {
    /// How long to keep retrying, as while a shard has no primary.
    pub retry: Duration,
    /// How long to wait for the reply to one attempt.
    pub reply: Duration,
}

/// Sends each request to its primary, and returns the outcomes in order. An outcome is `None` if a
/// reshard has replaced the shard.
pub async fn send_to_primaries<R: PrimaryRequest>(
    service: &Arc<R::Service>,
    requests: &[Arc<R>],
    timeouts: Timeouts,
) -> Vec<Option<Result<R::Output>>> {
    let deadline = Instant::now() + timeouts.retry;
    let mut pending: Vec<usize> = (0..requests.len()).collect();
    let mut finished = Vec::with_capacity(requests.len());
    let mut in_doubt = vec![false; requests.len()];
    let mut backoff = RETRY_BACKOFF;
    loop {
        let mut changes = service.context().watch_state();
        changes.mark_unchanged();
        let due = std::mem::take(&mut pending);
        let outcomes = attempt(service, requests, due, &in_doubt, timeouts.reply, deadline).await;
        let in_time = Instant::now() < deadline;
        for (at, outcome) in outcomes {
            in_doubt[at] |=
                requests[at].is_write() && matches!(outcome, Err(AttemptError::InDoubt(_)));
            match outcome {
                Ok(output) => finished.push((at, Some(Ok(output)))),
                Err(AttemptError::Replaced) => finished.push((at, None)),
                Err(AttemptError::Transient(_) | AttemptError::InDoubt(_)) if in_time => {
                    pending.push(at)
                }
                Err(AttemptError::Final(error)) if in_doubt[at] => {
                    if in_time && error.status() == 429 {
                        pending.push(at);
                    } else {
                        finished.push((at, Some(Err(requests[at].in_doubt(service, error)))));
                    }
                }
                Err(AttemptError::Transient(error) | AttemptError::InDoubt(error)) => {
                    let waited = sakuin_units::format_duration(timeouts.retry);
                    let reason = format!("{}. Timeout: [{waited}]", error.reason());
                    finished.push((at, Some(Err(error.with_reason(reason)))));
                }
                Err(AttemptError::Final(error)) => finished.push((at, Some(Err(error)))),
            }
        }
        if pending.is_empty() {
            finished.sort_unstable_by_key(|(at, _)| *at);
            return finished.into_iter().map(|(_, outcome)| outcome).collect();
        }
        let _ = timeout(backoff.next_delay(), changes.changed()).await;
    }
}

type AttemptOutcomes<R> = Vec<(usize, Result<<R as PrimaryRequest>::Output, AttemptError>)>;

async fn attempt<R: PrimaryRequest>(
    service: &Arc<R::Service>,
    requests: &[Arc<R>],
    pending: Vec<usize>,
    in_doubt: &[bool],
    reply_timeout: Duration,
    deadline: Instant,
) -> AttemptOutcomes<R> {
    let state = service.context().state();
    let mut by_pod = BTreeMap::<&PodName, Vec<(usize, Term)>>::new();
    let mut outcomes = Vec::with_capacity(pending.len());
    for at in pending {
        let check_allowed =
            |index: &Index| if in_doubt[at] { Ok(()) } else { requests[at].check_allowed(index) };
        match requests[at].locator().primary(&state, check_allowed) {
            Ok((pod, term)) => by_pod.entry(pod).or_default().push((at, term)),
            Err(failure) => outcomes.push((at, Err(failure))),
        }
    }
    let calls = by_pod
        .iter()
        .map(|(pod, assigned)| call(service, pod, requests, assigned, reply_timeout, deadline));
    outcomes.extend(join_all(calls).await.into_iter().flatten());
    outcomes
}

async fn call<R: PrimaryRequest>(
    service: &Arc<R::Service>,
    pod: &PodName,
    requests: &[Arc<R>],
    assigned: &[(usize, Term)],
    reply_timeout: Duration,
    deadline: Instant,
) -> AttemptOutcomes<R> {
    let message = ToPrimaries(assigned.iter().map(|(at, _)| requests[*at].clone()).collect());
    // An unresponsive pod never replies, but its shards get new primaries.
    let has_new_primary = |state: &Arc<State>| {
        assigned.iter().any(|(at, term)| {
            state.cluster.shard(&requests[*at].locator().shard).is_none_or(|now| now.term != *term)
        })
    };
    let primary_replaced = async {
        let _ = service.context().watch_state().wait_for(has_new_primary).await;
        let _ = timeout(OLD_PRIMARY_GRACE, service.context().host().lost(pod)).await;
    };
    let (why, failure): (_, fn(Error) -> AttemptError) = tokio::select! {
        biased;
        reply = service.call(pod, message, reply_timeout) => match reply {
            Ok(replies) if replies.len() == assigned.len() => {
                return assigned.iter().map(|(at, _)| *at).zip(replies).collect();
            }
            Ok(_) => ("its reply is incomplete".to_owned(), AttemptError::Final),
            Err(error @ (CallError::TooLarge(_) | CallError::Handler(_))) => {
                (error.to_string(), AttemptError::Final)
            }
            Err(error) if error.never_sent() => (error.to_string(), AttemptError::Transient),
            Err(error) => (error.to_string(), AttemptError::InDoubt),
        },
        // A shard with a single copy gets no new primary, so the deadline has to end the wait.
        () = sleep_until(deadline).then(|()| service.context().host().lost(pod)) => ("it is silent".to_owned(), AttemptError::InDoubt),
        () = primary_replaced => ("it is no longer the primary".to_owned(), AttemptError::InDoubt),
    };
    let fail = |&(at, _): &(usize, Term)| {
        let error =
            requests[at].locator().unavailable(format_args!("no answer from [{pod}]: {why}"));
        (at, Err(failure(error)))
    };
    assigned.iter().map(fail).collect()
}
