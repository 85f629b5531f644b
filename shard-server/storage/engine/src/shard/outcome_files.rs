//! Outcome files (`.out`): the stored outcomes of write batches that are too large for a segment
//! list, or that contain document source.
//!
//! A file is copied to replicas once, and its outcomes are fetched only when a batch is retried.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;

use super::files::{Files, WrittenFile};
use super::list::{FileId, FileInfo, FileKind};
use super::{IdempotencyKey, OutcomeTable};
use crate::disk::Dir;
use crate::disk::envelope::Format;
use crate::{Error, Result};

/// Holds a sequence of [`Outcome`], in order.
const FORMAT: Format = Format { magic: *b"SKOC", version: 1 };
/// How long a file is kept after its senders were last seen: longer than they retry by default.
const KEEP_MS: u64 = 75_000;

/// A batch's sender and number, and its encoded outcome.
pub(super) type Outcome<B = Bytes> = (u64, u64, B);

struct OutcomeFile {
    file: FileInfo,
    /// The highest number of each sender.
    newest: BTreeMap<u64, u64>,
}

impl OutcomeFile {
    fn new<B>(file: FileInfo, outcomes: &[Outcome<B>]) -> Arc<Self> {
        let newest = outcomes.iter().map(|(sender, number, _)| (*sender, *number)).collect();
        Arc::new(Self { file, newest })
    }

    /// `None` if no sender still waits for anything in it.
    fn expiry_ms(&self, outcome_table: &OutcomeTable, serving_since_ms: u64) -> Option<u64> {
        let waiting = self
            .newest
            .iter()
            .filter_map(|(it, number)| outcome_table.last_seen_if_pending(*it, *number));
        Some(waiting.max()?.max(serving_since_ms).saturating_add(KEEP_MS))
    }
}

fn with_contents<T>(
    dir: &dyn Dir,
    file: FileInfo,
    read: impl FnOnce(&[Outcome<&[u8]>]) -> T,
) -> Result<T> {
    let name = file.id.to_string();
    let framed = dir.load(&name)?;
    let outcomes: Vec<_> = postcard::from_bytes(FORMAT.body(&name, &framed)?)
        .map_err(|error| Error::corrupt(&name, error))?;
    Ok(read(&outcomes))
}

pub(super) fn find<B>(outcomes: &[Outcome<B>], key: IdempotencyKey) -> Option<&B> {
    let wanted = (key.sender, key.number);
    Some(&outcomes[outcomes.binary_search_by_key(&wanted, |it| (it.0, it.1)).ok()?].2)
}

/// The outcome files of one segment list.
#[derive(Clone)]
pub(super) struct OutcomeFiles(Vec<Arc<OutcomeFile>>);

impl OutcomeFiles {
    pub fn read(dir: &dyn Dir, files: impl Iterator<Item = FileInfo>) -> Result<Self> {
        let read = |file| with_contents(dir, file, |outcomes| OutcomeFile::new(file, outcomes));
        files.map(read).collect::<Result<_>>().map(Self)
    }

    pub fn get(&self, dir: &dyn Dir, key: IdempotencyKey) -> Result<Option<Bytes>> {
        for it in self.0.iter().filter(|it| it.newest.get(&key.sender) >= Some(&key.number)) {
            let found = with_contents(dir, it.file, |outcomes| {
                find(outcomes, key).map(|outcome| Bytes::copy_from_slice(outcome))
            })?;
            if found.is_some() {
                return Ok(found);
            }
        }
        Ok(None)
    }

    pub fn files(&self) -> impl Iterator<Item = FileInfo> {
        self.0.iter().map(|it| it.file)
    }

    pub fn add(
        &mut self,
        fresh: &[Outcome],
        files: &Files,
        term: u64,
    ) -> Result<Option<WrittenFile>> {
        if fresh.is_empty() {
            return Ok(None);
        }
        let id = FileId::new(term, FileKind::Outcomes);
        let written = files.write_bytes(id, &FORMAT.encode(fresh)?)?;
        self.0.push(OutcomeFile::new(written.info, fresh));
        Ok(Some(written))
    }

    /// Drops the files that hold no batch which a sender may still retry.
    pub fn drop_unneeded(&mut self, outcome_table: &OutcomeTable) {
        self.0.retain(|it| it.expiry_ms(outcome_table, 0).is_some());
    }

    /// A sender cannot retry while there is no primary, so time counts only from
    /// `serving_since_ms`.
    pub fn next_expiry_ms(
        &self,
        outcome_table: &OutcomeTable,
        serving_since_ms: u64,
    ) -> Option<u64> {
        self.0.iter().map(|it| it.expiry_ms(outcome_table, serving_since_ms).unwrap_or(0)).min()
    }

    pub fn expire(&mut self, outcome_table: &OutcomeTable, serving_since_ms: u64, now_ms: u64) {
        self.0.retain(|it| it.expiry_ms(outcome_table, serving_since_ms) > Some(now_ms));
    }
}
