//! The union of several terms' postings, read as one list, for a phrase position that any of them
//! may fill. Like Lucene's `UnionPostingsEnum`.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::rc::Rc;

use sakuin_plan::DocId;

use super::SourcePositions;
use crate::segment::{NO_MORE_DOCS, PostingsCursor};

pub(in crate::search) struct UnionPostings<'a> {
    cursors: Vec<PostingsCursor<'a>>,
    /// With several cursors: the current document, those that are at it, and where the others are.
    doc: DocId,
    current: Vec<usize>,
    ahead: BinaryHeap<Reverse<(DocId, usize)>>,
    /// Where the positions of these terms are, if the cursors have none.
    from_source: Option<(Rc<SourcePositions<'a>>, Vec<usize>)>,
}

impl<'a> UnionPostings<'a> {
    pub fn new(
        mut cursors: Vec<PostingsCursor<'a>>,
        from_source: Option<(Rc<SourcePositions<'a>>, Vec<usize>)>,
    ) -> Self {
        let several = if cursors.len() > 1 { cursors.len() } else { 0 };
        let ahead = (0..several).map(|at| Reverse((cursors[at].seek(0), at))).collect();
        let mut this = Self { cursors, doc: NO_MORE_DOCS, current: Vec::new(), ahead, from_source };
        this.advance(0);
        this
    }

    pub fn cost(&self) -> u64 {
        self.cursors.iter().map(|cursor| u64::from(cursor.doc_count())).sum()
    }

    pub fn are_several(&self) -> bool {
        self.cursors.len() > 1
    }

    #[inline(always)]
    pub fn seek(&mut self, target: DocId) -> DocId {
        match &mut self.cursors[..] {
            [only] => only.seek(target),
            _ if self.doc >= target => self.doc,
            _ => self.advance(target),
        }
    }

    fn advance(&mut self, target: DocId) -> DocId {
        let cursors = &mut self.cursors;
        self.ahead.extend(self.current.drain(..).map(|at| Reverse((cursors[at].seek(target), at))));
        while let Some(mut first) = self.ahead.peek_mut().filter(|first| first.0.0 < target) {
            first.0.0 = cursors[first.0.1].seek(target);
        }
        self.doc = self.ahead.peek().map_or(NO_MORE_DOCS, |first| first.0.0);
        while let Some(first) = self.ahead.peek_mut().filter(|first| first.0.0 == self.doc) {
            self.current.push(PeekMut::pop(first).0.1);
        }
        self.doc
    }

    /// Appends the positions of every term that `doc` has, one term after another.
    #[inline]
    pub fn positions(&mut self, doc: DocId, out: &mut Vec<u32>) {
        if self.from_source.is_none() {
            self.for_each_in(doc, |cursor| cursor.positions(out));
        } else if self.seek(doc) == doc
            && let Some((source, terms)) = &self.from_source
        {
            source.read(doc, terms, out);
        }
    }

    /// Calls `each` with the cursor of every term that `doc` has.
    #[inline]
    pub fn for_each_in(&mut self, doc: DocId, mut each: impl FnMut(&mut PostingsCursor<'a>)) {
        if self.seek(doc) != doc {
            return;
        }
        match &mut self.cursors[..] {
            [only] => each(only),
            all => self.current.iter().for_each(|&at| each(&mut all[at])),
        }
    }
}
