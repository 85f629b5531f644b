//! Schedules a data node's search work on threads, with admission control, so that heavy searches
//! do not delay light ones.
//!
//! A search that is eligible starts inline, on the tokio worker that received it. Any other starts
//! as one job for all its shards in the `search` pool, and idle threads join it if it runs long. If
//! it runs long while other searches wait for a thread, it restarts in the `heavy_search` pool.

use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Poll;
use std::time::{Duration, Instant};

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use sakuin_context::pool_error;
use sakuin_dsl::{Error, Result};
use sakuin_pools::{Pool, Pools};
use tokio::sync::Notify;

use super::cpu_meter::CpuMeter;

/// Inline work starts no step after this long, and interrupts a running step after twice as long.
const INLINE_FOR: Duration = Duration::from_millis(1);
/// With this much expected to be left, a peer's working beside it is worth a second round trip.
const YIELD_FROM: Duration = Duration::from_micros(150);
/// With this much, idle threads are worth the hand-off to them.
const SHARE_FROM: Duration = Duration::from_micros(500);
const ADD_THREADS_AFTER: Duration = Duration::from_millis(2);
/// A job counts as heavy once it has used this much CPU time while others wait for a thread.
const HEAVY_AFTER: Duration = Duration::from_millis(30);
const CHECK_EVERY: Duration = Duration::from_millis(20);
/// New searches are rejected while the queue exceeds both this length and `MAX_DELAY` of work.
const MAX_BACKLOG: usize = 64;
const MAX_DELAY: Duration = Duration::from_secs(2);
/// A coordinator rejects sooner, since a data node's rejection wastes the other nodes' work.
const MAX_DELAY_TO_START: Duration = Duration::from_millis(500);

pub(crate) fn admit_search(pools: &Pools) -> Result<()> {
    pools.search.refuse_backlog(MAX_BACKLOG, MAX_DELAY_TO_START).map_err(pool_error)
}

/// Admits a query phase. A fetch phase is always admitted, since most of its search is done.
pub(super) fn admit_query(pools: &Pools) -> Result<()> {
    pools.search.refuse_backlog(MAX_BACKLOG, MAX_DELAY).map_err(pool_error)
}

/// A job made of steps, such as one for each shard, that any threads may run in any order.
pub(super) trait ParallelJob: Send + Sync + 'static {
    type Output: Send + 'static;

    /// At least one.
    fn steps(&self) -> usize;

    /// Runs one step. It may be interrupted at `until`, and is then run again from its start.
    fn step(&self, number: usize, until: Option<Instant>) -> Step<Self::Output>;

    /// Makes the steps that are running end soon.
    fn cancel(&self);
}

pub(super) enum Step<T> {
    Interrupted,
    Done,
    /// This was the last step to end.
    Last(T),
}

/// The expected size of a job.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum JobSize {
    /// It can be interrupted at any moment, so it may start on a tokio worker.
    Inline,
    Small,
    /// Worth several threads from the start.
    Large,
}

/// Runs the job that `make` returns, and calls `make` again if the job restarts in the heavy pool.
/// Dropping the future cancels the job.
pub(super) async fn run<W: ParallelJob>(
    pools: &Pools,
    mut size: JobSize,
    make: impl Fn() -> W,
) -> Result<W::Output> {
    let (work, mut done) = (make(), 0);
    if size == JobSize::Inline {
        match run_inline(pools, &work, &mut done).await {
            Ok(output) => return Ok(output),
            Err(proven) => size = proven,
        }
    }
    let cores = pools.heavy_search.max_threads();
    let waiting = || pools.search.depth() > pools.search.max_threads();
    if let Some(output) = run_in(&pools.search, cores, size, (work, done), &waiting).await? {
        return Ok(output);
    }
    pools.heavy_search.refuse_backlog(MAX_BACKLOG, MAX_DELAY).map_err(pool_error)?;
    let output = run_in(&pools.heavy_search, cores, JobSize::Large, (make(), 0), &|| false).await?;
    output.ok_or_else(|| Error::internal("a search ended with no result"))
}

/// Runs steps on this thread while the rest looks short. If it stops early, it returns the size of what
/// is left.
async fn run_inline<W: ParallelJob>(
    pools: &Pools,
    work: &W,
    done: &mut usize,
) -> std::result::Result<W::Output, JobSize> {
    let permit = pools.inline.try_acquire().ok_or(JobSize::Small)?;
    let (started, mut has_yielded) = (Instant::now(), false);
    loop {
        match work.step(*done, Some(started + 2 * INLINE_FOR)) {
            Step::Last(output) => return Ok(output),
            Step::Done => *done += 1,
            Step::Interrupted => {
                permit.overran();
                return Err(JobSize::Large);
            }
        }
        let (spent, left) = (started.elapsed(), work.steps().saturating_sub(*done));
        let expected = spent.mul_f64(left as f64 / *done as f64);
        if left > 1 && expected > SHARE_FROM && pools.search.depth() == 0 {
            return Err(JobSize::Large);
        }
        if spent > INLINE_FOR {
            return Err(JobSize::Small);
        }
        if expected > YIELD_FROM && !std::mem::replace(&mut has_yielded, true) {
            // The coordinator then sends the calls that it has held back.
            yield_once().await;
        }
    }
}

/// Unlike tokio's `yield_now`, it does not wait for the runtime to poll its sockets.
async fn yield_once() {
    let mut is_first = true;
    poll_fn(|context| match std::mem::take(&mut is_first) {
        true => {
            context.waker().wake_by_ref();
            Poll::Pending
        }
        false => Poll::Ready(()),
    })
    .await
}

struct RunningJob<W> {
    work: W,
    next: AtomicUsize,
    meter: CpuMeter,
    /// Notified when a thread takes the job from the queue.
    started: Notify,
}

impl<W: ParallelJob> RunningJob<W> {
    fn run_steps(&self) -> Option<W::Output> {
        self.started.notify_one();
        let numbers = std::iter::repeat_with(|| self.next.fetch_add(1, Relaxed));
        numbers.take_while(|&number| number < self.work.steps()).find_map(|number| {
            match self.work.step(number, None) {
                Step::Last(output) => Some(output),
                Step::Done | Step::Interrupted => None,
            }
        })
    }
}

/// When dropped, cancels the running steps and keeps the others from starting.
struct JobGuard<W: ParallelJob>(Arc<RunningJob<W>>);

impl<W: ParallelJob> Drop for JobGuard<W> {
    fn drop(&mut self) {
        self.0.next.store(self.0.work.steps(), Relaxed);
        self.0.work.cancel();
    }
}

/// `None` if the work proved heavy while `others_wait`, and was cancelled.
async fn run_in<W: ParallelJob>(
    pool: &Pool,
    cores: usize,
    size: JobSize,
    (work, done): (W, usize),
    others_wait: &(dyn Fn() -> bool + Sync),
) -> Result<Option<W::Output>> {
    let guard = JobGuard(Arc::new(RunningJob {
        work,
        next: AtomicUsize::new(done),
        meter: CpuMeter::default(),
        started: Notify::new(),
    }));
    let shared = &guard.0;
    let worker = || {
        let shared = Arc::clone(shared);
        pool.try_run(move || shared.meter.during(|| shared.run_steps()))
    };
    let extra_workers = || {
        let unstarted = shared.work.steps().saturating_sub(shared.next.load(Relaxed).max(1));
        (0..unstarted.min(cores.saturating_sub(pool.depth()))).map(|_| worker())
    };
    let mut workers = FuturesUnordered::from_iter([worker()]);
    let (mut wait, mut used) = (ADD_THREADS_AFTER, Duration::ZERO);
    if size == JobSize::Large {
        workers.extend(extra_workers());
        wait = CHECK_EVERY;
    }
    loop {
        match tokio::time::timeout(wait, workers.next()).await {
            Ok(Some(Ok(None))) => continue,
            Ok(Some(outcome)) => return outcome.map_err(pool_error),
            Ok(None) => return Ok(None),
            Err(_) => wait = CHECK_EVERY,
        }
        // An overloaded node has hundreds of jobs in the queue, so those do not wake up to check.
        if shared.next.load(Relaxed) == done {
            tokio::select! {
                biased;
                Some(outcome) = workers.next() => if let Some(output) = outcome.map_err(pool_error)? {
                    return Ok(Some(output));
                },
                () = shared.started.notified() => {}
            }
        }
        if others_wait() {
            used += shared.meter.sample();
            if used >= HEAVY_AFTER {
                return Ok(None);
            }
        }
        workers.extend(extra_workers());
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

    impl ParallelJob for Job {
        type Output = ();

        fn steps(&self) -> usize {
            1
        }

        fn step(&self, _: usize, until: Option<Instant>) -> Step<()> {
            if self.is_heavy && until.is_some() {
                return Step::Interrupted;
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
            (0..2 * pools.search.max_threads()).map(|_| run(&pools, JobSize::Inline, || job(true)));
        let test = async {
            tokio::select! {
                biased;
                _ = futures::future::join_all(heavy) => panic!("an endless search ended"),
                light = run(&pools, JobSize::Small, || job(false)) => light.unwrap(),
            }
            while running.load(Relaxed) > 0 {
                tokio::time::sleep(Duration::from_millis(1)).await;
            }
        };
        tokio::time::timeout(Duration::from_secs(60), test).await.unwrap();
    }
}
