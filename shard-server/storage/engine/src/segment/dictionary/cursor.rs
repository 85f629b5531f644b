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
                self.term.truncate(self.shared);
                self.term.extend_from_slice(added);
            }
            _ => self.start_block()?,
        }
        self.next += 1;
        Ok(true)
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
        self.infos.info
    }
}
