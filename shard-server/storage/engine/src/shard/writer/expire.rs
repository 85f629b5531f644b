//! Drops the tombstones and outcomes whose time is up, with no write to prompt it.

use std::sync::Arc;

use super::Writer;
use super::lookup::Sealed;
use super::seal::Draft;
use crate::Result;
use crate::shard::Snapshot;

impl Writer {
    /// When [`Writer::expire`] will next have a file to drop. `serving_since_ms` is since when
    /// batches could have been sent again.
    pub fn next_expiry_ms(&self, serving_since_ms: u64) -> Option<u64> {
        let Sealed { snapshot, state } = &*self.lookup.read().sealed.clone();
        let outcomes = state.outcomes.next_expiry_ms(&snapshot.list().receipts, serving_since_ms);
        state.tombstones.next_expiry_ms().into_iter().chain(outcomes).min()
    }

    /// Makes a list with the same documents as the latest one, if some of its files have expired.
    pub fn expire(&self, serving_since_ms: u64, now_ms: u64) -> Result<Option<Arc<Snapshot>>> {
        let _sealing = self.sealing.lock();
        if self.next_expiry_ms(serving_since_ms).is_none_or(|due| due > now_ms) {
            return Ok(None);
        }
        let previous = self.lookup.read().sealed.clone();
        let (list, mut state) = (previous.snapshot.list().clone(), previous.state.clone());
        state.tombstones.expire(now_ms);
        state.outcomes.expire(&list.receipts, serving_since_ms, now_ms);
        let mut draft = Draft::new(self);
        for (listed, open) in previous.snapshot.segments() {
            draft.keep(listed, &open.live, &open.live)?;
        }
        let sealed = draft.open(list, state)?;
        self.lookup.write().sealed = sealed.clone();
        Ok(Some(sealed.snapshot.clone()))
    }
}
