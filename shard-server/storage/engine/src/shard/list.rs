//! The segment list, like Lucene's `SegmentInfos`: the files that make up a shard at one position
//! of its log.

use std::fmt;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{CatchUpOffsets, OutcomeTable};
use crate::disk::envelope::Format;
use crate::log::Position;
use crate::{Error, Result};

pub(super) const LIST_FORMAT: Format = Format { magic: *b"SKLS", version: 2 };
/// Version 1 has at most one file of deletes for a segment, and only tombstones among the writer's
/// files. postcard encodes an option as it does a sequence of none or one, so the same types read
/// it.
const LIST_FORMAT_1: Format = Format { version: 1, ..LIST_FORMAT };

/// Names a list on every copy. A term has one writer, so no two lists share an id.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct ListId {
    pub term: u64,
    pub generation: u64,
}

/// What an immutable file holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) enum FileKind {
    Segment,
    Deletes,
    Tombstones,
    Outcomes,
    Definition,
}

impl FileKind {
    const ALL: [Self; 5] =
        [Self::Segment, Self::Deletes, Self::Tombstones, Self::Outcomes, Self::Definition];

    fn extension(self) -> &'static str {
        match self {
            Self::Segment => "seg",
            Self::Deletes => "del",
            Self::Tombstones => "tomb",
            Self::Outcomes => "out",
            Self::Definition => "def",
        }
    }
}

/// Names an immutable file on every copy. It displays as the file's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FileId {
    term: u64,
    /// Random, so that names differ even if a restored backup makes a term repeat.
    nonce: u64,
    kind: FileKind,
}

impl FileId {
    pub(super) fn new(term: u64, kind: FileKind) -> Self {
        Self { term, nonce: rand::random(), kind }
    }

    pub(super) fn parse(name: &str) -> Option<Self> {
        let (stem, extension) = name.split_once('.')?;
        let (term, nonce) = stem.split_once('-')?;
        let kind = FileKind::ALL.into_iter().find(|kind| kind.extension() == extension)?;
        Some(Self { term: term.parse().ok()?, nonce: u64::from_str_radix(nonce, 16).ok()?, kind })
    }
}

impl fmt::Display for FileId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{:016x}.{}", self.term, self.nonce, self.kind.extension())
    }
}

/// A file, with the size and checksum that verify a copy of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileInfo {
    pub id: FileId,
    pub size: u64,
    pub checksum: u32,
}

/// A segment, and its delete files.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ListedSegment {
    pub file: FileInfo,
    /// Oldest first.
    pub deletes: Vec<FileInfo>,
    /// Counts nested objects and deleted documents too.
    pub max_doc: u32,
    pub deleted: u32,
}

impl ListedSegment {
    pub fn files(&self) -> impl Iterator<Item = FileInfo> + use<> {
        [self.file].into_iter().chain(self.deletes.clone())
    }
}

/// The settings and mappings that documents were last indexed with; opaque to the engine.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SavedDefinition {
    pub version: u64,
    pub bytes: Bytes,
}

/// The state of a shard after applying its log through `covers`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SegmentList {
    pub id: ListId,
    pub covers: Position,
    /// Oldest documents first.
    pub segments: Vec<ListedSegment>,
    /// The `_seq_no` of the next write.
    pub next_seq_no: i64,
    /// Tombstones and outcomes, oldest first, and perhaps the definition.
    pub(super) writer_files: Vec<FileInfo>,
    /// `None` too if it is in a file.
    pub(super) definition: Option<SavedDefinition>,
    pub(super) outcome_table: OutcomeTable,
    pub(super) catch_up_offsets: CatchUpOffsets,
}

impl SegmentList {
    /// Every file that a copy needs in order to open the list.
    pub fn files(&self) -> Vec<FileInfo> {
        let segments = self.segments.iter().flat_map(ListedSegment::files);
        segments.chain(self.writer_files.iter().copied()).collect()
    }

    /// The files that a primary needs, and searches do not.
    pub fn writer_files(&self) -> &[FileInfo] {
        &self.writer_files
    }

    pub(super) fn files_of(&self, kind: FileKind) -> impl Iterator<Item = FileInfo> {
        self.writer_files.iter().copied().filter(move |file| file.id.kind == kind)
    }

    pub(super) fn decode(file: &str, bytes: &[u8]) -> Result<Self> {
        match LIST_FORMAT.decode(file, bytes) {
            Err(Error::Format { found: 1, .. }) => LIST_FORMAT_1.decode(file, bytes),
            decoded => decoded,
        }
    }
}
