//! Runs one phase of a search: one call to each pod, another copy if one fails or is slow.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, Instant};

use futures::FutureExt;
use futures::future::BoxFuture;
use sakuin_cluster::PodName;
use sakuin_dsl::Error;
use sakuin_transport::Handle;
use serde::Serialize;

use super::replica_selection::{Flight, Pods, Weight};
use super::scope::Scope;
use crate::SearchService;
use crate::merge::Place;
use crate::messages::{PodReply, Recourse, ShardError};

/// The longest that any phase may take.
const MAX_CALL_TIME: Duration = Duration::from_secs(15 * 60);
/// How often a waiting phase checks that its pods are still alive.
const CHECK_EVERY: Duration = Duration::from_millis(100);
/// How long a phase waits for a copy that is up but not serving, as during a promotion.
const PATIENCE: Duration = Duration::from_secs(5);
/// The longest that a peer's call is held back for this pod's own results.
const HEAD_START: Duration = Duration::from_millis(1);

pub(crate) trait Phase: Send {
    type Answer: Serialize + Send + 'static;
    type Call: Handle<Service = SearchService, Reply = PodReply<Self::Answer>>;
    const NAME: &'static str;

    fn weight(&self) -> Weight;

    /// Whether a call made after all the others have been answered can save a later round trip.
    fn gains_by_going_last(&self) -> bool {
        false
    }

    /// The call for these shards. `is_last` says that no other shard is still to be heard from.
    fn call(&self, scope: &Scope, places: &[Place], is_last: bool) -> Self::Call;

    /// Takes in an answer. No two answers cover the same shard.
    fn accept(&mut self, scope: &mut Scope, answer: Self::Answer);
}

/// Runs `phase` on the shards at `places`, and returns those for which no copy answered.
pub(crate) async fn scatter<P: Phase>(
    service: &Arc<SearchService>,
    scope: &mut Scope,
    phase: &mut P,
    places: Vec<Place>,
) -> Vec<(Place, ShardError)> {
    let started = Instant::now();
    let (attempts, refusals, failed) = Default::default();
    let mut run =
        Scatter { service, scope, phase, open: places, attempts, refusals, failed, started };
    let mut wait = run.dispatch(true);
    while !run.open.is_empty() {
        match tokio::time::timeout(wait, next_reply(&mut run.attempts)).await {
            Ok((attempt, reply)) => run.settle(attempt, reply),
            Err(_) => run.check(),
        }
        wait = run.dispatch(false);
    }
    run.scope.trace.phase(P::NAME, started.elapsed());
    run.failed
}

struct Scatter<'a, P: Phase> {
    service: &'a Arc<SearchService>,
    scope: &'a mut Scope,
    phase: &'a mut P,
    /// The shards that have neither answered nor failed, sorted.
    open: Vec<Place>,
    attempts: Vec<Attempt<'a, P::Answer>>,
    refusals: Vec<(Place, PodName, ShardError)>,
    failed: Vec<(Place, ShardError)>,
    started: Instant,
}

struct Attempt<'a, A> {
    flight: Flight<'a>,
    /// Sorted.
    places: Vec<Place>,
    reply: BoxFuture<'static, PodReply<A>>,
    /// When to ask other copies too. `None` for a local call, a hedge, and one already hedged.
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

fn has(sorted: &[Place], place: &Place) -> bool {
    sorted.binary_search(place).is_ok()
}

impl<P: Phase> Scatter<'_, P> {
    /// Calls a copy of each open shard that no call covers. Returns how long to wait for replies.
    fn dispatch(&mut self, is_first: bool) -> Duration {
        let is_covered = |place: &Place| self.attempts.iter().any(|it| has(&it.places, place));
        let idle = self.open.iter().copied().filter(|place| !is_covered(place));
        let mut choices: Vec<_> = idle.map(|place| (place, self.candidates(place, None))).collect();
        for (place, _) in choices.extract_if(.., |(_, pods)| pods.is_empty()) {
            self.give_up_or_wait(place);
        }
        let (now, weight) = (Instant::now(), self.phase.weight());
        let ranking = &self.service.shared.ranking;
        let mut assigned = ranking.assign(choices, self.service.context.name(), weight, now);
        let is_relayed = is_first
            && matches!(&assigned[..], [(first, _), _] if first == self.service.context.name())
            && self.phase.gains_by_going_last()
            && ranking.usual(weight) < HEAD_START;
        if is_relayed {
            assigned.pop();
        }
        for (pod, places) in assigned {
            let hedge_at =
                (pod != *self.service.context.name()).then(|| now + ranking.hedge_after(weight));
            self.start(&pod, places, hedge_at, now);
        }
        let hedges = self.attempts.iter().filter_map(|attempt| attempt.hedge_at);
        let longest = if is_relayed { HEAD_START } else { CHECK_EVERY };
        hedges.map(|at| at.saturating_duration_since(now)).fold(longest, Duration::min)
    }

    fn candidates(&self, place: Place, except: Option<&PodName>) -> Pods {
        let has_refused =
            |pod: &PodName| self.refusals.iter().any(|it| it.0 == place && it.1 == *pod);
        self.scope.candidates(self.service, place, |pod| Some(pod) != except && !has_refused(pod))
    }

    fn start(
        &mut self,
        pod: &PodName,
        places: Vec<Place>,
        hedge_at: Option<Instant>,
        now: Instant,
    ) {
        let call = self.phase.call(self.scope, &places, places.len() == self.open.len());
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
        let flight = self.service.shared.ranking.begin(pod, self.phase.weight(), now);
        self.attempts.push(Attempt { flight, places, reply, hedge_at });
    }

    /// For a shard with no copy left to ask.
    fn give_up_or_wait(&mut self, place: Place) {
        let refusals = self.refusals.iter().filter(|(refused, ..)| *refused == place);
        // A copy that may yet serve says the most, and one that answered more than one that did not.
        let error = refusals.map(|(.., error)| error).max_by_key(|error| error.recourse).cloned();
        let may_recover = match &error {
            Some(error) => error.recourse == Recourse::Wait,
            None => self.scope.is_starting(self.service, place),
        };
        let exists =
            || self.service.context.state().cluster.shard(&self.scope.shard(place).key).is_some();
        if !(may_recover && self.started.elapsed() < PATIENCE && exists()) {
            self.fail(place, error.unwrap_or_else(ShardError::no_copy));
        }
    }

    fn fail(&mut self, place: Place, error: ShardError) {
        self.open.retain(|open| *open != place);
        self.failed.push((place, error));
    }

    fn refuse(&mut self, place: Place, pod: &PodName, error: ShardError) {
        match error.recourse {
            Recourse::None => self.fail(place, error),
            _ => self.refusals.push((place, pod.clone(), error)),
        }
    }

    fn settle(&mut self, attempt: Attempt<'_, P::Answer>, reply: PodReply<P::Answer>) {
        let (now, pod) = (Instant::now(), &attempt.flight.pod);
        self.scope.trace.received(&reply);
        match reply {
            Ok(reply) => {
                attempt.flight.answered(reply.queue, now);
                for (place, error) in reply.failures.iter().filter(|it| has(&attempt.places, &it.0))
                {
                    self.refuse(*place, pod, error.clone());
                }
                for place in &attempt.places {
                    if reply.failures.iter().all(|(failed, _)| failed != place) {
                        self.scope.shard_mut(*place).served_by = Some(pod.clone());
                        self.open.retain(|open| open != place);
                    }
                }
                self.phase.accept(self.scope, reply.answer);
            }
            Err(error) => {
                if error.recourse != Recourse::None {
                    attempt.flight.lost(now);
                }
                attempt.places.iter().for_each(|place| self.refuse(*place, pod, error.clone()));
            }
        }
        // A pod merges its shards, so a call that overlaps a settled shard is of no use any more.
        let is_void = |other: &mut Attempt<_>| !other.places.iter().all(|it| has(&self.open, it));
        for other in self.attempts.extract_if(.., is_void) {
            if other.flight.started < attempt.flight.started {
                other.flight.lost(now);
            }
        }
    }

    /// Runs when a wait ends with no reply.
    fn check(&mut self) {
        let (service, now) = (self.service, Instant::now());
        self.refusals.retain(|(.., error)| error.recourse != Recourse::Wait);
        let is_dead = |attempt: &Attempt<_>| !crate::is_up(service, &attempt.flight.pod);
        while let Some(number) = self.attempts.iter().position(is_dead) {
            let attempt = self.attempts.remove(number);
            let error = ShardError::unreachable(&attempt.flight.pod, "it has gone silent");
            self.settle(attempt, Err(error));
        }
        if self.scope.gives_up_at.is_some_and(|at| now >= at) {
            let late =
                Error::new(504, "search_timeout_exception", "no copy answered within [timeout]");
            self.failed.extend(self.open.drain(..).map(|place| (place, late.clone().into())));
            return;
        }
        for number in 0..self.attempts.len() {
            if self.attempts[number].hedge_at.take_if(|at| *at <= now).is_some() {
                self.hedge(number, now);
            }
        }
    }

    /// Asks other copies for all that a slow call covers, if there are any and the budget allows.
    fn hedge(&mut self, number: usize, now: Instant) {
        let Attempt { flight, places, .. } = &self.attempts[number];
        let others = places.iter().map(|&place| (place, self.candidates(place, Some(&flight.pod))));
        let others: Vec<_> = others.collect();
        let ranking = &self.service.shared.ranking;
        if others.iter().any(|(_, pods)| pods.is_empty()) || !ranking.take_hedge() {
            return;
        }
        self.scope.trace.hedges += 1;
        for (pod, places) in
            ranking.assign(others, self.service.context.name(), self.phase.weight(), now)
        {
            self.start(&pod, places, None, now);
        }
    }
}
