//! Graceful shutdown of a node: on a signal it hands off its primaries, and drains its client
//! connections.

use std::io;
use std::time::Duration;

use sakuin_node::Node;
use sakuin_rest::{Drain, Listener};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::time::Instant;

/// Longer than a change of a Service's endpoints takes to reach every node.
const LINGER: Duration = Duration::from_secs(4);
/// The grace period of a node that is not a pod.
const DEFAULT_GRACE: Duration = Duration::from_secs(60);
/// The part of the grace period that is kept for closing the shard copies.
const EXIT_MARGIN: Duration = Duration::from_secs(5);
/// How long to wait for the next request on a keep-alive connection. Its reply closes the
/// connection.
const IDLE_WAIT: Duration = Duration::from_secs(30);
/// The wait for clients if they have nowhere else to go: there is no Service, or no other ready
/// node.
const SHORT_WAIT: Duration = Duration::from_secs(5);

/// Serves until a signal, and then until the clients have gone. SIGTERM is graceful. SIGINT, as
/// when the whole cluster stops, waits only for running requests, and also cuts a SIGTERM short.
pub async fn serve_until_stopped(node: &Node, mut listener: Listener, mut signals: Signals) {
    if listener.serve_until(signals.next()).await == SignalKind::terminate() {
        let drain = graceful(node);
        let stopping = async {
            listener.end_keep_alive();
            listener.serve_until(node.hand_off()).await;
            listener.drain(drain).await;
        };
        tokio::select! {
            () = stopping => return,
            _ = signals.interrupt.recv() => {}
        }
    }
    let (now, linger) = (Instant::now(), Duration::ZERO);
    listener.drain(Drain { linger, idle_deadline: now, request_deadline: now + SHORT_WAIT }).await;
}

fn graceful(node: &Node) -> Drain {
    let grace = node.grace_period().unwrap_or(DEFAULT_GRACE);
    let (state, is_behind_service) = (node.state(), node.config().is_behind_service);
    let mut others = state.cluster.members.values().filter(|it| it.name != *node.name());
    let can_go_elsewhere = is_behind_service && others.any(|it| it.ready && !it.terminating);
    let idle = if can_go_elsewhere { IDLE_WAIT } else { SHORT_WAIT };
    let now = Instant::now();
    Drain {
        linger: if is_behind_service { LINGER } else { Duration::ZERO },
        idle_deadline: now + idle.min(grace / 2),
        request_deadline: now + grace.saturating_sub(EXIT_MARGIN).max(grace / 2),
    }
}

pub struct Signals {
    terminate: Signal,
    interrupt: Signal,
}

impl Signals {
    pub fn listen() -> io::Result<Self> {
        let terminate = signal(SignalKind::terminate())?;
        Ok(Self { terminate, interrupt: signal(SignalKind::interrupt())? })
    }

    pub async fn next(&mut self) -> SignalKind {
        tokio::select! {
            _ = self.terminate.recv() => SignalKind::terminate(),
            _ = self.interrupt.recv() => SignalKind::interrupt(),
        }
    }
}
