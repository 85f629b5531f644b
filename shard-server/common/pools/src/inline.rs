//! Inline execution: lets a short search run on the tokio worker that received it, since moving it
//! to a pool and back would cost more than the search.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Once};
use std::time::Duration;

use tokio::runtime::Handle;

/// After inline work overruns its time, this many requests go to a pool instead.
const SKIPS_AFTER_OVERRUN: usize = 16;
/// How often the watchdog wakes a worker. It bounds how long one that is stuck on a slow disk can
/// keep the others from polling the sockets.
const WATCHDOG_INTERVAL: Duration = Duration::from_millis(100);

pub struct Inline {
    /// One worker is always left free for heartbeats.
    max_running: usize,
    running: Arc<AtomicUsize>,
    skips_left: AtomicUsize,
    watchdog: Once,
}

/// A permit to run work on the tokio worker. Dropping it releases the permit.
pub struct InlinePermit<'a>(&'a Inline);

impl Inline {
    pub fn new(workers: usize) -> Self {
        let (running, skips_left) = Default::default();
        Self { max_running: workers.saturating_sub(1), running, skips_left, watchdog: Once::new() }
    }

    pub(crate) fn is_idle(&self) -> bool {
        self.running.load(Relaxed) == 0
    }

    pub fn try_acquire(&self) -> Option<InlinePermit<'_>> {
        if self.skips_left.try_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_ok() {
            return None;
        }
        let one_more = |running| (running < self.max_running).then_some(running + 1);
        self.running.try_update(Relaxed, Relaxed, one_more).ok()?;
        self.watchdog.call_once(|| self.start_watchdog());
        Some(InlinePermit(self))
    }

    /// tokio's idle workers stay asleep while a busy one was the last to poll the sockets. Spawning
    /// any task wakes one, so a watchdog thread does that while inline work runs.
    fn start_watchdog(&self) {
        let (running, runtime) = (Arc::downgrade(&self.running), Handle::current());
        let watchdog = move || {
            while let Some(running) = running.upgrade().map(|it| it.load(Relaxed)) {
                if running > 0 {
                    runtime.spawn(async {});
                }
                std::thread::sleep(WATCHDOG_INTERVAL);
            }
        };
        if let Err(error) = std::thread::Builder::new().name("inline_watch".into()).spawn(watchdog)
        {
            tracing::warn!(%error, "cannot start a thread");
        }
    }
}

impl InlinePermit<'_> {
    pub fn overran(self) {
        self.0.skips_left.store(SKIPS_AFTER_OVERRUN, Relaxed);
    }
}

impl Drop for InlinePermit<'_> {
    fn drop(&mut self) {
        self.0.running.fetch_sub(1, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_worker_is_left_free_and_an_overrun_stops_others_for_a_while() {
        let inline = Inline::new(2);
        let permit = inline.try_acquire().unwrap();
        assert!(inline.try_acquire().is_none());
        permit.overran();
        assert_eq!((0..).position(|_| inline.try_acquire().is_some()), Some(SKIPS_AFTER_OVERRUN));
    }
}
