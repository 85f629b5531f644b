//! Shard fan-out with retries and hedged requests: runs one phase of a search with one call to each
//! pod. A shard whose copy fails is retried on another, and a slow call also goes to other copies.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, Instant};

use futures::FutureExt;
use futures::future::{BoxFuture, poll_immediate};
use sakuin_cluster::PodName;
use sakuin_dsl::Error;
use sakuin_transport::Handle;
use serde::Serialize;
use tokio::time::timeout;

use super::replica_selection::{CostClass, InFlightCall, Pods};
use super::scope::SearchScope;
use crate::SearchService;
use crate::merge::ShardOrdinal;
use crate::messages::{PodReply, RetryPolicy, ShardError};

/// The longest that any phase may take.
const MAX_CALL_TIME: Duration = Duration::from_secs(15 * 60);
/// How often a waiting phase checks that its pods are still alive.
const CHECK_EVERY: Duration = Duration::from_millis(100);
/// How long a phase waits for a copy that is up but not serving, as during a promotion.
const MAX_WAIT_FOR_COPY: Duration = Duration::from_secs(5);
/// On a busy pod, the longest that a peer's call is delayed, so that it can carry this pod's top hits.
const MAX_PEER_DELAY: Duration = Duration::from_millis(1);

/// One round of calls in a search: what to send to each pod, and how to merge its answer.
pub(crate) trait Phase: Send {
    type Answer: Serialize + Send + 'static;
    type Call: Handle<Service = SearchService, Reply = PodReply<Self::Answer>>;
    const NAME: &'static str;

    fn cost_class(&self) -> CostClass;

    /// Whether a call made after all the others have been answered can save a later round trip.
    fn can_save_round_trip(&self) -> bool {
        false
    }

    /// Builds the call for these shards. `is_last` is true if they are the only ones still pending.
    fn call(&self, scope: &SearchScope, ordinals: &[ShardOrdinal], is_last: bool) -> Self::Call;

    /// Merges a pod's answer. No two answers cover the same shard.
    fn accept(&mut self, scope: &mut SearchScope, answer: Self::Answer);
}

/// Runs `phase` on the shards with these ordinals, and returns those for which no copy answered.
pub(crate) async fn fan_out<P: Phase>(
    service: &Arc<SearchService>,
    scope: &mut SearchScope,
    phase: &mut P,
    ordinals: Vec<ShardOrdinal>,
) -> Vec<(ShardOrdinal, ShardError)> {
    let started = Instant::now();
    let (attempts, copy_errors, failed) = Default::default();
    let mut run =
        FanOut { service, scope, phase, pending: ordinals, attempts, copy_errors, failed, started };
    let mut wait = run.dispatch(true);
    while !run.pending.is_empty() {
        let next = next_reply(&mut run.attempts);
        let reply = match wait {
            Some(wait) => timeout(wait, next).await.ok(),
            None => poll_immediate(next).await,
        };
        match reply {
            Some((attempt, reply)) => run.on_reply(attempt, reply),
            None => run.on_tick(),
        }
        wait = run.dispatch(false);
    }
    run.scope.profiler.phase(P::NAME, started.elapsed());
    run.failed
}

struct FanOut<'a, P: Phase> {
    service: &'a Arc<SearchService>,
    scope: &'a mut SearchScope,
    phase: &'a mut P,
    /// The shards that have neither answered nor failed, sorted.
    pending: Vec<ShardOrdinal>,
    attempts: Vec<Attempt<'a, P::Answer>>,
    copy_errors: Vec<(ShardOrdinal, PodName, ShardError)>,
    failed: Vec<(ShardOrdinal, ShardError)>,
    started: Instant,
}

struct Attempt<'a, A> {
    in_flight: InFlightCall<'a>,
    /// Sorted.
    ordinals: Vec<ShardOrdinal>,
    reply: BoxFuture<'static, PodReply<A>>,
    /// When to hedge the call. `None` for a local call, for a hedge, and once it has been hedged.
    hedge_at: Option<Instant>,
}

async fn next_reply<'a, A>(attempts: &mut Vec<Attempt<'a, A>>) -> (Attempt<'a, A>, PodReply<A>) {
    poll_fn(|context| {
        // Peers come last in the list. Their calls go out before the local work takes a core.
        for number in (0..attempts.len()).rev() {
            if let Poll::Ready(reply) = attempts[number].reply.poll_unpin(context) {
                return Poll::Ready((attempts.remove(number), reply));
            }
        }
        Poll::Pending
    })
    .await
}

fn contains_sorted(sorted: &[ShardOrdinal], ordinal: &ShardOrdinal) -> bool {
    sorted.binary_search(ordinal).is_ok()
}

impl<P: Phase> FanOut<'_, P> {
    /// Calls a copy of each pending shard that has no call in flight. Returns how long to wait for
    /// replies, or `None` if a peer's call has been held back in case this pod answers at once.
    fn dispatch(&mut self, is_first: bool) -> Option<Duration> {
        let is_covered = |ordinal: &ShardOrdinal| {
            self.attempts.iter().any(|it| contains_sorted(&it.ordinals, ordinal))
        };
        let idle = self.pending.iter().copied().filter(|ordinal| !is_covered(ordinal));
        let mut choices: Vec<_> =
            idle.map(|ordinal| (ordinal, self.candidates(ordinal, None))).collect();
        for (ordinal, _) in choices.extract_if(.., |(_, pods)| pods.is_empty()) {
            self.fail_or_wait(ordinal);
        }
        let (now, cost_class) = (Instant::now(), self.phase.cost_class());
        let selector = &self.service.shared.replica_selector;
        let mut assigned = selector.assign(choices, self.service.context.name(), cost_class, now);
        let delays_peer = is_first
            && matches!(&assigned[..], [(first, _), _] if first == self.service.context.name())
            && self.phase.can_save_round_trip()
            && selector.average_latency(cost_class) < MAX_PEER_DELAY;
        if delays_peer {
            assigned.pop();
        }
        for (pod, ordinals) in assigned {
            let hedge_at = (pod != *self.service.context.name())
                .then(|| now + selector.hedge_delay(cost_class));
            self.start(&pod, ordinals, hedge_at, now);
        }
        let hedges = self.attempts.iter().filter_map(|attempt| attempt.hedge_at);
        let longest = match delays_peer {
            // An inline search yields once it proves slow, and the peer can then work beside it.
            true if self.service.context.pools().is_idle() => return None,
            true => MAX_PEER_DELAY,
            false => CHECK_EVERY,
        };
        Some(hedges.map(|at| at.saturating_duration_since(now)).fold(longest, Duration::min))
    }

    fn candidates(&self, ordinal: ShardOrdinal, except: Option<&PodName>) -> Pods {
        let has_failed =
            |pod: &PodName| self.copy_errors.iter().any(|it| it.0 == ordinal && it.1 == *pod);
        self.scope.candidates(self.service, ordinal, |pod| Some(pod) != except && !has_failed(pod))
    }

    fn start(
        &mut self,
        pod: &PodName,
        ordinals: Vec<ShardOrdinal>,
        hedge_at: Option<Instant>,
        now: Instant,
    ) {
        let call = self.phase.call(self.scope, &ordinals, ordinals.len() == self.pending.len());
        let reply = if pod == self.service.context.name() {
            call.handle(Arc::clone(self.service)).boxed()
        } else {
            let pod = pod.clone();
            let reply = self.service.context.call_peer(&pod, &call, MAX_CALL_TIME);
            reply
                .map(move |reply| {
                    reply.unwrap_or_else(|why| Err(ShardError::unreachable(&pod, why)))
                })
                .boxed()
        };
        let in_flight =
            self.service.shared.replica_selector.begin(pod, self.phase.cost_class(), now);
        self.attempts.push(Attempt { in_flight, ordinals, reply, hedge_at });
    }

    /// Fails a shard that has no copy left to try, unless one may start serving soon.
    fn fail_or_wait(&mut self, ordinal: ShardOrdinal) {
        let copy_errors = self.copy_errors.iter().filter(|(failed, ..)| *failed == ordinal);
        // Prefer the error of a copy that may yet serve, and then that of one that replied.
        let error = copy_errors.map(|(.., error)| error).max_by_key(|error| error.retry).cloned();
        let may_recover = match &error {
            Some(error) => error.retry == RetryPolicy::OtherCopyOrWait,
            None => self.scope.is_starting(self.service, ordinal),
        };
        let exists =
            || self.service.context.state().cluster.shard(&self.scope.shard(ordinal).key).is_some();
        if !(may_recover && self.started.elapsed() < MAX_WAIT_FOR_COPY && exists()) {
            self.fail(ordinal, error.unwrap_or_else(ShardError::no_copy));
        }
    }

    fn fail(&mut self, ordinal: ShardOrdinal, error: ShardError) {
        if let Ok(at) = self.pending.binary_search(&ordinal) {
            self.pending.remove(at);
        }
        self.failed.push((ordinal, error));
    }

    fn record_error(&mut self, ordinal: ShardOrdinal, pod: &PodName, error: ShardError) {
        match error.retry {
            RetryPolicy::Never => self.fail(ordinal, error),
            _ => self.copy_errors.push((ordinal, pod.clone(), error)),
        }
    }

    fn on_reply(&mut self, attempt: Attempt<'_, P::Answer>, reply: PodReply<P::Answer>) {
        let (now, pod) = (Instant::now(), &attempt.in_flight.pod);
        self.scope.profiler.received(&reply);
        match reply {
            Ok(reply) => {
                attempt.in_flight.record_reply(reply.queue_size, now);
                for (ordinal, error) in
                    reply.failures.iter().filter(|it| contains_sorted(&attempt.ordinals, &it.0))
                {
                    self.record_error(*ordinal, pod, error.clone());
                }
                let mut failed: Vec<_> =
                    reply.failures.iter().map(|(ordinal, _)| *ordinal).collect();
                failed.sort_unstable();
                let is_served = |it: &ShardOrdinal| {
                    contains_sorted(&attempt.ordinals, it) && !contains_sorted(&failed, it)
                };
                for ordinal in self.pending.extract_if(.., |it| is_served(it)) {
                    self.scope.shard_mut(ordinal).served_by = Some(pod.clone());
                }
                self.phase.accept(self.scope, reply.answer);
            }
            Err(error) => {
                if error.retry != RetryPolicy::Never {
                    attempt.in_flight.record_failure(now);
                }
                attempt
                    .ordinals
                    .iter()
                    .for_each(|ordinal| self.record_error(*ordinal, pod, error.clone()));
            }
        }
        // A pod merges its shards' results, so a call that includes a finished shard is now
        // useless.
        let is_obsolete = |other: &mut Attempt<_>| {
            !other.ordinals.iter().all(|it| contains_sorted(&self.pending, it))
        };
        for other in self.attempts.extract_if(.., is_obsolete) {
            if other.in_flight.started < attempt.in_flight.started {
                other.in_flight.record_failure(now);
            }
        }
    }

    /// Runs when a wait ends with no reply: drops calls to dead pods, applies `timeout`, and
    /// hedges.
    fn on_tick(&mut self) {
        let (service, now) = (self.service, Instant::now());
        self.copy_errors.retain(|(.., error)| error.retry != RetryPolicy::OtherCopyOrWait);
        let is_dead = |attempt: &Attempt<_>| !crate::is_up(service, &attempt.in_flight.pod);
        while let Some(number) = self.attempts.iter().position(is_dead) {
            let attempt = self.attempts.remove(number);
            let error = ShardError::unreachable(&attempt.in_flight.pod, "it stopped responding");
            self.on_reply(attempt, Err(error));
        }
        if self.scope.reply_deadline.is_some_and(|at| now >= at) {
            let late =
                Error::new(504, "search_timeout_exception", "no copy answered within [timeout]");
            self.failed
                .extend(self.pending.drain(..).map(|ordinal| (ordinal, late.clone().into())));
            return;
        }
        for number in 0..self.attempts.len() {
            if self.attempts[number].hedge_at.take_if(|at| *at <= now).is_some() {
                self.hedge(number, now);
            }
        }
    }

    /// Sends a slow call's shards to other copies too, if each has one and the rate limit allows.
    fn hedge(&mut self, number: usize, now: Instant) {
        let Attempt { in_flight, ordinals, .. } = &self.attempts[number];
        let others = ordinals
            .iter()
            .map(|&ordinal| (ordinal, self.candidates(ordinal, Some(&in_flight.pod))));
        let others: Vec<_> = others.collect();
        let selector = &self.service.shared.replica_selector;
        if others.iter().any(|(_, pods)| pods.is_empty()) || !selector.take_hedge_token() {
            return;
        }
        self.scope.profiler.hedges += 1;
        for (pod, ordinals) in
            selector.assign(others, self.service.context.name(), self.phase.cost_class(), now)
        {
            self.start(&pod, ordinals, None, now);
        }
    }
}
