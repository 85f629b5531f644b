//! Makes a query on `_id` match a document's nested objects too. Only the root document's row
//! indexes `_id`.

use sakuin_plan::{DocId, Fuzzy, ID_FIELD, Plan};

use super::{BoxWeight, Weight};
use crate::search::Result;
use crate::search::scorers::{BoxScorer, Scorer};
use crate::segment::{Bits, NO_MORE_DOCS, View};

pub(super) fn reads_ids(plan: &Plan) -> bool {
    matches!(
        plan,
        Plan::Term { field, .. }
            | Plan::Terms { field, .. }
            | Plan::Synonyms { field, .. }
            | Plan::Expansion { field, .. }
            | Plan::Fuzzy(Fuzzy { field, .. })
            if field == ID_FIELD
    )
}

/// Matches the documents that `documents` does, and all their nested objects.
pub(super) fn with_objects<'a>(view: &'a View, documents: BoxWeight<'a>) -> BoxWeight<'a> {
    Box::new(BlockWeight { view, documents })
}

struct BlockWeight<'a> {
    view: &'a View,
    documents: BoxWeight<'a>,
}

impl Weight for BlockWeight<'_> {
    fn scorer(&self, ord: usize) -> Result<Option<BoxScorer<'_>>> {
        let documents = self.documents.scorer(ord)?;
        let Some(roots) = self.view.segment(ord).rows_at(None) else { return Ok(documents) };
        Ok(documents.map(|documents| Box::new(BlockScorer { documents, roots, next: None }) as _))
    }

    fn min_matches(&self, ord: usize) -> u32 {
        self.documents.min_matches(ord)
    }

    fn describe(&self) -> (String, Vec<&dyn Weight>) {
        self.documents.describe()
    }
}

struct BlockScorer<'a> {
    documents: BoxScorer<'a>,
    roots: &'a Bits,
    /// The first row of the next matching document, and its last, which is the document itself.
    next: Option<(DocId, DocId)>,
}

impl BlockScorer<'_> {
    fn find(&mut self, mut row: DocId) -> (DocId, DocId) {
        while let Some(root) = self.roots.next(row) {
            row = self.documents.probe(root);
            if row == root {
                return (self.roots.gap_before(root).start, root);
            }
        }
        (NO_MORE_DOCS, NO_MORE_DOCS)
    }
}

impl Scorer for BlockScorer<'_> {
    fn probe(&mut self, target: DocId) -> DocId {
        let known = self.next.filter(|(_, root)| target <= *root);
        let block = known.unwrap_or_else(|| self.find(target));
        self.next = Some(block);
        block.0.max(target)
    }

    fn score(&mut self, _: DocId) -> f32 {
        self.next.map_or(0.0, |(_, root)| self.documents.score(root))
    }

    fn cost(&self) -> u64 {
        self.documents.cost()
    }
}
