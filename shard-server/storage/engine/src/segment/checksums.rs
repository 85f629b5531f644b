//! Page checksums: a CRC-32 for each page of a segment file, verified before the page's bytes are
//! used.

use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use tantivy::directory::OwnedBytes;

use super::invalid;
use crate::disk::is_readable;

/// The size of the operating system's pages, so that a check reads nothing more from the disk.
pub(super) const PAGE_BYTES: usize = 4 << 10;

/// Whether any file has failed a check, so that searches can usually skip asking each segment.
static HAS_SEEN_DAMAGE: AtomicBool = AtomicBool::new(false);

#[inline]
pub(crate) fn has_seen_damage() -> bool {
    HAS_SEEN_DAMAGE.load(Relaxed)
}

/// A file, and which of its pages have been verified.
#[derive(Debug)]
struct Pages {
    bytes: OwnedBytes,
    /// `None` if the bytes were verified as a whole.
    checksums: Option<OwnedBytes>,
    page_shift: u32,
    verified: Box<[AtomicU64]>,
    is_damaged: AtomicBool,
}

impl Pages {
    #[inline]
    fn are_verified(&self, first: usize, last: usize) -> bool {
        let word = |at: usize| self.verified.get(at).map_or(u64::MAX, |word| word.load(Relaxed));
        let (from, through) = (u64::MAX << (first % 64), u64::MAX >> (63 - last % 64));
        if first / 64 == last / 64 {
            return from & through & !word(first / 64) == 0;
        }
        from & !word(first / 64) == 0
            && through & !word(last / 64) == 0
            && (first / 64 + 1..last / 64).all(|at| word(at) == u64::MAX)
    }

    #[cold]
    fn verify_new(&self, first: usize, last: usize) -> io::Result<()> {
        let Some(checksums) = &self.checksums else { return Ok(()) };
        let end = self.bytes.len().min((last + 1) << self.page_shift);
        let of_pages = checksums.get(first * size_of::<u32>()..(last + 1) * size_of::<u32>());
        if !(is_readable(&self.bytes[first << self.page_shift..end])
            && of_pages.is_some_and(is_readable))
        {
            return Err(self.note_damage());
        }
        let mut new = (first..=last).filter(|page| !self.are_verified(*page, *page));
        new.try_for_each(|page| {
            self.verify(page)?;
            self.verified[page / 64].fetch_or(1 << (page % 64), Relaxed);
            Ok(())
        })
    }

    fn verify(&self, page: usize) -> io::Result<()> {
        let Some(checksums) = &self.checksums else { return Ok(()) };
        let bytes = self.bytes.chunks(1 << self.page_shift).nth(page);
        let pair = bytes.zip(checksums.as_chunks().0.get(page));
        match pair.is_some_and(|(bytes, it)| crc32fast::hash(bytes).to_le_bytes() == *it) {
            true => Ok(()),
            false => Err(self.note_damage()),
        }
    }

    #[cold]
    fn note_damage(&self) -> io::Error {
        self.is_damaged.store(true, Relaxed);
        HAS_SEEN_DAMAGE.store(true, Relaxed);
        damage()
    }
}

pub(super) fn damage() -> io::Error {
    invalid("a segment is corrupt: a page is unreadable, or its checksum does not match")
}

/// A part of a file that gives out only verified bytes. Clones and slices share what is known.
#[derive(Clone, Debug)]
pub(super) struct CheckedBytes {
    pages: Arc<Pages>,
    start: usize,
    len: usize,
}

impl CheckedBytes {
    pub fn new(bytes: OwnedBytes, checksums: OwnedBytes, page_bytes: usize) -> Self {
        let words = bytes.len().div_ceil(page_bytes * 64);
        Self::of(bytes, Some(checksums), page_bytes.ilog2(), words)
    }

    /// For bytes that were made in memory, or verified as a whole.
    pub fn trusted(bytes: OwnedBytes) -> Self {
        Self::of(bytes, None, usize::BITS - 1, 0)
    }

    fn of(bytes: OwnedBytes, checksums: Option<OwnedBytes>, page_shift: u32, words: usize) -> Self {
        let (len, verified) = (bytes.len(), (0..words).map(|_| AtomicU64::new(0)).collect());
        let is_damaged = AtomicBool::new(false);
        let pages = Arc::new(Pages { bytes, checksums, page_shift, verified, is_damaged });
        Self { pages, start: 0, len }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn slice(&self, range: Range<usize>) -> io::Result<Self> {
        let range = self.in_file(range)?;
        Ok(Self { pages: self.pages.clone(), start: range.start, len: range.len() })
    }

    #[inline]
    fn in_file(&self, range: Range<usize>) -> io::Result<Range<usize>> {
        match range.start <= range.end && range.end <= self.len {
            true => Ok(self.start + range.start..self.start + range.end),
            false => Err(super::cut_off()),
        }
    }

    /// Verifies the pages that have not been yet.
    #[inline]
    pub fn read(&self, range: Range<usize>) -> io::Result<&[u8]> {
        let (range, pages) = (self.in_file(range)?, &*self.pages);
        if !range.is_empty() {
            let (first, last) =
                (range.start >> pages.page_shift, (range.end - 1) >> pages.page_shift);
            if !pages.are_verified(first, last) {
                pages.verify_new(first, last)?;
            }
        }
        Ok(&pages.bytes[range])
    }

    #[inline]
    pub fn read_all(&self) -> io::Result<&[u8]> {
        self.read(0..self.len)
    }

    /// For a reader that keeps the bytes. Its owner must call [`Self::read_all`] before each use.
    pub fn read_owned(&self) -> io::Result<OwnedBytes> {
        self.read_all()?;
        Ok(self.pages.bytes.slice(self.start..self.start + self.len))
    }

    /// Verifies every page, even those that have been before.
    pub fn read_afresh(&self, range: Range<usize>) -> io::Result<&[u8]> {
        let (range, pages) = (self.in_file(range)?, &*self.pages);
        for page in range.start >> pages.page_shift..range.end.div_ceil(1 << pages.page_shift) {
            match pages.are_verified(page, page) {
                true => pages.verify(page)?,
                false => pages.verify_new(page, page)?,
            }
        }
        Ok(&pages.bytes[range])
    }

    /// Makes each page of the file be verified again when it is next read.
    pub fn expire_checks(&self) {
        let set = self.pages.verified.iter().filter(|word| word.load(Relaxed) != 0);
        set.for_each(|word| word.store(0, Relaxed));
    }

    /// Whether any read of the file has failed its check.
    #[inline]
    pub fn is_damaged(&self) -> bool {
        self.pages.is_damaged.load(Relaxed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exactly_the_reads_that_touch_a_damaged_page_fail() {
        const PAGE: usize = 16;
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..50 {
            let mut bytes: Vec<_> = (0..PAGE * 200 + 9).map(|_| random.u8(..)).collect();
            let checksums = bytes.chunks(PAGE).flat_map(|it| crc32fast::hash(it).to_le_bytes());
            let (checksums, flipped) = (Vec::from_iter(checksums), random.usize(..bytes.len()));
            bytes[flipped] ^= 1;
            let file =
                CheckedBytes::new(OwnedBytes::new(bytes.clone()), OwnedBytes::new(checksums), PAGE);
            let (page, mut has_failed) = (flipped / PAGE * PAGE, false);
            for _ in 0..100 {
                let start = random.usize(..bytes.len());
                let range = start..random.usize(start + 1..=bytes.len());
                let is_intact = range.end <= page || range.start >= page + PAGE;
                let expected = is_intact.then(|| &bytes[range.clone()]);
                assert_eq!(file.read(range.clone()).ok(), expected);
                has_failed |= !is_intact;
                assert_eq!(file.is_damaged(), has_failed);
                assert_eq!(file.read_afresh(range).ok(), expected);
            }
            assert!(file.read(0..bytes.len() + 1).is_err());
        }
    }
}
