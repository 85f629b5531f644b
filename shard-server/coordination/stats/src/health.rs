//! The cluster health API: counts shard copies by state, and waits for the `wait_for_*` conditions.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use sakuin_backoff::Backoff;
use sakuin_cluster::{Health, ShardState};
use sakuin_dsl::{Error, Result};
use sakuin_state::{Index, IndexOptions};
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, timeout_at};

use crate::{ClusterReport, CopyState, Detail, StatsService};

/// A copy can start serving with no change in the state store, so a wait also polls, with backoff.
const POLL_BACKOFF: Backoff =
    Backoff::new(Duration::from_millis(5), Duration::from_millis(250)).with_growth_percent(50);

/// The copies of some shards, counted by state.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ShardCounts {
    pub status: Health,
    pub active_primaries: usize,
    pub active: usize,
    pub relocating: usize,
    pub initializing: usize,
    pub unassigned: usize,
    pub unassigned_primaries: usize,
}

impl ShardCounts {
    pub const NONE: Self = Self {
        status: Health::Green,
        active_primaries: 0,
        active: 0,
        relocating: 0,
        initializing: 0,
        unassigned: 0,
        unassigned_primaries: 0,
    };

    pub fn active_percent(&self) -> f64 {
        match self.active + self.initializing + self.unassigned {
            0 => 100.0,
            all => 100.0 * self.active as f64 / all as f64,
        }
    }

    fn plus(self, other: Self) -> Self {
        Self {
            status: self.status.min(other.status),
            active_primaries: self.active_primaries + other.active_primaries,
            active: self.active + other.active,
            relocating: self.relocating + other.relocating,
            initializing: self.initializing + other.initializing,
            unassigned: self.unassigned + other.unassigned,
            unassigned_primaries: self.unassigned_primaries + other.unassigned_primaries,
        }
    }
}

impl ClusterReport {
    pub fn shard_health(&self, index: &Index, shard: &ShardState) -> ShardCounts {
        let copies = self.copies(index, shard);
        let count = |state| copies.iter().filter(|copy| copy.state == state).count();
        let primary = copies.first().map_or(CopyState::Unassigned, |copy| copy.state);
        let wanted = index.meta.replicas as usize + 1;
        let active = (count(CopyState::Started) + count(CopyState::Relocating)).min(wanted);
        // The destination of a move is counted once, as the relocation.
        let initializing = count(CopyState::Initializing).min(wanted - active);
        ShardCounts {
            status: match (primary.is_active(), active == wanted) {
                (false, _) => Health::Red,
                (true, false) => Health::Yellow,
                (true, true) => Health::Green,
            },
            active_primaries: primary.is_active().into(),
            active,
            relocating: count(CopyState::Relocating) + count(CopyState::Initializing)
                - initializing,
            initializing,
            unassigned: wanted - active - initializing,
            unassigned_primaries: (primary == CopyState::Unassigned).into(),
        }
    }

    pub fn health(&self, indices: &[Arc<Index>]) -> ShardCounts {
        let shards = indices.iter().flat_map(|index| {
            index.meta.table.shards.iter().map(move |shard| self.shard_health(index, shard))
        });
        shards.fold(ShardCounts::NONE, ShardCounts::plus)
    }
}

/// A value of `wait_for_active_shards`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum ActiveShardCount {
    All,
    AtLeast(u32),
}

impl std::str::FromStr for ActiveShardCount {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if text == "all" {
            return Ok(Self::All);
        }
        let invalid = |_| Error::illegal_argument(format!("cannot parse ActiveShardCount[{text}]"));
        text.parse().map(Self::AtLeast).map_err(invalid)
    }
}

impl ActiveShardCount {
    fn is_met(self, counts: &ShardCounts) -> bool {
        match self {
            Self::AtLeast(wanted) => counts.active >= wanted as usize,
            Self::All => counts.status == Health::Green,
        }
    }
}

/// What a health request waits for. All that is set must hold at once.
#[derive(Debug, Clone, Default)]
pub struct HealthGoal {
    pub status: Option<Health>,
    pub nodes: Option<RangeInclusive<usize>>,
    pub active: Option<ActiveShardCount>,
    /// Like `active`, for each shard by itself.
    pub active_per_shard: Option<ActiveShardCount>,
    pub no_relocating: bool,
    pub no_initializing: bool,
}

pub struct HealthReport {
    pub cluster_report: ClusterReport,
    pub indices: Vec<Arc<Index>>,
    pub counts: ShardCounts,
    pub timed_out: bool,
}

impl HealthGoal {
    fn is_met(&self, HealthReport { cluster_report, indices, counts, .. }: &HealthReport) -> bool {
        let each_shard = |wanted: ActiveShardCount| {
            indices.iter().all(|index| {
                let mut shards = index.meta.table.shards.iter();
                shards.all(|shard| {
                    let counts = cluster_report.shard_health(index, shard);
                    counts.status > Health::Red && wanted.is_met(&counts)
                })
            })
        };
        let is_resharding = || indices.iter().any(|index| index.meta.table.reshard.is_some());
        self.status.is_none_or(|status| counts.status >= status)
            && self.nodes.as_ref().is_none_or(|range| range.contains(&cluster_report.nodes.len()))
            && self.active.is_none_or(|wanted| wanted.is_met(counts))
            && self.active_per_shard.is_none_or(each_shard)
            && !(self.no_relocating && (counts.relocating > 0 || is_resharding()))
            && !(self.no_initializing && counts.initializing > 0)
    }
}

impl StatsService {
    /// The health of some indices, as soon as it meets `goal`, or else after `timeout`. An index
    /// that does not exist is red, and is waited for.
    pub async fn health(
        self: &Arc<Self>,
        expression: &str,
        options: &IndexOptions,
        goal: &HealthGoal,
        timeout: Duration,
    ) -> Result<HealthReport> {
        let deadline = Instant::now() + timeout;
        let (mut states, mut backoff) = (self.context.watch_state(), POLL_BACKOFF);
        loop {
            states.mark_unchanged();
            let resolved = self.context.state().resolve_indices(expression, options);
            let (indices, exist) = match resolved {
                Ok(indices) => (indices, true),
                Err(error) if error.status() == 404 => (Vec::new(), false),
                Err(error) => return Err(error),
            };
            let cluster_report = self.cluster_report(&indices, Detail::Basic).await;
            let missing = ShardCounts { status: Health::Red, ..ShardCounts::NONE };
            let counts = if exist { cluster_report.health(&indices) } else { missing };
            let mut report = HealthReport { cluster_report, indices, counts, timed_out: false };
            report.timed_out = !(exist && goal.is_met(&report));
            if !report.timed_out || Instant::now() >= deadline {
                return Ok(report);
            }
            let next_poll = Instant::now() + backoff.next_delay();
            let _ = timeout_at(deadline.min(next_poll), states.changed()).await;
        }
    }
}
