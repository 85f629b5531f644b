//! Reads one term's positions in tantivy's format, without decoding the blocks around them.

use super::postings::BLOCK_DOCS;

/// A packed block interleaves its values across this many lanes of 32-bit words.
const LANES: usize = 4;

/// A read must never start before the previous one did.
pub(super) struct Positions<'a> {
    /// The width of each packed block from the current one on. Varints follow the last.
    widths: &'a [u8],
    data: &'a [u8],
    /// The index, among the term's positions, of the value that `data` starts with.
    index: u64,
}

impl<'a> Positions<'a> {
    pub fn new(mut data: &'a [u8]) -> Self {
        let blocks = read_varint(&mut data) as usize;
        let (widths, data) = data.split_at(blocks);
        Self { widths, data, index: 0 }
    }

    /// Appends `count` values, from index `first` on.
    #[inline]
    pub fn read(&mut self, first: u64, count: usize, out: &mut Vec<u32>) {
        self.skip_to(first);
        let (mut widths, mut data, mut at) =
            (self.widths, self.data, (first - self.index) as usize);
        out.extend((0..count).map(|_| {
            let Some((&width, later)) = widths.split_first() else { return read_varint(&mut data) };
            let value = unpack(data, width.into(), at);
            at += 1;
            if at == BLOCK_DOCS {
                (widths, data, at) = (later, &data[block_bytes(width.into())..], 0);
            }
            value
        }));
    }

    #[inline]
    fn skip_to(&mut self, target: u64) {
        let blocks = ((target - self.index) as usize / BLOCK_DOCS).min(self.widths.len());
        let skipped;
        (skipped, self.widths) = self.widths.split_at(blocks);
        self.data = &self.data[block_bytes(skipped.iter().map(|it| usize::from(*it)).sum())..];
        self.index += (blocks * BLOCK_DOCS) as u64;
        while self.widths.is_empty() && self.index < target {
            read_varint(&mut self.data);
            self.index += 1;
        }
    }
}

fn block_bytes(width: usize) -> usize {
    width * BLOCK_DOCS / 8
}

#[inline]
fn unpack(block: &[u8], width: usize, at: usize) -> u32 {
    let (words, bit) = (block.as_chunks().0, at / LANES * width);
    let word = |number: usize| {
        words.get(number * LANES + at % LANES).map_or(0, |it| u64::from(u32::from_ne_bytes(*it)))
    };
    let both = word(bit / 32) | word(bit / 32 + 1) << 32;
    (both >> (bit % 32) & ((1 << width) - 1)) as u32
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
