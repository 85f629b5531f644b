//! Finds the latest state of an id: among unsealed writes, then in segments, then in tombstones.

use std::sync::Arc;

use bytes::Bytes;
use foldhash::HashMap;
use sakuin_plan::DocId;

use super::Writer;
use crate::Result;
use crate::disk::Dir;
use crate::segment::{StoredDoc, Versioning, View};
use crate::shard::definition::ListedDefinition;
use crate::shard::list::FileKind;
use crate::shard::outcomes::{self, Outcome, Outcomes};
use crate::shard::tombstones::Tombstones;
use crate::shard::{FileInfo, SegmentList, Snapshot, Ticket};

/// The last write to an id.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Latest {
    pub versioning: Versioning,
    pub deleted: bool,
}

/// A document as it was last written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Document {
    pub versioning: Versioning,
    pub routing: Option<String>,
    pub source: Bytes,
}

/// A write that no list holds yet. Its bytes are slices of its log entry.
pub(super) struct Recent {
    pub versioning: Versioning,
    pub log_index: u64,
    /// Whether it supersedes a document outside its own buffer.
    pub shadows: bool,
    pub change: Change,
}

pub(super) enum Change {
    Indexed { doc: DocId, routing: Option<Bytes>, source: Bytes },
    Deleted { until_ms: u64 },
}

pub(super) type RecentById = HashMap<Bytes, Recent>;

pub(super) struct Sealed {
    pub snapshot: Arc<Snapshot>,
    pub state: WriterState,
}

/// What a list holds for a primary alone.
#[derive(Clone)]
pub(super) struct WriterState {
    pub tombstones: Tombstones,
    pub outcomes: Outcomes,
    pub definition: ListedDefinition,
}

impl WriterState {
    pub fn read(dir: &dyn Dir, list: &SegmentList) -> Result<Self> {
        Ok(Self {
            tombstones: Tombstones::read(dir, list.files_of(FileKind::Tombstones))?,
            outcomes: Outcomes::read(dir, list.files_of(FileKind::Outcomes))?,
            definition: ListedDefinition::read(dir, list)?,
        })
    }

    pub fn files(&self) -> Vec<FileInfo> {
        self.tombstones.files().chain(self.outcomes.files()).chain(self.definition.file).collect()
    }
}

pub(super) struct Lookup {
    pub active: RecentById,
    /// The writes that are being sealed.
    pub frozen: Option<Arc<RecentById>>,
    /// The outcomes that are on their way to a file.
    pub frozen_outcomes: Arc<[Outcome]>,
    pub sealed: Arc<Sealed>,
}

impl Lookup {
    pub fn new(snapshot: Arc<Snapshot>, state: WriterState) -> Self {
        let sealed = Arc::new(Sealed { snapshot, state });
        Self {
            active: RecentById::default(),
            frozen: None,
            frozen_outcomes: Arc::default(),
            sealed,
        }
    }

    fn recent(&self, id: &str) -> Option<&Recent> {
        self.active.get(id.as_bytes()).or_else(|| self.frozen.as_ref()?.get(id.as_bytes()))
    }

    pub fn latest(&self, id: &str, now_ms: u64) -> Result<Option<Latest>> {
        let tombstone = |versioning, until_ms: u64| {
            (until_ms > now_ms).then_some(Latest { versioning, deleted: true })
        };
        if let Some(&Recent { versioning, ref change, .. }) = self.recent(id) {
            return Ok(match *change {
                Change::Indexed { .. } => Some(Latest { versioning, deleted: false }),
                Change::Deleted { until_ms } => tombstone(versioning, until_ms),
            });
        }
        let view = self.sealed.snapshot.view();
        Ok(match view.find(id)? {
            Some(doc) => Some(Latest { versioning: view.versioning(doc)?, deleted: false }),
            None => {
                let found = self.sealed.state.tombstones.get(id.as_bytes());
                found.and_then(|it| tombstone(it.versioning, it.until_ms))
            }
        })
    }
}

impl Writer {
    /// The outcome of a batch that has left the receipts, unless it has expired.
    pub(super) fn moved_outcome(&self, ticket: Ticket) -> Result<Option<Bytes>> {
        let lookup = self.lookup.read();
        if let Some(outcome) = outcomes::find(&lookup.frozen_outcomes, ticket) {
            return Ok(Some(outcome.clone()));
        }
        let sealed = lookup.sealed.clone();
        drop(lookup);
        sealed.state.outcomes.get(&*self.shard.files.dir, ticket)
    }

    /// Reads a document in real time. The number is the log index that the answer rests on, which
    /// must be committed before anyone is told.
    pub fn get(&self, id: &str) -> Result<(u64, Option<Document>)> {
        let lookup = self.lookup.read();
        if let Some(recent) = lookup.recent(id) {
            let Change::Indexed { routing, source, .. } = &recent.change else {
                return Ok((recent.log_index, None));
            };
            let routing = routing.as_ref().map(|it| String::from_utf8_lossy(it).into_owned());
            let document =
                Document { versioning: recent.versioning, routing, source: source.clone() };
            return Ok((recent.log_index, Some(document)));
        }
        let sealed = lookup.sealed.clone();
        drop(lookup);
        Ok((sealed.snapshot.list().covers.index, Document::find(sealed.snapshot.view(), id)?))
    }
}

impl Document {
    /// Reads a document as a search of `view` would see it.
    pub fn find(view: &View, id: &str) -> Result<Option<Self>> {
        let Some(doc) = view.find(id)? else { return Ok(None) };
        let stored = view.stored(doc)?;
        let StoredDoc { routing, source, .. } = stored.doc()?;
        let (routing, source) = (routing.map(str::to_owned), Bytes::copy_from_slice(source));
        Ok(Some(Self { versioning: view.versioning(doc)?, routing, source }))
    }
}
