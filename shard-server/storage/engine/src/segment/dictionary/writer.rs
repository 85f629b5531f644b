//! Writes a term dictionary.

use std::io::{self, Write};
use std::ops::Range;

use sakuin_plan::{DocId, PostingsOptions};

use super::{Header, KEY_BYTES, LONG, TermInfo, common_prefix_len, key_of};
use crate::segment::bit_packing::{pack, width_of, write_varint};
use crate::segment::{Form, compression, invalid};

/// Each lookup decompresses a whole block. A smaller one would save too little, and a larger one would
/// make lookups slow.
const FAST_COMPRESSED_BYTES: Range<usize> = 1 << 10..32 << 10;
const DENSE_COMPRESSED_BYTES: Range<usize> = 96..128 << 10;

pub(in crate::segment) struct DictionaryWriter {
    form: Form,
    header: Header,
    first_term: Vec<u8>,
    last_term: Vec<u8>,
    last_only_doc: DocId,
    /// The parts of the open block.
    block: Vec<u8>,
    terms: Vec<u8>,
    infos: Vec<u8>,
    /// For each block, what its first term shares with `first_term`, and the bytes after that.
    keys: Vec<(usize, [u8; KEY_BYTES])>,
    ends: Vec<u64>,
}

impl DictionaryWriter {
    pub fn new(form: Form, postings: Option<PostingsOptions>) -> Self {
        let block_shift = if form == Form::Dense { 6 } else { 5 };
        let header = Header { terms: 0, block_shift, end_width: 0, postings, prefix: Vec::new() };
        let (first_term, last_term, block, terms, infos, keys, ends) = Default::default();
        Self {
            form,
            header,
            first_term,
            last_term,
            last_only_doc: 0,
            block,
            terms,
            infos,
            keys,
            ends,
        }
    }

    /// Terms must come in order, and their postings and positions must adjoin.
    pub fn add(&mut self, term: &[u8], info: &TermInfo, body: &mut impl Write) -> io::Result<()> {
        if self.header.terms.trailing_zeros() >= self.header.block_shift.into() {
            self.end_block(body)?;
            self.start_block(term, info);
        } else {
            let shared = common_prefix_len(&self.last_term, term);
            let (dropped, added) = (self.last_term.len() - shared, term.len() - shared);
            self.terms.push((dropped.min(LONG) << 4 | added.min(LONG)) as u8);
            for rest in [dropped, added].into_iter().filter_map(|it| it.checked_sub(LONG)) {
                write_varint(&mut self.terms, rest as u64);
            }
            self.terms.extend_from_slice(&term[shared..]);
        }
        term.clone_into(&mut self.last_term);
        if self.header.postings.is_some() {
            self.add_info(info);
        }
        let terms = self.header.terms.checked_add(1);
        self.header.terms = terms.ok_or_else(|| invalid("a field has too many terms"))?;
        Ok(())
    }

    fn has_positions(&self) -> bool {
        self.header.postings == Some(PostingsOptions::Positions)
    }

    fn start_block(&mut self, term: &[u8], info: &TermInfo) {
        if self.keys.is_empty() {
            self.first_term = term.to_vec();
        }
        let shared = common_prefix_len(&self.first_term, term);
        self.keys.push((shared, key_of(&term[shared..])));
        write_varint(&mut self.block, term.len() as u64);
        self.block.extend_from_slice(term);
        self.last_only_doc = 0;
        if self.header.postings.is_some() {
            write_varint(&mut self.infos, info.postings.0 as u64);
        }
        if self.has_positions() {
            write_varint(&mut self.infos, info.positions.0 as u64);
        }
    }

    fn add_info(&mut self, info: &TermInfo) {
        if let Some(doc) = info.only_doc {
            let change = doc.wrapping_sub(std::mem::replace(&mut self.last_only_doc, doc)) as i32;
            let zigzag = (change << 1 ^ change >> 31) as u32;
            write_varint(&mut self.infos, u64::from(zigzag) << 1 | 1);
        } else {
            write_varint(&mut self.infos, u64::from(info.doc_freq) << 1);
            write_varint(&mut self.infos, (info.postings.1 - info.postings.0) as u64);
        }
        if self.has_positions() {
            write_varint(&mut self.infos, (info.positions.1 - info.positions.0) as u64);
        }
    }

    fn end_block(&mut self, body: &mut dyn Write) -> io::Result<()> {
        if self.block.is_empty() {
            return Ok(());
        }
        self.block.push(0);
        let start = self.block.len();
        write_varint(&mut self.block, self.terms.len() as u64);
        self.block.append(&mut self.terms);
        self.block.append(&mut self.infos);
        let (raw, mut compressed) = (&self.block[start..], Vec::new());
        match self.form {
            Form::Fast if FAST_COMPRESSED_BYTES.contains(&raw.len()) => {
                compression::lz4(raw, &mut compressed);
            }
            Form::Dense if DENSE_COMPRESSED_BYTES.contains(&raw.len()) => {
                compression::zstd(raw, compression::DENSE_LEVEL, &mut compressed)?;
            }
            _ => {}
        }
        if (1..raw.len() - raw.len() / 8).contains(&compressed.len()) {
            self.block.splice(start - 1.., [1].into_iter().chain(compressed));
        }
        self.ends.push(self.ends.last().unwrap_or(&0) + self.block.len() as u64);
        body.write_all(&self.block)?;
        self.block.clear();
        Ok(())
    }

    /// Returns the section's index.
    pub fn finish(mut self, body: &mut impl Write) -> io::Result<Vec<u8>> {
        self.end_block(body)?;
        let prefix_len = common_prefix_len(&self.first_term, &self.last_term);
        self.header.prefix = self.first_term[..prefix_len].to_vec();
        self.header.end_width = width_of(self.ends.last().copied().unwrap_or(0));
        let mut index = postcard::to_stdvec(&self.header).map_err(invalid)?;
        for (shared, after) in self.keys {
            index.extend(self.first_term[prefix_len..shared].iter().chain(&after).take(KEY_BYTES));
        }
        pack(self.ends.into_iter(), self.header.end_width, &mut index);
        Ok(index)
    }
}
