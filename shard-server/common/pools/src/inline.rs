//! Lets brief work run on the tokio worker that has it, since two hand-offs would cost more.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Once};
use std::time::Duration;

use tokio::runtime::Handle;

/// So many requests go to a pool after one that proved longer than it looked.
const BACK_OFF: usize = 16;
/// The longest that a worker stuck on a slow disk can keep the others from the sockets.
const ROUSE_EVERY: Duration = Duration::from_millis(100);

pub struct Inline {
    /// One worker is always left free for heartbeats.
    most: usize,
    running: Arc<AtomicUsize>,
    backing_off: AtomicUsize,
    watch: Once,
}

/// Leave to work inline, until it is dropped.
pub struct Turn<'a>(&'a Inline);

impl Inline {
    pub fn new(workers: usize) -> Self {
        let (running, backing_off) = Default::default();
        Self { most: workers.saturating_sub(1), running, backing_off, watch: Once::new() }
    }

    pub fn enter(&self) -> Option<Turn<'_>> {
        if self.backing_off.try_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_ok() {
            return None;
        }
        let one_more = |running| (running < self.most).then_some(running + 1);
        self.running.try_update(Relaxed, Relaxed, one_more).ok()?;
        self.watch.call_once(|| self.start_watch());
        Some(Turn(self))
    }

    /// tokio's idle workers sleep while a busy one is the last to have polled the sockets. Any new
    /// task rouses one.
    fn start_watch(&self) {
        let (running, runtime) = (Arc::downgrade(&self.running), Handle::current());
        let watch = move || {
            while let Some(running) = running.upgrade().map(|it| it.load(Relaxed)) {
                if running > 0 {
                    runtime.spawn(async {});
                }
                std::thread::sleep(ROUSE_EVERY);
            }
        };
        if let Err(error) = std::thread::Builder::new().name("inline_watch".into()).spawn(watch) {
            tracing::warn!(%error, "cannot start a thread");
        }
    }
}

impl Turn<'_> {
    pub fn overran(self) {
        self.0.backing_off.store(BACK_OFF, Relaxed);
    }
}

impl Drop for Turn<'_> {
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
        let turn = inline.enter().unwrap();
        assert!(inline.enter().is_none());
        turn.overran();
        assert_eq!((0..).position(|_| inline.enter().is_some()), Some(BACK_OFF));
    }
}
