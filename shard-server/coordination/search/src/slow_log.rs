//! The slow-query log. The pod that ran a slow shard says how long it took, and the coordinator
//! what was asked. The request's id joins the two.

use std::time::Duration;

use sakuin_dsl::settings::{SearchPhase, SlowLogLevel};
use sakuin_state::Index;
use sakuin_transport::RequestId;

use crate::coordinator::Scope;
use crate::merge::Place;
use crate::messages::{ShardRef, ShardReport, Source};
use crate::{SearchResponse, SearchService};

const TARGET: &str = "sakuin::slow";
const MAX_SOURCE_BYTES: usize = 4 << 10;

fn judge(index: &Index, phase: SearchPhase, nanos: u64) -> Option<SlowLogLevel> {
    index.schema().ok()?.settings().slow_log.level(phase, Duration::from_nanos(nanos))
}

/// The nanoseconds of each shard that was not skipped.
pub(crate) fn query_times(reports: &[ShardReport]) -> impl Iterator<Item = (Place, u64)> {
    let searched = reports.iter().filter(|report| report.source != Source::Skipped);
    searched.map(|report| (report.place, report.nanos))
}

/// `shards` are sorted by place.
pub(crate) fn log_shards(
    service: &SearchService,
    shards: &[ShardRef],
    phase: SearchPhase,
    times: impl IntoIterator<Item = (Place, u64)>,
) {
    let state = service.context.state();
    for (place, nanos) in times {
        let Ok(number) = shards.binary_search_by_key(&place, |shard| shard.place) else { continue };
        let key = &shards[number].key;
        let Some(index) = state.index_by_uuid(&key.index) else { continue };
        let Some(slowness) = judge(index, phase, nanos) else { continue };
        tracing::warn!(
            target: TARGET,
            request_id = RequestId::current().to_string(),
            node = service.context.name().as_str(),
            index = index.name(),
            shard = key.shard.number(),
            phase = phase.as_str(),
            threshold = slowness.as_str(),
            took_ms = nanos as f64 / 1e6,
            "slow shard"
        );
    }
}

impl Scope {
    pub(crate) fn note_slowness(
        &mut self,
        phase: SearchPhase,
        times: impl IntoIterator<Item = (Place, u64)>,
    ) {
        let each = times.into_iter().filter_map(|(place, nanos)| {
            judge(&self.targets[self.shards.get(place as usize)?.target].index, phase, nanos)
        });
        self.slowness = each.max().max(self.slowness);
    }
}

pub(crate) fn log_search(
    service: &SearchService,
    indices: &str,
    source: &[u8],
    response: &SearchResponse,
) {
    let Some(slowness) = response.slowness else { return };
    service.counters.requests.count_slow_search();
    let source = String::from_utf8_lossy(&source[..source.len().min(MAX_SOURCE_BYTES)]);
    tracing::warn!(
        target: TARGET,
        request_id = RequestId::current().to_string(),
        node = service.context.name().as_str(),
        indices,
        threshold = slowness.as_str(),
        took_ms = response.took.as_micros() as f64 / 1e3,
        total_hits = response.total.map(|total| total.count),
        total_shards = response.shards.total,
        source = &*source,
        "slow search"
    );
}
