//! Drops expired tombstone and outcome files from the segment list of a shard that gets no writes.

use std::sync::Arc;

use super::Writer;
use super::lookup::Sealed;
use super::seal::DraftList;
use crate::Result;
use crate::shard::ShardReader;

impl Writer {
    /// When [`Writer::expire`] will next have a file to drop. `serving_since_ms` is the time from
    /// which senders have been able to retry.
    pub fn next_expiry_ms(&self, serving_since_ms: u64) -> Option<u64> {
        let Sealed { reader, state } = &*self.lookup.read().sealed.clone();
        let outcomes =
            state.outcomes.next_expiry_ms(&reader.list().outcome_table, serving_since_ms);
        state.tombstones.next_expiry_ms().into_iter().chain(outcomes).min()
    }

    /// Makes a list with the same documents as the latest one, if some of its files have expired.
    pub fn expire(&self, serving_since_ms: u64, now_ms: u64) -> Result<Option<Arc<ShardReader>>> {
        let _sealing = self.sealing.lock();
        if self.next_expiry_ms(serving_since_ms).is_none_or(|due| due > now_ms) {
            return Ok(None);
        }
        let previous = self.lookup.read().sealed.clone();
        let (list, mut state) = (previous.reader.list().clone(), previous.state.clone());
        state.tombstones.expire(now_ms);
        state.outcomes.expire(&list.outcome_table, serving_since_ms, now_ms);
        let mut draft = DraftList::new(self);
        for (listed, open) in previous.reader.segments() {
            draft.keep(listed, &open.live, &open.live)?;
        }
        let sealed = draft.open(list, state)?;
        self.lookup.write().sealed = sealed.clone();
        Ok(Some(sealed.reader.clone()))
    }
}
