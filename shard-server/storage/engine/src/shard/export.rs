//! Exports a segment list for a snapshot, without its log position, and starts a restored shard
//! from one.

use super::list::FileKind;
use super::{FileInfo, LIST_FORMAT, ListId, OutcomeTable, SegmentList, Shard};
use crate::Result;
use crate::log::Position;

/// What an imported list covers: one entry from before any term, so that an empty copy is behind.
const IMPORTED: Position = Position { term: 0, index: 1 };

impl SegmentList {
    /// The encoded list, without the state that only this shard's log and senders need, and the
    /// files that it names.
    pub fn export(&self) -> Result<(Vec<u8>, Vec<FileInfo>)> {
        let exported = Self {
            id: ListId { term: 0, generation: 1 },
            covers: IMPORTED,
            writer_files: self.files_of(FileKind::Tombstones).collect(),
            definition: None,
            outcome_table: OutcomeTable::default(),
            catch_up_offsets: Default::default(),
            ..self.clone()
        };
        Ok((LIST_FORMAT.encode(&exported)?, exported.files()))
    }

    pub fn import(bytes: &[u8]) -> Result<Self> {
        Self::decode("the saved segment list", bytes)
    }
}

impl Shard {
    /// Durably starts an empty copy from an imported list, whose files have been downloaded.
    pub fn start_from(&self, list: SegmentList) -> Result<()> {
        let covers = list.covers;
        self.flush(&self.open_list(list)?)?;
        self.log.reset(covers)
    }
}
