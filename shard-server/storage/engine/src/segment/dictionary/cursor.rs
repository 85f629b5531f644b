//! A cursor over a dictionary's terms, in order or by ordinal.

use std::io;

use super::{Block, Dictionary, InfoReader, TermInfo, common_prefix_len, read_term};
use crate::segment::{cut_off, invalid};

pub(in crate::segment) struct Cursor<'a> {
    pub(super) dictionary: &'a Dictionary,
    block: Option<(usize, Block<'a>)>,
    /// The ordinal that [`Self::advance`] moves to.
    pub(super) next: u64,
    term: Vec<u8>,
    /// How many bytes the term shares with the one that the cursor was on before.
    pub(super) shared: usize,
    /// Where the next term and the next info are in the block's rest. Infos are read on demand.
    term_at: usize,
    info_at: usize,
    infos_read: u64,
    infos: InfoReader,
}

impl<'a> Cursor<'a> {
    /// Starts before the first term.
    pub fn new(dictionary: &'a Dictionary) -> Self {
        let (block, next, term, shared, term_at, info_at, infos_read, infos) = Default::default();
        Self { dictionary, block, next, term, shared, term_at, info_at, infos_read, infos }
    }

    #[inline]
    pub fn term(&self) -> &[u8] {
        &self.term
    }

    #[inline]
    pub(super) fn is_between_blocks(&self) -> bool {
        self.next.trailing_zeros() >= self.dictionary.header.block_shift.into()
    }

    /// Moves to the next term, if there is one.
    #[inline]
    pub fn advance(&mut self) -> io::Result<bool> {
        if self.next >= self.dictionary.len() {
            return Ok(false);
        }
        match &self.block {
            Some((_, block)) if !self.is_between_blocks() => {
                let mut terms = &block.rest[self.term_at..];
                let (dropped, added) = read_term(&mut terms).ok_or_else(cut_off)?;
                self.term_at = block.rest.len() - terms.len();
                self.shared = self.term.len().saturating_sub(dropped);
                let suffix = &block.rest[self.term_at - added.len()..];
                replace_suffix(&mut self.term, self.shared, suffix, added.len());
            }
            _ => self.start_block()?,
        }
        self.next += 1;
        Ok(true)
    }

    /// Moves to the next term of this block that does not start with the current term's first
    /// `prefix_len` bytes. If there is none, only those bytes of [`Self::term`] stay valid.
    #[inline]
    pub(super) fn advance_past_prefix(&mut self, prefix_len: usize) -> io::Result<bool> {
        let Some((number, block)) = &self.block else { return Ok(false) };
        let end = ((*number as u64) << self.dictionary.header.block_shift) + block.terms as u64;
        let (mut terms, mut length) = (&block.rest[self.term_at..], self.term.len());
        for ordinal in self.next..end {
            let (dropped, added) = read_term(&mut terms).ok_or_else(cut_off)?;
            let shared = length.saturating_sub(dropped);
            if shared < prefix_len {
                (self.next, self.shared) = (ordinal + 1, shared);
                self.term_at = block.rest.len() - terms.len();
                let suffix = &block.rest[self.term_at - added.len()..];
                replace_suffix(&mut self.term, shared, suffix, added.len());
                return Ok(true);
            }
            length = shared + added.len();
        }
        self.next = end;
        self.term.truncate(prefix_len);
        Ok(false)
    }

    fn start_block(&mut self) -> io::Result<()> {
        let dictionary = self.dictionary;
        let number = (self.next >> dictionary.header.block_shift) as usize;
        let block = match self.block.take() {
            Some((loaded, block)) if loaded == number => block,
            _ => dictionary.block(&dictionary.index()?, number)?,
        };
        let (terms, mut infos) = block.parts()?;
        self.term_at = block.rest.len() - infos.len() - terms.len();
        self.infos = InfoReader::new(&mut infos, dictionary.header.postings);
        (self.info_at, self.infos_read) = (block.rest.len() - infos.len(), self.next);
        self.shared = common_prefix_len(&self.term, block.first);
        block.first.clone_into(&mut self.term);
        self.block = Some((number, block));
        Ok(())
    }

    /// Makes the next [`Self::advance`] move to `ordinal`.
    pub fn seek_before(&mut self, ordinal: u64) -> io::Result<()> {
        let (shift, len) = (self.dictionary.header.block_shift, self.dictionary.len());
        let block_start = ordinal >> shift << shift;
        if ordinal >= len {
            self.next = len;
        } else if !(block_start..=ordinal).contains(&self.next) {
            self.next = block_start;
        }
        while self.next < ordinal && self.advance()? {}
        Ok(())
    }

    pub fn term_at(&mut self, ordinal: u64) -> io::Result<&[u8]> {
        if ordinal >= self.dictionary.len() {
            return Err(invalid("an ordinal lies outside its dictionary"));
        }
        if self.next != ordinal + 1 || self.block.is_none() {
            self.seek_before(ordinal)?;
            self.advance()?;
        }
        Ok(&self.term)
    }

    #[inline]
    pub fn info(&mut self) -> TermInfo {
        if let Some((_, block)) = &self.block {
            let mut infos = &block.rest[self.info_at..];
            (self.infos_read..self.next).for_each(|_| self.infos.advance(&mut infos));
            (self.info_at, self.infos_read) = (block.rest.len() - infos.len(), self.next);
        }
        TermInfo { ordinal: self.next.saturating_sub(1) as u32, ..self.infos.info }
    }
}

/// Follows the first `kept` bytes of `term` with the first `added` of `source`.
#[inline(always)]
fn replace_suffix(term: &mut Vec<u8>, kept: usize, source: &[u8], added: usize) {
    term.truncate(kept);
    // A copy of a fixed size is one instruction, where one of any size is a call.
    match source.first_chunk::<16>().filter(|_| added <= 16) {
        Some(padded) => {
            term.extend_from_slice(padded);
            term.truncate(kept + added);
        }
        None => term.extend_from_slice(&source[..added]),
    }
}
