//! A cursor over one term's postings, in tantivy's format.
//!
//! tantivy's own cursor decodes every block that it lands on, frequencies included, and hides the
//! block maxima that pruning needs. A test checks that the two read alike.

use std::ops::Range;

use bitpacking::{BitPacker, BitPacker4x};
use sakuin_plan::{DocId, PostingsOptions};

use super::NO_MORE_DOCS;
use super::positions::Positions;

pub(super) const BLOCK_DOCS: usize = BitPacker4x::BLOCK_LEN;

/// The norm and frequency of a block's best-scoring document.
#[derive(Clone, Copy)]
pub(crate) struct BlockMax {
    pub norm: u8,
    pub frequency: u8,
}

/// The skip entries: one for each full block. A shorter block of varints may follow them.
#[derive(Clone, Copy)]
struct Skips<'a> {
    entries: &'a [u8],
    stride: usize,
    count: usize,
}

impl Skips<'_> {
    #[inline]
    fn u32_at(&self, at: usize) -> u32 {
        self.entries[at..].first_chunk().map_or(0, |bytes| u32::from_le_bytes(*bytes))
    }

    #[inline]
    fn last_doc(&self, block: usize) -> DocId {
        if block < self.count { self.u32_at(block * self.stride) } else { NO_MORE_DOCS }
    }

    #[inline]
    fn doc_bits(&self, block: usize) -> u8 {
        self.entries[block * self.stride + 4] & 0x1f
    }

    #[inline]
    fn frequency_bits(&self, block: usize) -> u8 {
        if self.stride > 5 { self.entries[block * self.stride + 5] } else { 0 }
    }

    #[inline]
    fn position_count(&self, block: usize) -> u32 {
        if self.stride > 8 { self.u32_at(block * self.stride + 6) } else { 0 }
    }

    #[inline]
    fn bound(&self, block: usize) -> Option<BlockMax> {
        let end = (block + 1) * self.stride;
        (block < self.count && self.stride > 5)
            .then(|| BlockMax { norm: self.entries[end - 2], frequency: self.entries[end - 1] })
    }
}

/// Targets must never decrease.
pub(crate) struct PostingsCursor<'a> {
    skips: Skips<'a>,
    data: &'a [u8],
    doc_count: u32,
    block: usize,
    /// Where the block starts in `data`, and then where its frequencies do.
    offset: usize,
    frequencies_offset: usize,
    /// Where `block_maxima` last started, which may be ahead of `block`.
    maxima_block: usize,
    /// The decoded block: 0 until the first seek, and ended by `NO_MORE_DOCS` if it is the last.
    len: usize,
    at: usize,
    docs: [DocId; BLOCK_DOCS],
    frequencies: [u32; BLOCK_DOCS],
    has_decoded_frequencies: bool,
    positions: Option<Positions<'a>>,
    block_position: u64,
    /// How many positions the block holds before an index in it, as (index, count).
    summed: (usize, u64),
}

impl<'a> PostingsCursor<'a> {
    pub(super) fn new(mut data: &'a [u8], doc_count: u32, index_options: PostingsOptions) -> Self {
        let count = doc_count as usize / BLOCK_DOCS;
        let stride = match index_options {
            PostingsOptions::Docs => 5,
            PostingsOptions::Frequencies => 8,
            PostingsOptions::Positions => 12,
        };
        let skip_bytes = if count > 0 { read_varint(&mut data) as usize } else { 0 };
        let (entries, data) = data.split_at(skip_bytes);
        Self {
            skips: Skips { entries, stride, count },
            data,
            doc_count,
            block: 0,
            offset: 0,
            frequencies_offset: 0,
            maxima_block: 0,
            len: 0,
            at: 0,
            docs: [0; BLOCK_DOCS],
            frequencies: [1; BLOCK_DOCS],
            has_decoded_frequencies: false,
            positions: None,
            block_position: 0,
            summed: (0, 0),
        }
    }

    pub(super) fn read_positions_from(&mut self, data: &'a [u8]) {
        self.positions = Some(Positions::new(data));
    }

    pub fn doc_count(&self) -> u32 {
        self.doc_count
    }

    /// The first document at or after `target`, or `NO_MORE_DOCS`.
    #[inline]
    pub fn seek(&mut self, target: DocId) -> DocId {
        if self.len == 0 || self.docs[BLOCK_DOCS - 1] < target {
            self.load_block_of(target);
        }
        if self.docs[self.at] < target {
            self.at += 1;
            if self.docs[self.at] < target {
                self.at = count_below(&self.docs, target);
            }
        }
        self.docs[self.at]
    }

    /// The documents in `range` that one block holds, from its start. Empty once there are none.
    /// The next call must start past the last of them.
    #[inline]
    pub fn run(&mut self, range: Range<DocId>) -> &[DocId] {
        let indexes = self.indexes(range);
        &self.docs[indexes]
    }

    /// As [`Self::run`], with each document's frequency.
    #[inline]
    pub fn run_with_frequencies(&mut self, range: Range<DocId>) -> (&[DocId], &[u32]) {
        let indexes = self.indexes(range);
        if !indexes.is_empty() {
            self.decode_frequencies();
        }
        (&self.docs[indexes.clone()], &self.frequencies[indexes])
    }

    #[inline]
    fn indexes(&mut self, range: Range<DocId>) -> Range<usize> {
        if range.is_empty() || self.seek(range.start) >= range.end {
            return 0..0;
        }
        let is_whole = self.docs[BLOCK_DOCS - 1] < range.end;
        self.at..if is_whole { BLOCK_DOCS } else { count_below(&self.docs, range.end) }
    }

    #[inline]
    pub fn frequency(&mut self) -> u32 {
        self.decode_frequencies();
        self.frequencies[self.at]
    }

    /// Appends the current document's positions.
    #[inline]
    pub fn positions(&mut self, out: &mut Vec<u32>) {
        let start = out.len();
        self.position_deltas(out);
        for at in start + 1..out.len() {
            out[at] += out[at - 1];
        }
    }

    /// As [`Self::positions`], with each counted from the one before.
    #[inline]
    pub(super) fn position_deltas(&mut self, out: &mut Vec<u32>) {
        let frequency = self.frequency() as usize;
        let Some(reader) = &mut self.positions else { return };
        let skipped: u32 = self.frequencies[self.summed.0..self.at].iter().sum();
        self.summed = (self.at, self.summed.1 + u64::from(skipped));
        reader.read(self.block_position + self.summed.1, frequency, out);
    }

    /// The maximum of each block that overlaps `range`, without decoding it. Short blocks have
    /// none.
    pub fn block_maxima(
        &mut self,
        range: Range<DocId>,
    ) -> impl Iterator<Item = Option<BlockMax>> + use<'a> {
        let skips = self.skips;
        while skips.last_doc(self.maxima_block) < range.start {
            self.maxima_block += 1;
        }
        let first = self.maxima_block;
        (first..=skips.count)
            .take_while(move |block| *block == first || skips.last_doc(block - 1) < range.end - 1)
            .map(move |block| skips.bound(block))
    }

    /// Whether the cursor already knows that no document lies before `end`.
    pub fn is_past(&self, end: DocId) -> bool {
        self.len > 0 && self.docs[self.at] >= end
    }

    fn load_block_of(&mut self, target: DocId) {
        let skips = self.skips;
        while skips.last_doc(self.block) < target {
            let bits = skips.doc_bits(self.block) + skips.frequency_bits(self.block);
            self.offset += BitPacker4x::compressed_block_size(bits);
            self.block_position += u64::from(skips.position_count(self.block));
            self.block += 1;
        }
        let previous = self.block.checked_sub(1).map(|block| skips.last_doc(block));
        let mut data = &self.data[self.offset..];
        if self.block < skips.count {
            let bits = skips.doc_bits(self.block);
            let read =
                BitPacker4x::new().decompress_strictly_sorted(previous, data, &mut self.docs, bits);
            data = &data[read..];
            self.len = BLOCK_DOCS;
        } else {
            let (docs, padding) = self.docs.split_at_mut(self.doc_count as usize % BLOCK_DOCS);
            let mut doc = previous.unwrap_or(0);
            for slot in docs.iter_mut() {
                doc += read_varint(&mut data);
                *slot = doc;
            }
            padding.fill(NO_MORE_DOCS);
            self.len = docs.len() + 1;
        }
        self.frequencies_offset = self.data.len() - data.len();
        self.has_decoded_frequencies = skips.stride == 5;
        self.at = 0;
        self.summed = (0, 0);
    }

    #[inline]
    fn decode_frequencies(&mut self) {
        if std::mem::replace(&mut self.has_decoded_frequencies, true) {
            return;
        }
        let mut data = &self.data[self.frequencies_offset..];
        if self.block < self.skips.count {
            let bits = self.skips.frequency_bits(self.block);
            BitPacker4x::new().decompress(data, &mut self.frequencies, bits);
            self.frequencies.iter_mut().for_each(|frequency| *frequency += 1);
        } else {
            self.frequencies[..self.len - 1].fill_with(|| read_varint(&mut data));
        }
    }
}

/// A branchless search of a sorted block whose last document is not below `target`.
#[inline]
fn count_below(docs: &[DocId; BLOCK_DOCS], target: DocId) -> usize {
    let groups = (1..8).map(|group| usize::from(docs[group * 16 - 1] < target)).sum::<usize>();
    let group = &docs[groups * 16..][..16];
    groups * 16 + group.iter().map(|doc| u32::from(*doc < target)).sum::<u32>() as usize
}

/// tantivy marks the last byte of a varint, not the others.
#[inline]
pub(super) fn read_varint(data: &mut &[u8]) -> u32 {
    let (mut value, mut shift) = (0u32, 0);
    while let Some(byte) = data.split_off_first() {
        value |= u32::from(byte & 0x7f).wrapping_shl(shift);
        if byte & 0x80 != 0 {
            break;
        }
        shift += 7;
    }
    value
}
