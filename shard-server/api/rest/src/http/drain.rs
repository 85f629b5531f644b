//! Graceful shutdown of the HTTP server: the stages of connection draining, which the listener and
//! every connection follow.
//!
//! Closing a keep-alive connection races with its next request. So while the server drains, each
//! reply says `Connection: close`, and only connections that stay idle are closed.

use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until};

use super::timeouts::ClientTimeouts;

/// A connection is idle if it has no request at two checks this far apart.
const IDLE_CHECK: Duration = Duration::from_millis(250);

/// How long a stopping node waits for its clients.
#[derive(Clone, Copy, Debug)]
pub struct Drain {
    /// The port stays open until no client has connected for this long, since load balancers
    /// learn of a stop late. With zero it closes at once.
    pub linger: Duration,
    /// When the port and the idle connections close at the latest.
    pub idle_deadline: Instant,
    /// When requests that are still running get a 503.
    pub request_deadline: Instant,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum DrainStage {
    #[default]
    Serving,
    /// Each reply is the last of its connection.
    Draining,
    ClosingIdle,
    EndingRequests,
}

/// The progress of the drain, shared by the listener and its connections.
#[derive(Clone)]
pub(super) struct DrainState {
    /// Each open connection holds a receiver.
    stage: watch::Sender<DrainStage>,
    /// When the drain began, or last answered a client that connected after that.
    last_arrival: watch::Sender<Instant>,
}

impl DrainState {
    pub fn new() -> Self {
        Self { stage: watch::Sender::default(), last_arrival: watch::Sender::new(Instant::now()) }
    }

    pub fn stage(&self) -> DrainStage {
        *self.stage.borrow()
    }

    /// Moves to `stage`, unless the drain is already past it.
    pub fn advance(&self, stage: DrainStage) {
        if self.stage() == DrainStage::Serving {
            self.note_arrival();
        }
        self.stage.send_modify(|current| *current = stage.max(*current));
    }

    pub fn note_arrival(&self) {
        self.last_arrival.send_replace(Instant::now());
    }

    /// Counts a connection as open until the result is dropped.
    pub fn open_connection(&self) -> OpenConnection {
        OpenConnection {
            stage: self.stage.subscribe(),
            is_accepted_while_draining: self.stage() > DrainStage::Serving,
        }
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
    stage: watch::Receiver<DrainStage>,
    /// It was accepted after the drain began.
    pub is_accepted_while_draining: bool,
}

impl OpenConnection {
    /// Resolves once the connection is to be closed for having no request. From
    /// [`DrainStage::ClosingIdle`] on it keeps waking its task, so a running request sees the last stage.
    pub async fn idle_too_long(&mut self, timeouts: &ClientTimeouts) {
        // An error means that the server is gone, and this task with it.
        let _ = self.stage.wait_for(|stage| *stage >= DrainStage::ClosingIdle).await;
        loop {
            let was_idle = timeouts.is_idle();
            sleep(IDLE_CHECK).await;
            if was_idle && timeouts.is_idle() {
                return;
            }
        }
    }
}
