//! A cursor over one term's postings.
//!
//! As in tantivy, they are a skip entry for each full block of 128 documents, and then the blocks.
//! An entry has the block's last document, its size, its number of positions and its best document.
//! A block is its gaps and then its frequencies, in the [`patched`] codec, or in varints if it has
//! only a few. Format 1 packs full blocks at one width, and the last in tantivy's varints.

use std::io;
use std::ops::Range;

use bitpacking::{BitPacker, BitPacker4x};
use sakuin_plan::{DocId, PostingsOptions};

use super::positions::{Positions, read_varint as read_tantivy_varint};
use super::{NO_MORE_DOCS, TermInfo, bit_packing, cut_off, patched};

pub(super) const BLOCK_DOCS: usize = patched::BLOCK_VALUES;
pub(super) const PATCHED_FROM_DOCS: usize = 8;

/// The norm and frequency of a block's best-scoring document.
#[derive(Clone, Copy)]
pub(crate) struct BlockMax {
    pub norm: u8,
    pub frequency: u8,
}

/// The skip entries: one for each full block. A shorter block may follow those.
#[derive(Clone, Copy)]
struct Skips<'a> {
    entries: &'a [u8],
    stride: usize,
    count: usize,
    is_version_1: bool,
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
    fn has_frequencies(&self) -> bool {
        self.stride >= 8
    }

    /// In format 1, the widths of a block's gaps and frequencies.
    #[inline]
    fn widths(&self, block: usize) -> (u8, u8) {
        let entry = &self.entries[block * self.stride..];
        (entry[4] & 0x1f, if self.has_frequencies() { entry[5] } else { 0 })
    }

    #[inline]
    fn block_bytes(&self, block: usize) -> usize {
        if self.is_version_1 {
            let (gaps, frequencies) = self.widths(block);
            return BitPacker4x::compressed_block_size(gaps + frequencies);
        }
        (self.u32_at(block * self.stride + 2) >> 16) as usize
    }

    #[inline]
    fn position_count(&self, block: usize) -> u32 {
        if self.stride > 8 { self.u32_at(block * self.stride + 6) } else { 0 }
    }

    #[inline]
    fn bound(&self, block: usize) -> Option<BlockMax> {
        let end = (block + 1) * self.stride;
        (block < self.count && self.has_frequencies())
            .then(|| BlockMax { norm: self.entries[end - 2], frequency: self.entries[end - 1] })
    }
}

/// Targets must never decrease.
pub(crate) struct PostingsCursor<'a> {
    skips: Skips<'a>,
    data: &'a [u8],
    doc_count: u32,
    only_doc: Option<DocId>,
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
    #[inline]
    pub(super) fn new(
        mut data: &'a [u8],
        term: &TermInfo,
        index_options: PostingsOptions,
        is_version_1: bool,
    ) -> io::Result<Self> {
        let count = term.doc_freq as usize / BLOCK_DOCS;
        let stride = match index_options {
            PostingsOptions::Docs if is_version_1 => 5,
            PostingsOptions::Docs => 6,
            PostingsOptions::Frequencies => 8,
            PostingsOptions::Positions => 12,
        };
        if is_version_1 && count > 0 {
            // The length of the entries.
            read_tantivy_varint(&mut data);
        }
        let (entries, data) = data.split_at_checked(count * stride).ok_or_else(cut_off)?;
        Ok(Self {
            skips: Skips { entries, stride, count, is_version_1 },
            data,
            doc_count: term.doc_freq,
            only_doc: term.only_doc,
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
        })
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

    /// Whether the skip entries show a document within `distance` from `target` on. Nothing is decoded.
    #[inline]
    pub fn has_doc_near(&mut self, target: DocId, distance: DocId) -> bool {
        while self.skips.last_doc(self.maxima_block) < target {
            self.maxima_block += 1;
        }
        self.skips.last_doc(self.maxima_block) - target < distance
    }

    /// Whether the cursor already knows that no document lies before `end`.
    pub fn is_past(&self, end: DocId) -> bool {
        self.len > 0 && self.docs[self.at] >= end
    }

    fn load_block_of(&mut self, target: DocId) {
        let skips = self.skips;
        while skips.last_doc(self.block) < target {
            self.offset += skips.block_bytes(self.block);
            self.block_position += u64::from(skips.position_count(self.block));
            self.block += 1;
        }
        let previous = self.block.checked_sub(1).map(|block| skips.last_doc(block));
        let is_full = self.block < skips.count;
        let count = if is_full { BLOCK_DOCS } else { self.doc_count as usize % BLOCK_DOCS };
        let mut data = self.data.get(self.offset..).unwrap_or_default();
        let (docs, padding) = self.docs.split_at_mut(count);
        padding.fill(NO_MORE_DOCS);
        self.has_decoded_frequencies = !skips.has_frequencies();
        if skips.is_version_1 {
            read_version_1(&mut data, previous, is_full.then(|| skips.widths(self.block).0), docs);
        } else if count >= PATCHED_FROM_DOCS {
            patched::read_ascending(&mut data, previous, docs);
        } else if let Some(doc) = self.only_doc {
            docs.fill(doc);
            self.has_decoded_frequencies = true;
        } else {
            let frequencies = skips.has_frequencies().then_some(&mut self.frequencies[..]);
            read_varints(data, previous, docs, frequencies);
            self.has_decoded_frequencies = true;
        }
        if is_full {
            // Searches of the block rely on this, whatever it held.
            self.docs[BLOCK_DOCS - 1] = skips.last_doc(self.block);
        }
        self.len = count + usize::from(!is_full);
        self.frequencies_offset = self.data.len() - data.len();
        self.at = 0;
        self.summed = (0, 0);
    }

    #[inline]
    fn decode_frequencies(&mut self) {
        if std::mem::replace(&mut self.has_decoded_frequencies, true) {
            return;
        }
        let mut data = &self.data[self.frequencies_offset..];
        let is_full = self.block < self.skips.count;
        let frequencies = &mut self.frequencies[..self.len - usize::from(!is_full)];
        if !self.skips.is_version_1 {
            patched::read(&mut data, frequencies);
        } else if is_full {
            BitPacker4x::new().decompress(data, frequencies, self.skips.widths(self.block).1);
        } else {
            return frequencies.fill_with(|| read_tantivy_varint(&mut data));
        }
        frequencies.iter_mut().for_each(|frequency| *frequency = frequency.wrapping_add(1));
    }
}

/// With frequencies, a gap's lowest bit says whether a frequency other than 1 follows it.
fn read_varints(
    mut data: &[u8],
    previous: Option<DocId>,
    docs: &mut [DocId],
    mut frequencies: Option<&mut [u32]>,
) {
    let mut next = previous.map_or(0, |previous| previous.wrapping_add(1));
    for (at, doc) in docs.iter_mut().enumerate() {
        let mut gap = bit_packing::read_varint(&mut data);
        if let Some(frequencies) = &mut frequencies {
            frequencies[at] =
                if gap & 1 == 1 { bit_packing::read_varint(&mut data) as u32 } else { 1 };
            gap >>= 1;
        }
        *doc = next.wrapping_add(gap as DocId);
        next = doc.wrapping_add(1);
    }
}

/// Only a full block has a `width`.
fn read_version_1(
    data: &mut &[u8],
    previous: Option<DocId>,
    width: Option<u8>,
    docs: &mut [DocId],
) {
    if let Some(width) = width {
        *data = &data[BitPacker4x::new().decompress_strictly_sorted(previous, data, docs, width)..];
        return;
    }
    let mut doc = previous.unwrap_or(0);
    for slot in docs {
        doc += read_tantivy_varint(data);
        *slot = doc;
    }
}

/// A branchless search of a sorted block whose last document is not below `target`.
#[inline]
fn count_below(docs: &[DocId; BLOCK_DOCS], target: DocId) -> usize {
    let groups = (1..8).map(|group| usize::from(docs[group * 16 - 1] < target)).sum::<usize>();
    let group = &docs[groups * 16..][..16];
    groups * 16 + group.iter().map(|doc| u32::from(*doc < target)).sum::<u32>() as usize
}
