//! Reads stored documents in tantivy's format. Its own reader decodes the block index on each read.

use std::io;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use sakuin_plan::DocId;
use tantivy::HasLen;
use tantivy::directory::{FileHandle, OwnedBytes};
use tantivy_common::{BinarySerializable, VInt};

use super::checked::Checked;
use super::{Stored, invalid};

/// A version, where the block index starts, and the compressor.
const FOOTER_BYTES: usize = 28;

pub(super) struct Store {
    pub file: Arc<Checked>,
    /// The first document and byte of each block, and then of what would follow. Read on first use.
    starts: OnceLock<Vec<(DocId, usize)>>,
}

/// Documents, then where each starts, then their number.
pub(super) struct Block {
    pub docs: Range<DocId>,
    bytes: OwnedBytes,
}

impl Store {
    pub fn new(file: Checked) -> Self {
        Self { file: Arc::new(file), starts: OnceLock::new() }
    }

    pub fn block_of(&self, doc: DocId) -> io::Result<Block> {
        let starts = match self.starts.get() {
            Some(starts) => starts,
            None => self.read_starts().map(|starts| self.starts.get_or_init(|| starts))?,
        };
        let next = starts.partition_point(|(first, _)| *first <= doc);
        let Some(&[(first, start), (last, end)]) = starts.get(next - 1..=next) else {
            return Err(invalid(format!("document {doc} is not stored")));
        };
        let mut compressed = self.file.read_bytes(start..end)?;
        let mut bytes = vec![0; u32::deserialize(&mut compressed)? as usize];
        lz4_flex::decompress_into(&compressed, &mut bytes).map_err(|it| invalid(it.to_string()))?;
        Ok(Block { docs: first..last, bytes: OwnedBytes::new(bytes) })
    }

    /// The index is a skip list, whose last layer has every block.
    fn read_starts(&self) -> io::Result<Vec<(DocId, usize)>> {
        let footer = self.file.len().checked_sub(FOOTER_BYTES).ok_or_else(cut_off)?;
        let index = u64::deserialize(&mut self.file.read_bytes(footer + 4..footer + 12)?)?;
        let mut index = self.file.read_bytes((index as usize).min(footer)..footer)?;
        let layer_ends = Vec::<VInt>::deserialize(&mut index)?;
        let layer_start = layer_ends.iter().nth_back(1).map_or(0, |end| end.0 as usize);
        let (mut layer, mut starts) = (index.get(layer_start..).ok_or_else(cut_off)?, vec![(0, 0)]);
        while !layer.is_empty() {
            let mut number = || VInt::deserialize_u64(&mut layer);
            let (blocks, mut doc, mut byte) = (number()?, number()?, number()?);
            for _ in 0..blocks {
                (doc, byte) = (doc + number()?, byte + number()?);
                starts.push((doc as DocId, byte as usize));
            }
        }
        starts.shrink_to_fit();
        Ok(starts)
    }
}

impl Block {
    pub fn get(&self, doc: DocId) -> io::Result<Stored> {
        let table = self.bytes.len().checked_sub((self.docs.len() + 1) * 4).ok_or_else(cut_off)?;
        let starts = &self.bytes[table..].as_chunks().0[..self.docs.len()];
        let start = |doc: DocId| {
            let start = starts.get((doc - self.docs.start) as usize);
            start.map_or(table, |start| u32::from_le_bytes(*start) as usize)
        };
        let range = start(doc)..start(doc + 1);
        self.bytes.get(range.clone()).ok_or_else(cut_off)?;
        Ok(Stored(self.bytes.slice(range)))
    }
}

fn cut_off() -> io::Error {
    invalid("stored documents are cut off")
}
