//! Rescoring (`rescore`): scores a shard's top hits again with further queries, and reorders them.

use sakuin_plan::{Hit, ShardQuery};

use super::ShardHits;
use crate::search::{Result, Searcher};

pub(super) fn apply(
    searcher: &Searcher<'_>,
    query: &ShardQuery,
    hits: &mut ShardHits,
) -> Result<()> {
    let mut ranked: Vec<Hit> = hits.hits().collect();
    let score = |hit: &Hit| hit.score.unwrap_or(0.0);
    for rescore in &query.rescore {
        let window: Vec<_> = ranked.iter().take(rescore.window).map(|hit| hit.doc).collect();
        let matching = searcher.evaluate(&rescore.plan, &[], &window)?;
        for hit in &mut ranked {
            let first = score(hit) * rescore.query_weight;
            let second = matching.binary_search_by_key(&hit.doc, |hit| hit.doc).ok();
            let second = second.map(|at| score(&matching[at]) * rescore.rescore_weight);
            let join = |second: f32| rescore.mode.of(first.into(), second.into()) as f32;
            hit.score = Some(second.map_or(first, join));
        }
        ranked.sort_by(|a, b| score(b).total_cmp(&score(a)).then(a.doc.cmp(&b.doc)));
    }
    ranked.truncate(query.limit);
    hits.max_score = ranked.first().and_then(|hit| hit.score);
    hits.ranking = Box::new(ranked);
    Ok(())
}
