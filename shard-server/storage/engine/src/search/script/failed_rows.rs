//! Failures that count only if their row is read. An aggregation runs some scripts ahead of time, on
//! rows that its parent may then filter out.

use sakuin_plan::DocId;

use super::ScriptFailure;
use crate::search::{Result, Searcher};
use crate::segment::Bits;

/// The rows of a segment for which a script failed, and the first failure.
#[derive(Default)]
pub(crate) struct FailedRows(Option<(Bits, ScriptFailure)>);

impl FailedRows {
    pub(super) fn insert(&mut self, row: DocId, max_doc: DocId, failure: &ScriptFailure) {
        self.0.get_or_insert_with(|| (Bits::new(max_doc), failure.clone())).0.insert(row);
    }

    /// Fails if the script did for any of these rows.
    pub fn check(&self, docs: &[DocId]) -> std::result::Result<(), ScriptFailure> {
        match &self.0 {
            Some((rows, failure)) if docs.iter().any(|doc| rows.contains(*doc)) => {
                Err(failure.clone())
            }
            _ => Ok(()),
        }
    }
}

impl Searcher<'_> {
    /// Runs some filters, and returns their scripts' failures too.
    pub(crate) fn deferring_failures<T>(
        &self,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<(T, FailedRows)> {
        let deferred = &self.scripts().deferred;
        deferred.replace(Some(FailedRows::default()));
        let output = work();
        let failed = deferred.take().unwrap_or_default();
        Ok((output?, failed))
    }

    /// Returns false unless [`Self::deferring_failures`] is running.
    pub(super) fn defer(
        &self,
        (ord, row): (usize, DocId),
        nested: Option<&str>,
        failure: &ScriptFailure,
    ) -> bool {
        let mut deferred = self.scripts().deferred.borrow_mut();
        let Some(failed) = deferred.as_mut() else { return false };
        let segment = self.view().segment(ord);
        if !segment.rows_at(nested).map_or(nested.is_none(), |level| level.contains(row)) {
            return true;
        }
        // A nested object's failure is also that of the objects and the document around it.
        let parents = nested.into_iter().flat_map(|path| {
            path.match_indices('.').map(|(end, _)| Some(&path[..end])).chain([None])
        });
        for row in parents.filter_map(|path| segment.rows_at(path)?.next(row)).chain([row]) {
            failed.insert(row, segment.max_doc(), failure);
        }
        true
    }
}
