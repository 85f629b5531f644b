//! Stores the index definition (settings and mappings) of a segment list. A large one goes in its
//! own file, so that it is not sent to replicas again with every list.

use super::files::{Files, WrittenFile};
use super::list::{FileId, FileInfo, FileKind, SavedDefinition, SegmentList};
use crate::Result;
use crate::disk::Dir;
use crate::disk::envelope::Format;

const FORMAT: Format = Format { magic: *b"SKDF", version: 1 };
const MAX_INLINE_BYTES: usize = 4 << 10;

/// The definition of one segment list.
#[derive(Clone)]
pub(super) struct ListedDefinition {
    pub saved: Option<SavedDefinition>,
    pub file: Option<FileInfo>,
}

impl ListedDefinition {
    pub fn read(dir: &dyn Dir, list: &SegmentList) -> Result<Self> {
        let Some(file) = list.files_of(FileKind::Definition).next() else {
            return Ok(Self { saved: list.definition.clone(), file: None });
        };
        let name = file.id.to_string();
        Ok(Self { saved: Some(FORMAT.decode(&name, &dir.load(&name)?)?), file: Some(file) })
    }

    /// The definition, if it is stored in the list itself and not in a file.
    pub fn inline(&self) -> Option<SavedDefinition> {
        self.saved.clone().filter(|_| self.file.is_none())
    }

    pub fn set(
        &mut self,
        saved: Option<SavedDefinition>,
        files: &Files,
        term: u64,
    ) -> Result<Option<WrittenFile>> {
        if self.file.is_some() && self.saved == saved {
            return Ok(None);
        }
        let large = saved.as_ref().filter(|it| it.bytes.len() > MAX_INLINE_BYTES);
        let write =
            |it| files.write_bytes(FileId::new(term, FileKind::Definition), &FORMAT.encode(it)?);
        let written = large.map(write).transpose()?;
        *self = Self { saved, file: written.as_ref().map(|it| it.info) };
        Ok(written)
    }
}
