//! Page checksums for the document store. They are verified on every read, since a memory-mapped
//! file can be corrupted on disk while it is open.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use tantivy::directory::OwnedBytes;

use super::invalid;

/// About half of a compressed block, so that a fetch checks little that it does not read.
const PAGE_BYTES: usize = 2 << 10;

/// The CRC-32 of each page.
pub(super) fn checksums(mut contents: impl Read) -> io::Result<Vec<u8>> {
    let (mut checksums, mut page) = (Vec::new(), Vec::with_capacity(PAGE_BYTES));
    while contents.by_ref().take(PAGE_BYTES as u64).read_to_end(&mut page)? > 0 {
        checksums.extend(crc32fast::hash(&page).to_le_bytes());
        page.clear();
    }
    Ok(checksums)
}

#[derive(Debug)]
pub(super) struct ChecksummedBytes {
    bytes: OwnedBytes,
    checksums: OwnedBytes,
    is_damaged: AtomicBool,
}

impl ChecksummedBytes {
    pub fn new(bytes: OwnedBytes, checksums: OwnedBytes) -> Self {
        Self { bytes, checksums, is_damaged: AtomicBool::new(false) }
    }

    /// Whether any read has failed its check.
    pub fn is_damaged(&self) -> bool {
        self.is_damaged.load(Relaxed)
    }

    fn is_intact(&self, page: usize) -> bool {
        let bytes = self.bytes.chunks(PAGE_BYTES).nth(page);
        let pair = bytes.zip(self.checksums.as_chunks().0.get(page));
        pair.is_some_and(|(bytes, checksum)| crc32fast::hash(bytes).to_le_bytes() == *checksum)
    }

    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    pub fn read(&self, range: Range<usize>) -> io::Result<&[u8]> {
        let mut pages = range.start / PAGE_BYTES..range.end.div_ceil(PAGE_BYTES);
        if !pages.all(|page| self.is_intact(page)) {
            self.is_damaged.store(true, Relaxed);
            return Err(invalid("stored documents are corrupt: a checksum does not match"));
        }
        self.bytes.get(range).ok_or_else(|| invalid("stored documents are cut off"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exactly_the_reads_that_touch_a_damaged_page_fail() {
        let mut bytes: Vec<_> = (0..=250).cycle().take(PAGE_BYTES * 2 + 9).collect();
        let checksums = OwnedBytes::new(checksums(&bytes[..]).unwrap());
        bytes[PAGE_BYTES + 5] ^= 1;
        let file = ChecksummedBytes::new(OwnedBytes::new(bytes.clone()), checksums);

        for range in [0..PAGE_BYTES, PAGE_BYTES * 2..bytes.len()] {
            assert_eq!(*file.read(range.clone()).unwrap(), bytes[range]);
        }
        assert!(!file.is_damaged());
        for range in [7..PAGE_BYTES + 1, PAGE_BYTES * 2 - 1..bytes.len()] {
            assert!(file.read(range).is_err());
        }
        assert!(file.is_damaged());
    }
}
