//! Counts and times the requests of this node's clients.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use sakuin_telemetry::{Distribution, Histogram};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RequestKind {
    Search,
    Get,
    Write,
    Bulk,
    /// Probes, scrapes and the console.
    Monitoring,
    Other,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RequestOutcome {
    Ok,
    ClientError,
    Denied,
    Rejected,
    ServerError,
    /// The client left before there was an answer.
    Abandoned,
}

impl RequestKind {
    pub const ALL: [Self; 6] =
        [Self::Search, Self::Get, Self::Write, Self::Bulk, Self::Monitoring, Self::Other];

    pub fn as_str(self) -> &'static str {
        ["search", "get", "write", "bulk", "monitoring", "other"][self as usize]
    }
}

impl RequestOutcome {
    pub const ALL: [Self; 6] = [
        Self::Ok,
        Self::ClientError,
        Self::Denied,
        Self::Rejected,
        Self::ServerError,
        Self::Abandoned,
    ];

    pub fn as_str(self) -> &'static str {
        ["ok", "client_error", "denied", "rejected", "server_error", "abandoned"][self as usize]
    }
}

#[derive(Default)]
pub struct Traffic {
    outcomes: [[AtomicU64; RequestOutcome::ALL.len()]; RequestKind::ALL.len()],
    durations: [Histogram; RequestKind::ALL.len()],
    slow_searches: AtomicU64,
}

/// A request in progress. It is counted when this is dropped.
pub struct Visit<'a> {
    traffic: &'a Traffic,
    kind: RequestKind,
    outcome: RequestOutcome,
    started: Instant,
}

impl Traffic {
    pub fn begin(&self, kind: RequestKind) -> Visit<'_> {
        Visit { traffic: self, kind, outcome: RequestOutcome::Abandoned, started: Instant::now() }
    }

    pub fn count(&self, kind: RequestKind, outcome: RequestOutcome) -> u64 {
        self.outcomes[kind as usize][outcome as usize].load(Relaxed)
    }

    pub fn durations(&self, kind: RequestKind) -> Distribution {
        self.durations[kind as usize].read()
    }

    pub fn slow_searches(&self) -> u64 {
        self.slow_searches.load(Relaxed)
    }

    pub fn count_slow_search(&self) {
        self.slow_searches.fetch_add(1, Relaxed);
    }
}

impl Visit<'_> {
    pub fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    pub fn end(mut self, outcome: RequestOutcome) {
        self.outcome = outcome;
    }
}

impl Drop for Visit<'_> {
    fn drop(&mut self) {
        let kind = self.kind as usize;
        self.traffic.outcomes[kind][self.outcome as usize].fetch_add(1, Relaxed);
        self.traffic.durations[kind].observe(self.elapsed());
    }
}
