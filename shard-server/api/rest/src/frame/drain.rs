//! The stages of a graceful stop, which the listener and every connection follow.
//!
//! A server cannot close a kept-alive connection without a race with its next request. So while it
//! drains, each reply says `Connection: close`, and only connections that stay idle are closed.

use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until};

use super::patience::Patience;

/// A connection is idle if it has no request at two looks this far apart.
const IDLE_CHECK: Duration = Duration::from_millis(250);

/// How long a stopping node waits for its clients.
#[derive(Clone, Copy, Debug)]
pub struct Drain {
    /// The port stays open until no client has connected for this long, since load balancers
    /// learn of a stop late. With zero it closes at once.
    pub linger: Duration,
    /// When the port closes at the latest, and so do connections that have no request.
    pub idle_deadline: Instant,
    /// When requests that are still running get a 503.
    pub request_deadline: Instant,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stage {
    #[default]
    Serving,
    /// Each reply is the last of its connection.
    Draining,
    ClosingIdle,
    EndingRequests,
}

/// Clones share their state.
#[derive(Clone)]
pub(super) struct Progress {
    /// Each open connection holds a receiver.
    stage: watch::Sender<Stage>,
    /// When the drain began, or last answered a client that connected after that.
    last_arrival: watch::Sender<Instant>,
}

impl Progress {
    pub fn new() -> Self {
        Self { stage: watch::Sender::default(), last_arrival: watch::Sender::new(Instant::now()) }
    }

    pub fn stage(&self) -> Stage {
        *self.stage.borrow()
    }

    /// Never goes back.
    pub fn advance(&self, stage: Stage) {
        if self.stage() == Stage::Serving {
            self.note_arrival();
        }
        self.stage.send_modify(|current| *current = stage.max(*current));
    }

    pub fn note_arrival(&self) {
        self.last_arrival.send_replace(Instant::now());
    }

    /// Counts a connection as open until the result is dropped.
    pub fn open_connection(&self) -> OpenConnection {
        OpenConnection { stage: self.stage.subscribe(), is_late: self.stage() > Stage::Serving }
    }

    pub async fn all_closed(&self) {
        self.stage.closed().await;
    }

    /// Resolves once no connection is open, and no client has arrived for `linger`.
    pub async fn quiet_for(&self, linger: Duration) {
        loop {
            self.all_closed().await;
            let end = *self.last_arrival.borrow() + linger;
            if end <= Instant::now() {
                return;
            }
            sleep_until(end).await;
        }
    }
}

pub(super) struct OpenConnection {
    stage: watch::Receiver<Stage>,
    /// It was accepted after the drain began.
    pub is_late: bool,
}

impl OpenConnection {
    /// Resolves once the connection is to be closed for having no request. From
    /// [`Stage::ClosingIdle`] on it keeps waking its task, so a running request sees the last stage.
    pub async fn idle_too_long(&mut self, patience: &Patience) {
        // An error means that the server is gone, and this task with it.
        let _ = self.stage.wait_for(|stage| *stage >= Stage::ClosingIdle).await;
        loop {
            let was_idle = patience.is_idle();
            sleep(IDLE_CHECK).await;
            if was_idle && patience.is_idle() {
                return;
            }
        }
    }
}
