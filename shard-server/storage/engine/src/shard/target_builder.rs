//! Builds the first segment list of a reshard's target shard, from the segments split off its
//! source shards and their tombstones and stored outcomes.

use std::sync::Arc;

use super::definition::ListedDefinition;
use super::list::{FileKind, ListId, ListedSegment, SegmentList};
use super::tombstones::Tombstones;
use super::{CatchUpOffset, Shard};
use crate::Result;
use crate::log::Position;

/// Collects the parts of a target shard's first segment list. Their files must have been
/// downloaded.
#[derive(Default)]
pub struct TargetShardBuilder {
    segments: Vec<ListedSegment>,
    sources: Vec<(u32, SegmentList)>,
}

impl TargetShardBuilder {
    pub fn add_segments(&mut self, segments: impl IntoIterator<Item = ListedSegment>) {
        self.segments.extend(segments);
    }

    /// Adds everything in a source shard's list other than its documents.
    pub fn add_source(&mut self, source: u32, list: SegmentList) {
        self.sources.push((source, list));
    }

    /// Flushes the list as the contents of an empty copy. It counts as the log's first entry, which
    /// no log holds, so every other copy has to start from a list.
    pub fn finish(self, shard: &Arc<Shard>, term: u64) -> Result<()> {
        let (dir, covers) = (&*shard.files.dir, Position { term, index: 1 });
        let tombstones = self.sources.iter().flat_map(|(_, it)| it.files_of(FileKind::Tombstones));
        let deduplicated = Tombstones::read(dir, tombstones)?.deduplicate(&shard.files, term)?;
        let mut first = SegmentList {
            id: ListId { term, generation: 0 },
            covers,
            segments: self.segments,
            writer_files: deduplicated.iter().map(|file| file.info).collect(),
            ..SegmentList::default()
        };
        for (source, list) in self.sources {
            let definition = ListedDefinition::read(dir, &list)?.saved;
            first
                .catch_up_offsets
                .set(source, CatchUpOffset { through: list.covers.index, definition });
            first.next_seq_no = first.next_seq_no.max(list.next_seq_no);
            first.writer_files.extend(list.files_of(FileKind::Outcomes));
            first.outcome_table.merge(list.outcome_table);
        }
        shard.flush(&shard.open_list(first)?)?;
        shard.log.reset(covers)
    }
}
