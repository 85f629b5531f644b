//! How far a shard that is being built has followed the log of each shard that it replaces.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::SavedDefinition;

/// What has been taken from one source.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Inherited {
    /// The last of the source's entries.
    pub through: u64,
    /// The definition that its next entry is indexed with, unless that brings another.
    pub definition: Option<SavedDefinition>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Lineage {
    /// Each source's last entry, and the version of its definition.
    sources: BTreeMap<u32, (u64, Option<u64>)>,
    /// By version, since most sources share one.
    definitions: BTreeMap<u64, Bytes>,
}

impl Lineage {
    pub fn get(&self, source: u32) -> Option<Inherited> {
        let (through, version) = *self.sources.get(&source)?;
        let saved = |version| {
            Some(SavedDefinition { version, bytes: self.definitions.get(&version)?.clone() })
        };
        Some(Inherited { through, definition: version.and_then(saved) })
    }

    pub fn set(&mut self, source: u32, Inherited { through, definition }: Inherited) {
        let version = definition.as_ref().map(|it| it.version);
        if self.sources.insert(source, (through, version)).is_none_or(|old| old.1 != version) {
            self.definitions.extend(definition.map(|it| (it.version, it.bytes)));
            self.definitions.retain(|kept, _| self.sources.values().any(|it| it.1 == Some(*kept)));
        }
    }
}
