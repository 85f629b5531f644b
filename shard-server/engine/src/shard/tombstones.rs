//! The versions of ids that were deleted lately, so that a late write cannot undo a delete.

use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::files::{Files, Written};
use super::list::{FileId, FileInfo, FileKind};
use crate::Result;
use crate::disk::Dir;
use crate::disk::envelope::Format;
use crate::segment::Versioning;

const FORMAT: Format = Format { magic: *b"SKTB", version: 1 };
/// Each seal with deletes adds a file; at this many they are rewritten as one.
const MAX_FILES: usize = 8;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Tombstone {
    pub versioning: Versioning,
    pub until_ms: u64,
}

pub(super) type ById = HashMap<Box<[u8]>, Tombstone>;

struct Layer {
    file: FileInfo,
    by_id: ById,
    until_ms: u64,
}

impl Layer {
    fn new(file: FileInfo, by_id: ById) -> Arc<Self> {
        let until_ms = by_id.values().map(|it| it.until_ms).max().unwrap_or(0);
        Arc::new(Self { file, by_id, until_ms })
    }
}

/// The tombstones of one segment list, oldest file first.
#[derive(Clone)]
pub(super) struct Tombstones(Vec<Arc<Layer>>);

impl Tombstones {
    pub fn read(dir: &dyn Dir, files: &[FileInfo]) -> Result<Self> {
        let layers = files.iter().map(|file| {
            let name = file.id.to_string();
            Ok(Layer::new(*file, FORMAT.decode(&name, &dir.load(&name)?)?))
        });
        layers.collect::<Result<_>>().map(Self)
    }

    /// Writes one file with the highest version of each id in several shards' files.
    pub fn unite(files: &Files, inputs: &[FileInfo], term: u64) -> Result<Option<Written>> {
        let mut united = ById::default();
        for layer in Self::read(&*files.dir, inputs)?.0 {
            for (id, tombstone) in &layer.by_id {
                let known = united.entry(id.clone()).or_insert(*tombstone);
                if known.versioning.version < tombstone.versioning.version {
                    *known = *tombstone;
                }
            }
        }
        Self(Vec::new()).update(united, 0, files, term)
    }

    pub fn get(&self, id: &[u8]) -> Option<Tombstone> {
        self.0.iter().rev().find_map(|layer| layer.by_id.get(id)).copied()
    }

    pub fn files(&self) -> Vec<FileInfo> {
        self.0.iter().map(|layer| layer.file).collect()
    }

    /// Forgets what has expired, and writes `fresh` to a new file.
    pub fn update(
        &mut self,
        mut fresh: ById,
        now_ms: u64,
        files: &Files,
        term: u64,
    ) -> Result<Option<Written>> {
        self.0.retain(|layer| layer.until_ms > now_ms);
        if self.0.len() >= MAX_FILES {
            for layer in self.0.drain(..).rev() {
                for (id, tombstone) in &layer.by_id {
                    fresh.entry(id.clone()).or_insert(*tombstone);
                }
            }
        }
        fresh.retain(|_, tombstone| tombstone.until_ms > now_ms);
        if fresh.is_empty() {
            return Ok(None);
        }
        let id = FileId::new(term, FileKind::Tombstones);
        let written = files.write_bytes(id, &FORMAT.encode(&fresh)?)?;
        self.0.push(Layer::new(written.info, fresh));
        Ok(Some(written))
    }
}
