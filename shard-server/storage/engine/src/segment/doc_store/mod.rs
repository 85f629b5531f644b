//! The document store (Lucene's stored fields): each document's id, routing and `_source`, in
//! compressed blocks. In a block, a record is its length and its bytes.
//!
//! In the dense form a record has no id, and [`references`] stand for the values that columns hold.

pub(super) mod references;
mod training;
mod writer;

use std::io;
use std::ops::Range;

use sakuin_limits::cache::Cached;
use sakuin_limits::memory::BudgetError;
use sakuin_limits::{Cancellation, Tracker};
use sakuin_plan::DocId;
use serde::{Deserialize, Serialize};
use tantivy::directory::OwnedBytes;
use zstd::zstd_safe::DDict;

pub(super) use self::writer::{DocStoreWriter, Effort, RecordBuffer};
use super::checksums::CheckedBytes;
use super::compression::{Codec, Compressed};
use super::numbers::Numbers;
use super::sections::{Kind, Sections};
use super::{Bits, cut_off, invalid};

/// The index of [`Kind::Store`].
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Header {
    /// The size of each dictionary in [`Kind::StoreDictionaries`], where they are compressed too.
    dictionary_bytes: Vec<u32>,
    /// The dictionary that later segments may reuse, and how many bytes it has compressed, in this
    /// segment and in earlier ones.
    latest_dictionary: Option<(u32, u64)>,
    /// The fields that references name, by their places here.
    referenced: Vec<String>,
}

pub(super) struct DocStore {
    header: Header,
    blocks: CheckedBytes,
    /// The first document and byte of each block, and then of what would follow.
    first_docs: Numbers,
    offsets: Numbers,
    dictionaries: Vec<Dictionary>,
    /// In the dense form, the ordinal of each document's id among the terms of `_id`.
    pub id_ordinals: Option<Numbers>,
}

struct Dictionary {
    compressed: CheckedBytes,
    prepared: Cached<DDict<'static>>,
}

pub(super) struct Block {
    pub docs: Range<DocId>,
    bytes: OwnedBytes,
    /// Where the record of a document starts. Reads mostly go forwards.
    next: (DocId, usize),
}

impl DocStore {
    pub fn open(sections: &Sections) -> io::Result<Self> {
        let store = sections.get(Kind::Store, None)?;
        let header: Header = postcard::from_bytes(store.index.read_all()?).map_err(invalid)?;
        let mut end = 0;
        let dictionary = |bytes: &u32| {
            end += *bytes as usize;
            let all = sections.get(Kind::StoreDictionaries, None)?.body;
            let compressed = all.slice(end - *bytes as usize..end)?;
            Ok(Dictionary { compressed, prepared: Cached::default() })
        };
        Ok(Self {
            blocks: store.body,
            first_docs: Numbers::open(sections.get(Kind::StoreDocs, None)?)?,
            offsets: Numbers::open(sections.get(Kind::StoreOffsets, None)?)?,
            dictionaries: header
                .dictionary_bytes
                .iter()
                .map(dictionary)
                .collect::<io::Result<_>>()?,
            id_ordinals: sections.find(Kind::StoreIds, None)?.map(Numbers::open).transpose()?,
            header,
        })
    }

    /// A store with no dictionaries, from each block's number of records and bytes.
    pub fn of_blocks(blocks: CheckedBytes, sizes: &[(u32, u32)]) -> io::Result<Self> {
        let sums = |part: fn(&(u32, u32)) -> u32| {
            Numbers::in_memory([0].into_iter().chain(sizes.iter().map(part)).scan(0, |sum, it| {
                *sum += u64::from(it);
                Some(*sum)
            }))
        };
        let (first_docs, offsets) = (sums(|size| size.0)?, sums(|size| size.1)?);
        let (header, dictionaries, id_ordinals) = Default::default();
        Ok(Self { header, blocks, first_docs, offsets, dictionaries, id_ordinals })
    }

    pub fn referenced_fields(&self) -> &[String] {
        &self.header.referenced
    }

    pub fn shares_dictionary(&self) -> bool {
        self.header.latest_dictionary.is_some()
    }

    #[cfg(test)]
    pub fn dictionary_count(&self) -> usize {
        self.dictionaries.len()
    }

    pub fn block_bytes(&self) -> u64 {
        self.blocks.len() as u64
    }

    fn block_count(&self) -> u32 {
        self.first_docs.len().saturating_sub(1)
    }

    /// A block's documents and bytes.
    fn extent(&self, block: u32) -> io::Result<(Range<DocId>, Range<usize>)> {
        let (mut docs, mut bytes) = ([0; 2], [0; 2]);
        self.first_docs.read(&[block, block + 1], &mut docs);
        self.offsets.read(&[block, block + 1], &mut bytes);
        if self.blocks.is_damaged() {
            return Err(super::checksums::damage());
        }
        Ok((docs[0] as DocId..docs[1] as DocId, bytes[0] as usize..bytes[1] as usize))
    }

    /// `make_room` is told the size of the block before it is decompressed.
    pub fn block_of<E: From<io::Error>>(
        &self,
        doc: DocId,
        make_room: impl FnOnce(usize) -> Result<(), E>,
    ) -> Result<Block, E> {
        let (docs, bytes) =
            self.extent(self.first_docs.count_through(doc.into()).saturating_sub(1))?;
        if !docs.contains(&doc) {
            return Err(invalid(format!("document {doc} is not stored")).into());
        }
        // A check costs little beside the decompression, so it is made at every read.
        let block = Compressed::read(self.blocks.read_afresh(bytes)?);
        make_room(block.raw_len)?;
        let bytes = OwnedBytes::new(match block.codec {
            Codec::ZstdWith(number) => self.dictionary(number)?.decompress(block)?,
            _ => block.decompress(None)?,
        });
        Ok(Block { next: (docs.start, 0), docs, bytes })
    }

    fn dictionary(&self, number: usize) -> io::Result<&Dictionary> {
        self.dictionaries.get(number).ok_or_else(|| invalid("a block's dictionary is missing"))
    }

    /// About how many bytes these documents take, judged by the sizes of their blocks.
    pub fn bytes_of(&self, docs: &Bits) -> io::Result<u64> {
        (0..self.block_count()).try_fold(0, |sum, block| {
            let (rows, bytes) = self.extent(block)?;
            // A block ends with the record that fills it, so all of any excess is that record's.
            let shared = bytes.len().min(writer::PLAIN_BLOCK_BYTES);
            let excess =
                if docs.contains(rows.end.wrapping_sub(1)) { bytes.len() - shared } else { 0 };
            let part = shared * docs.iter_in(rows.clone()).count() / rows.len().max(1);
            Ok(sum + (excess + part) as u64)
        })
    }
}

/// Why a prepared dictionary could not be cached.
struct NotCached;

impl From<BudgetError> for NotCached {
    fn from(_: BudgetError) -> Self {
        Self
    }
}

impl Dictionary {
    fn prepare(&self) -> io::Result<DDict<'static>> {
        let bytes = Compressed::read(self.compressed.read_all()?).decompress(None)?;
        DDict::try_create(&bytes).ok_or_else(|| invalid("a dictionary of documents is unreadable"))
    }

    fn decompress(&self, block: Compressed) -> io::Result<Vec<u8>> {
        static NEVER: std::sync::LazyLock<Cancellation> =
            std::sync::LazyLock::new(Default::default);
        let build = |tracker: &Tracker| {
            let prepared = self.prepare().map_err(|_| NotCached)?;
            tracker.take(prepared.sizeof())?;
            Result::<_, NotCached>::Ok(prepared)
        };
        match self.prepared.get_or_build(&NEVER, build) {
            Ok(prepared) => block.decompress(Some(&prepared)),
            // A get or a merge must not fail because searches hold the memory.
            Err(NotCached) => block.decompress(Some(&self.prepare()?)),
        }
    }
}

impl Block {
    pub fn get(&mut self, doc: DocId) -> io::Result<OwnedBytes> {
        let (mut at, offset) = if self.next.0 <= doc { self.next } else { (self.docs.start, 0) };
        let mut rest = &self.bytes[offset..];
        loop {
            let record: &[u8];
            (record, rest) = postcard::take_from_bytes(rest).map_err(|_| cut_off())?;
            at += 1;
            if at > doc {
                let end = self.bytes.len() - rest.len();
                self.next = (at, end);
                return Ok(self.bytes.slice(end - record.len()..end));
            }
        }
    }
}
