//! Writes a segment's document store: groups records into blocks, and compresses each.

use std::io::{self, Write};

use super::{DocStore, codec};
use crate::segment::format::Spool;
use crate::segment::invalid;

/// A fetch decompresses one block, so smaller blocks are faster to read and larger on disk.
pub(super) const BLOCK_BYTES: usize = 8 << 10;

pub(in crate::segment) struct DocStoreWriter {
    out: Spool,
    block: Vec<u8>,
    records: u32,
    /// The records and bytes of each block that has been written.
    sizes: Vec<(u32, u32)>,
}

impl DocStoreWriter {
    pub fn new(out: &Spool) -> Self {
        Self { out: out.clone(), block: Vec::new(), records: 0, sizes: Vec::new() }
    }

    pub fn add(&mut self, record: &[u8]) -> io::Result<()> {
        postcard::to_io(&record.len(), &mut self.block).map_err(invalid)?;
        self.block.extend_from_slice(record);
        self.records += 1;
        if self.block.len() >= BLOCK_BYTES { self.end_block() } else { Ok(()) }
    }

    /// Copies every block of another document store, without recompressing it.
    pub fn append(&mut self, store: &DocStore) -> io::Result<()> {
        self.end_block()?;
        store.for_each_block(|records, block| self.write(records, block))
    }

    pub fn close(mut self) -> io::Result<()> {
        self.end_block()?;
        let mut sizes = postcard::to_stdvec(&self.sizes).map_err(invalid)?;
        sizes.extend((sizes.len() as u32).to_le_bytes());
        self.out.write_all(&sizes)
    }

    fn end_block(&mut self) -> io::Result<()> {
        if self.records > 0 {
            self.write(self.records, &codec::compress(&self.block)?)?;
            self.block.clear();
            self.records = 0;
        }
        Ok(())
    }

    fn write(&mut self, records: u32, block: &[u8]) -> io::Result<()> {
        self.sizes.push((records, block.len() as u32));
        self.out.write_all(block)
    }
}
