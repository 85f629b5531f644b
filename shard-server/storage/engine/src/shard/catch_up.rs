//! Catch-up offsets: how far a reshard's target shard has applied the log of each of its source
//! shards.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::SavedDefinition;

/// The catch-up offset in one source shard's log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CatchUpOffset {
    /// The index of the last source entry that has been applied.
    pub through: u64,
    /// The index definition (settings and mappings) to parse the source's next log entry with. An
    /// entry carries a definition only when that has changed, so the last one is kept here.
    pub definition: Option<SavedDefinition>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct CatchUpOffsets {
    /// By source shard: the log index of the last entry applied, and a key of `definitions`.
    sources: BTreeMap<u32, (u64, Option<u64>)>,
    /// The encoded definitions by version, each stored once, since most sources share one.
    definitions: BTreeMap<u64, Bytes>,
}

impl CatchUpOffsets {
    pub fn get(&self, source: u32) -> Option<CatchUpOffset> {
        let (through, version) = *self.sources.get(&source)?;
        let saved = |version| {
            Some(SavedDefinition { version, bytes: self.definitions.get(&version)?.clone() })
        };
        Some(CatchUpOffset { through, definition: version.and_then(saved) })
    }

    pub fn set(&mut self, source: u32, CatchUpOffset { through, definition }: CatchUpOffset) {
        let version = definition.as_ref().map(|it| it.version);
        if self.sources.insert(source, (through, version)).is_none_or(|old| old.1 != version) {
            self.definitions.extend(definition.map(|it| (it.version, it.bytes)));
            self.definitions.retain(|kept, _| self.sources.values().any(|it| it.1 == Some(*kept)));
        }
    }
}
