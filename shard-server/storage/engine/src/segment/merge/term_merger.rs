//! Merges the sorted terms of several segments.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::io;

use crate::segment::{Bits, LiveSegment, TermStream};

pub(super) struct Head<'a> {
    pub input: usize,
    pub stream: TermStream<'a>,
    /// The ordinal of the stream's next term.
    next: u32,
}

impl Ord for Head<'_> {
    /// Reversed, so that the heap gives the least.
    fn cmp(&self, other: &Self) -> Ordering {
        (other.stream.term(), other.input).cmp(&(self.stream.term(), self.input))
    }
}

impl PartialOrd for Head<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Head<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Head<'_> {}

pub(super) struct TermMerger<'a> {
    /// The streams that are at the current term, in the order of their inputs.
    #[expect(clippy::vec_box, reason = "a stream is large, and moves to and from the heap")]
    pub current: Vec<Box<Head<'a>>>,
    ahead: BinaryHeap<Box<Head<'a>>>,
}

impl<'a> TermMerger<'a> {
    pub fn new(streams: Vec<(usize, TermStream<'a>)>) -> Self {
        let head = |(input, stream)| Box::new(Head { input, stream, next: 0 });
        Self { current: streams.into_iter().map(head).collect(), ahead: BinaryHeap::new() }
    }

    /// Moves to the next term, if there is one.
    pub fn advance(&mut self) -> io::Result<bool> {
        while let Some(mut head) = self.current.pop() {
            if !head.stream.advance()? {
                continue;
            }
            head.next += 1;
            // Inputs often have long runs of terms of their own, as with ids.
            let is_first = |next: &Head| head.stream.term() < next.stream.term();
            if self.current.is_empty() && self.ahead.peek().is_none_or(|next| is_first(next)) {
                self.current.push(head);
                return Ok(true);
            }
            self.ahead.push(head);
        }
        while let Some(next) = self.ahead.peek_mut()
            && self.current.first().is_none_or(|first| first.stream.term() == next.stream.term())
        {
            self.current.push(PeekMut::pop(next));
        }
        Ok(!self.current.is_empty())
    }

    pub fn term(&self) -> &[u8] {
        self.current.first().map_or(&[], |head| head.stream.term())
    }
}

/// Maps the ordinals of each input's column to those of the merged column.
pub(super) struct OrdinalMap(Vec<Vec<u32>>);

impl OrdinalMap {
    #[inline]
    pub fn get(&self, input: usize, ordinal: u64) -> u64 {
        self.0[input].get(ordinal as usize).map_or(0, |merged| (*merged).into())
    }
}

/// The terms of a column that live documents have.
pub(super) struct ColumnTermMerger<'a> {
    terms: TermMerger<'a>,
    /// For each input that has deletes.
    used: Vec<Option<Bits>>,
    map: OrdinalMap,
    count: u32,
}

impl<'a> ColumnTermMerger<'a> {
    /// `None` unless the field has a column of byte strings.
    pub fn new(inputs: &'a [LiveSegment], field: &str) -> io::Result<Option<Self>> {
        let (mut streams, mut used) = (Vec::new(), vec![None; inputs.len()]);
        for (input, LiveSegment { segment, live }) in inputs.iter().enumerate() {
            let Some(strings) = segment.byte_strings(field)? else { continue };
            streams.push((input, strings.stream()?));
            if live.deleted_count() > 0 {
                let used = used[input].insert(Bits::new(strings.term_count() as u32));
                for doc in strings.ordinals().docs().filter(|doc| live.contains(*doc)) {
                    strings.ordinals().values(doc).for_each(|it| used.insert(it as u32));
                }
            }
        }
        let map = OrdinalMap(vec![Vec::new(); inputs.len()]);
        let terms = (!streams.is_empty()).then(|| TermMerger::new(streams));
        Ok(terms.map(|terms| Self { terms, used, map, count: 0 }))
    }

    pub fn next(&mut self) -> io::Result<Option<&[u8]>> {
        while self.terms.advance()? {
            let mut is_used = false;
            for head in &self.terms.current {
                is_used |=
                    self.used[head.input].as_ref().is_none_or(|it| it.contains(head.next - 1));
                self.map.0[head.input].push(self.count);
            }
            if is_used {
                self.count += 1;
                return Ok(Some(self.terms.term()));
            }
        }
        Ok(None)
    }

    pub fn finish(mut self) -> io::Result<OrdinalMap> {
        while self.next()?.is_some() {}
        Ok(self.map)
    }
}
