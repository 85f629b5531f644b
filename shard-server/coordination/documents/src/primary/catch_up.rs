//! Gives a shard that is being built the entries of a shard that it replaces.
//!
//! Each becomes an entry of its own, with the writes that concern it and the whole receipt. So it
//! is replicated like any other, and a batch that is retried after the switch still applies once.

use bytes::Bytes;
use sakuin_cluster::{HashRange, Routing, ShardId};
use sakuin_engine::shard::Writer;
use sakuin_host::{HostError, Propose};

use super::log_entry::{LogEntry, LoggedWrite, Replayer};

/// Some of a source's entries, on their way to an heir.
pub struct Legacy {
    pub source: ShardId,
    /// Which documents are the heir's.
    pub routing: Routing,
    pub range: HashRange,
    /// The entry that the first payload follows.
    pub after: u64,
    pub payloads: Vec<Bytes>,
}

impl Legacy {
    /// Logs and applies whichever of the entries come next for this writer.
    pub fn apply(&self, writer: &Writer, propose: Propose) -> Result<(), HostError> {
        let mut replayer = Replayer::default();
        for (index, payload) in (self.after + 1..).zip(&self.payloads) {
            let turn = writer.begin()?;
            let Some(inherited) =
                turn.inherited(self.source.0).filter(|it| it.through + 1 == index)
            else {
                continue;
            };
            let mut entry =
                if payload.is_empty() { LogEntry::default() } else { LogEntry::decode(payload)? };
            entry.origin = Some((self.source.0, index));
            let definition = entry.definition.take().or(inherited.definition);
            entry.definition = definition.filter(|it| Some(it) != turn.definition());
            entry.writes.retain_mut(|write| self.concerns_heir(write));
            let payload = entry.encode()?;
            replayer.apply_in(turn, propose(payload.clone())?, &payload)?;
        }
        Ok(())
    }

    /// A write for another heir can replace a document of this one, which had another routing
    /// value. Here it is then a delete.
    fn concerns_heir(&self, write: &mut LoggedWrite) -> bool {
        if self.range.contains(self.routing.slot(write.id, write.routing)) {
            return true;
        }
        write.source = None;
        write.replaced.is_some()
    }
}
