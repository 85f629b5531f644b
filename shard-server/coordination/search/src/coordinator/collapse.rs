//! Field collapsing's expand phase: runs one more search for each collapsed hit's `inner_hits`.

use std::sync::Arc;
use std::time::Instant;

use foldhash::HashSet;
use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use sakuin_dsl::Result;
use sakuin_dsl::search::SearchRequest;
use sakuin_plan::SortValue;

use super::{PreparedSearch, SearchOptions, SearchResponse, SearchScope};
use crate::SearchService;

const MAX_CONCURRENT_GROUPS: usize = 8;

pub(super) async fn expand(
    service: &Arc<SearchService>,
    scope: &SearchScope,
    request: &SearchRequest,
    options: SearchOptions,
    response: &mut SearchResponse,
) -> Result<()> {
    response.fetch_remaining_hits().await?;
    let at_once =
        request.max_concurrent_group_searches().unwrap_or(usize::MAX).min(MAX_CONCURRENT_GROUPS);
    let groups = std::mem::take(&mut response.groups);
    let searches: Vec<_> =
        groups.iter().map(|group| search_group(service, scope, request, options, group)).collect();
    response.inner_hits = stream::iter(searches).buffered(at_once).try_collect().await?;
    // Inner hits have no `_shards` or `timed_out` of their own.
    let failures = &mut response.shards.failures;
    let mut reported: HashSet<_> = failures.iter().map(|it| (it.index.clone(), it.shard)).collect();
    for (_, inner) in response.inner_hits.iter_mut().flatten() {
        response.timed_out |= inner.timed_out;
        let failed = inner.shards.failures.drain(..);
        failures.extend(failed.filter(|it| reported.insert((it.index.clone(), it.shard))));
    }
    Ok(())
}

fn search_group<'a>(
    service: &'a Arc<SearchService>,
    scope: &'a SearchScope,
    request: &'a SearchRequest,
    options: SearchOptions,
    group: &'a SortValue,
) -> BoxFuture<'a, Result<Vec<(String, SearchResponse)>>> {
    let search = async move {
        let mut found = Vec::new();
        for (name, inner) in request.group_searches(group) {
            let prepared =
                PreparedSearch::new(service, scope.clone(), &inner, options, Instant::now())
                    .await?;
            let mut response = prepared.run(service).await?;
            response.fetch_remaining_hits().await?;
            found.push((name, response));
        }
        Ok(found)
    };
    search.boxed()
}
