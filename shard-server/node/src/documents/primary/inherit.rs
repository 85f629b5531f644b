//! Gives a shard that is being built the entries of a shard that it replaces.
//!
//! Each becomes an entry of its own, with the writes that belong to it and the whole receipt. So it
//! is replicated like any other, and a batch that is retried after the switch still applies once.

use bytes::Bytes;
use foldhash::HashMap;
use sakuin_cluster::{HashRange, Routing, ShardId};
use sakuin_engine::shard::{Turn, Writer};

use super::entry::{LogEntry, LoggedWrite, Replayer};
use crate::host::{HostError, Propose};

/// The documents that one shard holds.
#[derive(Clone, Copy)]
pub(crate) struct Share {
    pub routing: Routing,
    pub range: HashRange,
}

/// Some of a source's entries, on their way to an heir.
pub(crate) struct Legacy {
    pub source: ShardId,
    pub of_source: Share,
    pub of_heir: Share,
    /// The entry that the first payload follows.
    pub after: u64,
    pub payloads: Vec<Bytes>,
}

impl Share {
    fn has(self, id: &str, routing: Option<&str>) -> bool {
        self.range.contains(self.routing.slot(id, routing))
    }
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
            entry.writes = self.select(&turn, entry.writes)?;
            let payload = entry.encode()?;
            replayer.apply_in(turn, propose(payload.clone())?, &payload)?;
        }
        Ok(())
    }

    /// A write with another routing value can replace a document that is not on the same heir.
    fn select<'a>(
        &self,
        turn: &Turn,
        writes: Vec<LoggedWrite<'a>>,
    ) -> sakuin_engine::Result<Vec<LoggedWrite<'a>>> {
        let (mut selected, mut is_live) = (Vec::new(), HashMap::default());
        for mut write in writes {
            write.replaces = write.replaces
                && match is_live.get(write.id) {
                    Some(is_live) => *is_live,
                    None => turn
                        .document(write.id)?
                        .is_some_and(|old| self.of_source.has(write.id, old.routing.as_deref())),
                };
            if !self.of_heir.has(write.id, write.routing) {
                if !write.replaces {
                    continue;
                }
                write.source = None;
            }
            is_live.insert(write.id, write.source.is_some());
            selected.push(write);
        }
        Ok(selected)
    }
}
