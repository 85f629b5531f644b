//! The documents that have a field, when not all do. A member's rank says where its values are.
//!
//! The encoding is tantivy's optional index: a block for each 65,536 documents that has members, and
//! then each block's number and size. A sparse block lists its members in 16 bits each. A dense one is
//! a bit set, with the rank so far after each word.

use std::io::{self, Write};
use std::ops::Range;

use sakuin_plan::DocId;
use tantivy::columnar::column_index::{
    SerializableColumnIndex, SerializableOptionalIndex, serialize_column_index,
};
use tantivy::directory::OwnedBytes;

use super::bit_packing::word_at;
use super::checksums::CheckedBytes;
use super::cut_off;
use super::positions::read_varint;
use crate::simd::select::push_bits;
use crate::simd::vectorized;

const BLOCK_DOCS: u32 = 1 << 16;
const DENSE_WORD_BYTES: usize = 10;
const DENSE_BYTES: usize = BLOCK_DOCS as usize / 64 * DENSE_WORD_BYTES;

pub(super) fn write(docs: &[DocId], max_doc: DocId, out: &mut impl Write) -> io::Result<()> {
    let set = SerializableOptionalIndex { non_null_row_ids: Box::new(docs), num_rows: max_doc };
    serialize_column_index(SerializableColumnIndex::Optional(set), out).map(drop)
}

pub(super) struct DocRanks {
    checked: CheckedBytes,
    bytes: OwnedBytes,
    /// Up to the last that has members, with the empty ones.
    blocks: Vec<Block>,
    count: u32,
}

#[derive(Clone)]
struct Block {
    bytes: Range<usize>,
    first_rank: u32,
}

/// The members among 64 documents, and the rank of the first.
#[derive(Clone, Copy)]
struct Word {
    bits: u64,
    first_rank: u32,
}

impl Word {
    /// How many members there are before `doc`, and whether it is one.
    #[inline(always)]
    fn locate(self, doc: DocId) -> (u32, bool) {
        let before = (self.bits & !(u64::MAX << (doc % 64))).count_ones();
        (self.first_rank.wrapping_add(before), self.bits >> (doc % 64) & 1 == 1)
    }
}

impl DocRanks {
    pub fn open(checked: CheckedBytes) -> io::Result<Self> {
        let bytes = checked.read_owned()?;
        // Before the blocks are tantivy's code for this kind of index, and the number of documents.
        let mut rest = bytes.get(1..).ok_or_else(cut_off)?;
        read_varint(&mut rest);
        let mut end = bytes.len() - rest.len();
        let (rest, listed) = rest.split_last_chunk().ok_or_else(cut_off)?;
        let size = rest.len().checked_sub(4 * usize::from(u16::from_le_bytes(*listed)));
        let (mut blocks, mut count) = (Vec::new(), 0u32);
        for &[a, b, c, d] in rest[size.ok_or_else(cut_off)?..].as_chunks().0 {
            let (number, members) = (u16::from_le_bytes([a, b]), u16::from_le_bytes([c, d]));
            blocks.resize(number.into(), Block { bytes: 0..0, first_rank: count });
            let start = end;
            end += DENSE_BYTES.min(2 * (usize::from(members) + 1));
            blocks.push(Block { bytes: start..end, first_rank: count });
            count = count.wrapping_add(u32::from(members) + 1);
        }
        if end > bytes.len() {
            return Err(cut_off());
        }
        Ok(Self { checked, bytes, blocks, count })
    }

    /// Must succeed before each use.
    #[inline]
    pub fn verify(&self) -> io::Result<()> {
        self.checked.read_all().map(drop)
    }

    #[inline(always)]
    fn word_of(&self, doc: DocId) -> Word {
        let Some(block) = self.blocks.get((doc / BLOCK_DOCS) as usize) else {
            return Word { bits: 0, first_rank: self.count };
        };
        let (bytes, number) = (&self.bytes[block.bytes.clone()], (doc % BLOCK_DOCS / 64) as u16);
        let (bits, before) = if bytes.len() == DENSE_BYTES {
            let at = usize::from(number) * DENSE_WORD_BYTES;
            (word_at(bytes, at), (word_at(bytes, at + 2) >> 48) as u32)
        } else {
            let members = bytes.as_chunks().0;
            let before = members.partition_point(|it| u16::from_le_bytes(*it) / 64 < number);
            let places = members[before..].iter().map(|it| u16::from_le_bytes(*it));
            let own = places.take_while(|place| place / 64 == number);
            (own.fold(0, |bits, place| bits | 1 << (place % 64)), before as u32)
        };
        Word { bits, first_rank: block.first_rank.wrapping_add(before) }
    }

    /// How many members there are before `doc`, and whether it is one.
    #[inline]
    pub fn locate(&self, doc: DocId) -> (u32, bool) {
        self.word_of(doc).locate(doc)
    }

    /// Replaces `indexes` with those in `docs` of the members, and `ranks` with their ranks.
    pub fn find(&self, docs: &[DocId], indexes: &mut Vec<u32>, ranks: &mut Vec<u32>) {
        indexes.resize(docs.len(), 0);
        ranks.resize(docs.len(), 0);
        let found = find(self, docs, indexes, ranks);
        indexes.truncate(found);
        ranks.truncate(found);
    }

    /// Appends the members in a range.
    pub fn push_members(&self, range: Range<DocId>, docs: &mut Vec<DocId>) {
        push_members(self, range, docs);
    }

    pub fn iter(&self) -> impl Iterator<Item = DocId> {
        let filled = (0..).zip(&self.blocks).filter(|(_, block)| !block.bytes.is_empty());
        filled.flat_map(|(number, _): (u32, _)| {
            let (mut docs, first) = (Vec::new(), number * BLOCK_DOCS);
            self.push_members(first..first.saturating_add(BLOCK_DOCS), &mut docs);
            docs
        })
    }
}

vectorized! {
    fn find(set: &DocRanks, docs: &[DocId], indexes: &mut [u32], ranks: &mut [u32]) -> usize {
        let (mut number, mut word, mut found) = (u32::MAX, Word { bits: 0, first_rank: 0 }, 0);
        for (index, &doc) in (0..).zip(docs) {
            if doc / 64 != number {
                (number, word) = (doc / 64, set.word_of(doc));
            }
            let (rank, is_member) = word.locate(doc);
            (indexes[found], ranks[found]) = (index, rank);
            found += usize::from(is_member);
        }
        found
    }
}

vectorized! {
    fn push_members(set: &DocRanks, range: Range<DocId>, docs: &mut Vec<DocId>) {
        for first in (range.start / 64 * 64..range.end).step_by(64) {
            push_bits(set.word_of(first).bits & super::bits::mask(first, &range), first, docs);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn members_and_ranks_read_back_from_sparse_dense_and_empty_blocks() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut docs, mut bytes) = (Vec::new(), Vec::new());
        for (number, members) in (0..).zip([0, 5119, 0, 5120, 1, BLOCK_DOCS as usize, 3]) {
            let start = docs.len();
            let block = number * BLOCK_DOCS..(number + 1) * BLOCK_DOCS;
            docs.extend(random.choose_multiple(block, members));
            docs[start..].sort_unstable();
        }
        write(&docs, 9 * BLOCK_DOCS, &mut bytes).unwrap();
        let set = DocRanks::open(CheckedBytes::trusted(OwnedBytes::new(bytes))).unwrap();
        assert!(set.iter().eq(docs.iter().copied()));
        for _ in 0..300 {
            let start = random.u32(..9 * BLOCK_DOCS);
            let range = start..start + random.u32(..200);
            let [low, high] =
                [range.start, range.end].map(|end| docs.partition_point(|it| *it < end));
            assert_eq!(set.locate(start), (low as u32, docs.get(low) == Some(&start)));
            let (mut members, mut indexes, mut ranks) = Default::default();
            set.push_members(range.clone(), &mut members);
            set.find(&Vec::from_iter(range), &mut indexes, &mut ranks);
            assert_eq!(members, docs[low..high]);
            assert!(indexes.iter().map(|index| start + index).eq(members));
            assert_eq!(ranks, Vec::from_iter(low as u32..high as u32));
        }
    }
}
