//! Spreads a pod's share of a search over threads, and keeps heavy searches out of light ones' way.
//!
//! A brief search starts on the tokio worker that has it. Any other starts as one job for all its
//! shards. If it lasts, idle cores join in.
//! If it lasts while other searches wait for a thread, it starts over in the heavy pool.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use sakuin_context::pool_error;
use sakuin_dsl::{Error, Result};
use sakuin_pools::{Pool, Pools};

use super::cpu_meter::Meter;

/// A worker starts no step after so long, and gives one up after as long again.
const INLINE_FOR: Duration = Duration::from_millis(1);
const HELP_AFTER: Duration = Duration::from_millis(2);
/// CPU time, while others wait.
const HEAVY_AFTER: Duration = Duration::from_millis(30);
const CHECK_EVERY: Duration = Duration::from_millis(20);
/// With both of these passed, new searches are refused.
const MAX_BACKLOG: usize = 64;
const MAX_DELAY: Duration = Duration::from_secs(2);
/// A coordinator refuses sooner, since a pod's refusal wastes what the others do for that search.
const MAX_DELAY_TO_START: Duration = Duration::from_millis(500);

pub(crate) fn admit_search(pools: &Pools) -> Result<()> {
    pools.search.refuse_backlog(MAX_BACKLOG, MAX_DELAY_TO_START).map_err(pool_error)
}

/// A fetch needs no admission, since most of its search is done.
pub(super) fn admit_query(pools: &Pools) -> Result<()> {
    pools.search.refuse_backlog(MAX_BACKLOG, MAX_DELAY).map_err(pool_error)
}

/// Work in steps that any threads may take, in any order.
pub(super) trait Work: Send + Sync + 'static {
    type Output: Send + 'static;

    /// At least one.
    fn steps(&self) -> usize;

    /// A step may be given up at `until`, and is then taken again.
    fn step(&self, number: usize, until: Option<Instant>) -> Step<Self::Output>;

    /// Makes the steps that are running end soon.
    fn cancel(&self);
}

pub(super) enum Step<T> {
    GivenUp,
    Done,
    /// This was the last step to end.
    Last(T),
}

/// What is known beforehand of the work's size.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Size {
    /// It can be stopped at any moment, so it may start on a tokio worker.
    Brief,
    Small,
    /// Worth several threads from the start.
    Large,
}

/// Does the work that `make` gives. Dropping the future cancels it.
pub(super) async fn run<W: Work>(
    pools: &Pools,
    size: Size,
    make: impl Fn() -> W,
) -> Result<W::Output> {
    let (work, mut done) = (make(), 0);
    if size == Size::Brief
        && let Some(turn) = pools.inline.enter()
    {
        let started = Instant::now();
        while started.elapsed() < INLINE_FOR {
            match work.step(done, Some(started + 2 * INLINE_FOR)) {
                Step::Last(output) => return Ok(output),
                Step::Done => done += 1,
                Step::GivenUp => {
                    turn.overran();
                    break;
                }
            }
        }
    }
    let cores = pools.heavy_search.max_threads();
    let waiting = || pools.search.depth() > pools.search.max_threads();
    if let Some(output) = run_in(&pools.search, cores, size, (work, done), &waiting).await? {
        return Ok(output);
    }
    pools.heavy_search.refuse_backlog(MAX_BACKLOG, MAX_DELAY).map_err(pool_error)?;
    let output = run_in(&pools.heavy_search, cores, Size::Large, (make(), 0), &|| false).await?;
    output.ok_or_else(|| Error::internal("a search ended with no result"))
}

struct Shared<W> {
    work: W,
    next: AtomicUsize,
    meter: Meter,
}

impl<W: Work> Shared<W> {
    fn take_steps(&self) -> Option<W::Output> {
        let numbers = std::iter::repeat_with(|| self.next.fetch_add(1, Relaxed));
        numbers.take_while(|&number| number < self.work.steps()).find_map(|number| {
            match self.work.step(number, None) {
                Step::Last(output) => Some(output),
                Step::Done | Step::GivenUp => None,
            }
        })
    }
}

struct CancelOnDrop<W: Work>(Arc<Shared<W>>);

impl<W: Work> Drop for CancelOnDrop<W> {
    fn drop(&mut self) {
        self.0.next.store(self.0.work.steps(), Relaxed);
        self.0.work.cancel();
    }
}

/// `None` if the work proved heavy while `others_wait`, and was cancelled.
async fn run_in<W: Work>(
    pool: &Pool,
    cores: usize,
    size: Size,
    (work, done): (W, usize),
    others_wait: &(dyn Fn() -> bool + Sync),
) -> Result<Option<W::Output>> {
    let guard = CancelOnDrop(Arc::new(Shared {
        work,
        next: AtomicUsize::new(done),
        meter: Meter::default(),
    }));
    let shared = &guard.0;
    let worker = || {
        let shared = Arc::clone(shared);
        pool.try_run(move || shared.meter.during(|| shared.take_steps()))
    };
    let helpers = || {
        let untaken = shared.work.steps().saturating_sub(shared.next.load(Relaxed).max(1));
        (0..untaken.min(cores.saturating_sub(pool.depth()))).map(|_| worker())
    };
    let mut workers = FuturesUnordered::from_iter([worker()]);
    let (mut wait, mut used) = (HELP_AFTER, Duration::ZERO);
    if size == Size::Large {
        workers.extend(helpers());
        wait = CHECK_EVERY;
    }
    loop {
        match tokio::time::timeout(wait, workers.next()).await {
            Ok(Some(Ok(None))) => continue,
            Ok(Some(outcome)) => return outcome.map_err(pool_error),
            Ok(None) => return Ok(None),
            Err(_) => wait = CHECK_EVERY,
        }
        if others_wait() {
            used += shared.meter.sample();
            if used >= HEAVY_AFTER {
                return Ok(None);
            }
        }
        workers.extend(helpers());
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicBool;

    use super::*;

    /// If heavy, it ends only when cancelled. `running` counts the steps under way.
    struct Job {
        is_heavy: bool,
        cancelled: AtomicBool,
        running: Arc<AtomicUsize>,
    }

    impl Work for Job {
        type Output = ();

        fn steps(&self) -> usize {
            1
        }

        fn step(&self, _: usize, until: Option<Instant>) -> Step<()> {
            if self.is_heavy && until.is_some() {
                return Step::GivenUp;
            }
            self.running.fetch_add(1, Relaxed);
            while self.is_heavy && !self.cancelled.load(Relaxed) {
                std::hint::spin_loop();
            }
            self.running.fetch_sub(1, Relaxed);
            Step::Last(())
        }

        fn cancel(&self) {
            self.cancelled.store(true, Relaxed);
        }
    }

    #[tokio::test]
    async fn endless_searches_let_a_light_one_through_and_stop_when_dropped() {
        let (pools, running) = (Pools::new(2), Arc::new(AtomicUsize::new(0)));
        let job = |is_heavy| Job { is_heavy, cancelled: false.into(), running: running.clone() };
        let heavy =
            (0..2 * pools.search.max_threads()).map(|_| run(&pools, Size::Brief, || job(true)));
        let test = async {
            tokio::select! {
                biased;
                _ = futures::future::join_all(heavy) => panic!("an endless search ended"),
                light = run(&pools, Size::Small, || job(false)) => light.unwrap(),
            }
            while running.load(Relaxed) > 0 {
                tokio::time::sleep(Duration::from_millis(1)).await;
            }
        };
        tokio::time::timeout(Duration::from_secs(60), test).await.unwrap();
    }
}
