//! A simulated disk, which loses what was not fsynced when its pod crashes.

use bytes::Bytes;
use sakuin_cluster::{CopyRef, ShardState};

use crate::{Entry, ListVersion, LogIndex, LogSummary, Position, PublishedList, RecoveredState};

#[derive(Clone)]
pub struct Disk {
    pub copy: CopyRef,
    pub state: ShardState,
    pub flushed: PublishedList,
    pub base: Position,
    pub entries: Vec<Entry>,
    /// How far the entries survive a crash.
    pub synced: LogIndex,
    /// It was rolled back to a volume snapshot, and its copy has yet to check its log.
    pub is_rolled_back: bool,
}

/// A running hash of the log, which stands in for the documents that its entries would produce.
pub fn digest(before: u64, entry: &Entry) -> u64 {
    (before ^ number(&entry.payload) ^ entry.position.term.0 << 48)
        .wrapping_mul(0x9e37_79b9_7f4a_7c15)
        + 1
}

/// Decodes an entry's payload or a list's contents.
pub fn number(bytes: &Bytes) -> u64 {
    bytes[..].try_into().map_or(0, u64::from_le_bytes)
}

pub fn bytes(number: u64) -> Bytes {
    Bytes::copy_from_slice(&number.to_le_bytes())
}

impl Disk {
    pub fn new(copy: CopyRef, state: ShardState) -> Self {
        let (flushed, base) = Default::default();
        Self {
            copy,
            state,
            flushed,
            base,
            entries: Vec::new(),
            synced: LogIndex(0),
            is_rolled_back: false,
        }
    }

    pub fn last(&self) -> Position {
        self.entries.last().map_or(self.base, |entry| entry.position)
    }

    fn count_through(&self, index: LogIndex) -> usize {
        (index.0 - self.base.index.0) as usize
    }

    pub fn after(&self, index: LogIndex) -> &[Entry] {
        &self.entries[self.count_through(index)..]
    }

    pub fn append(&mut self, entry: Entry) {
        assert_eq!(entry.position.index, self.last().index.next(), "a gap in the log");
        self.entries.push(entry);
    }

    pub fn truncate_after(&mut self, index: LogIndex) {
        self.entries.truncate(self.count_through(index));
        self.synced = self.synced.min(index);
    }

    pub fn trim_through(&mut self, index: LogIndex) {
        assert!(index <= self.flushed.version.covers.index, "trimmed above the flushed list");
        let trimmed = self.entries.drain(..self.count_through(index)).next_back();
        self.base = trimmed.map_or(self.base, |entry| entry.position);
        self.synced = self.synced.max(index);
    }

    pub fn reset(&mut self, base: Position) {
        assert!(base.index <= self.flushed.version.covers.index, "reset above the flushed list");
        (self.base, self.entries, self.synced) = (base, Vec::new(), base.index);
    }

    /// Loses some of the entries that were not synced.
    pub fn crash(&mut self, rng: &mut fastrand::Rng) {
        let kept = LogIndex(rng.u64(self.synced.0..=self.last().index.0));
        self.truncate_after(kept);
        self.synced = kept;
    }

    fn summary(&self) -> LogSummary {
        let mut summary = LogSummary::after(self.base);
        self.entries.iter().for_each(|entry| summary.extend_to(entry.position));
        summary
    }

    pub fn recover(&mut self, nonce: u64) -> RecoveredState {
        let covers = self.flushed.version.covers;
        if !self.summary().contains(covers) {
            self.reset(covers);
        }
        let list = PublishedList {
            version: ListVersion { covers, ..ListVersion::default() },
            ..self.flushed.clone()
        };
        RecoveredState {
            copy: self.copy.clone(),
            state: self.state.clone(),
            log: self.summary(),
            list,
            nonce,
        }
    }

    /// The digest of the log through `index`, continuing from `list`.
    pub fn digest_through(&self, list: &PublishedList, index: LogIndex) -> u64 {
        let tail = self.after(list.version.covers.index).iter();
        tail.take_while(|entry| entry.position.index <= index).fold(number(&list.contents), digest)
    }
}
