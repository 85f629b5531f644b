//! Bounded thread pools for CPU-bound work (search, write, refresh and merge), shared by all
//! shards, so that it stays off the tokio workers.

mod inline;

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use serde::{Deserialize, Serialize};
use tokio::runtime::Handle;
use tokio::sync::oneshot;

pub use crate::inline::{Inline, InlinePermit};

/// Why a job has no result.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum PoolError {
    #[error("the [{pool}] queue is full, with {jobs} jobs")]
    QueueFull { pool: &'static str, jobs: usize },
    #[error("the [{pool}] queue is over {delay:?} behind")]
    QueueDelayed { pool: &'static str, delay: Duration },
    #[error("cannot start a thread: {0}")]
    NoThread(String),
    #[error("the work panicked; the node's log says where")]
    Panicked,
}

type Result<T> = std::result::Result<T, PoolError>;

/// The cores that this process may use, a container's limit included.
pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// The pools run at a lower priority than the tokio workers. Otherwise their many threads would
/// starve the few workers that reject excess load, and requests would wait where no queue shows it.
const NICENESS: i32 = 8;

/// The pools of a node. Work of one kind never queues behind work of another.
pub struct Pools {
    /// Searches and gets. It has more threads than cores, so that the kernel shares the cores out
    /// when a search proves slower than expected.
    pub search: Pool,
    /// Searches known to be expensive, at a lower priority.
    pub heavy_search: Pool,
    /// Parsing and indexing.
    pub write: Pool,
    /// Refreshes and small merges. Hundreds of shards can be due at one moment.
    pub refresh: Pool,
    /// Merges and other work that nobody waits for, at the lowest priority.
    pub background: Pool,
    pub inline: Inline,
}

impl Pools {
    pub fn new(cores: usize) -> Self {
        Self {
            search: Pool::new("search", cores * 3 + 2, 1_000, NICENESS),
            heavy_search: Pool::new("heavy_search", cores, 200, NICENESS + 3),
            write: Pool::new("write", cores + 1, 10_000, NICENESS),
            refresh: Pool::new("refresh", cores.div_ceil(2).max(2), 10_000, NICENESS),
            background: Pool::new("background", cores.div_ceil(2) + 1, 10_000, NICENESS + 5),
            inline: Inline::new(cores),
        }
    }

    /// Whether no search is running or waiting.
    pub fn is_idle(&self) -> bool {
        self.inline.is_idle() && self.search.depth() == 0
    }

    pub fn stats(&self) -> Vec<PoolStats> {
        self.all().map(Pool::stats).into()
    }

    pub fn all(&self) -> [&Pool; 5] {
        [&self.background, &self.heavy_search, &self.refresh, &self.search, &self.write]
    }
}

/// `spawn_blocking` that is safe to call from a pool's thread. A thread started from one would
/// inherit its low priority, and tokio may later make that thread a worker.
pub fn spawn_blocking(runtime: &Handle, work: impl FnOnce() + Send + 'static) {
    if Handle::try_current().is_ok() {
        runtime.spawn_blocking(work);
    } else {
        runtime.spawn(async { drop(tokio::task::spawn_blocking(work)) });
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct PoolStats {
    pub name: String,
    pub max_threads: usize,
    pub max_queued: usize,
    pub threads: usize,
    pub active: usize,
    pub queued: usize,
    pub rejected: u64,
    pub completed: u64,
}

/// Caps a job's weight in the average, since one very long job says little about those in the
/// queue.
const MAX_JOB_TIME_SAMPLE: Duration = Duration::from_secs(2);

type Job = Box<dyn FnOnce() + Send>;

/// Threads start when first needed, and end once the pool is dropped and its queue is empty.
pub struct Pool(Arc<Shared>);

struct Shared {
    name: &'static str,
    max_threads: usize,
    max_queued: usize,
    niceness: i32,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    queue: VecDeque<(Instant, Job)>,
    /// A stack, so that the thread with the warmest caches is woken first.
    idle_threads: Vec<Arc<Condvar>>,
    threads: usize,
    rejected: u64,
    completed: u64,
    /// A moving average of how long jobs take.
    average_job_time: Duration,
    closed: bool,
}

impl Pool {
    fn new(name: &'static str, max_threads: usize, max_queued: usize, niceness: i32) -> Self {
        Self(Arc::new(Shared { name, max_threads, max_queued, niceness, state: Mutex::default() }))
    }

    /// Queues a client's work at once. Fails if the queue is full, and skips the work
    /// if the future is dropped before its turn.
    pub fn try_run<T, F>(&self, work: F) -> impl Future<Output = Result<T>> + Send + use<T, F>
    where
        T: Send + 'static,
        F: FnOnce() -> T + Send + 'static,
    {
        let (sender, receiver) = oneshot::channel();
        let job = Box::new(move || {
            if !sender.is_closed() {
                let _ = sender.send(work());
            }
        });
        outcome(self.submit(job, self.0.max_queued), receiver)
    }

    /// Queues work whose amount the caller bounds. It is never refused, and runs even if the
    /// future is dropped.
    pub fn run<T, F>(&self, work: F) -> impl Future<Output = Result<T>> + Send + use<T, F>
    where
        T: Send + 'static,
        F: FnOnce() -> T + Send + 'static,
    {
        let (sender, receiver) = oneshot::channel();
        outcome(self.submit(Box::new(move || drop(sender.send(work()))), usize::MAX), receiver)
    }

    pub fn max_threads(&self) -> usize {
        self.0.max_threads
    }

    /// The jobs that are running or waiting.
    pub fn depth(&self) -> usize {
        let state = self.0.state.lock();
        state.queue.len() + state.threads - state.idle_threads.len()
    }

    /// Fails if over `jobs` are waiting, and the first has waited over `time` or the
    /// last is likely to. How many jobs are too many depends on how slow they are.
    pub fn refuse_backlog(&self, jobs: usize, time: Duration) -> Result<()> {
        let mut state = self.0.state.lock();
        if state.queue.len() <= jobs { Ok(()) } else { self.0.refuse_delay(&mut state, 0, time) }
    }

    /// Fails if a job has waited over `time`, or one is likely to behind `ahead` others,
    /// which need not have reached the queue yet.
    pub fn refuse_delay(&self, ahead: usize, time: Duration) -> Result<()> {
        self.0.refuse_delay(&mut self.0.state.lock(), ahead, time)
    }

    fn submit(&self, job: Job, max_queued: usize) -> Result<()> {
        let mut state = self.0.state.lock();
        if state.queue.len() >= max_queued {
            state.rejected += 1;
            return Err(PoolError::QueueFull { pool: self.0.name, jobs: max_queued });
        }
        let idle_thread = state.idle_threads.pop();
        if idle_thread.is_none() && state.threads < self.0.max_threads {
            let shared = Arc::clone(&self.0);
            match std::thread::Builder::new()
                .name(self.0.name.into())
                .stack_size(STACK_BYTES)
                .spawn(move || shared.work())
            {
                Ok(_) => state.threads += 1,
                Err(_) if state.threads > 0 => {}
                Err(error) => return Err(PoolError::NoThread(error.to_string())),
            }
        }
        state.queue.push_back((Instant::now(), job));
        drop(state);
        if let Some(idle_thread) = idle_thread {
            idle_thread.notify_one();
        }
        Ok(())
    }

    pub fn name(&self) -> &'static str {
        self.0.name
    }

    pub fn stats(&self) -> PoolStats {
        let state = self.0.state.lock();
        PoolStats {
            name: self.0.name.into(),
            max_threads: self.0.max_threads,
            max_queued: self.0.max_queued,
            threads: state.threads,
            active: state.threads - state.idle_threads.len(),
            queued: state.queue.len(),
            rejected: state.rejected,
            completed: state.completed,
        }
    }
}

/// Queries and documents are walked recursively. Only the pages in use cost memory.
const STACK_BYTES: usize = 8 << 20;

impl Drop for Pool {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        state.closed = true;
        for idle_thread in state.idle_threads.drain(..) {
            idle_thread.notify_one();
        }
    }
}

impl Shared {
    fn refuse_delay(&self, state: &mut State, ahead: usize, time: Duration) -> Result<()> {
        let jobs_per_thread = ahead.max(state.queue.len()) as f64 / self.max_threads as f64;
        let waited = state.queue.front().map_or(Duration::ZERO, |(since, _)| since.elapsed());
        if waited.max(state.average_job_time.mul_f64(jobs_per_thread)) <= time {
            return Ok(());
        }
        state.rejected += 1;
        Err(PoolError::QueueDelayed { pool: self.name, delay: time })
    }

    fn work(&self) {
        // On Linux, priority belongs to the thread. Elsewhere this would slow the whole process.
        if cfg!(target_os = "linux") && self.niceness > 0 {
            let _ = rustix::process::nice(self.niceness);
        }
        let wake_up = Arc::new(Condvar::new());
        let mut state = self.state.lock();
        loop {
            if let Some((_, job)) = state.queue.pop_front() {
                drop(state);
                let started = Instant::now();
                // A panic drops the job's sender, which is how its caller learns of it.
                let _ = catch_unwind(AssertUnwindSafe(job));
                let took = started.elapsed().min(MAX_JOB_TIME_SAMPLE);
                state = self.state.lock();
                state.average_job_time = (state.average_job_time * 31 + took) / 32;
                state.completed += 1;
            } else if state.closed {
                return;
            } else {
                state.idle_threads.push(Arc::clone(&wake_up));
                wake_up.wait(&mut state);
            }
        }
    }
}

async fn outcome<T>(submitted: Result<()>, receiver: oneshot::Receiver<T>) -> Result<T> {
    submitted?;
    receiver.await.map_err(|_| PoolError::Panicked)
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    #[tokio::test]
    async fn a_full_queue_refuses_clients_and_skips_abandoned_work() {
        let pool = Pool::new("test", 1, 1, 0);
        let (release, released) = mpsc::channel::<()>();
        let (started, has_started) = oneshot::channel();
        let blocker = pool.run(move || (started.send(()), released.recv()).1.is_err());
        has_started.await.unwrap();

        let (ran, has_run) = mpsc::channel();
        drop(pool.try_run(move || ran.send(())));
        assert_eq!(pool.try_run(|| ()).await, Err(PoolError::QueueFull { pool: "test", jobs: 1 }));
        let admitted = pool.run(|| 7);

        drop(release);
        assert!(blocker.await.unwrap());
        assert_eq!(admitted.await.unwrap(), 7);
        assert!(has_run.try_recv().is_err());
        assert_eq!(pool.stats().rejected, 1);
    }

    #[tokio::test]
    async fn a_queue_of_slow_jobs_refuses_more_before_any_has_waited() {
        let (pool, hour) = (Pool::new("test", 1, 1, 0), Duration::from_secs(3600));
        let (_release, released) = mpsc::channel::<()>();
        drop(pool.run(move || released.recv()));
        (0..10).for_each(|_| drop(pool.run(|| ())));
        assert!(pool.refuse_backlog(5, hour).is_ok());
        pool.0.state.lock().average_job_time = hour / 5;
        let delayed = |delay| Err(PoolError::QueueDelayed { pool: "test", delay });
        assert_eq!(pool.refuse_backlog(5, hour), delayed(hour));
        assert!(pool.refuse_backlog(11, hour).is_ok());
        assert!(pool.refuse_delay(12, 3 * hour).is_ok());
        assert_eq!(pool.refuse_delay(20, 3 * hour), delayed(3 * hour));
    }

    #[cfg(target_os = "linux")]
    #[tokio::test]
    async fn a_pool_yields_to_the_workers_and_does_not_pass_that_on() {
        let niceness = || rustix::process::getpriority_process(None).unwrap();
        let (pools, runtime) = (Pools::new(1), Handle::current());
        let (sender, started) = oneshot::channel();
        let in_pool = pools.write.run(move || {
            spawn_blocking(&runtime, move || sender.send(niceness()).unwrap());
            niceness()
        });
        assert_eq!(in_pool.await.unwrap(), (niceness() + NICENESS).min(19));
        assert_eq!(started.await.unwrap(), niceness());
    }

    #[tokio::test]
    async fn a_panic_fails_its_job_alone() {
        let pool = Pool::new("test", 1, 10, 0);
        assert_eq!(pool.try_run(|| panic!("on purpose")).await.unwrap_err(), PoolError::Panicked);
        assert_eq!(pool.try_run(|| 7).await.unwrap(), 7);
    }
}
