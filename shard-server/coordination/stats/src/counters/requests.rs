//! Counters and latency histograms of REST requests, by kind and outcome.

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
    /// The client disconnected before the reply.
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
pub struct RequestCounters {
    outcomes: [[AtomicU64; RequestOutcome::ALL.len()]; RequestKind::ALL.len()],
    durations: [Histogram; RequestKind::ALL.len()],
    slow_searches: AtomicU64,
}

/// Times one request, and counts it when dropped.
pub struct RequestTimer<'a> {
    counters: &'a RequestCounters,
    kind: RequestKind,
    outcome: RequestOutcome,
    started: Instant,
}

impl RequestCounters {
    pub fn begin(&self, kind: RequestKind) -> RequestTimer<'_> {
        RequestTimer {
            counters: self,
            kind,
            outcome: RequestOutcome::Abandoned,
            started: Instant::now(),
        }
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

impl RequestTimer<'_> {
    pub fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    pub fn end(mut self, outcome: RequestOutcome) {
        self.outcome = outcome;
    }
}

impl Drop for RequestTimer<'_> {
    fn drop(&mut self) {
        let kind = self.kind as usize;
        self.counters.outcomes[kind][self.outcome as usize].fetch_add(1, Relaxed);
        self.counters.durations[kind].observe(self.elapsed());
    }
}
