//! Intersects a dictionary with an automaton. It keeps the state after each byte of the last term,
//! so a shared prefix is matched once, and it skips the blocks under a prefix that cannot match.

use std::io;

use sakuin_limits::Tracker;
use tantivy_fst::Automaton;

use super::Cursor;
use crate::segment::Bits;

/// The cost of passing over a block, in steps between cancellation checks.
const BLOCK_STEPS: usize = 64;

pub(in crate::segment) struct Search<'a, A: Automaton> {
    pub cursor: Cursor<'a>,
    automaton: A,
    /// The state after each prefix of the cursor's term, from the empty one on. Those past the first
    /// that cannot match are left from earlier terms.
    states: Vec<A::State>,
    /// Whether `states` are of the cursor's term.
    has_started: bool,
    /// The only blocks that can have a match, if that is known.
    blocks: Option<Bits>,
    tracker: &'a Tracker,
}

impl<'a, A: Automaton<State: Clone>> Search<'a, A> {
    pub fn new(
        cursor: Cursor<'a>,
        automaton: A,
        blocks: Option<Bits>,
        tracker: &'a Tracker,
    ) -> Self {
        let states = vec![automaton.start()];
        Self { cursor, automaton, states, has_started: false, blocks, tracker }
    }

    /// Moves to the next term that matches, if there is one. It stops short once the tracker has seen
    /// a cancel, so the caller must check that.
    #[inline]
    pub fn advance(&mut self) -> io::Result<bool> {
        let mut dead = None;
        while self.advance_past(dead)? {
            let known =
                if std::mem::replace(&mut self.has_started, true) { self.cursor.shared } else { 0 };
            let term = self.cursor.term();
            if self.states.len() <= term.len() {
                self.states.resize(term.len() + 1, self.automaton.start());
            }
            let mut state = self.states[known].clone();
            let mut steps = term[known..].iter().zip(&mut self.states[known + 1..]);
            let alive = steps.position(|(byte, after)| {
                state = self.automaton.accept(&state, *byte);
                *after = state.clone();
                !self.automaton.can_match(&state)
            });
            dead = alive.map(|alive| known + alive + 1);
            if self.tracker.step(term.len() - known).is_err() {
                break;
            }
            if dead.is_none() && self.automaton.is_match(&state) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Moves to the next term that may match, given that the current one's first `dead` bytes cannot.
    #[inline]
    fn advance_past(&mut self, dead: Option<usize>) -> io::Result<bool> {
        let mut is_first_block = true;
        loop {
            match dead {
                Some(dead) if self.cursor.advance_past_prefix(dead)? => return Ok(true),
                // A prefix that has filled a whole block may fill many more.
                Some(dead) if !is_first_block => self.skip_blocks_under(dead)?,
                None if !self.cursor.is_between_blocks() => return self.cursor.advance(),
                _ => {}
            }
            let (shift, len) =
                (self.cursor.dictionary.header.block_shift, self.cursor.dictionary.len());
            if let Some(blocks) = &self.blocks {
                let next = blocks.next(self.cursor.next.div_ceil(1 << shift) as u32);
                self.cursor.next = next.map_or(len, |block| u64::from(block) << shift);
            }
            if self.tracker.step(BLOCK_STEPS).is_err() || !self.cursor.advance()? {
                return Ok(false);
            }
            if dead.is_none_or(|dead| self.cursor.shared < dead) {
                return Ok(true);
            }
            is_first_block = false;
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
        let (mut block, mut stride) = (self.cursor.next.div_ceil(1 << shift) as usize, 1);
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
