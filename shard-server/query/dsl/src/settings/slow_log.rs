//! The search slow log's thresholds, `index.search.slowlog.threshold.*`: how long a shard may take
//! before its search is logged.

use std::time::Duration;

use crate::Result;

#[derive(Debug, Clone, Copy)]
pub enum SearchPhase {
    Query,
    Fetch,
}

/// The log levels that can have a threshold, least severe first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum SlowLogLevel {
    Trace,
    Debug,
    Info,
    Warn,
}

/// For each phase, the thresholds that are set.
#[derive(Debug, Clone, Default)]
pub struct SlowLog([Vec<(SlowLogLevel, Duration)>; 2]);

impl SearchPhase {
    pub fn as_str(self) -> &'static str {
        ["query", "fetch"][self as usize]
    }
}

impl SlowLogLevel {
    pub fn as_str(self) -> &'static str {
        ["trace", "debug", "info", "warn"][self as usize]
    }
}

impl SlowLog {
    pub(super) fn new(read: impl Fn(&str) -> Result<Option<Duration>>) -> Result<Self> {
        let mut log = Self::default();
        for phase in [SearchPhase::Query, SearchPhase::Fetch] {
            for level in
                [SlowLogLevel::Trace, SlowLogLevel::Debug, SlowLogLevel::Info, SlowLogLevel::Warn]
            {
                let (part, name) = (phase.as_str(), level.as_str());
                let threshold = read(&format!("search.slowlog.threshold.{part}.{name}"))?;
                log.0[phase as usize].extend(threshold.map(|threshold| (level, threshold)));
            }
        }
        Ok(log)
    }

    /// The most severe level whose threshold `took` reaches, if any.
    pub fn level(&self, phase: SearchPhase, took: Duration) -> Option<SlowLogLevel> {
        let reached = self.0[phase as usize].iter().rfind(|(_, threshold)| took >= *threshold);
        reached.map(|(level, _)| *level)
    }
}
