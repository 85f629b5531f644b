//! Tombstones: the versions of recently deleted ids, so that a delayed write cannot undo a delete
//! (Elasticsearch's `index.gc_deletes`).
//!
//! They stay in their files. Memory holds only a hash table of where each one begins.

use std::hash::BuildHasher;
use std::sync::{Arc, LazyLock};

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use sakuin_limits::memory::Reservation;
use serde::{Deserialize, Serialize};

use super::files::{Files, WrittenFile};
use super::list::{FileId, FileInfo, FileKind};
use super::merge_policy;
use crate::disk::Dir;
use crate::disk::envelope::Format;
use crate::segment::{OwnedBytes, Versioning};
use crate::{Error, Result};

/// Holds a sequence of [`Entry`], with no id twice.
const FORMAT: Format = Format { magic: *b"SKTB", version: 1 };
/// About what an entry takes in a file besides its id.
const ENTRY_BYTES: usize = 12;
/// A reshard writes its tombstones this many to a file.
const ENTRIES_PER_FILE: usize = 1 << 17;

static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::default);

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Tombstone {
    pub versioning: Versioning,
    pub until_ms: u64,
}

pub(super) type Entry<'a> = (&'a [u8], Tombstone);

struct TombstoneFile {
    info: FileInfo,
    bytes: OwnedBytes,
    /// Where each entry begins in `bytes`, by the hash of its id.
    offsets: HashTable<u32>,
    until_ms: u64,
    _memory: Reservation,
}

impl TombstoneFile {
    fn read(dir: &dyn Dir, file: FileInfo) -> Result<Arc<Self>> {
        let name = file.id.to_string();
        let corrupt = |error: postcard::Error| Error::corrupt(&name, error);
        let framed = dir.load(&name)?;
        let (count, mut rest): (usize, _) =
            postcard::take_from_bytes(FORMAT.body(&name, &framed)?).map_err(corrupt)?;
        let mut offsets = HashTable::with_capacity(count.min(rest.len()));
        let mut until_ms = 0;
        for _ in 0..count {
            let offset = rest.as_ptr().addr() - framed.as_ptr().addr();
            let offset = u32::try_from(offset).map_err(|error| Error::corrupt(&name, error))?;
            let entry: Entry;
            (entry, rest) = postcard::take_from_bytes(rest).map_err(corrupt)?;
            until_ms = until_ms.max(entry.1.until_ms);
            let rehash = |at: &u32| entry_at(&framed, *at).map_or(0, |(id, _)| HASHER.hash_one(id));
            offsets.insert_unique(HASHER.hash_one(entry.0), offset, rehash);
        }
        let mut memory = Reservation::default();
        memory.set(offsets.allocation_size());
        Ok(Arc::new(Self { info: file, bytes: framed, offsets, until_ms, _memory: memory }))
    }

    fn get(&self, id: &[u8], hash: u64) -> Option<Tombstone> {
        let mut candidates =
            self.offsets.iter_hash(hash).filter_map(|at| entry_at(&self.bytes, *at));
        candidates.find(|entry| entry.0 == id).map(|(_, tombstone)| tombstone)
    }

    fn entries(&self) -> impl Iterator<Item = Entry<'_>> {
        self.offsets.iter().filter_map(|at| entry_at(&self.bytes, *at))
    }
}

fn entry_at(bytes: &[u8], offset: u32) -> Option<Entry<'_>> {
    postcard::from_bytes(bytes.get(offset as usize..)?).ok()
}

fn write(entries: &[Entry], files: &Files, term: u64) -> Result<WrittenFile> {
    files.write_bytes(FileId::new(term, FileKind::Tombstones), &FORMAT.encode(entries)?)
}

/// The tombstones of one segment list, oldest file first.
#[derive(Clone)]
pub(super) struct Tombstones(Vec<Arc<TombstoneFile>>);

impl Tombstones {
    pub fn read(dir: &dyn Dir, files: impl Iterator<Item = FileInfo>) -> Result<Self> {
        files.map(|file| TombstoneFile::read(dir, file)).collect::<Result<_>>().map(Self)
    }

    /// Writes new files with only the highest version of each id, for tombstones that come from
    /// several source shards.
    pub fn deduplicate(&self, files: &Files, term: u64) -> Result<Vec<WrittenFile>> {
        let is_highest = |at: usize, (id, tombstone): &Entry| {
            let (hash, rank) = (HASHER.hash_one(id), (tombstone.versioning.version, at));
            let outranks = |(other, file): (usize, &Arc<TombstoneFile>)| {
                file.get(id, hash).is_some_and(|it| (it.versioning.version, other) > rank)
            };
            !self.0.iter().enumerate().any(outranks)
        };
        let tombstone_files = self.0.iter().enumerate();
        let mut highest = tombstone_files
            .flat_map(|(at, file)| file.entries().filter(move |it| is_highest(at, it)))
            .peekable();
        let mut written = Vec::new();
        while highest.peek().is_some() {
            let entries: Vec<_> = highest.by_ref().take(ENTRIES_PER_FILE).collect();
            written.push(write(&entries, files, term)?);
        }
        Ok(written)
    }

    pub fn get(&self, id: &[u8]) -> Option<Tombstone> {
        let hash = HASHER.hash_one(id);
        self.0.iter().rev().find_map(|file| file.get(id, hash))
    }

    pub fn files(&self) -> impl Iterator<Item = FileInfo> {
        self.0.iter().map(|file| file.info)
    }

    /// When the first of the files will hold nothing but expired tombstones.
    pub fn next_expiry_ms(&self) -> Option<u64> {
        self.0.iter().map(|file| file.until_ms).min()
    }

    pub fn expire(&mut self, now_ms: u64) {
        self.0.retain(|file| file.until_ms > now_ms);
    }

    /// Writes `fresh`, which has no id twice, to a new file that replaces the latest small ones.
    pub fn add(
        &mut self,
        mut fresh: Vec<Entry>,
        now_ms: u64,
        files: &Files,
        term: u64,
    ) -> Result<Option<WrittenFile>> {
        fresh.retain(|(_, tombstone)| tombstone.until_ms > now_ms);
        if fresh.is_empty() {
            return Ok(None);
        }
        let bytes: usize = fresh.iter().map(|(id, _)| id.len() + ENTRY_BYTES).sum();
        let kept = merge_policy::files_to_keep(&self.files().collect::<Vec<_>>(), bytes as u64);
        let replaced = self.0.split_off(kept);
        let older = replaced.iter().rev().flat_map(|file| file.entries());
        let mut entries: Vec<Entry> = fresh.into_iter().chain(older).collect();
        // The sort is stable, so the newest entry of each id comes first.
        entries.sort_by_key(|(id, _)| *id);
        entries.dedup_by_key(|(id, _)| *id);
        entries.retain(|(_, tombstone)| tombstone.until_ms > now_ms);
        let written = write(&entries, files, term)?;
        self.0.push(TombstoneFile::read(&*files.dir, written.info)?);
        Ok(Some(written))
    }
}
