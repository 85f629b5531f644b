//! The write-ahead log (Elasticsearch's translog) of a shard copy: opaque entries, each with a term
//! and an index, in a sequence of files.

pub(crate) mod log_file;
mod record;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use bytes::Bytes;
use parking_lot::{Mutex, RwLock};
use serde::{Deserialize, Serialize};

use self::log_file::LogFile;
use self::record::Record;
use crate::disk::{Dir, File};
use crate::{Error, Result};

/// A file that has grown to this size is closed, so that trimming can free it whole.
const MAX_FILE_BYTES: u64 = if cfg!(test) { 512 } else { 16 << 20 };

/// An entry's term and index. Indexes start at 1, so the default is before every entry.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position {
    pub term: u64,
    pub index: u64,
}

impl Position {
    fn follows(self, previous: Self) -> bool {
        self.index == previous.index + 1 && self.term >= previous.term
    }
}

/// One batch of writes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    pub position: Position,
    pub payload: Bytes,
}

/// A log that is shared between threads. After a failed fsync it refuses every change, because
/// the kernel may have dropped the pages and would report the next fsync as a success.
pub struct Log {
    dir: Arc<dyn Dir>,
    /// Shared by reads and syncs, which work outside `state`; exclusive for removing entries.
    removal: RwLock<()>,
    /// Only one of several concurrent fsyncs would be told of an error.
    syncing: Mutex<()>,
    state: Mutex<State>,
}

struct State {
    closed: Vec<LogFile>,
    active: LogFile,
    /// The active file's handle, opened when first written so that idle shards hold no descriptor.
    file: Option<Arc<dyn File>>,
    synced: Position,
    failed: bool,
}

impl Log {
    /// Opens or creates the log, dropping a torn tail and reporting any other damage.
    pub fn open(dir: Arc<dyn Dir>) -> Result<Self> {
        let numbers = LogFile::numbers(&*dir)?;
        let count = numbers.len();
        let mut log_files: Vec<LogFile> = Vec::with_capacity(count);
        for number in numbers {
            let log_file = LogFile::recover(&*dir, number, log_files.len() + 1 == count)?;
            if log_files.last().is_some_and(|previous| previous.last() != log_file.start) {
                return Err(Error::corrupt(log_file.name(), "the entries before it are missing"));
            }
            log_files.push(log_file);
        }
        LogFile::remove_unfinished(&*dir)?;
        let active = match log_files.pop() {
            Some(log_file) => log_file,
            None => LogFile::create(&*dir, 1, Position::default())?,
        };
        let synced = active.last();
        let state =
            Mutex::new(State { closed: log_files, active, file: None, synced, failed: false });
        Ok(Self { dir, removal: RwLock::new(()), syncing: Mutex::new(()), state })
    }

    /// Whether a log was ever opened in `dir`: from then on it always has a file.
    pub(crate) fn exists(dir: &dyn Dir) -> Result<bool> {
        Ok(!LogFile::numbers(dir)?.is_empty())
    }

    /// Removes the files of a log that is not open.
    pub(crate) fn remove(dir: &dyn Dir) -> Result<()> {
        LogFile::numbers(dir)?
            .into_iter()
            .try_for_each(|number| dir.remove(&log_file::name_of(number)))
    }

    /// The position just before the first entry that is kept.
    pub fn start(&self) -> Position {
        self.state.lock().start()
    }

    /// The position of the last entry, synced or not.
    pub fn last(&self) -> Position {
        self.state.lock().active.last()
    }

    /// The first position of each term among the entries kept.
    pub fn terms(&self) -> Vec<Position> {
        let state = self.state.lock();
        let mut terms: Vec<_> =
            state.log_files().flat_map(|log_file| &log_file.terms).copied().collect();
        terms.dedup_by_key(|first| first.term);
        terms
    }

    /// The term of the entry at `index`, if that lies from [`Log::start`] to [`Log::last`].
    pub fn term_at(&self, index: u64) -> Option<u64> {
        let state = self.state.lock();
        let log_file = state.log_files().find(|log_file| index <= log_file.last().index)?;
        let first =
            log_file.terms.iter().rfind(|first| first.index <= index).unwrap_or(&log_file.start);
        (index >= log_file.start.index).then_some(first.term)
    }

    /// The size of the entries after `index`: what a restart would replay.
    pub fn bytes_after(&self, index: u64) -> u64 {
        self.state
            .lock()
            .log_files()
            .map(|log_file| log_file.size - log_file.offset_after(index))
            .sum()
    }

    /// Adds entries that follow the last one. If the disk is full, none of them is added.
    pub fn append(&self, entries: &[Entry]) -> Result<()> {
        let mut state = self.state.lock();
        let mut last = state.active.last();
        let mut records = Vec::with_capacity(entries.len());
        for Entry { position, payload } in entries {
            if !position.follows(last) {
                return Err(Error::OutOfOrder { expected: last.index + 1, found: position.index });
            }
            last = *position;
            records.push(Record::Entry(last, payload));
        }
        state.write(&*self.dir, &records)
    }

    /// Makes all that was appended before the call durable, and returns the last durable position.
    /// Appends go on meanwhile.
    pub fn sync(&self) -> Result<Position> {
        let (_removal, _syncing) = (self.removal.read(), self.syncing.lock());
        let mut state = self.state.lock();
        let (file, last) = (state.file(&*self.dir)?, state.active.last());
        if last == state.synced {
            return Ok(last);
        }
        drop(state);
        let outcome = file.sync();
        let mut state = self.state.lock();
        state.or_fail(|_| outcome)?;
        state.mark_synced(&*self.dir, last);
        if state.active.size >= MAX_FILE_BYTES {
            state.roll(&*self.dir)?;
        }
        Ok(state.synced)
    }

    /// Reads entries from index `from`: about `max_bytes` at most, and none only at the end.
    pub fn read(&self, from: u64, max_bytes: u64) -> Result<Vec<Entry>> {
        let _removal = self.removal.read();
        let state = self.state.lock();
        if from <= state.start().index {
            return Err(Error::Trimmed(from));
        }
        let Some(log_file) = state.log_files().find(|log_file| from <= log_file.last().index)
        else {
            return Ok(Vec::new());
        };
        let span = log_file.span(&*self.dir, from, max_bytes)?;
        drop(state);
        span.read()
    }

    /// Durably removes every entry after `index`.
    pub fn truncate_after(&self, index: u64) -> Result<()> {
        let (_removal, mut state) = (self.removal.write(), self.state.lock());
        if index >= state.active.last().index {
            return Ok(());
        }
        if index < state.start().index {
            return Err(Error::Trimmed(index + 1));
        }
        let dir = &*self.dir;
        state.or_fail(|state| {
            while index < state.active.start.index && state.remove_newest(dir)? {}
            let file = state.file(dir)?;
            state.active.truncate_after(&*file, index)
        })?;
        let last = state.active.last();
        state.mark_synced(dir, last);
        Ok(())
    }

    /// Frees the entries through `index`, which flushed segments must cover. Some stay if they
    /// share a file with many later ones.
    pub fn trim_through(&self, index: u64) -> Result<()> {
        let _removal = self.removal.write();
        let mut state = self.state.lock();
        if state.active.last().index <= index && state.active.last() != state.active.start {
            state.roll(&*self.dir)?;
        }
        // Oldest first, and one at a time, so that a crash leaves no gap.
        while state.closed.first().is_some_and(|log_file| log_file.last().index <= index) {
            let log_file = state.closed.remove(0);
            drop(state);
            let outcome = self.dir.remove(&log_file.name()).and_then(|()| self.dir.sync());
            state = self.state.lock();
            state.or_fail(|_| outcome)?;
        }
        state.trim_oldest(&*self.dir, index)
    }

    /// Empties the log so that it goes on after `start`, which flushed segments must cover.
    pub fn reset(&self, start: Position) -> Result<()> {
        let (_removal, dir) = (self.removal.write(), &*self.dir);
        self.state.lock().or_fail(|state| {
            while state.remove_newest(dir)? {}
            state.active = LogFile::create(dir, state.active.number, start)?;
            (state.file, state.synced) = (None, start);
            Ok(())
        })
    }
}

impl State {
    fn log_files(&self) -> impl Iterator<Item = &LogFile> {
        self.closed.iter().chain([&self.active])
    }

    fn start(&self) -> Position {
        self.closed.first().unwrap_or(&self.active).start
    }

    fn check(&self) -> Result<()> {
        if self.failed { Err(Error::Failed("log")) } else { Ok(()) }
    }

    /// Runs a change that leaves the files in an unknown state if it fails.
    fn or_fail(&mut self, change: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.check()?;
        change(self).inspect_err(|_| self.failed = true)
    }

    fn file(&mut self, dir: &dyn Dir) -> Result<Arc<dyn File>> {
        self.check()?;
        match &self.file {
            Some(file) => Ok(file.clone()),
            None => Ok(self.file.insert(dir.open(&self.active.name())?).clone()),
        }
    }

    fn write(&mut self, dir: &dyn Dir, records: &[Record]) -> Result<()> {
        let file = self.file(dir)?;
        self.active.append(&*file, records).inspect_err(|_| {
            self.failed = file.truncate(self.active.size).is_err();
        })
    }

    fn mark_synced(&mut self, dir: &dyn Dir, position: Position) {
        self.synced = position;
        // The entries are safe without the mark, so a full disk is left for an append to report.
        if let Err(error) = self.write(dir, &[Record::Synced(position.index)]) {
            tracing::debug!(%error, "cannot mark the log as synced");
        }
    }

    /// Starts a new file. The old one is synced first, so only the newest can have a torn tail.
    fn roll(&mut self, dir: &dyn Dir) -> Result<()> {
        self.or_fail(|state| {
            state.file(dir)?.sync()?;
            state.synced = state.active.last();
            let next = LogFile::create(dir, state.active.number + 1, state.synced)?;
            state.closed.push(std::mem::replace(&mut state.active, next));
            state.file = None;
            Ok(())
        })
    }

    /// Rewrites the oldest file without the entries through `index`, if they are most of it. Under
    /// slow, steady writes the newest entry is seldom flushed and a file takes days to fill, so
    /// removing whole files is not enough.
    fn trim_oldest(&mut self, dir: &dyn Dir, index: u64) -> Result<()> {
        let oldest = self.closed.first().unwrap_or(&self.active);
        if index >= oldest.last().index || !oldest.is_mostly_through(index) {
            return Ok(());
        }
        self.check()?;
        let trimmed = match oldest.prepare_trimmed(dir, index) {
            // The log is intact, and a later trim frees these entries.
            Err(error) if error.is_disk_full() => return LogFile::remove_unfinished(dir),
            prepared => prepared?,
        };
        self.or_fail(|_| trimmed.commit(dir))?;
        match self.closed.first_mut() {
            Some(oldest) => *oldest = trimmed,
            None => (self.file, self.synced, self.active) = (None, trimmed.last(), trimmed),
        }
        Ok(())
    }

    /// Removes the active file, unless it is the only one.
    fn remove_newest(&mut self, dir: &dyn Dir) -> Result<bool> {
        let Some(previous) = self.closed.pop() else { return Ok(false) };
        self.file = None;
        dir.remove(&std::mem::replace(&mut self.active, previous).name())?;
        dir.sync().map(|()| true)
    }
}
