//! Starts a new shard from segments of the shards that it replaces.

use std::sync::Arc;

use super::definition::ListedDefinition;
use super::list::{FileKind, ListId, ListedSegment, SegmentList};
use super::tombstones::Tombstones;
use super::{Inherited, Shard};
use crate::Result;
use crate::log::Position;

/// The first list of a shard, in the making. Its files must have been downloaded.
#[derive(Default)]
pub struct Inheritance {
    segments: Vec<ListedSegment>,
    sources: Vec<(u32, SegmentList)>,
}

impl Inheritance {
    pub fn add_segments(&mut self, segments: impl IntoIterator<Item = ListedSegment>) {
        self.segments.extend(segments);
    }

    /// Takes in all that a source's list holds besides documents.
    pub fn add_source(&mut self, source: u32, list: SegmentList) {
        self.sources.push((source, list));
    }

    /// Makes this durably the contents of an empty copy. It counts as the log's first entry, which
    /// no log holds, so every other copy has to start from a list.
    pub fn settle(self, shard: &Arc<Shard>, term: u64) -> Result<()> {
        let (dir, covers) = (&*shard.files.dir, Position { term, index: 1 });
        let tombstones = self.sources.iter().flat_map(|(_, it)| it.files_of(FileKind::Tombstones));
        let united = Tombstones::read(dir, tombstones)?.unite(&shard.files, term)?;
        let mut first = SegmentList {
            id: ListId { term, generation: 0 },
            covers,
            segments: self.segments,
            writer_files: united.iter().map(|file| file.info).collect(),
            ..SegmentList::default()
        };
        for (source, list) in self.sources {
            let definition = ListedDefinition::read(dir, &list)?.saved;
            first.lineage.set(source, Inherited { through: list.covers.index, definition });
            first.next_seq_no = first.next_seq_no.max(list.next_seq_no);
            first.writer_files.extend(list.files_of(FileKind::Outcomes));
            first.receipts.absorb(list.receipts);
        }
        shard.flush(&shard.open_list(first)?)?;
        shard.log.reset(covers)
    }
}
