//! The scroll API: pages through a search on pinned segment lists. The scroll id holds the sort key
//! of the last hit that was returned.
//!
//! Each page has a new id, so a page whose reply was lost can be requested again. Elasticsearch's
//! ids do not change, and some clients keep sending the first one. For those clients, the pods
//! store the position that the first id has reached.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::StreamExt;
use futures::future::BoxFuture;
use futures::stream::FuturesUnordered;
use sakuin_context::NodeService;
use sakuin_dsl::search::{SearchRequest, TrackTotal};
use sakuin_dsl::{Error, Result};
use sakuin_plan::Total;

use super::id::{self, Cursor, ScrollProgress};
use super::pins::{CursorUpdate, TouchCall};
use super::{CALL_TIMEOUT, CursorGuard, CursorKind, broadcast, check_keep_alive, renew};
use crate::coordinator::{CompiledSearch, PreparedSearch};
use crate::{SearchOptions, SearchResponse, SearchService, ShardSelection, is_up};

const KIND: CursorKind = CursorKind::Scroll;

pub(super) fn decode(text: &str) -> Result<(Cursor, ScrollProgress)> {
    id::decode(KIND, text)
}

/// Opens a scroll for a client, and returns its first page.
pub(crate) async fn open_scroll(
    service: &Arc<SearchService>,
    selection: &ShardSelection,
    request: &SearchRequest,
    options: SearchOptions,
    keep_alive: Duration,
) -> Result<SearchResponse> {
    let (scroll, guard, mut response) =
        Scroll::open(service, selection, request, options, keep_alive).await?;
    response.scroll_id = Some(scroll.id()?);
    guard.keep_open();
    Ok(response)
}

impl SearchService {
    /// The next page of a scroll. If any shard cannot answer it fails, and can be asked for again.
    pub fn scroll<'a>(
        self: &'a Arc<Self>,
        id: &'a str,
        keep_alive: Option<Duration>,
    ) -> BoxFuture<'a, Result<SearchResponse>> {
        Box::pin(async move {
            keep_alive.map(check_keep_alive).transpose()?;
            let (cursor, progress) = decode(id)?;
            cursor.authorize(&self.context.state())?;
            let is_first_id = progress.pages == 1;
            let mut scroll = Scroll::find(self, cursor, progress, is_first_id).await?;
            let mut response = scroll.next(self, keep_alive).await?;
            if is_first_id {
                let call = TouchCall {
                    id: scroll.cursor.id,
                    update: CursorUpdate::SetProgress(scroll.progress.clone()),
                };
                broadcast(self, &scroll.cursor.pods, call).await;
            }
            response.scroll_id = Some(scroll.id()?);
            Ok(response)
        })
    }
}

pub(super) struct Scroll {
    cursor: Cursor,
    /// `None` if the scroll covers no shard, so that no pod holds it.
    compiled: Option<Arc<CompiledSearch>>,
    progress: ScrollProgress,
}

impl Scroll {
    pub(super) async fn open(
        service: &Arc<SearchService>,
        selection: &ShardSelection,
        request: &SearchRequest,
        options: SearchOptions,
        keep_alive: Duration,
    ) -> Result<(Self, CursorGuard, SearchResponse)> {
        request.validate_scroll()?;
        if options.request_cache == Some(true) {
            return Err(Error::validation("[request_cache] cannot be used in a scroll context"));
        }
        let request = &{
            let mut counted = request.clone();
            counted.track_total_hits = Some(TrackTotal::Exact);
            counted
        };
        let options = SearchOptions { scroll: Some(keep_alive), ..options };
        let mut prepared = PreparedSearch::new(
            service,
            selection.scope(service)?,
            request,
            options,
            Instant::now(),
        )
        .await?;
        let compiled = Arc::new(for_later_pages(prepared.compiled.clone()));
        let mut guard = CursorGuard::new(service, KIND, keep_alive, Some(Arc::clone(&compiled)));
        let unpinned = guard.pin(&mut prepared.scope, compiled.ordinals.clone()).await?;
        prepared.exclude_failed(unpinned);
        let cursor = guard.cursor(&prepared.scope);

        let response = prepared.run(service).await?;
        let total = response.total.map_or(0, |total| total.count);
        let progress = ScrollProgress {
            pages: 1,
            last: response.last.clone(),
            total,
            max_score: response.max_score,
        };
        Ok((Self { cursor, compiled: Some(compiled), progress }, guard, response))
    }

    /// Loads the scroll's search from a pod that holds it, preferably this one. With
    /// `use_stored_progress`, it asks them all, and takes the furthest position that any has
    /// stored.
    async fn find(
        service: &Arc<SearchService>,
        cursor: Cursor,
        progress: ScrollProgress,
        use_stored_progress: bool,
    ) -> Result<Self> {
        let call = TouchCall { id: cursor.id, update: CursorUpdate::Read };
        let (local, peers): (Vec<_>, Vec<_>) =
            cursor.pods.iter().cloned().partition(|pod| pod == service.context.name());
        let mut scroll = Self { cursor, compiled: None, progress };
        for pods in [local, peers] {
            let up = pods.iter().filter(|pod| is_up(service, pod));
            let mut replies: FuturesUnordered<_> =
                up.map(|pod| service.call(pod, call.clone(), CALL_TIMEOUT)).collect();
            while let Some(reply) = replies.next().await {
                let Ok(Some(state)) = reply else { continue };
                scroll.compiled = state.compiled;
                if !use_stored_progress {
                    return Ok(scroll);
                }
                if let Some(further) = state.progress.filter(|it| it.pages > scroll.progress.pages)
                {
                    scroll.progress = further;
                }
            }
        }
        match scroll.compiled.is_some() || scroll.cursor.pods.is_empty() {
            true => Ok(scroll),
            false => Err(scroll.cursor.id.missing()),
        }
    }

    pub(super) async fn next(
        &mut self,
        service: &Arc<SearchService>,
        keep_alive: Option<Duration>,
    ) -> Result<SearchResponse> {
        self.renew(service, keep_alive);
        let mut response = SearchResponse::default();
        if let Some(compiled) = &self.compiled {
            let (scope, mut compiled) =
                (self.cursor.scope(&service.context.state())?, CompiledSearch::clone(compiled));
            if scope.targets.len() != compiled.searches.len() {
                return Err(self.cursor.id.missing());
            }
            compiled.ordinals.retain(|&ordinal| {
                scope.shards.get(ordinal as usize).is_some_and(|it| it.list.is_some())
            });
            Arc::make_mut(&mut compiled.params).resume = self.progress.last.clone();
            response = PreparedSearch::resumed(scope, compiled).run(service).await?;
        }
        self.progress.pages = self.progress.pages.saturating_add(1);
        self.progress.last = response.last.take().or(self.progress.last.take());
        response.total = Some(Total { count: self.progress.total, is_lower_bound: false });
        response.max_score = self.progress.max_score;
        Ok(response)
    }

    pub(super) fn renew(&self, service: &Arc<SearchService>, keep_alive: Option<Duration>) {
        renew(service, self.cursor.id, &self.cursor.pods, keep_alive);
    }

    fn id(&self) -> Result<String> {
        id::encode(KIND, &(&self.cursor, &self.progress))
    }
}

/// Only the first page counts and aggregates.
fn for_later_pages(mut compiled: CompiledSearch) -> CompiledSearch {
    for search in compiled.searches.iter_mut().flatten().map(Arc::make_mut) {
        (search.aggs, search.query.count_up_to) = (None, 0);
    }
    compiled
}
