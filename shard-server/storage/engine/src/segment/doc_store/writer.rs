//! Writes a segment's document store: groups records into blocks, and compresses each.

use std::io::{self, Write};

use sakuin_plan::DocId;

use super::training::{self, MIN_SAMPLE_BYTES};
use super::{DocStore, Header};
use crate::segment::bit_packing::write_varint;
use crate::segment::compression::{self, Codec, Compressed, DENSE_LEVEL, TrainedCompressor};
use crate::segment::numbers::NumbersWriter;
use crate::segment::sections::{Kind, SectionWriter};
use crate::segment::{Form, LiveSegment, StoredDoc, invalid};

/// A fetch decompresses one block, so smaller blocks are faster to read and larger on disk.
pub(super) const PLAIN_BLOCK_BYTES: usize = 8 << 10;
const DENSE_BLOCK_BYTES: usize = 32 << 10;
/// With a dictionary, a block's size is chosen to compress to about this, since the time to
/// decompress follows the compressed size.
const COMPRESSED_BLOCK_BYTES: u64 = 768;
const MIN_BLOCK_BYTES: usize = 4 << 10;
/// Without a dictionary, Zstandard is used for a block of which LZ4 leaves more than this many
/// percent. Prose has few long repeats, and gains from Zstandard's entropy coding.
const POOR_PERCENT: usize = 42;
/// Blocks smaller than this are mostly in segments that will soon be merged.
const WORTH_ZSTD_BYTES: usize = 4 << 10;
/// A shard trains a new dictionary after this much, which takes far longer to index than to train on.
const RETRAIN_AFTER_BYTES: u64 = 16 << 20;

/// How much time is spent on compression.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::segment) enum Effort {
    /// For segments that are likely to be merged again.
    Quick,
    Thorough,
    Dense,
}

/// The records of a segment that is being built.
#[derive(Default)]
pub(in crate::segment) struct RecordBuffer {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl RecordBuffer {
    /// A nested object has an empty record.
    pub fn add(&mut self, doc: Option<StoredDoc>) -> io::Result<()> {
        doc.map_or(Ok(()), |doc| doc.encode(&mut self.bytes))?;
        self.ends.push(self.bytes.len());
        Ok(())
    }

    pub fn get(&self, doc: DocId) -> &[u8] {
        let start = doc.checked_sub(1).map_or(0, |previous| self.ends[previous as usize]);
        &self.bytes[start..self.ends[doc as usize]]
    }

    pub fn memory_used(&self) -> usize {
        self.bytes.len() + size_of_val(&self.ends[..])
    }
}

pub(in crate::segment) struct DocStoreWriter<'a, 'file> {
    file: &'a mut SectionWriter<'file>,
    effort: Effort,
    block: Vec<u8>,
    block_limit: usize,
    compressed: Vec<u8>,
    docs: u64,
    /// The first document and byte of each block so far, and their sections' bodies.
    tables: [(NumbersWriter, Vec<u8>); 2],
    docs_in_blocks: u64,
    /// As they are stored.
    dictionaries: Vec<Vec<u8>>,
    trained: Option<Trained>,
    latest_dictionary: Option<(u32, u64)>,
}

struct Trained {
    compressor: TrainedCompressor,
    number: usize,
    /// What it compressed in earlier segments.
    earlier_bytes: u64,
    raw_bytes: u64,
    compressed_bytes: u64,
}

impl<'a, 'file> DocStoreWriter<'a, 'file> {
    pub fn new(file: &'a mut SectionWriter<'file>, effort: Effort) -> Self {
        Self {
            file,
            effort,
            block: Vec::new(),
            block_limit: if effort == Effort::Dense {
                DENSE_BLOCK_BYTES
            } else {
                PLAIN_BLOCK_BYTES
            },
            compressed: Vec::new(),
            docs: 0,
            tables: [(); 2].map(|()| (NumbersWriter::new(Form::Fast), Vec::new())),
            docs_in_blocks: 0,
            dictionaries: Vec::new(),
            trained: None,
            latest_dictionary: None,
        }
    }

    /// Takes the dictionary of the last of the `earlier` segments that has one, if that is recent.
    /// Otherwise it trains one on some of `count` records, each of which `record` appends.
    pub fn choose_dictionary(
        &mut self,
        count: DocId,
        earlier: &[LiveSegment],
        record: impl FnMut(DocId, &mut Vec<u8>) -> io::Result<()>,
    ) -> io::Result<()> {
        // A search reads many segments, and a small dictionary for each is more often in the
        // processor's cache.
        let (sample_bytes, dictionary_bytes, level) = match self.effort {
            Effort::Quick => (MIN_SAMPLE_BYTES, 8 << 10, 3),
            Effort::Thorough => (1 << 20, 32 << 10, 5),
            Effort::Dense => (1 << 20, 32 << 10, DENSE_LEVEL),
        };
        let sample = training::sample(count, sample_bytes, record)?;
        if sample.len() < MIN_SAMPLE_BYTES - MIN_SAMPLE_BYTES / 8 {
            return Ok(());
        }
        let (stored, earlier_bytes) = match recent_dictionary(earlier)? {
            Some(recent) => recent,
            None => {
                let Some(trained) = training::train(&sample, dictionary_bytes) else {
                    return Ok(());
                };
                let mut stored = Vec::new();
                compression::zstd(&trained, 3, &mut stored)?;
                (stored, 0)
            }
        };
        let number = self.number_of(&stored);
        let dictionary = Compressed::read(&stored).decompress(None)?;
        let compressor = TrainedCompressor::new(&dictionary, number, level)?;
        self.trained =
            Some(Trained { compressor, number, earlier_bytes, raw_bytes: 0, compressed_bytes: 0 });
        if self.effort != Effort::Dense {
            self.block_limit = MIN_BLOCK_BYTES;
        }
        Ok(())
    }

    fn number_of(&mut self, dictionary: &[u8]) -> usize {
        self.dictionaries.iter().rposition(|known| known == dictionary).unwrap_or_else(|| {
            self.dictionaries.push(dictionary.to_vec());
            self.dictionaries.len() - 1
        })
    }

    pub fn add(&mut self, record: &[u8]) -> io::Result<()> {
        write_varint(&mut self.block, record.len() as u64);
        self.block.extend_from_slice(record);
        self.docs += 1;
        if self.block.len() >= self.block_limit { self.end_block() } else { Ok(()) }
    }

    /// Copies every block of another document store, without recompressing it.
    pub fn append(&mut self, store: &DocStore) -> io::Result<()> {
        self.end_block()?;
        let numbers =
            store.dictionaries.iter().map(|it| Ok(self.number_of(it.compressed.read_all()?)));
        let numbers = numbers.collect::<io::Result<Vec<_>>>()?;
        let renumber = |number: usize| store.dictionary(number).map(|_| numbers[number]);
        for block in 0..store.block_count() {
            let (docs, bytes) = store.extent(block)?;
            let mut block = Compressed::read(store.blocks.read(bytes)?);
            if let Codec::ZstdWith(number) = &mut block.codec {
                *number = renumber(*number)?;
            }
            block.write(&mut self.compressed);
            self.docs += docs.len() as u64;
            self.write_block()?;
        }
        if let Some((number, bytes)) = store.header.latest_dictionary {
            self.latest_dictionary = Some((renumber(number as usize)? as u32, bytes));
        }
        Ok(())
    }

    /// `referenced` names the fields that the records' references do.
    pub fn close(mut self, referenced: Vec<String>) -> io::Result<()> {
        self.end_block()?;
        self.add_table_row()?;
        let header = Header {
            dictionary_bytes: self.dictionaries.iter().map(|it| it.len() as u32).collect(),
            latest_dictionary: self.latest_dictionary,
            referenced,
        };
        let file = self.file;
        file.end_section(Kind::Store, None, &postcard::to_stdvec(&header).map_err(invalid)?)?;
        for (kind, (table, body)) in
            [Kind::StoreDocs, Kind::StoreOffsets].into_iter().zip(self.tables)
        {
            file.write_all(&body)?;
            let index = table.finish(file)?;
            file.end_section(kind, None, &index)?;
        }
        if !self.dictionaries.is_empty() {
            self.dictionaries.iter().try_for_each(|dictionary| file.write_all(dictionary))?;
            file.end_section(Kind::StoreDictionaries, None, &[])?;
        }
        Ok(())
    }

    fn end_block(&mut self) -> io::Result<()> {
        let (raw, out) = (&self.block[..], &mut self.compressed);
        if raw.is_empty() {
            return Ok(());
        }
        if let Some(trained) = &mut self.trained {
            trained.compressor.compress(raw, out)?;
            trained.raw_bytes += raw.len() as u64;
            trained.compressed_bytes += out.len() as u64;
            if self.effort != Effort::Dense {
                let limit = COMPRESSED_BLOCK_BYTES * trained.raw_bytes / trained.compressed_bytes;
                self.block_limit = (limit as usize).clamp(MIN_BLOCK_BYTES, PLAIN_BLOCK_BYTES);
            }
            if self.effort == Effort::Quick {
                let bytes = trained.earlier_bytes + trained.raw_bytes;
                self.latest_dictionary = Some((trained.number as u32, bytes));
            }
        } else if self.effort == Effort::Quick {
            compression::lz4(raw, out);
            if raw.len() >= WORTH_ZSTD_BYTES && out.len() * 100 > raw.len() * POOR_PERCENT {
                out.clear();
                compression::zstd(raw, 1, out)?;
            }
        } else {
            compression::zstd(raw, DENSE_LEVEL, out)?;
        }
        self.block.clear();
        self.write_block()
    }

    fn write_block(&mut self) -> io::Result<()> {
        self.add_table_row()?;
        self.docs_in_blocks = self.docs;
        self.file.write_all(&self.compressed)?;
        self.compressed.clear();
        Ok(())
    }

    fn add_table_row(&mut self) -> io::Result<()> {
        let row = [self.docs_in_blocks, self.file.position()];
        self.tables.iter_mut().zip(row).try_for_each(|((table, body), it)| table.push(it, body))
    }
}

/// The last segment's dictionary as it is stored, and how much it has compressed, unless that is too
/// much.
fn recent_dictionary(segments: &[LiveSegment]) -> io::Result<Option<(Vec<u8>, u64)>> {
    for LiveSegment { segment, .. } in segments.iter().rev().filter(|it| !it.segment.is_version_1())
    {
        let store = segment.store()?;
        let Some((number, bytes)) = store.header.latest_dictionary else { continue };
        let stored = store.dictionary(number as usize)?.compressed.read_all()?;
        return Ok((bytes < RETRAIN_AFTER_BYTES).then(|| (stored.to_vec(), bytes)));
    }
    Ok(None)
}
