//! Intersects a dictionary with an automaton. It keeps the state after each byte of the last term,
//! so a shared prefix is matched once, and it skips the blocks under a prefix that cannot match.

use std::io;

use tantivy_fst::Automaton;

use super::Cursor;

pub(in crate::segment) struct Search<'a, A: Automaton> {
    pub cursor: Cursor<'a>,
    automaton: A,
    /// The state after each prefix of the cursor's term, from the empty one to the first that cannot
    /// match.
    states: Vec<A::State>,
}

impl<'a, A: Automaton> Search<'a, A> {
    pub fn new(cursor: Cursor<'a>, automaton: A) -> Self {
        Self { cursor, automaton, states: Vec::new() }
    }

    /// Moves to the next term that matches, if there is one.
    #[inline]
    pub fn advance(&mut self) -> io::Result<bool> {
        // The length of the last term's shortest prefix that cannot match.
        let mut dead = usize::MAX;
        loop {
            if dead != usize::MAX && self.cursor.is_between_blocks() {
                self.skip_blocks_under(dead)?;
            }
            if !self.cursor.advance()? {
                return Ok(false);
            }
            if self.cursor.shared >= dead {
                continue;
            }
            self.states.truncate(self.cursor.shared + 1);
            dead = usize::MAX;
            let term = self.cursor.term();
            let mut state = self.states.pop().unwrap_or_else(|| self.automaton.start());
            while let Some(byte) = term.get(self.states.len()) {
                let next = self.automaton.accept(&state, *byte);
                self.states.push(std::mem::replace(&mut state, next));
                if !self.automaton.can_match(&state) {
                    dead = self.states.len();
                    break;
                }
            }
            let is_match = dead == usize::MAX && self.automaton.is_match(&state);
            self.states.push(state);
            if is_match {
                return Ok(true);
            }
        }
    }

    fn skip_blocks_under(&mut self, prefix_len: usize) -> io::Result<()> {
        let dictionary = self.cursor.dictionary;
        let (index, shift) = (dictionary.index()?, dictionary.header.block_shift);
        let prefix = self.cursor.term().get(..prefix_len).unwrap_or(self.cursor.term());
        let is_under = |block: usize| -> io::Result<bool> {
            Ok(block < index.keys.len()
                && dictionary.split_block(&index, block)?.0.starts_with(prefix))
        };
        // An exponential search for the last block that starts under the prefix.
        let (mut block, mut stride) = ((self.cursor.next >> shift) as usize, 1);
        while is_under(block + stride)? {
            (block, stride) = (block + stride, stride * 2);
        }
        while stride > 1 {
            stride /= 2;
            block += if is_under(block + stride)? { stride } else { 0 };
        }
        self.cursor.next = (block as u64) << shift;
        Ok(())
    }
}
