//! Runs scripts on a segment's documents, for sorts, aggregations, score functions and filters.
//!
//! Numbers are computed when they are read, a batch at a time. Strings must be numbered in order
//! before they are sorted or grouped, so they are first computed into a column.

mod candidates;
mod document;
mod encoding;
mod evaluator;
mod failed_rows;
mod memo;
mod strings;

use std::cell::RefCell;
use std::sync::Arc;

use sakuin_plan::{DocId, ScriptValues, VisibleSource};
use sakuin_script::{Heap, Value};

pub(super) use self::candidates::Candidates;
pub use self::evaluator::Evaluator;
pub(crate) use self::failed_rows::FailedRows;
pub(crate) use self::strings::{ComputedStrings, StringCache};
use super::{Result, SearchError, Searcher};

/// Parses a stored `_source`, and keeps what the mapping shows of it. The engine knows no JSON.
pub type SourceParser = fn(&[u8], &VisibleSource, &Heap) -> sakuin_script::Result<Value>;

/// An error, and the source of the script that it is in.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{error}")]
pub struct ScriptFailure {
    pub script: Arc<str>,
    pub error: sakuin_script::Error,
}

impl ScriptFailure {
    fn of(values: &ScriptValues, error: sakuin_script::Error) -> Self {
        Self { script: values.script.source.clone(), error }
    }
}

impl From<ScriptFailure> for SearchError {
    fn from(failure: ScriptFailure) -> Self {
        failure.error.shortage().map_or(Self::Script(failure), Self::from)
    }
}

/// What a search's scripts share.
#[derive(Default)]
pub(super) struct ScriptState {
    pub candidates: Candidates,
    pub strings: StringCache,
    deferred: RefCell<Option<FailedRows>>,
}

impl<'a> Searcher<'a> {
    /// Runs a script on one row of the view, and passes its result to `read`.
    pub fn run_script<T>(
        &self,
        values: &Arc<ScriptValues>,
        doc: DocId,
        read: impl FnOnce(&Value, &Heap) -> sakuin_script::Result<T>,
    ) -> Result<T> {
        let (ord, doc) = self.view().locate(doc)?;
        Ok(Evaluator::new(self, values, ord)?.with_result(doc, read)?)
    }

    /// Like [`Self::report`], for a score function's invalid result. The first reason is kept.
    pub(super) fn reject(
        &self,
        ord: usize,
        doc: DocId,
        nested: Option<&str>,
        reason: impl FnOnce() -> String,
    ) {
        if self.is_candidate(ord, doc, nested).unwrap_or(true) {
            self.failure().set(self.failure().take().or_else(|| Some(reason())));
        }
    }

    /// Fails the search, unless the row is deleted or cannot match the search's query. Scorers work
    /// on a window at a time, so they also run scripts on such rows, as Elasticsearch does not.
    pub(super) fn report(
        &self,
        ord: usize,
        doc: DocId,
        values: &ScriptValues,
        failure: ScriptFailure,
    ) {
        let nested = values.nested.as_deref();
        let is_searched = failure.error.is_fatal()
            || (!self.defer((ord, doc), nested, &failure)
                && self.is_candidate(ord, doc, nested).unwrap_or(true));
        if is_searched {
            self.breaker().fail(failure);
        }
    }
}
