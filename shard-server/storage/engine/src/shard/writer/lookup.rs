//! Real-time get and version lookup: finds the latest write to an id in the indexing buffer, then
//! in segments, then in tombstones.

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
use crate::shard::outcome_files::{self, Outcome, OutcomeFiles};
use crate::shard::tombstones::Tombstones;
use crate::shard::{FileInfo, IdempotencyKey, SegmentList, ShardReader};

/// The last write to an id.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LatestWrite {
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
pub(super) struct BufferedWrite {
    pub versioning: Versioning,
    pub log_index: u64,
    /// Whether it supersedes a document outside its own buffer.
    pub supersedes: bool,
    pub change: Change,
}

pub(super) enum Change {
    Indexed { doc: DocId, routing: Option<Bytes>, source: Bytes },
    Deleted { until_ms: u64 },
}

pub(super) type BufferedWrites = HashMap<Bytes, BufferedWrite>;

pub(super) struct Sealed {
    pub reader: Arc<ShardReader>,
    pub state: WriterState,
}

/// The parts of a segment list that only a primary reads.
#[derive(Clone)]
pub(super) struct WriterState {
    pub tombstones: Tombstones,
    pub outcomes: OutcomeFiles,
    pub definition: ListedDefinition,
}

impl WriterState {
    pub fn read(dir: &dyn Dir, list: &SegmentList) -> Result<Self> {
        Ok(Self {
            tombstones: Tombstones::read(dir, list.files_of(FileKind::Tombstones))?,
            outcomes: OutcomeFiles::read(dir, list.files_of(FileKind::Outcomes))?,
            definition: ListedDefinition::read(dir, list)?,
        })
    }

    pub fn files(&self) -> Vec<FileInfo> {
        self.tombstones.files().chain(self.outcomes.files()).chain(self.definition.file).collect()
    }
}

pub(super) struct Lookup {
    pub active: BufferedWrites,
    /// The writes that are being sealed.
    pub frozen: Option<Arc<BufferedWrites>>,
    /// The outcomes that are being written to a file.
    pub frozen_outcomes: Arc<[Outcome]>,
    pub sealed: Arc<Sealed>,
}

impl Lookup {
    pub fn new(reader: Arc<ShardReader>, state: WriterState) -> Self {
        let sealed = Arc::new(Sealed { reader, state });
        Self {
            active: BufferedWrites::default(),
            frozen: None,
            frozen_outcomes: Arc::default(),
            sealed,
        }
    }

    fn buffered(&self, id: &str) -> Option<&BufferedWrite> {
        self.active.get(id.as_bytes()).or_else(|| self.frozen.as_ref()?.get(id.as_bytes()))
    }

    pub fn latest(&self, id: &str, now_ms: u64) -> Result<Option<LatestWrite>> {
        let tombstone = |versioning, until_ms: u64| {
            (until_ms > now_ms).then_some(LatestWrite { versioning, deleted: true })
        };
        if let Some(&BufferedWrite { versioning, ref change, .. }) = self.buffered(id) {
            return Ok(match *change {
                Change::Indexed { .. } => Some(LatestWrite { versioning, deleted: false }),
                Change::Deleted { until_ms } => tombstone(versioning, until_ms),
            });
        }
        let view = self.sealed.reader.view();
        Ok(match view.find(id)? {
            Some(doc) => Some(LatestWrite { versioning: view.versioning(doc)?, deleted: false }),
            None => {
                let found = self.sealed.state.tombstones.get(id.as_bytes());
                found.and_then(|it| tombstone(it.versioning, it.until_ms))
            }
        })
    }
}

impl Writer {
    /// A batch's outcome that has moved from the table to a file, unless it has expired.
    pub(super) fn moved_outcome(&self, key: IdempotencyKey) -> Result<Option<Bytes>> {
        let lookup = self.lookup.read();
        if let Some(outcome) = outcome_files::find(&lookup.frozen_outcomes, key) {
            return Ok(Some(outcome.clone()));
        }
        let sealed = lookup.sealed.clone();
        drop(lookup);
        sealed.state.outcomes.get(&*self.shard.files.dir, key)
    }

    /// Reads a document in real time. The number is the log index that the result depends on, which
    /// must be committed before the result is returned to a client.
    pub fn get(&self, id: &str) -> Result<(u64, Option<Document>)> {
        let lookup = self.lookup.read();
        if let Some(buffered) = lookup.buffered(id) {
            let Change::Indexed { routing, source, .. } = &buffered.change else {
                return Ok((buffered.log_index, None));
            };
            let routing = routing.as_ref().map(|it| String::from_utf8_lossy(it).into_owned());
            let document =
                Document { versioning: buffered.versioning, routing, source: source.clone() };
            return Ok((buffered.log_index, Some(document)));
        }
        let sealed = lookup.sealed.clone();
        drop(lookup);
        Ok((sealed.reader.list().covers.index, Document::find(sealed.reader.view(), id)?))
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
