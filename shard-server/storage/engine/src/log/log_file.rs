//! One file of the write-ahead log: a header, then consecutive records. Handles appends, reads,
//! trimming and recovery from a torn write.

use std::sync::Arc;

use bytes::Bytes;

use super::record::{Record, proves_synced};
use super::{Entry, Position};
use crate::disk::envelope::{self, Format};
use crate::disk::{Dir, File};
use crate::{Error, Result};

const FORMAT: Format = Format { magic: *b"SKLG", version: 1 };
const SUFFIX: &str = ".log";
const MIN_FREED_PER_COPIED: u64 = 4;

/// The term and index before the first entry, and the salt; as bytes, for a fixed size.
pub(crate) type Header = ([u8; 8], [u8; 8], [u8; 4]);
const HEADER_BYTES: usize = 32;

pub(super) struct LogFile {
    /// Orders the files, and names this one.
    pub number: u64,
    /// The position just before this file's first entry.
    pub start: Position,
    salt: u32,
    /// Where each entry begins.
    offsets: Vec<u64>,
    /// The first position of each term that has entries here.
    pub terms: Vec<Position>,
    pub size: u64,
}

impl LogFile {
    /// The numbers of the log's files, oldest first.
    pub fn numbers(dir: &dyn Dir) -> Result<Vec<u64>> {
        let number = |name: &String| name.strip_suffix(SUFFIX)?.parse().ok();
        let mut numbers: Vec<u64> = dir.list()?.iter().filter_map(number).collect();
        numbers.sort_unstable();
        Ok(numbers)
    }

    pub fn name(&self) -> String {
        name_of(self.number)
    }

    /// Starts a file, atomically replacing any other with that number.
    pub fn create(dir: &dyn Dir, number: u64, start: Position) -> Result<Self> {
        let log_file = Self::prepare(dir, number, start, &[])?;
        log_file.commit(dir).map(|()| log_file)
    }

    /// Writes a file under a temporary name.
    fn prepare(dir: &dyn Dir, number: u64, start: Position, records: &[Record]) -> Result<Self> {
        let salt: u32 = rand::random();
        let header: Header =
            (start.term.to_le_bytes(), start.index.to_le_bytes(), salt.to_le_bytes());
        let (mut log_file, mut bytes) = (Self::empty(number, start, salt), FORMAT.encode(&header)?);
        for record in records {
            record.encode(salt, &mut bytes);
            log_file.track(record);
        }
        envelope::prepare(dir, &name_of(number), &bytes).map(|()| log_file)
    }

    /// Atomically puts a prepared file in place of any other with its number.
    pub fn commit(&self, dir: &dyn Dir) -> Result<()> {
        envelope::commit(dir, &self.name())
    }

    /// Whether the entries after `index` are so few that it is worth copying them to free the rest.
    pub fn is_mostly_through(&self, index: u64) -> bool {
        let offset = self.offset_after(index);
        index > self.start.index && (self.size - offset) * MIN_FREED_PER_COPIED <= offset
    }

    /// Prepares a file with only the entries after `index`, of which there are some, all synced.
    pub fn prepare_trimmed(&self, dir: &dyn Dir, index: u64) -> Result<Self> {
        let first = self.terms.iter().rfind(|first| first.index <= index).unwrap_or(&self.start);
        let start = Position { term: first.term, index };
        let kept = self.span(dir, index + 1, u64::MAX)?.read()?;
        let mut records: Vec<_> =
            kept.iter().map(|it| Record::Entry(it.position, &it.payload)).collect();
        records.push(Record::Synced(self.last().index));
        Self::prepare(dir, self.number, start, &records)
    }

    /// Removes any file that was prepared and not committed.
    pub fn remove_unfinished(dir: &dyn Dir) -> Result<()> {
        let names = dir.list()?;
        let is_ours =
            |name: &&String| name.strip_suffix(".tmp").is_some_and(|it| it.ends_with(SUFFIX));
        names.iter().filter(is_ours).try_for_each(|name| dir.remove(name))
    }

    fn empty(number: u64, start: Position, salt: u32) -> Self {
        let size = HEADER_BYTES as u64;
        Self { number, start, salt, offsets: Vec::new(), terms: Vec::new(), size }
    }

    /// Checks every record. Only the newest file may end in a torn tail, which is cut off.
    pub fn recover(dir: &dyn Dir, number: u64, newest: bool) -> Result<Self> {
        let name = name_of(number);
        let file = dir.open(&name)?;
        let bytes = file.read_range(0, file.size()?)?;
        let (header, mut rest) = bytes.split_at(HEADER_BYTES.min(bytes.len()));
        let (term, index, salt): Header = FORMAT.decode(&name, header)?;
        let start = Position { term: u64::from_le_bytes(term), index: u64::from_le_bytes(index) };
        let mut log_file = Self::empty(number, start, u32::from_le_bytes(salt));
        let mut synced = start.index;
        while let Some(record) = Record::decode(log_file.salt, rest) {
            match record {
                Record::Synced(index) => synced = index,
                Record::Entry(position, _) if position.follows(log_file.last()) => {}
                Record::Entry(..) => {
                    return Err(Error::corrupt(name, "its entries are out of order"));
                }
            }
            rest = &rest[record.size()..];
            log_file.track(&record);
        }
        if !rest.is_empty() {
            let next = log_file.last().index + 1;
            if !newest || proves_synced(log_file.salt, rest, next) {
                return Err(Error::corrupt(name, format!("entry {next} is damaged")));
            }
            tracing::warn!(file = name, bytes = rest.len(), "dropping the log's torn tail");
            file.truncate(log_file.size)?;
        }
        // Entries past the last mark may be only in the page cache, and after a failed fsync they
        // are not even dirty there. Writing them again makes the next fsync persist them.
        if newest && (synced < log_file.last().index || !rest.is_empty()) {
            let from = log_file.offset_after(synced);
            file.write_at(from, &bytes[from as usize..log_file.size as usize])?;
            file.sync()?;
        }
        Ok(log_file)
    }

    pub fn last(&self) -> Position {
        let term = self.terms.last().unwrap_or(&self.start).term;
        Position { term, index: self.start.index + self.offsets.len() as u64 }
    }

    /// Where the first entry after `index` begins, or the end of the file.
    pub fn offset_after(&self, index: u64) -> u64 {
        let slot = index.saturating_sub(self.start.index) as usize;
        self.offsets.get(slot).copied().unwrap_or(self.size)
    }

    /// Writes the records with one system call. On failure, part of them may be in the file.
    pub fn append(&mut self, file: &dyn File, records: &[Record]) -> Result<()> {
        let mut bytes = Vec::with_capacity(records.iter().map(Record::size).sum());
        records.iter().for_each(|record| record.encode(self.salt, &mut bytes));
        file.write_at(self.size, &bytes)?;
        records.iter().for_each(|record| self.track(record));
        Ok(())
    }

    fn track(&mut self, record: &Record) {
        if let Record::Entry(position, _) = *record {
            self.offsets.push(self.size);
            if self.terms.last().is_none_or(|first| first.term != position.term) {
                self.terms.push(position);
            }
        }
        self.size += record.size() as u64;
    }

    pub fn truncate_after(&mut self, file: &dyn File, index: u64) -> Result<()> {
        self.size = self.offset_after(index);
        self.offsets.truncate((index - self.start.index) as usize);
        self.terms.retain(|first| first.index <= index);
        file.truncate(self.size)?;
        file.sync()
    }

    /// Locates about `max_bytes` of entries, and at least one, starting at `from`.
    pub fn span(&self, dir: &dyn Dir, from: u64, max_bytes: u64) -> Result<Span> {
        let offset = self.offset_after(from - 1);
        let limit = offset.saturating_add(max_bytes.max(1));
        let beyond = self.offsets.partition_point(|&start| start < limit);
        let end = self.offsets.get(beyond).copied().unwrap_or(self.size);
        let (file, name) = (dir.open(&self.name())?, self.name());
        Ok(Span { file, name, salt: self.salt, offset, length: end - offset })
    }
}

pub(super) fn name_of(number: u64) -> String {
    format!("{number:08}{SUFFIX}")
}

/// Whole records, to be read without holding up appends.
pub(super) struct Span {
    file: Arc<dyn File>,
    name: String,
    salt: u32,
    offset: u64,
    length: u64,
}

impl Span {
    pub fn read(self) -> Result<Vec<Entry>> {
        let bytes = Bytes::from(self.file.read_range(self.offset, self.length)?);
        let (mut rest, mut entries) = (&bytes[..], Vec::new());
        while !rest.is_empty() {
            let record = Record::decode(self.salt, rest);
            let record = record.ok_or_else(|| Error::corrupt(&self.name, "a record is damaged"))?;
            if let Record::Entry(position, payload) = record {
                entries.push(Entry { position, payload: bytes.slice_ref(payload) });
            }
            rest = &rest[record.size()..];
        }
        Ok(entries)
    }
}
