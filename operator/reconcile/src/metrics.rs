//! Prometheus metrics of the reconcile loops, summed over all the loops in this process.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use sakuin_crds::{Condition, SearchIndex};
use sakuin_store::{Cache, Result, StoreError};
use sakuin_telemetry::{Histogram, Scrape};

const CONDITIONS: [&str; 3] = [Condition::ACCEPTED, Condition::READY, Condition::REPLICATED];
const RESULTS: [&str; 3] = ["ok", "conflict", "failed"];

static TOTALS: LazyLock<Totals> = LazyLock::new(Totals::default);

#[derive(Default)]
struct Totals {
    passes: Histogram,
    writes: [AtomicU64; RESULTS.len()],
    index_counts: [AtomicU64; INDEX_COUNTS],
}

/// The number of index counts: one for the indices that lack each condition, and then the total.
const INDEX_COUNTS: usize = CONDITIONS.len() + 1;

/// One loop's share of the totals. Its indices stop counting when it is dropped.
#[derive(Default)]
pub(crate) struct LoopMetrics([u64; INDEX_COUNTS]);

impl LoopMetrics {
    pub fn record_pass(&mut self, took: Duration, writes: &[Result<()>], all: &Cache<SearchIndex>) {
        TOTALS.passes.observe(took);
        for write in writes {
            let result = match write {
                Ok(()) => 0,
                Err(
                    StoreError::Invalid(_) | StoreError::Unavailable(_) | StoreError::Throttled,
                ) => 2,
                Err(_) => 1,
            };
            TOTALS.writes[result].fetch_add(1, Relaxed);
        }
        let indices = all.all();
        let holds = |index: &SearchIndex, kind| {
            index
                .status
                .as_ref()
                .and_then(|it| it.conditions.get(kind))
                .is_some_and(|it| it.holds())
        };
        self.publish(std::array::from_fn(|number| match CONDITIONS.get(number) {
            Some(kind) => indices.iter().filter(|index| !holds(index, kind)).count() as u64,
            None => indices.len() as u64,
        }));
    }

    fn publish(&mut self, index_counts: [u64; INDEX_COUNTS]) {
        for ((total, new), old) in TOTALS.index_counts.iter().zip(index_counts).zip(self.0) {
            total.fetch_add(new.wrapping_sub(old), Relaxed);
        }
        self.0 = index_counts;
    }
}

impl Drop for LoopMetrics {
    fn drop(&mut self) {
        self.publish([0; INDEX_COUNTS]);
    }
}

pub fn measure(scrape: &mut Scrape) {
    scrape
        .histogram("sakuin_operator_pass_duration_seconds", "The time to decide and write once.")
        .durations(&[], TOTALS.passes.read());
    let writes = scrape.counter("sakuin_operator_writes", "Writes of those decisions.");
    for (result, count) in RESULTS.into_iter().zip(&TOTALS.writes) {
        writes.count(&[("result", result)], count.load(Relaxed));
    }
    scrape
        .gauge("sakuin_operator_indices", "SearchIndex objects in the watched namespaces.")
        .count(&[], TOTALS.index_counts[CONDITIONS.len()].load(Relaxed));
    let lacking = scrape.gauge("sakuin_operator_indices_lacking", "Those that lack a condition.");
    for (condition, count) in CONDITIONS.into_iter().zip(&TOTALS.index_counts) {
        lacking.count(&[("condition", condition)], count.load(Relaxed));
    }
}
