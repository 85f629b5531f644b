//! Opens the postings of a phrase's or an interval's terms in one segment, with positions from the
//! index or, where it has none, from the source.

use std::io;
use std::rc::Rc;

use sakuin_plan::PostingsOptions;

use super::term::TermStates;
use crate::search::scorers::{SourcePositions, UnionPostings};
use crate::search::{Result, Searcher};

pub(super) struct PositionalPostings<'a> {
    searcher: &'a Searcher<'a>,
    ord: usize,
    sources: Vec<(&'a str, Rc<SourcePositions<'a>>)>,
}

impl<'a> PositionalPostings<'a> {
    pub fn new(searcher: &'a Searcher<'a>, ord: usize) -> Self {
        Self { searcher, ord, sources: Vec::new() }
    }

    /// The union of `terms`, which are all of one field.
    pub fn open(&mut self, terms: &'a [TermStates<'a>]) -> Result<UnionPostings<'a>> {
        let ord = self.ord;
        let present = || terms.iter().filter_map(|term| Some((term, term.segments[ord].as_ref()?)));
        let cursors = present().map(|(_, (field, info))| field.cursor_with_positions(info));
        let unindexed =
            present().next().filter(|(_, it)| it.0.index_options() != PostingsOptions::Positions);
        let from_source =
            unindexed.map(|(term, _)| self.source(term.field)).transpose()?.map(|source| {
                let wanted = present().map(|(term, _)| source.want(&term.text)).collect();
                (source, wanted)
            });
        Ok(UnionPostings::new(cursors.collect::<io::Result<_>>()?, from_source))
    }

    fn source(&mut self, field: &'a str) -> Result<Rc<SourcePositions<'a>>> {
        if let Some((_, known)) = self.sources.iter().find(|(name, _)| *name == field) {
            return Ok(known.clone());
        }
        let (searcher, segment) = (self.searcher, self.searcher.view().segment(self.ord));
        let source =
            SourcePositions::new(segment, field, searcher.source_tokenizer(), searcher.breaker())?;
        Ok(self.sources.push_mut((field, Rc::new(source))).1.clone())
    }
}
