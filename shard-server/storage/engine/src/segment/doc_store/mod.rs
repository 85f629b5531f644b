//! The document store (Lucene's stored fields): each document's id, routing and `_source`, in
//! compressed blocks.
//!
//! The layout is the blocks, then each block's record count and size, then the length of that list.
//! A record is its length and its bytes.

mod codec;
mod writer;

use std::io;
use std::ops::Range;
use std::sync::OnceLock;

use sakuin_plan::DocId;
use tantivy::directory::OwnedBytes;

pub(super) use self::writer::DocStoreWriter;
use super::checksums::ChecksummedBytes;
use super::{Bits, StoredRecord, invalid};

pub(super) struct DocStore {
    pub file: ChecksummedBytes,
    /// The first document and byte of each block, and then of what would follow. Read on first use.
    starts: OnceLock<Vec<(DocId, usize)>>,
}

pub(super) struct Block {
    pub docs: Range<DocId>,
    bytes: OwnedBytes,
    /// Where the record of a document starts. Reads mostly go forwards.
    next: (DocId, usize),
}

impl DocStore {
    pub fn new(file: ChecksummedBytes) -> Self {
        Self { file, starts: OnceLock::new() }
    }

    pub fn block_of(&self, doc: DocId) -> io::Result<Block> {
        self.block_within(doc, |_| Ok(()))
    }

    /// `make_room` is told the size of the block before it is decompressed.
    pub fn block_within<E: From<io::Error>>(
        &self,
        doc: DocId,
        make_room: impl FnOnce(usize) -> Result<(), E>,
    ) -> Result<Block, E> {
        let starts = self.starts()?;
        let next = starts.partition_point(|(first, _)| *first <= doc);
        let Some(&[(first, start), (last, end)]) = starts.get(next - 1..=next) else {
            return Err(invalid(format!("document {doc} is not stored")).into());
        };
        let packed = self.file.read(start..end)?;
        make_room(codec::decompressed_len(packed)?)?;
        let bytes = OwnedBytes::new(codec::decompress(packed)?);
        Ok(Block { docs: first..last, bytes, next: (first, 0) })
    }

    /// About how many bytes these documents take, judged by the sizes of their blocks.
    pub fn bytes_of(&self, docs: &Bits) -> io::Result<u64> {
        let blocks = self.starts()?.array_windows().map(|&[(first, start), (last, end)]| {
            // A block ends with the record that fills it, so all of any excess is that record's.
            let shared = (end - start).min(writer::BLOCK_BYTES);
            let excess = if docs.contains(last.wrapping_sub(1)) { end - start - shared } else { 0 };
            excess + shared * docs.iter_in(first..last).count() / (last - first).max(1) as usize
        });
        Ok(blocks.sum::<usize>() as u64)
    }

    /// Visits each block as it is stored, with its number of records.
    fn for_each_block(
        &self,
        mut visit: impl FnMut(u32, &[u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        self.starts()?.array_windows().try_for_each(|&[(first, start), (last, end)]| {
            visit(last - first, self.file.read(start..end)?)
        })
    }

    fn starts(&self) -> io::Result<&[(DocId, usize)]> {
        if let Some(starts) = self.starts.get() {
            return Ok(starts);
        }
        let end = self.file.len().checked_sub(size_of::<u32>()).ok_or_else(cut_off)?;
        let length = self.file.read(end..self.file.len())?.try_into().map_err(invalid)?;
        let start = end.checked_sub(u32::from_le_bytes(length) as usize).ok_or_else(cut_off)?;
        let sizes: Vec<(u32, u32)> =
            postcard::from_bytes(self.file.read(start..end)?).map_err(invalid)?;
        let mut starts = Vec::with_capacity(sizes.len() + 1);
        let past_the_last =
            sizes.into_iter().fold((0, 0), |(doc, byte): (DocId, usize), (docs, bytes)| {
                starts.push((doc, byte));
                (doc.saturating_add(docs), byte + bytes as usize)
            });
        starts.push(past_the_last);
        Ok(self.starts.get_or_init(|| starts))
    }
}

impl Block {
    pub fn get(&mut self, doc: DocId) -> io::Result<StoredRecord> {
        let (mut at, offset) = if self.next.0 <= doc { self.next } else { (self.docs.start, 0) };
        let mut rest = &self.bytes[offset..];
        loop {
            let record: &[u8];
            (record, rest) = postcard::take_from_bytes(rest).map_err(|_| cut_off())?;
            at += 1;
            if at > doc {
                let end = self.bytes.len() - rest.len();
                self.next = (at, end);
                return Ok(StoredRecord(self.bytes.slice(end - record.len()..end)));
            }
        }
    }
}

fn cut_off() -> io::Error {
    invalid("stored documents are cut off")
}
