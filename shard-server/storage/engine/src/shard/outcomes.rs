//! The outcomes of batches that are too large for a segment list, or that quote a document.
//!
//! They are in files, which are copied once and read only when a batch is sent again.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;

use super::files::{Files, Written};
use super::list::{FileId, FileInfo, FileKind};
use super::{Receipts, Ticket};
use crate::disk::Dir;
use crate::disk::envelope::Format;
use crate::{Error, Result};

/// Holds a sequence of [`Outcome`], in order.
const FORMAT: Format = Format { magic: *b"SKOC", version: 1 };
/// How long a file is kept for senders that are silent: longer than they retry by default.
const KEEP_MS: u64 = 75_000;

/// A batch's sender and number, and what it came to.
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
    fn expiry_ms(&self, receipts: &Receipts, serving_since_ms: u64) -> Option<u64> {
        let waiting = self.newest.iter().filter_map(|(it, number)| receipts.waiting(*it, *number));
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

pub(super) fn find<B>(outcomes: &[Outcome<B>], ticket: Ticket) -> Option<&B> {
    let wanted = (ticket.sender, ticket.number);
    Some(&outcomes[outcomes.binary_search_by_key(&wanted, |it| (it.0, it.1)).ok()?].2)
}

/// The files of one segment list.
#[derive(Clone)]
pub(super) struct Outcomes(Vec<Arc<OutcomeFile>>);

impl Outcomes {
    pub fn read(dir: &dyn Dir, files: impl Iterator<Item = FileInfo>) -> Result<Self> {
        let read = |file| with_contents(dir, file, |outcomes| OutcomeFile::new(file, outcomes));
        files.map(read).collect::<Result<_>>().map(Self)
    }

    pub fn get(&self, dir: &dyn Dir, ticket: Ticket) -> Result<Option<Bytes>> {
        for it in self.0.iter().filter(|it| it.newest.get(&ticket.sender) >= Some(&ticket.number)) {
            let found = with_contents(dir, it.file, |outcomes| {
                find(outcomes, ticket).map(|outcome| Bytes::copy_from_slice(outcome))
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

    pub fn add(&mut self, fresh: &[Outcome], files: &Files, term: u64) -> Result<Option<Written>> {
        if fresh.is_empty() {
            return Ok(None);
        }
        let id = FileId::new(term, FileKind::Outcomes);
        let written = files.write_bytes(id, &FORMAT.encode(fresh)?)?;
        self.0.push(OutcomeFile::new(written.info, fresh));
        Ok(Some(written))
    }

    /// Drops the files whose senders have all moved on.
    pub fn drop_settled(&mut self, receipts: &Receipts) {
        self.0.retain(|it| it.expiry_ms(receipts, 0).is_some());
    }

    /// A sender cannot ask again while there is no primary, so time counts only since there was.
    pub fn next_expiry_ms(&self, receipts: &Receipts, serving_since_ms: u64) -> Option<u64> {
        self.0.iter().map(|it| it.expiry_ms(receipts, serving_since_ms).unwrap_or(0)).min()
    }

    pub fn expire(&mut self, receipts: &Receipts, serving_since_ms: u64, now_ms: u64) {
        self.0.retain(|it| it.expiry_ms(receipts, serving_since_ms) > Some(now_ms));
    }
}
