//! What suggesters read from a view: completions, similar terms and term frequencies. All of them
//! leave out deleted documents, and those that a filter hides.

mod completion;
mod prefixes;
mod terms;

use std::cell::OnceCell;

use sakuin_plan::{DocId, Plan};

use crate::search::{Result, Searcher};
use crate::segment::Bits;

pub struct SuggestReader<'a> {
    searcher: &'a Searcher<'a>,
    filter: Option<&'a Plan>,
    /// For each segment, the rows that match the filter, once they are needed.
    matches: Vec<OnceCell<Bits>>,
}

/// The rows of one segment that may be suggested.
#[derive(Clone, Copy)]
struct Visibility<'a> {
    deleted: Option<&'a Bits>,
    matches: Option<&'a Bits>,
    documents: Option<&'a Bits>,
}

impl<'a> SuggestReader<'a> {
    pub fn new(searcher: &'a Searcher<'a>, filter: Option<&'a Plan>) -> Self {
        let matches = filter.iter().flat_map(|_| searcher.view().segments());
        Self { searcher, filter, matches: matches.map(|_| OnceCell::new()).collect() }
    }

    fn visibility(&self, ord: usize) -> Result<Visibility<'_>> {
        let live = &self.searcher.view().segments()[ord];
        let mut matches = None;
        if let Some((filter, cell)) = self.filter.zip(self.matches.get(ord)) {
            if cell.get().is_none() {
                self.searcher.tracker().take(live.segment.max_doc() as usize / 8)?;
                _ = cell.set(self.searcher.matches(filter, ord)?);
            }
            matches = cell.get();
        }
        Ok(Visibility {
            deleted: live.live.deleted(),
            matches,
            documents: live.segment.rows_at(None),
        })
    }
}

impl Visibility<'_> {
    fn is_everything(&self) -> bool {
        self.deleted.is_none() && self.matches.is_none()
    }

    /// A nested object is visible if its document is.
    #[inline]
    fn contains(&self, row: DocId) -> bool {
        self.documents.map_or(Some(row), |documents| documents.next(row)).is_some_and(|doc| {
            !self.deleted.is_some_and(|deleted| deleted.contains(doc))
                && self.matches.is_none_or(|matches| matches.contains(doc))
        })
    }
}
