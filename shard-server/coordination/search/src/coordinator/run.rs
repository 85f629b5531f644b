//! Runs a prepared search: the query phase, the fetch phase, and both again if a copy is lost.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures::StreamExt;
use futures::stream::{self, BoxStream};
use sakuin_dsl::search::TrackTotal;
use sakuin_dsl::{Error, Result};
use sakuin_limits::memory::{self, Reservation, Stage};
use sakuin_plan::Total;

use super::fetch_phase::Page;
use super::query_phase::{Found, query};
use super::{Failures, Prepared, SearchResponse, ShardsSummary};
use crate::SearchService;
use crate::cursor::{CursorKind, Lease};
use crate::messages::{PARTIALS_BYTES, Recourse, ShardError, Summary};

const ATTEMPTS: usize = 3;
/// How long a client may take to read one batch of a large page.
const STREAM_KEEP_ALIVE: Duration = Duration::from_secs(60);
/// A page that has begun cannot be answered with a 429, so it waits this long for a busy pod.
const STREAM_PATIENCE: Duration = Duration::from_secs(60);
const STREAM_PAUSE: Duration = Duration::from_millis(200);
const TIMED_OUT: u16 = 504;

impl Prepared {
    pub(crate) async fn run(mut self, service: &Arc<SearchService>) -> Result<SearchResponse> {
        let for_partials = self.aggs.as_ref().map(|_| Reservation::of(Stage::New, PARTIALS_BYTES));
        let _memory = for_partials.transpose()?;
        let mut attempt = 1;
        loop {
            let lost = match query(service, &mut self.scope, &self.program, self.deadline).await {
                Ok(mut found) => {
                    let mut response = self.respond(&mut found)?;
                    // What was found in time is worth waiting for.
                    let gives_up_at = self.scope.gives_up_at.take();
                    match found.page.next(service, &mut self.scope, &self.program).await {
                        Ok(hits) => {
                            (response.hits, response.took) = (hits, self.started.elapsed());
                            response.profile = self.scope.profile();
                            response.slowness = self.scope.slowness;
                            if !found.page.keys.is_empty() {
                                response.more_hits =
                                    Some(Box::pin(self.stream(service, found.page)).await?);
                            }
                            return Ok(response);
                        }
                        Err(lost) => {
                            self.scope.gives_up_at = gives_up_at;
                            lost
                        }
                    }
                }
                Err(lost) => lost,
            };
            if attempt == ATTEMPTS || lost.iter().any(|(_, it)| it.recourse == Recourse::None) {
                return Err(self.summarize(lost).into_error("fetch"));
            }
            attempt += 1;
            // No other copy had the list that the hits' addresses refer to.
            self.scope.forget_unpinned_lists();
        }
    }

    pub(super) fn summarize(&self, failures: Failures) -> ShardsSummary {
        self.scope.summarize(self.program.places.len() + self.failures.len(), failures)
    }

    /// All of the response but its hits, unless the failures so far end the search.
    fn respond(&self, found: &mut Found) -> Result<SearchResponse> {
        found.shortage.map_or(Ok(()), Err)?;
        let Summary { total, max_score, mut timed_out, terminated_early, aggs, memory: _memory } =
            std::mem::take(&mut found.summary);
        timed_out |= self
            .failures
            .iter()
            .chain(&found.failures)
            .any(|(_, it)| it.error.status() == TIMED_OUT);
        let is_refused = found.failures.iter().any(|(_, it)| self.is_refusal(it));
        let mut shards = self.summarize([&self.failures[..], &found.failures].concat());
        let is_forbidden = self.options.forbid_partial_results;
        let none_answered = shards.failures.len() == shards.total && !timed_out;
        if !shards.failures.is_empty() && (is_refused || is_forbidden || none_answered) {
            return Err(shards.into_error("query"));
        }
        if timed_out && is_forbidden {
            return Err(Error::new(TIMED_OUT, "search_timeout_exception", "Time exceeded"));
        }
        // Elasticsearch always searches one shard, and says so. A time range is held to the truth,
        // as is `Node::may_match`.
        let is_exact = self.is_by_time || self.options.pre_filter_shard_size == Some(0);
        let most_skipped = shards.total.saturating_sub(usize::from(!is_exact));
        shards.skipped = found.skipped.min(most_skipped) + self.scope.left_out;
        shards.total += self.scope.left_out;

        let mut aggregations = None;
        if let Some(requested) = self.aggs.as_ref().filter(|_| shards.total > 0) {
            let bound: Vec<_> =
                self.program.searches.iter().flatten().filter_map(|it| it.aggs.as_ref()).collect();
            let json = requested.render(&bound, aggs, self.options.render)?;
            aggregations = Some(memory::counted(json.into()));
        }
        let keys = &found.page.keys;
        Ok(SearchResponse {
            timed_out,
            terminated_early: self.may_terminate.then_some(terminated_early),
            shards,
            total: match self.track_total {
                TrackTotal::Off => None,
                TrackTotal::UpTo(count) if total.count > count => {
                    Some(Total { count, is_lower_bound: true })
                }
                _ => Some(total),
            },
            max_score,
            aggregations,
            last: keys.back().cloned(),
            groups: keys.iter().filter_map(|key| key.hit.group.clone()).collect(),
            ..SearchResponse::default()
        })
    }

    /// Whether a pod refused the request itself: it is too large or too much, or its cursor has
    /// expired. Leaving that shard out would hide this behind a 200.
    pub(super) fn is_refusal(&self, failure: &ShardError) -> bool {
        match failure.error.status() {
            404 => self.scope.cursor.is_some(),
            status => status < 500,
        }
    }

    /// The rest of a page. Its lists are pinned, since the client sets the pace.
    async fn stream(
        mut self,
        service: &Arc<SearchService>,
        page: Page,
    ) -> Result<BoxStream<'static, Result<Vec<Bytes>>>> {
        let mut lease = None;
        if self.scope.cursor.is_none() {
            let mut pinned = self.scope.clone();
            let places =
                self.scope.places().filter(|it| self.scope.shard(*it).list.is_some()).collect();
            let mut new = Lease::new(service, CursorKind::Scroll, STREAM_KEEP_ALIVE, None);
            // Without pins, replaced lists still last long enough for a client that keeps up.
            if new.pin(&mut pinned, places).await.is_ok_and(|failures| failures.is_empty()) {
                (self.scope, lease) = (pinned, Some(new));
            } else if self
                .scope
                .shards
                .iter()
                .any(|it| service.context.state().cluster.shard(&it.key).is_none())
            {
                return Err(Error::unavailable_shards(
                    "the shards were replaced during the search",
                ));
            }
        }
        let next = |(mut search, mut page, service, lease): (
            Self,
            Page,
            Arc<SearchService>,
            Option<Lease>,
        )| async move {
            if page.keys.is_empty() {
                return Ok(None);
            }
            let started = Instant::now();
            loop {
                lease.iter().for_each(Lease::renew);
                let lost = match page.next(&service, &mut search.scope, &search.program).await {
                    Ok(hits) => return Ok(Some((hits, (search, page, service, lease)))),
                    Err(lost) => lost,
                };
                let is_busy = lost.iter().all(|(_, failure)| failure.error.status() == 429);
                if !is_busy || started.elapsed() > STREAM_PATIENCE {
                    return Err(search.summarize(lost).into_error("fetch"));
                }
                tokio::time::sleep(STREAM_PAUSE).await;
            }
        };
        Ok(stream::try_unfold((self, page, Arc::clone(service), lease), next).boxed())
    }
}
