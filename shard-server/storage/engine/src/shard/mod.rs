//! The storage of one shard copy: its write-ahead log, its immutable files, and its last flushed
//! segment list (Lucene's commit point).

mod catch_up;
#[cfg(test)]
mod crash_tests;
mod definition;
mod deletes;
mod download;
mod export;
mod file_check;
mod files;
#[cfg(test)]
mod fixture;
#[cfg(test)]
mod format_tests;
#[cfg(test)]
mod growth_tests;
mod idempotency;
mod list;
mod merge_policy;
mod meta;
mod outcome_files;
mod reader;
mod split;
mod target_builder;
#[cfg(test)]
mod tests;
mod tombstones;
mod writer;

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use bytes::Bytes;
use parking_lot::Mutex;

pub use self::catch_up::CatchUpOffset;
use self::catch_up::CatchUpOffsets;
pub use self::download::Download;
pub use self::file_check::FileCheck;
use self::files::Files;
use self::idempotency::OutcomeTable;
pub use self::idempotency::{IdempotencyKey, StoredOutcome};
use self::list::LIST_FORMAT;
pub use self::list::{FileId, FileInfo, ListId, ListedSegment, SavedDefinition, SegmentList};
pub use self::merge_policy::MergeGoal;
pub use self::meta::{read_meta, write_meta};
pub use self::reader::ShardReader;
pub use self::split::SplitOutput;
pub use self::target_builder::TargetShardBuilder;
pub use self::writer::{Batch, Document, LatestWrite, Merge, Merged, Writer, WriterGuard};
use crate::disk::Dir;
use crate::disk::envelope;
use crate::log::Log;
use crate::{Error, Result, segment};

const LIST_FILE: &str = "segments.list";
/// An empty file.
const DAMAGE_MARK: &str = "damaged";

/// The storage of one copy, primary or not. Only one may be open on a directory.
pub struct Shard {
    files: Files,
    log: Log,
    flushed: Mutex<Arc<ShardReader>>,
    /// Held during a flush. A flush that failed may yet have reached the disk, so its files are
    /// kept here until one succeeds.
    attempted: Mutex<Vec<Arc<ShardReader>>>,
}

impl Shard {
    /// Opens a copy, or starts one in an empty directory. Of its segments it reads only the footers,
    /// unless it is marked as damaged.
    pub fn open(dir: Arc<dyn Dir>) -> Result<Arc<Self>> {
        // A killed process may have renamed files without making that durable.
        dir.sync()?;
        let list = match dir.load(LIST_FILE) {
            Ok(bytes) => Some(SegmentList::decode(LIST_FILE, &bytes)?),
            Err(error) => error.unless_not_found().map(|()| None)?,
        };
        if list.is_some() && !Log::exists(&*dir)? {
            return Err(Error::corrupt(LIST_FILE, "the log that goes with it is missing"));
        }
        let list = list.unwrap_or_default();
        let covers = list.covers;
        let files = Files::new(dir.clone());
        let is_suspect = dir.list()?.iter().any(|name| name == DAMAGE_MARK);
        let trusted = if is_suspect { &[] } else { &list.segments[..] };
        let _pins: Vec<_> = trusted.iter().map(|it| files.pin_flushed_segment(&it.file)).collect();
        let flushed = ShardReader::open(&files, list)?;
        if is_suspect {
            dir.remove(DAMAGE_MARK)?;
        }
        flushed.pins().for_each(|pin| pin.durable.store(true, SeqCst));

        let log = Log::open(dir)?;
        if log.start().index > covers.index {
            let reason = format!("neither it nor the log holds entry {}", covers.index + 1);
            return Err(Error::corrupt(LIST_FILE, reason));
        }
        // A list from another copy was flushed, and the crash came before the log was reset.
        if log.term_at(covers.index) != Some(covers.term) {
            log.reset(covers)?;
        }
        Ok(Arc::new(Self { files, log, flushed: Mutex::new(flushed), attempted: Mutex::default() }))
    }

    /// Opens a copy that has been open before, so that a missing log is damage and not a new copy.
    pub fn reopen(dir: Arc<dyn Dir>) -> Result<Arc<Self>> {
        if !Log::exists(&*dir)? {
            return Err(Error::corrupt("log", "it is missing"));
        }
        Self::open(dir)
    }

    /// Makes the copy read all its files when it next opens. Otherwise it would seem intact again.
    pub fn mark_damaged(&self) -> Result<()> {
        self.files.dir.create(DAMAGE_MARK).map(drop)
    }

    /// Makes a closed copy a new, empty one. Its immutable files stay, for a download to check and
    /// reuse. Its metadata is removed first, so that a crash cannot leave it looking intact.
    pub fn start_over(dir: &dyn Dir) -> Result<()> {
        dir.remove(meta::NAME).or_else(Error::unless_not_found)?;
        dir.sync()?;
        Log::remove(dir)?;
        dir.remove(LIST_FILE).or_else(Error::unless_not_found)?;
        dir.sync()
    }

    pub fn log(&self) -> &Log {
        &self.log
    }

    /// The list that a restart would begin from.
    pub fn flushed(&self) -> Arc<ShardReader> {
        self.flushed.lock().clone()
    }

    /// Opens a list whose files are all here, sharing segments with the lists that are open.
    pub fn open_list(&self, list: SegmentList) -> Result<Arc<ShardReader>> {
        ShardReader::open(&self.files, list)
    }

    /// Makes `reader`'s list the one that a restart begins from. The log may then be trimmed
    /// through what it covers. It must cover only committed entries, and no fewer than were
    /// trimmed.
    pub fn flush(&self, reader: &Arc<ShardReader>) -> Result<()> {
        let mut attempted = self.attempted.lock();
        if attempted.is_empty() && Arc::ptr_eq(reader, &self.flushed()) {
            return Ok(());
        }
        let covered = reader.list().covers.index;
        if covered < self.log.start().index {
            return Err(Error::Trimmed(covered + 1));
        }
        reader.pins().try_for_each(|pin| self.files.sync(pin))?;
        self.files.dir.sync()?;
        attempted.push(reader.clone());
        envelope::replace(&*self.files.dir, LIST_FILE, &LIST_FORMAT.encode(reader.list())?)?;
        *self.flushed.lock() = reader.clone();
        attempted.clear();
        Ok(())
    }

    /// Removes the files that no reader, merge or download holds.
    pub fn remove_unused_files(&self) -> Result<()> {
        self.files.remove_unpinned()
    }

    /// The size of each file that a list, a merge or a cursor keeps on the disk.
    pub fn held_files(&self) -> Vec<(FileId, u64)> {
        self.files.held()
    }

    /// The damage that reads have run into, if any. A segment that only a cursor holds does not count.
    pub fn damage(&self) -> Option<Error> {
        let open = if segment::has_seen_damage() { self.files.open_segments() } else { Vec::new() };
        let (id, _) =
            open.iter().find(|(id, segment)| segment.is_damaged() && self.files.is_pinned(*id))?;
        Some(Error::corrupt(id, "a page is unreadable or has the wrong checksum"))
    }

    /// Makes each page of every open segment be verified again when it is next read.
    pub fn expire_checks(&self) {
        self.files.open_segments().iter().for_each(|(_, segment)| segment.expire_checks());
    }

    /// Reads up to `max_bytes` of a file for another copy.
    pub fn read_chunk(&self, id: FileId, offset: u64, max_bytes: u64) -> Result<Bytes> {
        let pin = self.files.pin(id);
        if !pin.verified.load(SeqCst) {
            return Err(Error::NotHeld(id.to_string()));
        }
        let file = self.files.dir.open(&id.to_string())?;
        let length = file.size()?.saturating_sub(offset).min(max_bytes);
        Ok(file.read_range(offset, length)?.into())
    }

    /// Starts to fetch whichever of `files` are not here yet.
    pub fn download(self: &Arc<Self>, files: &[FileInfo]) -> Download {
        Download::new(self.clone(), files)
    }

    /// Reads up to `max_bytes` more of a file, to verify its checksum. Returns true once it has
    /// passed, or once nothing holds it any more.
    pub fn check(&self, check: &mut FileCheck, max_bytes: u64) -> Result<bool> {
        let pin = self.files.pin(check.info().id);
        if pin.verified.load(SeqCst) {
            check.advance(&*self.files.dir, max_bytes)
        } else {
            Ok(true)
        }
    }
}
