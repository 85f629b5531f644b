//! A cancellation token with a deadline, which stops work on other threads once nobody waits for
//! it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::memory::BudgetError;

/// Clones are cancelled together. The default can never be cancelled.
#[derive(Clone, Debug, Default)]
pub struct Cancellation {
    is_cancelled: Option<Arc<AtomicBool>>,
    deadline: Option<Instant>,
    until: Option<Instant>,
}

impl Cancellation {
    /// The work times out at `deadline`.
    pub fn new(deadline: Option<Instant>) -> Self {
        Self { is_cancelled: Some(Arc::default()), deadline, until: None }
    }

    /// A clone that is also cancelled at `until`, without affecting the others.
    pub fn until(&self, until: Option<Instant>) -> Self {
        Self { until, ..self.clone() }
    }

    pub(crate) fn with_grace(&self, grace: Duration) -> Self {
        Self { deadline: self.deadline.and_then(|it| it.checked_add(grace)), ..self.clone() }
    }

    /// `None` if the work has no deadline.
    pub fn time_left(&self) -> Option<Duration> {
        self.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()))
    }

    pub fn cancel(&self) {
        self.is_cancelled.iter().for_each(|flag| flag.store(true, Relaxed));
    }

    /// A guard that cancels the work when the future that waits for it is dropped.
    pub fn on_drop(&self) -> CancelOnDrop {
        CancelOnDrop(self.clone())
    }

    #[inline]
    pub fn check(&self) -> Result<(), BudgetError> {
        let has_passed = |time: Option<Instant>| time.is_some_and(|time| Instant::now() >= time);
        if self.is_cancelled.as_ref().is_some_and(|flag| flag.load(Relaxed))
            || has_passed(self.until)
        {
            return Err(BudgetError::Cancelled);
        }
        if has_passed(self.deadline) { Err(BudgetError::TimedOut) } else { Ok(()) }
    }
}

#[must_use]
pub struct CancelOnDrop(Cancellation);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}
