//! Leaves the indices that lie outside a search's time range out of its scope, before anything is
//! bound or sent for them.
//!
//! The coordinator keeps each index's span of time. Before every search it asks the pods whether
//! their spans are still the same, so a late document is never missed.

use std::sync::{Arc, Weak};
use std::time::Duration;

use foldhash::HashMap;
use futures::future::join_all;
use parking_lot::Mutex;
use sakuin_cluster::{ClusterState, PodName, ShardKey};
use sakuin_context::NodeService;
use sakuin_dsl::Result;
use sakuin_dsl::aggs::Aggregations;
use sakuin_dsl::mapping::{Field, FieldKind};
use sakuin_dsl::query::{AutomatonCache, Context, Range};
use sakuin_dsl::search::SearchRequest;
use sakuin_plan::Plan;
use sakuin_state::{Access, IndexOptions, Permit, State, Target};

use super::{Preference, Scope, SearchOptions, Selection};
use crate::data_node::{Span, Spans, SpansCall};
use crate::{SearchService, is_up, now_millis};

/// With fewer, it is cheaper to let the pods skip their own shards.
const MANY_INDICES: usize = 16;
const MAX_TIMELINES: usize = 32;
/// A pod that is slower than this says nothing of its shards, which are then searched.
const PATIENCE: Duration = Duration::from_millis(25);

/// An index expression, how it is expanded and for whom, and a field.
type Key = (String, IndexOptions, Option<Permit>, String);

#[derive(Default)]
pub(crate) struct Timelines(Mutex<HashMap<Key, Arc<Timeline>>>);

struct Timeline {
    layout: Arc<Layout>,
    /// What each of the layout's pods said.
    heard: Vec<Option<Arc<Spans>>>,
    /// For each target, the span of all its shards. `None` if one was not heard of.
    spans: Vec<Option<Span>>,
}

/// What follows from the cluster's state alone.
struct Layout {
    state: Weak<ClusterState>,
    field: Arc<str>,
    targets: Vec<Target>,
    shards: Vec<Vec<ShardKey>>,
    /// For each target, the first whose mapping reads a range of the field in the same way.
    /// `None` unless the field is a date there.
    readers: Vec<Option<usize>>,
    /// Between them they have a copy of every shard.
    pods: Vec<PodName>,
}

impl Selection {
    /// The scope of a search, less the indices that are known to have nothing in its time range.
    pub(super) async fn narrowed_scope(
        &self,
        service: &Arc<SearchService>,
        request: &SearchRequest,
        options: SearchOptions,
    ) -> Result<Scope> {
        let state = service.context.state();
        let may_narrow = state.cluster.indices().len() >= MANY_INDICES
            && state.index(&self.indices).is_none()
            && !self.indices.contains('<')
            && self.routing.is_none()
            && self.preference.as_ref().is_none_or(Preference::allows_any_copy)
            && !options.dfs
            && options.pre_filter_shard_size.is_none();
        for range in if may_narrow { request.query.required_ranges() } else { Vec::new() } {
            if let Some(timeline) = self.timeline(service, &state, range.field()).await?
                && !request.aggs.as_deref().is_some_and(Aggregations::visits_all_documents)
            {
                return Ok(timeline.scope(range, self.preference.clone().unwrap_or_default()));
            }
        }
        self.scope(service)
    }

    /// Up to date as of now. `None` if it would save nothing.
    async fn timeline(
        &self,
        service: &Arc<SearchService>,
        state: &Arc<State>,
        field: &str,
    ) -> Result<Option<Arc<Timeline>>> {
        let (timelines, key) = (
            &service.shared.timelines.0,
            (self.indices.clone(), self.options, state.permit().cloned(), field.to_owned()),
        );
        let kept = timelines.lock().get(&key).cloned();
        let layout = match kept.as_ref().map(|timeline| &timeline.layout) {
            Some(layout) if layout.is_current(service, state) => Arc::clone(layout),
            _ => Arc::new(Layout::new(service, state, self, field)?),
        };
        let asked = layout.pods.iter().map(|pod| {
            let known = kept.as_ref().and_then(|timeline| timeline.heard_from(pod));
            let call =
                SpansCall { field: Arc::clone(&layout.field), known: known.map(|it| it.edition) };
            let reply = service.call(pod, call, PATIENCE);
            async move { reply.await.ok()?.ok()?.or_else(|| known.cloned()) }
        });
        let heard = join_all(asked.collect::<Vec<_>>()).await;
        let timeline = kept.filter(|it| {
            Arc::ptr_eq(&it.layout, &layout) && editions(&it.heard).eq(editions(&heard))
        });
        let timeline = timeline.unwrap_or_else(|| {
            let (timeline, mut timelines) =
                (Arc::new(Timeline::new(state, layout, heard)), timelines.lock());
            timelines.retain(|_, other| other.layout.state.strong_count() > 0);
            if timelines.len() >= MAX_TIMELINES {
                timelines.clear();
            }
            timelines.insert(key, Arc::clone(&timeline));
            timeline
        });
        Ok(Some(timeline).filter(|timeline| !timeline.layout.pods.is_empty()))
    }
}

fn editions(heard: &[Option<Arc<Spans>>]) -> impl Iterator<Item = Option<u64>> {
    heard.iter().map(|spans| Some(spans.as_ref()?.edition))
}

impl Layout {
    fn new(
        service: &SearchService,
        state: &Arc<State>,
        selection: &Selection,
        field: &str,
    ) -> Result<Self> {
        let mut targets = state.resolve(&selection.indices, &selection.options)?;
        targets.iter().try_for_each(|target| target.index.permit(Access::Read))?;
        if targets.len() < MANY_INDICES {
            targets.clear();
        }
        let Scope { targets, shards: all, .. } = Scope::new(targets, None, Preference::default());
        let mut shards = vec![Vec::new(); targets.len()];
        all.into_iter().for_each(|shard| shards[shard.target].push(shard.key));
        let mut firsts = HashMap::default();
        let readers = targets.iter().enumerate().map(|(number, target)| {
            let mapped = target.index.schema().ok()?.field(field).filter(|it| it.name == field)?;
            Some(*firsts.entry(reading(&mapped)?).or_insert(number))
        });
        let readers: Vec<_> = readers.collect();
        let dated = shards.iter().zip(&readers).filter(|(_, reader)| reader.is_some());
        let pods = cover(service, state, dated.flat_map(|(shards, _)| shards));
        Ok(Self {
            state: Arc::downgrade(&state.cluster),
            field: field.into(),
            targets,
            shards,
            readers,
            pods,
        })
    }

    fn is_current(&self, service: &SearchService, state: &Arc<State>) -> bool {
        self.state.as_ptr() == Arc::as_ptr(&state.cluster)
            && self.pods.iter().all(|pod| is_up(service, pod))
    }
}

/// All that decides what a range means on a date field.
fn reading(field: &Field) -> Option<(bool, String)> {
    let FieldKind::Date(date) = &field.kind else { return None };
    Some((date.nanos, date.format.spec().to_owned()))
}

/// Few pods that have a copy of every shard between them, this one first.
fn cover<'a>(
    service: &SearchService,
    state: &State,
    shards: impl Iterator<Item = &'a ShardKey>,
) -> Vec<PodName> {
    let (mut open, mut pods): (Vec<_>, _) =
        (shards.filter_map(|it| state.cluster.shard(it)).collect(), Vec::new());
    loop {
        let mut counts = HashMap::<&PodName, usize>::default();
        for copy in open.iter().flat_map(|shard| &shard.in_sync) {
            *counts.entry(&copy.pod).or_default() += 1;
        }
        let live = counts.into_iter().filter(|(pod, _)| is_up(service, pod));
        let Some((pod, _)) =
            live.max_by_key(|(pod, count)| (*pod == service.context.name(), *count))
        else {
            return pods;
        };
        open.retain(|shard| shard.in_sync_on(pod).is_none());
        pods.push(pod.clone());
    }
}

impl Timeline {
    fn new(state: &State, layout: Arc<Layout>, heard: Vec<Option<Arc<Spans>>>) -> Self {
        let of_shard = |key: &ShardKey| {
            let shard = state.cluster.shard(key)?;
            let mut in_sync =
                layout.pods.iter().zip(&heard).filter(|(pod, _)| shard.in_sync_on(pod).is_some());
            in_sync.find_map(|(_, spans)| spans.as_ref()?.shards.get(key).copied())
        };
        let widen = |all: Span, one: Span| {
            all.into_iter().chain(one).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
        };
        let spans = layout.shards.iter().map(|shards| {
            shards.iter().try_fold(None, |all, key| Some(widen(all, of_shard(key)?)))
        });
        Self { spans: spans.collect(), layout, heard }
    }

    fn heard_from(&self, pod: &PodName) -> Option<&Arc<Spans>> {
        self.heard[self.layout.pods.iter().position(|known| known == pod)?].as_ref()
    }

    fn scope(&self, range: &Range, preference: Preference) -> Scope {
        let (Layout { targets, shards, readers, .. }, now) = (&*self.layout, now_millis());
        let patterns = &AutomatonCache::default();
        let lower = |reader: usize| {
            let index = &targets[reader].index;
            match range.plan(&mut Context::new(index.schema().ok()?, index.name(), now, patterns)) {
                Ok(Plan::NumberRange { min, max, .. }) => Some((min, max)),
                _ => None,
            }
        };
        let (mut lowered, mut kept, mut skipped) = (Vec::new(), Vec::new(), 0);
        for (number, (reader, span)) in readers.iter().zip(&self.spans).enumerate() {
            let wanted = reader.and_then(|reader| {
                match lowered.iter().find(|(known, _)| *known == reader) {
                    Some((_, wanted)) => *wanted,
                    None => lowered.push_mut((reader, lower(reader))).1,
                }
            });
            let can_match = span.zip(wanted).is_none_or(|(span, (min, max))| {
                span.is_some_and(|(least, most)| min <= most && least <= max)
            });
            // One index always stays, to give the aggregations their shape.
            if can_match || (kept.is_empty() && number + 1 == targets.len()) {
                kept.push(targets[number].clone());
            } else {
                skipped += shards[number].len();
            }
        }
        Scope { narrowed_at: Some(now), left_out: skipped, ..Scope::new(kept, None, preference) }
    }
}
