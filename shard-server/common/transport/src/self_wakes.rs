//! Polls a connection's future again at once when it wakes itself, so that tokio does not move its
//! task to another thread.
//!
//! hyper passes bodies through channels, so a connection's task wakes itself several times for each
//! request. tokio treats that as a yield, and wakes a second thread to steal the task, which costs
//! more than a light request does.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering::SeqCst};
use std::task::{Context, Poll, Wake, Waker};

use futures::task::AtomicWaker;

/// After so many polls in a row, the task does yield.
const MAX_POLLS: usize = 8;

/// The future is not being polled, so a wake is passed on to the task.
const IDLE: u8 = 0;
/// The future is being polled, and has not been woken since the poll began.
const POLLING: u8 = 1;
/// The future was woken during this poll, so it must be polled again.
const WOKEN: u8 = 2;

/// The waker that the future is given. It only records a wake that comes during a poll, and passes
/// any other on to the task.
#[derive(Default)]
struct FilteringWaker {
    /// `IDLE`, `POLLING` or `WOKEN`.
    state: AtomicU8,
    task: AtomicWaker,
}

impl Wake for FilteringWaker {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if self.state.compare_exchange(POLLING, WOKEN, SeqCst, SeqCst) == Err(IDLE) {
            self.task.wake();
        }
    }
}

/// Polls `future` again at once if it is woken while it is being polled.
pub async fn absorb_self_wakes<F: Future>(future: F) -> F::Output {
    let (mut future, filter) = (pin!(future), Arc::new(FilteringWaker::default()));
    let waker = Waker::from(Arc::clone(&filter));
    poll_fn(|task| {
        filter.task.register(task.waker());
        for _ in 0..MAX_POLLS {
            filter.state.store(POLLING, SeqCst);
            let poll = future.as_mut().poll(&mut Context::from_waker(&waker));
            if filter.state.swap(IDLE, SeqCst) == POLLING || poll.is_ready() {
                return poll;
            }
        }
        task.waker().wake_by_ref();
        Poll::Pending
    })
    .await
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicUsize;

    use futures::channel::oneshot;

    use super::*;

    #[derive(Default)]
    struct Wakes(AtomicUsize);

    impl Wake for Wakes {
        fn wake(self: Arc<Self>) {
            self.0.fetch_add(1, SeqCst);
        }
    }

    #[test]
    fn only_a_long_run_of_self_wakes_or_a_later_wake_reaches_the_task() {
        let (wakes, mut left) = (Arc::new(Wakes::default()), MAX_POLLS + 2);
        let (sender, receiver) = oneshot::channel();
        let self_waking = poll_fn(|context| {
            left -= 1;
            context.waker().wake_by_ref();
            if left == 0 { Poll::Ready(()) } else { Poll::Pending }
        });
        let mut future = pin!(absorb_self_wakes(async { (self_waking.await, receiver.await).1 }));
        let waker = Waker::from(Arc::clone(&wakes));
        let mut poll =
            || (future.as_mut().poll(&mut Context::from_waker(&waker)), wakes.0.load(SeqCst));
        assert_eq!([poll(), poll()], [(Poll::Pending, 1); 2]);
        sender.send(7).unwrap();
        assert_eq!(poll(), (Poll::Ready(Ok(7)), 2));
    }
}
