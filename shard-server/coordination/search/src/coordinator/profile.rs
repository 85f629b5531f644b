//! The Profile API: records the time of each phase and shard, for `"profile": true`.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Serialize;

use super::scope::SearchScope;
use crate::merge::ShardOrdinal;
use crate::messages::{ResultSource, ShardReport};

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
    answer: ResultSource,
    query: Time,
    #[serde(skip_serializing_if = "Option::is_none")]
    fetch: Option<FetchProfile>,
    /// Typed clients require this and the next two.
    cluster: &'static str,
    searches: [(); 0],
    aggregations: [(); 0],
}

#[derive(Serialize)]
struct FetchProfile {
    time_in_nanos: u64,
    /// Typed clients require this and the rest.
    r#type: &'static str,
    description: &'static str,
    breakdown: BTreeMap<&'static str, u64>,
}

#[derive(Serialize)]
struct Time {
    time_in_nanos: u64,
}

#[derive(Serialize)]
struct CoordinatorProfile {
    phases: Vec<PhaseProfile>,
    /// This and the next two fields count this node's own shards as if they were a peer's.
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

/// Collects a search's profile. Unless it is enabled, it only updates cheap counters.
#[derive(Clone, Default)]
pub(super) struct Profiler {
    pub(super) is_enabled: bool,
    pub(super) keys: usize,
    pub(super) hedges: usize,
    replies: usize,
    bytes: usize,
    phases: Vec<PhaseProfile>,
    queries: BTreeMap<ShardOrdinal, (ResultSource, u64)>,
    fetches: BTreeMap<ShardOrdinal, u64>,
}

impl Profiler {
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
            self.queries.entry(report.ordinal).or_insert((report.source, 0)).1 += report.nanos;
        }
    }

    pub(super) fn fetched(&mut self, nanos: &[(ShardOrdinal, u64)]) {
        for (ordinal, nanos) in nanos.iter().filter(|_| self.is_enabled) {
            *self.fetches.entry(*ordinal).or_default() += nanos;
        }
    }
}

impl SearchScope {
    pub(super) fn profile(&self) -> Option<Profile> {
        let profiler = Some(&self.profiler).filter(|profiler| profiler.is_enabled)?;
        let shards = profiler.queries.iter().filter_map(|(ordinal, &(answer, nanos))| {
            let shard = self.shards.get(*ordinal as usize)?;
            let (pod, index) = (shard.served_by.as_ref()?, &self.targets[shard.target].index);
            Some(ShardProfile {
                id: format!("[{pod}][{}][{}]", index.name(), shard.key.shard),
                node_id: pod.to_string(),
                index: index.name().to_owned(),
                shard_id: shard.key.shard.number(),
                primary: index.meta.table.get(shard.key.shard)?.primary_pod() == Some(pod),
                answer,
                query: Time { time_in_nanos: nanos },
                fetch: profiler.fetches.get(ordinal).map(|&time_in_nanos| FetchProfile {
                    time_in_nanos,
                    r#type: "fetch",
                    description: "",
                    breakdown: BTreeMap::new(),
                }),
                cluster: "(local)",
                searches: [],
                aggregations: [],
            })
        });
        let coordinator = CoordinatorProfile {
            phases: profiler.phases.clone(),
            replies: profiler.replies,
            keys_received: profiler.keys,
            bytes_received: profiler.bytes,
            hedges: profiler.hedges,
        };
        Some(Profile { shards: shards.collect(), coordinator })
    }
}
