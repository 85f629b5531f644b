//! A term dictionary: sorted terms in front-coded blocks, each term with where its postings are. A
//! lookup reads the index and one block. A keyword's postings and its column share one.
//!
//! A block is its first term, a byte that says whether the rest is compressed, and the rest: the
//! length of the other terms, those terms, and every term's [`TermInfo`].

mod cursor;
mod search;
#[cfg(test)]
mod tests;
mod trigrams;
mod writer;

use std::borrow::Cow;
use std::cmp::Ordering;
use std::io;
use std::sync::atomic::AtomicBool;

use sakuin_limits::cache::Cached;
use sakuin_plan::{DocId, PostingsOptions};
use serde::{Deserialize, Serialize};

pub(super) use self::cursor::Cursor;
pub(super) use self::search::Search;
use self::trigrams::BlockTrigrams;
pub(super) use self::writer::DictionaryWriter;
use super::bit_packing::{Packed, read_varint};
use super::checksums::CheckedBytes;
use super::compression::Compressed;
use super::sections::Section;
use super::{cut_off, invalid};

/// In a term's first byte, a length of this or more continues in a varint.
const LONG: usize = 15;
const KEY_BYTES: usize = size_of::<u64>();

/// Where a term's postings and positions are, in their sections.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct TermInfo {
    pub doc_freq: u32,
    /// Only readers set it, and not for format 1.
    pub ordinal: u32,
    /// Set if the term occurs once in all. It then has no postings.
    pub(super) only_doc: Option<DocId>,
    pub(super) postings: (usize, usize),
    pub(super) positions: (usize, usize),
}

/// Starts the section's index. After it come each block's key, and then each block's end.
#[derive(Serialize, Deserialize)]
pub(super) struct Header {
    terms: u32,
    block_shift: u8,
    end_width: u8,
    /// `None` in a dictionary that only a column uses.
    postings: Option<PostingsOptions>,
    /// What every term starts with. A block's key is the next eight bytes of its first term.
    prefix: Vec<u8>,
}

pub(super) struct Dictionary {
    header: Header,
    blocks: CheckedBytes,
    index: CheckedBytes,
    trigrams: Cached<BlockTrigrams>,
    /// Whether a search could have used `trigrams`.
    has_wanted_trigrams: AtomicBool,
}

struct Index<'a> {
    keys: &'a [[u8; KEY_BYTES]],
    ends: Packed<'a>,
}

struct Block<'a> {
    first: &'a [u8],
    rest: Cow<'a, [u8]>,
    terms: usize,
}

impl Block<'_> {
    /// The terms after the first, and the infos.
    #[inline]
    fn parts(&self) -> io::Result<(&[u8], &[u8])> {
        let mut rest = &self.rest[..];
        let length = read_varint(&mut rest) as usize;
        rest.split_at_checked(length).ok_or_else(cut_off)
    }
}

impl Dictionary {
    pub fn open(Section { body, index }: Section) -> io::Result<Self> {
        let (header, rest): (Header, _) =
            postcard::take_from_bytes(index.read_all()?).map_err(invalid)?;
        if header.block_shift > 8 {
            return Err(invalid("a dictionary's blocks are too large"));
        }
        let index = index.slice(index.len() - rest.len()..index.len())?;
        let (trigrams, has_wanted_trigrams) = Default::default();
        Ok(Self { header, blocks: body, index, trigrams, has_wanted_trigrams })
    }

    pub fn len(&self) -> u64 {
        self.header.terms.into()
    }

    fn block_count(&self) -> usize {
        (self.header.terms as usize).div_ceil(1 << self.header.block_shift)
    }

    #[inline]
    fn index(&self) -> io::Result<Index<'_>> {
        let index = self.index.read_all()?;
        let keys = index.get(..self.block_count() * KEY_BYTES).ok_or_else(cut_off)?;
        let ends = Packed::new(index, keys.len(), self.header.end_width);
        Ok(Index { keys: keys.as_chunks().0, ends })
    }

    /// A block's first term, and what follows it.
    #[inline]
    fn split_block(&self, index: &Index, number: usize) -> io::Result<(&[u8], &[u8])> {
        let start = number.checked_sub(1).map_or(0, |previous| index.ends.get(previous));
        let mut bytes = self.blocks.read(start as usize..index.ends.get(number) as usize)?;
        let length = read_varint(&mut bytes) as usize;
        bytes.split_at_checked(length).ok_or_else(cut_off)
    }

    #[inline]
    fn block(&self, index: &Index, number: usize) -> io::Result<Block<'_>> {
        let (first, rest) = self.split_block(index, number)?;
        let rest = match rest.split_first().ok_or_else(cut_off)? {
            (0, rest) => Cow::Borrowed(rest),
            (_, rest) => Cow::Owned(Compressed::read(rest).decompress(None)?),
        };
        let shift = self.header.block_shift;
        let terms = (self.header.terms as usize).saturating_sub(number << shift).min(1 << shift);
        Ok(Block { first, rest, terms })
    }

    /// The last block whose first term is not above `term`.
    #[inline]
    fn find_block(&self, index: &Index, term: &[u8]) -> io::Result<Option<usize>> {
        let prefix = &self.header.prefix[..];
        let Some(rest) = term.strip_prefix(prefix) else {
            return Ok(index.keys.len().checked_sub(1).filter(|_| term > prefix));
        };
        let key = u64::from_be_bytes(key_of(rest));
        let mut high = index.keys.partition_point(|it| u64::from_be_bytes(*it) <= key);
        if high > 0 && u64::from_be_bytes(index.keys[high - 1]) == key {
            let mut low = index.keys[..high].partition_point(|it| u64::from_be_bytes(*it) < key);
            while low < high {
                let middle = low.midpoint(high);
                match self.split_block(index, middle)?.0 <= term {
                    true => low = middle + 1,
                    false => high = middle,
                }
            }
        }
        Ok(high.checked_sub(1))
    }

    /// The ordinal of `term`, or else the one that it would take.
    pub fn locate(&self, term: &[u8]) -> io::Result<Result<u64, u64>> {
        let index = self.index()?;
        let Some(number) = self.find_block(&index, term)? else { return Ok(Err(0)) };
        let ordinal = |place: usize| ((number << self.header.block_shift) + place) as u64;
        Ok(find_in_block(&self.block(&index, number)?, term)?.map(ordinal).map_err(ordinal))
    }

    pub fn get(&self, term: &[u8]) -> io::Result<Option<TermInfo>> {
        let index = self.index()?;
        let Some(number) = self.find_block(&index, term)? else { return Ok(None) };
        let block = self.block(&index, number)?;
        let Ok(place) = find_in_block(&block, term)? else { return Ok(None) };
        let mut infos = block.parts()?.1;
        let mut reader = InfoReader::new(&mut infos, self.header.postings);
        (0..=place).for_each(|_| reader.advance(&mut infos));
        let ordinal = ((number << self.header.block_shift) + place) as u32;
        Ok(Some(TermInfo { ordinal, ..reader.info }))
    }
}

pub(super) fn key_of(bytes: &[u8]) -> [u8; KEY_BYTES] {
    let mut key = [0; KEY_BYTES];
    key.iter_mut().zip(bytes).for_each(|(to, from)| *to = *from);
    key
}

#[inline]
pub(super) fn common_prefix_len(left: &[u8], right: &[u8]) -> usize {
    left.iter().zip(right).take_while(|(left, right)| left == right).count()
}

/// Reads how many bytes the next term drops from the end of the one before, and what it adds.
#[inline(always)]
fn read_term<'a>(terms: &mut &'a [u8]) -> Option<(usize, &'a [u8])> {
    let lengths = usize::from(*terms.split_off_first()?);
    let mut length = |short: usize| match short {
        LONG => LONG.saturating_add(read_varint(terms) as usize),
        short => short,
    };
    let (dropped, added) = (length(lengths >> 4), length(lengths & LONG));
    Some((dropped, terms.split_off(..added)?))
}

/// The place of `term`, or else the one that it would take. It compares only the bytes that can
/// still differ, and so never puts a term together.
#[inline]
fn find_in_block(block: &Block, term: &[u8]) -> io::Result<Result<usize, usize>> {
    let mut terms = block.parts()?.0;
    let (mut shared, mut added, mut matched) = (0, block.first, 0);
    for place in 0..block.terms {
        if place > 0 {
            let (length, dropped) = (shared + added.len(), read_term(&mut terms));
            let (dropped, suffix) = dropped.ok_or_else(cut_off)?;
            (shared, added) = (length.saturating_sub(dropped), suffix);
        }
        match shared.cmp(&matched) {
            Ordering::Greater => continue,
            Ordering::Less => return Ok(Err(place)),
            Ordering::Equal => {}
        }
        let same = common_prefix_len(added, &term[matched..]);
        matched += same;
        match added.get(same).cmp(&term.get(matched)) {
            Ordering::Less => {}
            Ordering::Equal => return Ok(Ok(place)),
            Ordering::Greater => return Ok(Err(place)),
        }
    }
    Ok(Err(block.terms))
}

/// A block's infos are where its postings and positions start, and then for each term its count of
/// documents and its lengths. In place of a count, a term that occurs once has its document,
/// counted from the last such document.
#[derive(Clone, Copy, Default)]
struct InfoReader {
    info: TermInfo,
    last_only_doc: DocId,
    has_positions: bool,
}

impl InfoReader {
    #[inline]
    fn new(infos: &mut &[u8], postings: Option<PostingsOptions>) -> Self {
        let has_positions = postings == Some(PostingsOptions::Positions);
        let mut reader = Self { has_positions, ..Self::default() };
        reader.info.postings.1 = read_varint(infos) as usize;
        if has_positions {
            reader.info.positions.1 = read_varint(infos) as usize;
        }
        reader
    }

    #[inline(always)]
    fn advance(&mut self, infos: &mut &[u8]) {
        let (code, info) = (read_varint(infos), &mut self.info);
        let after = |(_, end): (_, usize), length: u64| (end, end.wrapping_add(length as usize));
        if code & 1 == 1 {
            let change = (code >> 2) as u32 ^ ((code >> 1) as u32 & 1).wrapping_neg();
            self.last_only_doc = self.last_only_doc.wrapping_add(change);
            (info.doc_freq, info.only_doc) = (1, Some(self.last_only_doc));
            info.postings = after(info.postings, 0);
        } else {
            (info.doc_freq, info.only_doc) = ((code >> 1) as u32, None);
            info.postings = after(info.postings, read_varint(infos));
        }
        if self.has_positions {
            info.positions = after(info.positions, read_varint(infos));
        }
    }
}
