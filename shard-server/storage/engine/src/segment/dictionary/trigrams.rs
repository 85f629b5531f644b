//! A signature file of a dictionary: for each block of terms, a Bloom filter of their trigrams. A
//! pattern such as `*needle*` then reads only the blocks that may hold the needle. It is built in
//! memory, for the dictionaries that such patterns search repeatedly.

use std::sync::atomic::Ordering::Relaxed;

use sakuin_limits::{Cancellation, Tracker, memory};
use sakuin_plan::automaton::Trigram;

use super::{Cursor, Dictionary};
use crate::search::{Result, SearchError};
use crate::segment::Bits;

/// A smaller dictionary is scanned within microseconds.
const MIN_BLOCKS: usize = 16;
/// Each stored byte adds about one trigram, so this leaves most of a filter's bits clear.
const BITS_PER_BYTE: usize = 2;
/// One dictionary's filters may take at most this fraction of the memory budget.
const BUDGET_DIVISOR: usize = 64;

pub(super) struct BlockTrigrams {
    /// For each 64 blocks, a word for each bit of a filter, which has that bit of all 64.
    words: Vec<u64>,
    filter_bits: usize,
}

impl BlockTrigrams {
    fn build(dictionary: &Dictionary, filter_bits: usize, tracker: &Tracker) -> Result<Self> {
        let words = dictionary.block_count().div_ceil(64) * filter_bits;
        tracker.take(words * size_of::<u64>())?;
        let (mut this, mut cursor) =
            (Self { words: vec![0; words], filter_bits }, Cursor::new(dictionary));
        loop {
            let block = (cursor.next >> dictionary.header.block_shift) as usize;
            let starts_block = cursor.is_between_blocks();
            if !cursor.advance()? {
                return Ok(this);
            }
            let new =
                &cursor.term()[if starts_block { 0 } else { cursor.shared.saturating_sub(2) }..];
            tracker.step(new.len())?;
            for trigram in new.array_windows() {
                let bit = this.bit_of(trigram.map(|byte| byte.to_ascii_lowercase()));
                this.words[block / 64 * filter_bits + bit] |= 1 << (block % 64);
            }
        }
    }

    #[inline]
    fn bit_of(&self, [a, b, c]: Trigram) -> usize {
        let hash = u32::from_le_bytes([a, b, c, 0]).wrapping_mul(0x9e37_79b1);
        ((u64::from(hash) * self.filter_bits as u64) >> 32) as usize
    }

    fn blocks_with(&self, trigrams: &[Trigram]) -> Bits {
        let with_all = |filters: &[u64]| {
            trigrams.iter().fold(u64::MAX, |blocks, it| blocks & filters[self.bit_of(*it)])
        };
        Bits::from_words(self.words.chunks(self.filter_bits).map(with_all).collect())
    }
}

impl Dictionary {
    /// The blocks that may have a term with all of `trigrams`. `None` if any block may.
    pub fn blocks_with(
        &self,
        trigrams: &[Trigram],
        cancellation: &Cancellation,
    ) -> Result<Option<Bits>> {
        let blocks = self.block_count();
        let filter_bits = (self.blocks.len() / blocks.max(1) * BITS_PER_BYTE).clamp(256, 1 << 16);
        let fits = blocks * filter_bits / 8 <= memory::budget() / BUDGET_DIVISOR;
        // Building costs about one scan, which a single search would not repay.
        if trigrams.is_empty()
            || blocks < MIN_BLOCKS
            || !fits
            || !self.has_wanted_trigrams.swap(true, Relaxed)
        {
            return Ok(None);
        }
        let build = |tracker: &Tracker| BlockTrigrams::build(self, filter_bits, tracker);
        match self.trigrams.get_or_build(cancellation, build) {
            Ok(filters) => Ok(Some(filters.blocks_with(trigrams))),
            Err(SearchError::Memory(_)) => Ok(None),
            Err(error) => Err(error),
        }
    }
}
