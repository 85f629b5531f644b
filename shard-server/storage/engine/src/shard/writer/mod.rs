//! The primary's index writer, like Lucene's `IndexWriter`: indexes batches into a buffer, serves
//! real-time gets, and makes segment lists by sealing the buffer and by merging.
//!
//! It has three locks, always taken in this order: `sealing` for making a list, `indexing` for
//! applying a batch, and `lookup`, held only briefly, for reading by id.

mod batch;
mod expire;
mod lookup;
mod merge;
mod seal;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use foldhash::HashSet;
use parking_lot::{Mutex, RwLock};
use sakuin_plan::DocId;

pub use self::batch::{Batch, WriterGuard};
pub use self::lookup::{Document, LatestWrite};
use self::lookup::{Lookup, WriterState};
pub use self::merge::{Merge, Merged};
use self::seal::Frozen;
use super::list::{FileId, SavedDefinition};
use super::{CatchUpOffsets, OutcomeTable, Shard, ShardReader};
use crate::Result;
use crate::log::Position;
use crate::segment::{SegmentBuilder, SegmentSettings, Versioning};

/// Applies a shard's log, in order. There must never be two for one shard and term.
pub struct Writer {
    shard: Arc<Shard>,
    term: u64,
    /// A segment that was built but could not be written, kept for the next attempt.
    sealing: Mutex<Option<Frozen>>,
    indexing: Mutex<IndexingState>,
    lookup: RwLock<Lookup>,
    /// The inputs of the merges that are running.
    merging: Arc<Mutex<HashSet<FileId>>>,
    settings: Mutex<SegmentSettings>,
    memory_used: AtomicUsize,
    changed: AtomicBool,
}

struct IndexingState {
    buffer: Buffer,
    progress: Progress,
    /// A batch was applied in part, so only replaying the log gives a true state.
    failed: bool,
}

/// The documents added since the last seal.
#[derive(Default)]
struct Buffer {
    builder: Option<SegmentBuilder>,
    /// Buffered documents that have since been replaced or deleted.
    dead: Vec<DocId>,
    /// Exact versions of documents to delete, from this buffer or from any segment.
    deleted_versions: Vec<(Box<str>, Versioning)>,
    payload_bytes: usize,
    /// How many of the sealed documents it replaces or deletes.
    superseded: u64,
    /// The size of its tombstones, and of its own documents that are dead.
    dead_bytes: u64,
    /// Whether an outcome contains document source, and so must not stay in every later list.
    outcomes_contain_source: bool,
}

/// What a list records besides documents.
#[derive(Clone)]
struct Progress {
    applied: Position,
    next_seq_no: i64,
    /// The time in the latest batch. The engine has no clock, so replay expires the same things.
    now_ms: u64,
    definition: Option<SavedDefinition>,
    outcome_table: OutcomeTable,
    catch_up_offsets: CatchUpOffsets,
}

impl Writer {
    /// Starts from `reader`. The caller then applies the log's entries that it does not cover.
    pub fn open(shard: Arc<Shard>, reader: &Arc<ShardReader>, term: u64) -> Result<Self> {
        let list = reader.list();
        let state = WriterState::read(&*shard.files.dir, list)?;
        let progress = Progress {
            applied: list.covers,
            next_seq_no: list.next_seq_no,
            now_ms: 0,
            definition: state.definition.saved.clone(),
            outcome_table: list.outcome_table.clone(),
            catch_up_offsets: list.catch_up_offsets.clone(),
        };
        Ok(Self {
            shard,
            term,
            sealing: Mutex::new(None),
            indexing: Mutex::new(IndexingState {
                buffer: Buffer::default(),
                progress,
                failed: false,
            }),
            lookup: RwLock::new(Lookup::new(reader.clone(), state)),
            merging: Arc::default(),
            settings: Mutex::default(),
            memory_used: AtomicUsize::new(0),
            changed: AtomicBool::new(false),
        })
    }

    /// Applies to the segments that are written from now on. Returns whether they have changed.
    pub fn configure(&self, settings: SegmentSettings) -> bool {
        let mut current = self.settings.lock();
        std::mem::replace(&mut *current, settings) != *current
    }

    /// Locks the writer for one batch, waiting for the current one to finish.
    pub fn begin(&self) -> Result<WriterGuard<'_>> {
        WriterGuard::new(self)
    }

    /// Skips an entry that holds no writes.
    pub fn advance(&self, position: Position) -> Result<()> {
        self.begin()?.apply(position, 0, &bytes::Bytes::new())?.finish();
        Ok(())
    }

    /// The latest list that this writer made, or the one that it started from.
    pub fn sealed(&self) -> Arc<ShardReader> {
        self.lookup.read().sealed.reader.clone()
    }

    /// Whether [`Writer::seal`] would give a new list.
    pub fn has_changes(&self) -> bool {
        self.changed.load(Relaxed)
    }

    /// About how many bytes of disk and memory cannot be reclaimed until the next seal. Waits for
    /// the current batch.
    pub fn unsealed_garbage_bytes(&self) -> u64 {
        let sealed = self.sealed();
        let segments = || sealed.list().segments.iter();
        let rows: u64 = segments().map(|it| u64::from(it.max_doc)).sum();
        let row_bytes = segments().map(|it| it.file.size).sum::<u64>() / rows.max(1);
        let buffer = &self.indexing.lock().buffer;
        buffer.dead_bytes + buffer.superseded * row_bytes
    }

    /// About how much memory [`Writer::seal`] would free.
    pub fn memory_used(&self) -> usize {
        self.memory_used.load(Relaxed)
    }
}
