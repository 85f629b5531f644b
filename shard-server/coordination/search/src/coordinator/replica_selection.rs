//! What this node has measured of each pod, and so which copies to ask and when to ask twice.

use std::time::{Duration, Instant};

use foldhash::HashMap;
use parking_lot::Mutex;
use sakuin_cluster::PodName;
use smallvec::SmallVec;

use crate::merge::Place;

/// A pod that has not been asked for so long gets the benefit of the doubt.
const STALE_AFTER: Duration = Duration::from_secs(1);
/// The weight of one measurement in a moving average.
const SMOOTHING: f64 = 0.1;
/// One measurement counts as no more than so many times the usual, since queries differ too.
const OUTLIER: f64 = 4.0;
/// Pods within twice the least cost, plus these seconds, are as good as the best.
const ALIKE_WITHIN: f64 = 0.000_5;
const EARLIEST_HEDGE: Duration = Duration::from_millis(10);
/// Each call to a peer earns this much of a hedge, and so many can be saved up.
const HEDGES_PER_CALL: f64 = 0.1;
const MAX_SAVED_HEDGES: f64 = 20.0;

pub(crate) type Pods = SmallVec<[PodName; 3]>;

/// Calls are compared only with others of their kind.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Weight {
    Light,
    Heavy,
}

pub(crate) struct Ranking(Mutex<Measurements>);

struct Measurements {
    /// The seconds that a call of each weight takes, over all pods.
    usual: [f64; 2],
    pods: HashMap<PodName, Record>,
    hedges: f64,
}

struct Record {
    /// Its latency as a multiple of the usual, which keeps its meaning when the workload changes.
    slowness: f64,
    /// Our calls that it has not answered.
    in_flight: usize,
    /// The searches that it had running or waiting when it last answered.
    queue: usize,
    measured_at: Instant,
    asked_at: Instant,
}

impl Default for Ranking {
    fn default() -> Self {
        let usual = [0.001, 0.02];
        Self(Mutex::new(Measurements { usual, pods: HashMap::default(), hedges: MAX_SAVED_HEDGES }))
    }
}

impl Ranking {
    /// Gives each shard to one of its pods. Slow and busy pods are passed over. Of the rest `local`
    /// comes first and then whichever takes the most shards, since each further pod costs a call.
    pub(super) fn assign(
        &self,
        mut shards: Vec<(Place, Pods)>,
        local: &PodName,
        weight: Weight,
        now: Instant,
    ) -> Vec<(PodName, Vec<Place>)> {
        let measurements = self.0.lock();
        let cost = |pod: &PodName| measurements.cost(pod, weight, now);
        for (_, pods) in shards.iter_mut().filter(|(_, pods)| pods.len() > 1) {
            let least = pods.iter().map(cost).fold(f64::INFINITY, f64::min);
            pods.retain(|pod| cost(pod) <= 2.0 * least + ALIKE_WITHIN);
        }
        drop(measurements);

        let mut assigned = Vec::new();
        while let Some(pod) = next_pod(&shards, local) {
            let taken = shards.extract_if(.., |(_, pods)| pods.contains(&pod));
            let places = taken.map(|(place, _)| place).collect();
            assigned.push((pod, places));
        }
        assigned
    }

    /// Counts a call as in flight until the result is dropped.
    pub(super) fn begin(&self, pod: &PodName, weight: Weight, now: Instant) -> Flight<'_> {
        let mut measurements = self.0.lock();
        let fresh =
            Record { slowness: 1.0, in_flight: 0, queue: 0, measured_at: now, asked_at: now };
        let record = measurements.pods.entry(pod.clone()).or_insert(fresh);
        record.in_flight += 1;
        record.asked_at = now;
        measurements.hedges = (measurements.hedges + HEDGES_PER_CALL).min(MAX_SAVED_HEDGES);
        Flight { ranking: self, pod: pod.clone(), weight, started: now }
    }

    pub(super) fn usual(&self, weight: Weight) -> Duration {
        Duration::from_secs_f64(self.0.lock().usual[weight as usize])
    }

    /// How long a call may take before another copy is asked too.
    pub(super) fn hedge_after(&self, weight: Weight) -> Duration {
        self.usual(weight).mul_f64(OUTLIER).max(EARLIEST_HEDGE)
    }

    /// Spends one hedge, if the budget has one.
    pub(super) fn take_hedge(&self) -> bool {
        let hedges = &mut self.0.lock().hedges;
        let has_one = *hedges >= 1.0;
        *hedges -= f64::from(u8::from(has_one));
        has_one
    }
}

impl Measurements {
    /// The seconds that a call is expected to take.
    fn cost(&self, pod: &PodName, weight: Weight, now: Instant) -> f64 {
        let Some(record) = self.pods.get(pod) else { return 0.0 };
        if record.in_flight == 0 && now.saturating_duration_since(record.asked_at) > STALE_AFTER {
            return 0.0;
        }
        let ahead = record.in_flight.max(record.queue);
        self.usual[weight as usize] * record.slowness * (1 + ahead) as f64
    }
}

fn next_pod(shards: &[(Place, Pods)], local: &PodName) -> Option<PodName> {
    if shards.iter().any(|(_, pods)| pods.contains(local)) {
        return Some(local.clone());
    }
    let mut counts = HashMap::<&PodName, usize>::default();
    for pod in shards.iter().flat_map(|(_, pods)| pods) {
        *counts.entry(pod).or_default() += 1;
    }
    counts
        .into_iter()
        .max_by_key(|(_, count)| (*count, fastrand::u32(..)))
        .map(|(pod, _)| pod.clone())
}

/// A call in flight.
pub(super) struct Flight<'a> {
    ranking: &'a Ranking,
    pub(super) pod: PodName,
    weight: Weight,
    pub(super) started: Instant,
}

impl Flight<'_> {
    pub(super) fn answered(&self, queue: usize, now: Instant) {
        self.update(now, |record, usual, seconds| {
            let slowness = (seconds / *usual).min(OUTLIER);
            let age =
                now.saturating_duration_since(record.measured_at).div_duration_f64(STALE_AFTER);
            record.slowness += (slowness - record.slowness) * age.clamp(SMOOTHING, 1.0);
            record.queue = queue;
            *usual *= 1.0 + (slowness - 1.0) * SMOOTHING;
        });
    }

    /// The call failed, or a later one overtook it. That counts in full, and at once.
    pub(super) fn lost(&self, now: Instant) {
        self.update(now, |record, usual, seconds| {
            record.slowness = record.slowness.max(seconds / *usual).max(OUTLIER);
        });
    }

    fn update(&self, now: Instant, change: impl FnOnce(&mut Record, &mut f64, f64)) {
        let seconds = now.saturating_duration_since(self.started).as_secs_f64().max(1e-6);
        let Measurements { usual, pods, .. } = &mut *self.ranking.0.lock();
        if let Some(record) = pods.get_mut(&self.pod) {
            change(record, &mut usual[self.weight as usize], seconds);
            record.measured_at = now;
        }
    }
}

impl Drop for Flight<'_> {
    fn drop(&mut self) {
        if let Some(record) = self.ranking.0.lock().pods.get_mut(&self.pod) {
            record.in_flight -= 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: Duration = Duration::from_millis(1);

    /// The pods chosen for shards that lie on these pods, each named by a letter. This pod is `a`.
    fn chosen(ranking: &Ranking, shards: &[&str], now: Instant) -> String {
        let pods = |names: &&str| names.split(' ').map(PodName::from).collect();
        let shards = (0..).zip(shards.iter().map(pods)).collect();
        let assigned = ranking.assign(shards, &"a".into(), Weight::Light, now);
        assigned.iter().map(|(pod, places)| format!("{pod}{}", places.len())).collect()
    }

    fn measure(ranking: &Ranking, latencies: &[(&str, u32)], now: Instant) {
        for (pod, millis) in latencies.iter().cycle().take(100) {
            ranking.begin(&(*pod).into(), Weight::Light, now).answered(0, now + MS * *millis);
        }
    }

    #[test]
    fn pods_that_are_alike_are_asked_as_few_as_possible_and_in_turn() {
        let (ranking, now) = (Ranking::default(), Instant::now());
        measure(&ranking, &[("a", 2), ("b", 2), ("c", 2), ("d", 2)], now);
        assert_eq!(chosen(&ranking, &["a b", "c a", "b c", "c d"], now), "a2c2");

        fastrand::seed(1);
        let turns: String = (0..300).map(|_| chosen(&ranking, &["b c d"], now)).collect();
        assert!(['b', 'c', 'd'].iter().all(|pod| turns.matches(*pod).count() > 60), "{turns}");
    }

    #[test]
    fn a_slow_pod_is_passed_over_and_later_tried_again() {
        let (ranking, now) = (Ranking::default(), Instant::now());
        measure(&ranking, &[("a", 20), ("b", 2)], now);
        assert_eq!(chosen(&ranking, &["a b"], now), "b1");
        assert_eq!(chosen(&ranking, &["a b"], now + STALE_AFTER * 2), "a1");
    }

    #[test]
    fn a_busy_pod_is_passed_over() {
        let (ranking, now) = (Ranking::default(), Instant::now());
        measure(&ranking, &[("a", 2), ("b", 2)], now);
        let flights = [(); 3].map(|()| ranking.begin(&"a".into(), Weight::Light, now));
        assert_eq!(chosen(&ranking, &["a b"], now), "b1");
        drop(flights);
        assert_eq!(chosen(&ranking, &["a b"], now), "a1");
        ranking.begin(&"a".into(), Weight::Light, now).answered(5, now + MS * 2);
        assert_eq!(chosen(&ranking, &["a b"], now), "b1");
    }

    #[test]
    fn hedges_are_a_tenth_of_calls_at_most() {
        let (ranking, now) = (Ranking::default(), Instant::now());
        let hedge = |_: &u32| {
            drop(ranking.begin(&"b".into(), Weight::Light, now));
            ranking.take_hedge()
        };
        assert!((100..=120).contains(&(0..1000).filter(hedge).count()));
    }
}
