//! Measures the CPU time of the threads that run one job, from another thread.
//!
//! Wall-clock time would mislead: on a busy or throttled machine, light work takes long too.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use sakuin_stats::cpu_millis;
use smallvec::SmallVec;

thread_local! {
    static CLOCK: Arc<Clock> = Arc::new(Clock {
        stat: std::fs::canonicalize("/proc/thread-self/stat").ok(),
        created: Instant::now(),
    });
}

struct Clock {
    stat: Option<PathBuf>,
    created: Instant,
}

impl Clock {
    /// The thread's CPU time, or wall-clock time where `/proc` does not provide it.
    fn read(&self) -> Duration {
        let used = self.stat.as_deref().and_then(cpu_millis);
        used.map_or_else(|| self.created.elapsed(), Duration::from_millis)
    }
}

/// A thread that is running the job, and its last reading.
type Metered = (Arc<Clock>, Option<Duration>);

/// The CPU time of one job's threads. It reads no clock until it is sampled.
#[derive(Default)]
pub(super) struct CpuMeter(Mutex<SmallVec<[Metered; 2]>>);

impl CpuMeter {
    pub(super) fn during<T>(&self, work: impl FnOnce() -> T) -> T {
        let own = CLOCK.with(Arc::clone);
        self.0.lock().push((Arc::clone(&own), None));
        let output = work();
        self.0.lock().retain(|(clock, _)| !Arc::ptr_eq(clock, &own));
        output
    }

    /// The CPU time used since the last sample.
    pub(super) fn sample(&self) -> Duration {
        let since = |(clock, last): &mut Metered| {
            let now = clock.read();
            last.replace(now).map_or(Duration::ZERO, |last| now.saturating_sub(last))
        };
        self.0.lock().iter_mut().map(since).sum()
    }
}
