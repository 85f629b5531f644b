//! Gives the engine, which knows no mappings, what a search needs of its index's.

use std::rc::Rc;
use std::sync::Arc;

use sakuin_cluster::ShardKey;
use sakuin_engine::search::{self, SearchError, Searcher, SourceTokenizer};
use sakuin_limits::Tracker;
use sakuin_state::Index;

use crate::SearchService;

pub(crate) trait WithMapping: Sized {
    fn with_mapping(self, index: &Arc<Index>) -> Self;

    fn with_mapping_of(self, service: &SearchService, shard: &ShardKey) -> Self {
        match service.context.state().index_by_uuid(&shard.index) {
            Some(index) => self.with_mapping(index),
            None => self,
        }
    }
}

impl WithMapping for Searcher<'_> {
    fn with_mapping(self, index: &Arc<Index>) -> Self {
        let similarities = index.schema().map(|schema| schema.similarities().clone());
        self.with_source_parser(sakuin_dsl::script::read_source)
            .with_source_tokenizer(Rc::new(Tokenizer(Arc::clone(index))))
            .with_filter_cache(index.schema().is_ok_and(|schema| schema.settings().filter_cache))
            .with_similarities(similarities.unwrap_or_default())
    }
}

struct Tokenizer(Arc<Index>);

impl SourceTokenizer for Tokenizer {
    fn tokenize(
        &self,
        field: &str,
        document: (&[u8], &[&[u8]]),
        tracker: &Tracker,
        each: &mut dyn FnMut(&[u8], u32),
    ) -> search::Result<()> {
        let tokenized = self.0.schema().and_then(|schema| {
            sakuin_dsl::fetch::tokenize_source(schema, field, document, tracker, each)
        });
        tracker.cancellation().check()?;
        tokenized.map_err(analysis_error)
    }
}

/// A failure to analyze a source, as the engine's error.
pub(super) fn analysis_error(error: sakuin_dsl::Error) -> SearchError {
    match error.status() == 429 {
        true => SearchError::AggregationMemory { limit: sakuin_limits::memory::budget() },
        false => SearchError::Invalid(error.reason().into()),
    }
}
