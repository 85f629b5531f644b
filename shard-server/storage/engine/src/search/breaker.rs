//! Circuit breaker for one shard's search: records a cancellation, timeout, memory shortage,
//! failed read or script failure inside code that cannot return an error, such as a scorer, for the
//! next check to report.

use std::cell::{Cell, OnceCell};

use sakuin_limits::memory::BudgetError;
use sakuin_limits::{Cancellation, Tracker};

use super::{Result, ScriptFailure, SearchError};

/// Once it has tripped, scorers may return wrong results, and every `check` fails.
pub(crate) struct Breaker {
    pub tracker: Tracker,
    tripped: Cell<Option<BudgetError>>,
    script_failure: OnceCell<ScriptFailure>,
    read_failure: OnceCell<SearchError>,
    has_wrong_keys: Cell<bool>,
}

impl Breaker {
    pub fn new(cancellation: Cancellation) -> Self {
        let (tripped, script_failure, read_failure, has_wrong_keys) = Default::default();
        Self {
            tracker: Tracker::new(cancellation),
            tripped,
            script_failure,
            read_failure,
            has_wrong_keys,
        }
    }

    pub fn cancellation(&self) -> &Cancellation {
        self.tracker.cancellation()
    }

    /// Counts work, and returns true if the search must stop.
    #[inline]
    pub fn trips(&self, steps: usize) -> bool {
        self.note(self.tracker.step(steps))
    }

    /// Counts memory, and returns true if the search must stop.
    pub fn trips_on_bytes(&self, bytes: usize) -> bool {
        self.note(self.tracker.take(bytes))
    }

    #[inline]
    fn note(&self, outcome: Result<(), BudgetError>) -> bool {
        if let Err(shortage) = outcome {
            self.tripped.set(self.tripped.get().or(Some(shortage)));
        }
        self.tripped.get().is_some()
    }

    pub fn fail(&self, failure: ScriptFailure) {
        match failure.error.shortage() {
            Some(shortage) => _ = self.note(Err(shortage)),
            None => _ = self.script_failure.set(failure),
        }
    }

    /// Records that a stored document could not be read or analyzed.
    pub fn fail_to_read(&self, error: SearchError) {
        match error {
            SearchError::Cancelled => _ = self.note(Err(BudgetError::Cancelled)),
            SearchError::TimedOut => _ = self.note(Err(BudgetError::TimedOut)),
            other => _ = self.read_failure.set(other),
        }
    }

    /// Records that computing a sort key was cut short. Even a search that only timed out must then
    /// not return its hits.
    pub fn note_wrong_key(&self) {
        self.has_wrong_keys.set(true);
    }

    pub fn has_wrong_keys(&self) -> bool {
        self.has_wrong_keys.get()
    }

    /// Fails if any work has been cut short.
    #[inline]
    pub fn check_intact(&self) -> Result<()> {
        let is_intact = self.tripped.get().is_none()
            & self.read_failure.get().is_none()
            & self.script_failure.get().is_none();
        if is_intact { Ok(()) } else { self.failure() }
    }

    #[cold]
    fn failure(&self) -> Result<()> {
        self.tripped.get().map_or(Ok(()), Err)?;
        self.read_failure.get().map_or(Ok(()), |error| Err(copy_of(error)))?;
        self.script_failure.get().map_or(Ok(()), |failure| Err(failure.clone().into()))
    }

    #[inline]
    pub fn check(&self) -> Result<()> {
        self.check_intact()?;
        Ok(self.cancellation().check()?)
    }
}

#[cold]
fn copy_of(error: &SearchError) -> SearchError {
    match error {
        SearchError::Invalid(reason) => SearchError::Invalid(reason.clone()),
        SearchError::AggregationMemory { limit } => {
            SearchError::AggregationMemory { limit: *limit }
        }
        other => std::io::Error::other(other.to_string()).into(),
    }
}
