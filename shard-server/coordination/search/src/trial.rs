//! Runs a query on one document that is not in the index, for `_scripts/painless/_execute`.

use std::sync::Arc;

use futures::future::BoxFuture;
use sakuin_dsl::document::Parser;
use sakuin_dsl::query::AutomatonCache;
use sakuin_dsl::search::{SearchRequest, TargetIndex};
use sakuin_dsl::{Error, Result};
use sakuin_engine::search::{SearchControl, Searcher};
use sakuin_engine::segment::{LiveSegment, OwnedBytes, Segment, SegmentBuilder, StoredDoc, View};
use sakuin_plan::{DocId, IndexedDoc};
use sakuin_state::{Index, IndexOptions, State};

use crate::SearchService;
use crate::coordinator::{IndexAliases, resolve_lookups};
use crate::data_node::{WithMapping, engine_error, run_cancellable};

/// The document is indexed in memory.
const MAX_SOURCE_BYTES: usize = 1 << 20;

impl SearchService {
    /// The document's score under the mapping of the index `name`, or `None` if it does not match.
    pub fn score_document(
        self: &Arc<Self>,
        name: String,
        source: Vec<u8>,
        request: SearchRequest,
    ) -> BoxFuture<'_, Result<Option<f32>>> {
        Box::pin(async move {
            if source.len() > MAX_SOURCE_BYTES {
                return Err(Error::illegal_argument(format!(
                    "[document] is larger than [{MAX_SOURCE_BYTES}] bytes"
                )));
            }
            let state = self.context.state();
            resolve_lookups(self, &request, || state.resolve(&name, &IndexOptions::OPEN)).await?;
            let [target] = &state.resolve(&name, &IndexOptions::OPEN)?[..] else {
                return Err(Error::illegal_argument(format!(
                    "[{name}] does not resolve to a single index"
                )));
            };
            let index = target.index.clone();
            run_cancellable(self, move |_, control| {
                score(state, &index, &source, &request, control)
            })
            .await?
        })
    }
}

fn score(
    state: Arc<State>,
    index: &Arc<Index>,
    source: &[u8],
    request: &SearchRequest,
    control: &SearchControl,
) -> Result<Option<f32>> {
    let (schema, mut indexed) = (index.schema()?, IndexedDoc::default());
    let stored = StoredDoc { id: "_id", routing: None, source };
    Parser::default().parse(schema, stored.id, None, source, &mut indexed)?;
    let (view, doc) = view_of(&stored, &indexed).map_err(engine_error)?;

    let (names, patterns) = (&IndexAliases::new(state), &AutomatonCache::default());
    let target = TargetIndex {
        name: index.name(),
        names: Some(names),
        schema,
        filter: None,
        boost: 1.0,
        patterns,
    };
    let bound = request.bind(&[target], sakuin_host::now_ms() as i64)?.remove(0)?;
    let searcher = Searcher::new(&view, control, None).with_mapping(index);
    let hits = searcher.evaluate(&bound.query.plan, &[], &[doc]).map_err(engine_error)?;
    Ok(hits.first().and_then(|hit| hit.score))
}

fn view_of(stored: &StoredDoc, indexed: &IndexedDoc) -> std::io::Result<(View, DocId)> {
    let (mut builder, mut file) = (SegmentBuilder::default(), Vec::new());
    let doc = builder.add(stored, Default::default(), indexed)?;
    builder.finish(&mut file)?;
    let segment = Segment::open(OwnedBytes::new(file))?;
    Ok((View::new(vec![LiveSegment::new(segment.into())]), doc))
}
