//! The search slow log. A data node logs each slow shard with its time, and the coordinator logs
//! the request. Both lines carry the request id.

use std::time::Duration;

use sakuin_dsl::settings::{SearchPhase, SlowLogLevel};
use sakuin_state::Index;
use sakuin_transport::RequestId;

use crate::coordinator::SearchScope;
use crate::merge::ShardOrdinal;
use crate::messages::{ResultSource, ShardRef, ShardReport};
use crate::{SearchResponse, SearchService};

const TARGET: &str = "sakuin::slow";
const MAX_SOURCE_BYTES: usize = 4 << 10;

fn level_for(index: &Index, phase: SearchPhase, nanos: u64) -> Option<SlowLogLevel> {
    index.schema().ok()?.settings().slow_log.level(phase, Duration::from_nanos(nanos))
}

/// The nanoseconds of each shard that was not skipped.
pub(crate) fn query_times(reports: &[ShardReport]) -> impl Iterator<Item = (ShardOrdinal, u64)> {
    let searched = reports.iter().filter(|report| report.source != ResultSource::Skipped);
    searched.map(|report| (report.ordinal, report.nanos))
}

/// Logs each shard that passed a threshold. `shards` must be sorted by ordinal.
pub(crate) fn log_shards(
    service: &SearchService,
    shards: &[ShardRef],
    phase: SearchPhase,
    times: impl IntoIterator<Item = (ShardOrdinal, u64)>,
) {
    let state = service.context.state();
    for (ordinal, nanos) in times {
        let Ok(number) = shards.binary_search_by_key(&ordinal, |shard| shard.ordinal) else {
            continue;
        };
        let key = &shards[number].key;
        let Some(index) = state.index_by_uuid(&key.index) else { continue };
        let Some(slow_log_level) = level_for(index, phase, nanos) else { continue };
        tracing::warn!(
            target: TARGET,
            request_id = RequestId::current().to_string(),
            node = service.context.name().as_str(),
            index = index.name(),
            shard = key.shard.number(),
            phase = phase.as_str(),
            threshold = slow_log_level.as_str(),
            took_ms = nanos as f64 / 1e6,
            "slow shard"
        );
    }
}

impl SearchScope {
    pub(crate) fn record_slow_log_level(
        &mut self,
        phase: SearchPhase,
        times: impl IntoIterator<Item = (ShardOrdinal, u64)>,
    ) {
        let each = times.into_iter().filter_map(|(ordinal, nanos)| {
            level_for(&self.targets[self.shards.get(ordinal as usize)?.target].index, phase, nanos)
        });
        self.slow_log_level = each.max().max(self.slow_log_level);
    }
}

pub(crate) fn log_search(
    service: &SearchService,
    indices: &str,
    source: &[u8],
    response: &SearchResponse,
) {
    let Some(slow_log_level) = response.slow_log_level else { return };
    service.counters.requests.count_slow_search();
    let source = String::from_utf8_lossy(&source[..source.len().min(MAX_SOURCE_BYTES)]);
    tracing::warn!(
        target: TARGET,
        request_id = RequestId::current().to_string(),
        node = service.context.name().as_str(),
        indices,
        threshold = slow_log_level.as_str(),
        took_ms = response.took.as_micros() as f64 / 1e3,
        total_hits = response.total.map(|total| total.count),
        total_shards = response.shards.total,
        source = &*source,
        "slow search"
    );
}
