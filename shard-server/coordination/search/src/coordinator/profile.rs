//! Where a search's time went, for `"profile": true`.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Serialize;

use super::scope::Scope;
use crate::merge::Place;
use crate::messages::{ShardReport, Source};

#[derive(Serialize)]
pub struct Profile {
    shards: Vec<ShardProfile>,
    coordinator: CoordinatorProfile,
}

#[derive(Serialize)]
struct ShardProfile {
    /// `[node][index][shard]`, as Elasticsearch writes it.
    id: String,
    node_id: String,
    index: String,
    shard_id: u32,
    primary: bool,
    answer: Source,
    query: Time,
    #[serde(skip_serializing_if = "Option::is_none")]
    fetch: Option<Time>,
}

#[derive(Serialize)]
struct Time {
    time_in_nanos: u64,
}

#[derive(Serialize)]
struct CoordinatorProfile {
    phases: Vec<PhaseProfile>,
    /// These three count this node's own shards as if they were a peer's.
    replies: usize,
    keys_received: usize,
    bytes_received: usize,
    hedges: usize,
}

#[derive(Clone, Serialize)]
struct PhaseProfile {
    name: &'static str,
    time_in_nanos: u64,
}

/// Records nothing that costs time unless it is enabled.
#[derive(Clone, Default)]
pub(super) struct Trace {
    pub(super) is_enabled: bool,
    pub(super) keys: usize,
    pub(super) hedges: usize,
    replies: usize,
    bytes: usize,
    phases: Vec<PhaseProfile>,
    queries: BTreeMap<Place, (Source, u64)>,
    fetches: BTreeMap<Place, u64>,
}

impl Trace {
    pub(super) fn phase(&mut self, name: &'static str, took: Duration) {
        if self.is_enabled {
            self.phases.push(PhaseProfile { name, time_in_nanos: took.as_nanos() as u64 });
        }
    }

    pub(super) fn received(&mut self, reply: &impl Serialize) {
        if self.is_enabled {
            self.replies += 1;
            self.bytes += postcard::experimental::serialized_size(reply).unwrap_or(0);
        }
    }

    pub(super) fn queried(&mut self, reports: &[ShardReport]) {
        for report in reports.iter().filter(|_| self.is_enabled) {
            self.queries.entry(report.place).or_insert((report.source, 0)).1 += report.nanos;
        }
    }

    pub(super) fn fetched(&mut self, nanos: &[(Place, u64)]) {
        for (place, nanos) in nanos.iter().filter(|_| self.is_enabled) {
            *self.fetches.entry(*place).or_default() += nanos;
        }
    }
}

impl Scope {
    pub(super) fn profile(&self) -> Option<Profile> {
        let trace = Some(&self.trace).filter(|trace| trace.is_enabled)?;
        let shards = trace.queries.iter().filter_map(|(place, &(answer, nanos))| {
            let shard = self.shards.get(*place as usize)?;
            let (pod, index) = (shard.served_by.as_ref()?, &self.targets[shard.target].index);
            Some(ShardProfile {
                id: format!("[{pod}][{}][{}]", index.name(), shard.key.shard),
                node_id: pod.to_string(),
                index: index.name().to_owned(),
                shard_id: shard.key.shard.number(),
                primary: index.meta.table.get(shard.key.shard)?.primary_pod() == Some(pod),
                answer,
                query: Time { time_in_nanos: nanos },
                fetch: trace.fetches.get(place).map(|&time_in_nanos| Time { time_in_nanos }),
            })
        });
        let coordinator = CoordinatorProfile {
            phases: trace.phases.clone(),
            replies: trace.replies,
            keys_received: trace.keys,
            bytes_received: trace.bytes,
            hedges: trace.hedges,
        };
        Some(Profile { shards: shards.collect(), coordinator })
    }
}
