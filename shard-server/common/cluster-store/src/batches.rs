//! Write batching: queues changes, so that the state store gets one write for each index.

use foldhash::HashMap;
use parking_lot::Mutex;
use sakuin_cluster::IndexUuid;

/// An index has an entry for as long as a task is writing for it.
pub struct Batches<T>(Mutex<HashMap<IndexUuid, Vec<T>>>);

impl<T> Default for Batches<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Batches<T> {
    /// Returns whether the caller is to start the task that writes for the index.
    #[must_use]
    pub fn push(&self, index: &IndexUuid, change: T) -> bool {
        let mut waiting = self.0.lock();
        let is_first = !waiting.contains_key(index);
        waiting.entry(index.clone()).or_default().push(change);
        is_first
    }

    /// All that is waiting. The task must end once it gets `None`.
    pub fn take(&self, index: &IndexUuid) -> Option<Vec<T>> {
        let mut waiting = self.0.lock();
        let batch = std::mem::take(waiting.get_mut(index)?);
        if batch.is_empty() { waiting.remove(index).and(None) } else { Some(batch) }
    }
}
