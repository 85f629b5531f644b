//! Adaptive replica selection: picks a copy of each shard by its pod's measured latency and queue
//! size. Also sets the delay and the rate limit of hedged requests, which `fan_out` sends.

use std::time::{Duration, Instant};

use foldhash::HashMap;
use parking_lot::Mutex;
use sakuin_cluster::PodName;
use smallvec::SmallVec;

use crate::merge::ShardOrdinal;

/// A pod that has not been called for this long is assumed to be fast, so that it is tried again.
const STALE_AFTER: Duration = Duration::from_secs(1);
/// The weight of one measurement in a moving average.
const SMOOTHING: f64 = 0.1;
/// A measurement is capped at this multiple of the average latency, since queries differ in cost.
const OUTLIER_FACTOR: f64 = 4.0;
/// A pod whose cost is within twice the lowest, plus this many seconds, ties with the best.
const COST_TOLERANCE: f64 = 0.000_5;
const MIN_HEDGE_DELAY: Duration = Duration::from_millis(10);
/// A token bucket limits hedged requests: each call adds this many tokens, and a hedge costs one.
const HEDGE_TOKENS_PER_CALL: f64 = 0.1;
const MAX_HEDGE_TOKENS: f64 = 20.0;

pub(crate) type Pods = SmallVec<[PodName; 3]>;

/// How expensive a call is expected to be. Each class has its own average latency.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum CostClass {
    Light,
    Heavy,
}

pub(crate) struct ReplicaSelector(Mutex<Measurements>);

struct Measurements {
    /// The moving average of each cost class's latency over all pods, in seconds.
    average_latency: [f64; 2],
    pods: HashMap<PodName, PodStats>,
    hedge_tokens: f64,
}

struct PodStats {
    /// Its latency as a multiple of the average, which stays meaningful when the workload changes.
    relative_latency: f64,
    /// Our calls that it has not answered.
    in_flight: usize,
    /// The searches that it had running or waiting when it last answered.
    queue_size: usize,
    measured_at: Instant,
    called_at: Instant,
}

impl Default for ReplicaSelector {
    fn default() -> Self {
        let average_latency = [0.001, 0.02];
        Self(Mutex::new(Measurements {
            average_latency,
            pods: HashMap::default(),
            hedge_tokens: MAX_HEDGE_TOKENS,
        }))
    }
}

impl ReplicaSelector {
    /// Assigns each shard to one of its pods, skipping slow and busy ones. It prefers `local`, and
    /// then the pod that can take the most shards, since each further pod costs a call.
    pub(super) fn assign(
        &self,
        mut shards: Vec<(ShardOrdinal, Pods)>,
        local: &PodName,
        cost_class: CostClass,
        now: Instant,
    ) -> Vec<(PodName, Vec<ShardOrdinal>)> {
        let measurements = self.0.lock();
        let cost = |pod: &PodName| measurements.cost(pod, cost_class, now);
        for (_, pods) in shards.iter_mut().filter(|(_, pods)| pods.len() > 1) {
            let least = pods.iter().map(cost).fold(f64::INFINITY, f64::min);
            pods.retain(|pod| cost(pod) <= 2.0 * least + COST_TOLERANCE);
        }
        drop(measurements);

        let mut assigned = Vec::new();
        while let Some(pod) = next_pod(&shards, local) {
            let taken = shards.extract_if(.., |(_, pods)| pods.contains(&pod));
            let ordinals = taken.map(|(ordinal, _)| ordinal).collect();
            assigned.push((pod, ordinals));
        }
        assigned
    }

    /// Counts a call as in flight until the result is dropped.
    pub(super) fn begin(
        &self,
        pod: &PodName,
        cost_class: CostClass,
        now: Instant,
    ) -> InFlightCall<'_> {
        let mut measurements = self.0.lock();
        let fresh = PodStats {
            relative_latency: 1.0,
            in_flight: 0,
            queue_size: 0,
            measured_at: now,
            called_at: now,
        };
        let stats = measurements.pods.entry(pod.clone()).or_insert(fresh);
        stats.in_flight += 1;
        stats.called_at = now;
        measurements.hedge_tokens =
            (measurements.hedge_tokens + HEDGE_TOKENS_PER_CALL).min(MAX_HEDGE_TOKENS);
        InFlightCall { selector: self, pod: pod.clone(), cost_class, started: now }
    }

    pub(super) fn average_latency(&self, cost_class: CostClass) -> Duration {
        Duration::from_secs_f64(self.0.lock().average_latency[cost_class as usize])
    }

    /// How long a call may take before it is hedged, that is, also sent to another copy.
    pub(super) fn hedge_delay(&self, cost_class: CostClass) -> Duration {
        self.average_latency(cost_class).mul_f64(OUTLIER_FACTOR).max(MIN_HEDGE_DELAY)
    }

    /// Takes a token for one hedged request, if the bucket has one.
    pub(super) fn take_hedge_token(&self) -> bool {
        let hedge_tokens = &mut self.0.lock().hedge_tokens;
        let has_one = *hedge_tokens >= 1.0;
        *hedge_tokens -= f64::from(u8::from(has_one));
        has_one
    }
}

impl Measurements {
    /// The seconds that a call is expected to take.
    fn cost(&self, pod: &PodName, cost_class: CostClass, now: Instant) -> f64 {
        let Some(stats) = self.pods.get(pod) else { return 0.0 };
        if stats.in_flight == 0 && now.saturating_duration_since(stats.called_at) > STALE_AFTER {
            return 0.0;
        }
        let ahead = stats.in_flight.max(stats.queue_size);
        self.average_latency[cost_class as usize] * stats.relative_latency * (1 + ahead) as f64
    }
}

fn next_pod(shards: &[(ShardOrdinal, Pods)], local: &PodName) -> Option<PodName> {
    if shards.iter().any(|(_, pods)| pods.contains(local)) {
        return Some(local.clone());
    }
    let mut counts = HashMap::<&PodName, usize>::default();
    for pod in shards.iter().flat_map(|(_, pods)| pods) {
        *counts.entry(pod).or_default() += 1;
    }
    counts
        .into_iter()
        .max_by_key(|(_, count)| (*count, rand::random::<u32>()))
        .map(|(pod, _)| pod.clone())
}

/// Counts toward its pod's load until it is dropped, and records the call's latency.
pub(super) struct InFlightCall<'a> {
    selector: &'a ReplicaSelector,
    pub(super) pod: PodName,
    cost_class: CostClass,
    pub(super) started: Instant,
}

impl InFlightCall<'_> {
    pub(super) fn record_reply(&self, queue_size: usize, now: Instant) {
        self.update(now, |stats, average_latency, seconds| {
            let relative_latency = (seconds / *average_latency).min(OUTLIER_FACTOR);
            let age =
                now.saturating_duration_since(stats.measured_at).div_duration_f64(STALE_AFTER);
            stats.relative_latency +=
                (relative_latency - stats.relative_latency) * age.clamp(SMOOTHING, 1.0);
            stats.queue_size = queue_size;
            *average_latency *= 1.0 + (relative_latency - 1.0) * SMOOTHING;
        });
    }

    /// The call failed, or a later call replied first. The penalty applies at once, without
    /// smoothing.
    pub(super) fn record_failure(&self, now: Instant) {
        self.update(now, |stats, average_latency, seconds| {
            stats.relative_latency =
                stats.relative_latency.max(seconds / *average_latency).max(OUTLIER_FACTOR);
        });
    }

    fn update(&self, now: Instant, change: impl FnOnce(&mut PodStats, &mut f64, f64)) {
        let seconds = now.saturating_duration_since(self.started).as_secs_f64().max(1e-6);
        let Measurements { average_latency, pods, .. } = &mut *self.selector.0.lock();
        if let Some(stats) = pods.get_mut(&self.pod) {
            change(stats, &mut average_latency[self.cost_class as usize], seconds);
            stats.measured_at = now;
        }
    }
}

impl Drop for InFlightCall<'_> {
    fn drop(&mut self) {
        if let Some(stats) = self.selector.0.lock().pods.get_mut(&self.pod) {
            stats.in_flight -= 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: Duration = Duration::from_millis(1);

    /// The pods chosen for shards that lie on these pods, each named by a letter. This pod is `a`.
    fn chosen(selector: &ReplicaSelector, shards: &[&str], now: Instant) -> String {
        let pods = |names: &&str| names.split(' ').map(PodName::from).collect();
        let shards = (0..).zip(shards.iter().map(pods)).collect();
        let assigned = selector.assign(shards, &"a".into(), CostClass::Light, now);
        assigned.iter().map(|(pod, ordinals)| format!("{pod}{}", ordinals.len())).collect()
    }

    fn measure(selector: &ReplicaSelector, latencies: &[(&str, u32)], now: Instant) {
        for (pod, millis) in latencies.iter().cycle().take(100) {
            selector
                .begin(&(*pod).into(), CostClass::Light, now)
                .record_reply(0, now + MS * *millis);
        }
    }

    #[test]
    fn among_equal_pods_the_fewest_are_chosen_and_ties_break_at_random() {
        let (selector, now) = (ReplicaSelector::default(), Instant::now());
        measure(&selector, &[("a", 2), ("b", 2), ("c", 2), ("d", 2)], now);
        assert_eq!(chosen(&selector, &["a b", "c a", "b c", "c d"], now), "a2c2");

        let turns: String = (0..3000).map(|_| chosen(&selector, &["b c d"], now)).collect();
        assert!(['b', 'c', 'd'].iter().all(|pod| turns.matches(*pod).count() > 800), "{turns}");
    }

    #[test]
    fn a_slow_pod_is_skipped_and_later_tried_again() {
        let (selector, now) = (ReplicaSelector::default(), Instant::now());
        measure(&selector, &[("a", 20), ("b", 2)], now);
        assert_eq!(chosen(&selector, &["a b"], now), "b1");
        assert_eq!(chosen(&selector, &["a b"], now + STALE_AFTER * 2), "a1");
    }

    #[test]
    fn a_busy_pod_is_skipped() {
        let (selector, now) = (ReplicaSelector::default(), Instant::now());
        measure(&selector, &[("a", 2), ("b", 2)], now);
        let calls = [(); 3].map(|()| selector.begin(&"a".into(), CostClass::Light, now));
        assert_eq!(chosen(&selector, &["a b"], now), "b1");
        drop(calls);
        assert_eq!(chosen(&selector, &["a b"], now), "a1");
        selector.begin(&"a".into(), CostClass::Light, now).record_reply(5, now + MS * 2);
        assert_eq!(chosen(&selector, &["a b"], now), "b1");
    }

    #[test]
    fn hedges_are_a_tenth_of_calls_at_most() {
        let (selector, now) = (ReplicaSelector::default(), Instant::now());
        let hedge = |_: &u32| {
            drop(selector.begin(&"b".into(), CostClass::Light, now));
            selector.take_hedge_token()
        };
        assert!((100..=120).contains(&(0..1000).filter(hedge).count()));
    }
}
