//! Query execution: runs a query plan over a view (the segments of one shard copy).
//!
//! As in Lucene, a plan becomes a tree of weights once for the view (`queries`), and that makes a
//! tree of scorers for each segment (`scorers`). `collect` counts and ranks their matches, a window
//! of 1,024 documents at a time.

mod bm25;
mod breaker;
mod collect;
mod control;
mod filter_set;
mod levenshtein;
mod live_terms;
mod queries;
mod scorers;
mod script;
mod searcher;

#[cfg(test)]
mod tests;

pub(crate) use breaker::Breaker;
pub use collect::{Collector, ShardHits, SortKeyReader};
pub use control::SearchControl;
pub(crate) use filter_set::FilterSet;
pub(crate) use levenshtein::NearTerms;
pub use live_terms::TermSelection;
pub use queries::term_set::FEW_TERMS;
use sakuin_limits::memory::BudgetError;
pub use scorers::SourceTokenizer;
pub(crate) use script::{ComputedStrings, FailedRows};
pub use script::{Evaluator, ScriptFailure, SourceParser};
pub use searcher::{FilterLookups, Searcher};

pub type Result<T, E = SearchError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum SearchError {
    #[error("the search was cancelled")]
    Cancelled,
    #[error("the search ran out of time")]
    TimedOut,
    /// The request does not fit the documents, as when a score function needs a missing value.
    #[error("{0}")]
    Invalid(String),
    #[error(
        "the aggregations need more than the limit of [{limit}] bytes on one shard, which follows from {}",
        sakuin_limits::MEMORY
    )]
    AggregationMemory { limit: usize },
    #[error(transparent)]
    Script(ScriptFailure),
    #[error(transparent)]
    Memory(BudgetError),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

impl From<BudgetError> for SearchError {
    fn from(shortage: BudgetError) -> Self {
        match shortage {
            BudgetError::Cancelled => Self::Cancelled,
            BudgetError::TimedOut => Self::TimedOut,
            BudgetError::Exhausted(_) | BudgetError::TooLarge { .. } => Self::Memory(shortage),
        }
    }
}
