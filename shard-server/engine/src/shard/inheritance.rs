//! Starts a new shard from segments of the shards that it replaces.

use std::sync::Arc;

use super::list::{ListId, ListedSegment, SegmentList};
use super::tombstones::Tombstones;
use super::{Inherited, Shard};
use crate::Result;
use crate::log::Position;

/// The first list of a shard, in the making. Its files must have been downloaded.
#[derive(Default)]
pub struct Inheritance(SegmentList);

impl Inheritance {
    pub fn add_segments(&mut self, segments: impl IntoIterator<Item = ListedSegment>) {
        self.0.segments.extend(segments);
    }

    /// Takes in all that a source's list holds besides documents.
    pub fn add_source(&mut self, source: u32, list: SegmentList) {
        let SegmentList { covers, next_seq_no, tombstones, definition, receipts, .. } = list;
        self.0.next_seq_no = self.0.next_seq_no.max(next_seq_no);
        self.0.tombstones.extend(tombstones);
        self.0.receipts.absorb(receipts);
        self.0.lineage.set(source, Inherited { through: covers.index, definition });
    }

    /// Makes this durably the contents of an empty copy. It counts as the log's first entry, which
    /// no log holds, so every other copy has to start from a list.
    pub fn settle(self, shard: &Arc<Shard>, term: u64) -> Result<()> {
        let united = Tombstones::unite(&shard.files, &self.0.tombstones, term)?;
        let covers = Position { term, index: 1 };
        let snapshot = shard.open_list(SegmentList {
            id: ListId { term, generation: 0 },
            covers,
            tombstones: united.iter().map(|file| file.info).collect(),
            ..self.0
        })?;
        shard.flush(&snapshot)?;
        shard.log.reset(covers)
    }
}
