//! Catch-up during a reshard: applies a source shard's log entries to a target shard.
//!
//! Each becomes an entry in the target's log, with the writes in the target's hash range and the
//! whole stored outcome. So it is replicated like any other, and a batch that is retried after the
//! switch to the target shards is still applied only once.

use bytes::Bytes;
use sakuin_cluster::{HashRange, Routing, ShardId};
use sakuin_engine::shard::Writer;
use sakuin_host::{AppendToLog, HostError};

use super::log_entry::{LogEntry, LoggedWrite, Replayer};

/// Consecutive log entries of a source shard, to be applied to a target shard.
pub struct CatchUpBatch {
    pub source: ShardId,
    /// With `range`, decides which documents belong to the target shard.
    pub routing: Routing,
    pub range: HashRange,
    /// The log index that the first payload follows.
    pub after: u64,
    pub payloads: Vec<Bytes>,
}

impl CatchUpBatch {
    /// Logs and applies whichever of the entries come next for this writer.
    pub fn apply(&self, writer: &Writer, append: AppendToLog) -> Result<(), HostError> {
        let mut replayer = Replayer::default();
        for (index, payload) in (self.after + 1..).zip(&self.payloads) {
            let guard = writer.begin()?;
            let Some(inherited) =
                guard.catch_up_offset(self.source.0).filter(|it| it.through + 1 == index)
            else {
                continue;
            };
            let mut entry =
                if payload.is_empty() { LogEntry::default() } else { LogEntry::decode(payload)? };
            entry.origin = Some((self.source.0, index));
            let definition = entry.definition.take().or(inherited.definition);
            entry.definition = definition.filter(|it| Some(it) != guard.definition());
            entry.writes.retain_mut(|write| self.filter_for_target(write));
            let payload = entry.encode()?;
            replayer.apply_in(guard, append(payload.clone())?, &payload)?;
        }
        Ok(())
    }

    /// Whether to keep the write. A write for another target shard can replace a document of this
    /// one that had a different routing value. It then becomes a delete here.
    fn filter_for_target(&self, write: &mut LoggedWrite) -> bool {
        if self.range.contains(self.routing.slot(write.id, write.routing)) {
            return true;
        }
        write.source = None;
        write.replaced.is_some()
    }
}
