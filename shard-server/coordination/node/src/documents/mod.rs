//! Writing and reading single documents, from the coordinator to the primary's writer.

mod barrier;
mod dispatch;
mod get;
mod identity;
mod operation;
mod primary;
mod route;
mod stats;
mod stream;
mod write;

use std::time::{SystemTime, UNIX_EPOCH};

use sakuin_cluster::ShardId;
use sakuin_dsl::Error;
pub use sakuin_engine::segment::Versioning;

use self::dispatch::ToPrimaries;
pub use self::get::{Fetched, Found, Get, GetOptions};
use self::identity::{Ids, Tickets};
pub use self::operation::{Action, Condition, Copies, Effect, Operation, Outcome, Update, Written};
#[cfg(test)]
pub(crate) use self::primary::pin_formats;
pub(crate) use self::primary::{Legacy, Replayer, is_log_entry};
pub(crate) use self::route::route;
pub use self::stats::DocumentStats;
pub use self::write::{ActiveCopies, WriteOptions};
use crate::Index;
use crate::calls::Calls;
use crate::counters::ShardCounters;
pub use crate::host::Refresh;

/// The memory that an operation and its outcome take besides the source.
pub const OPERATION_BYTES: usize = 400;

/// What a node keeps between requests about documents.
pub(crate) struct Documents {
    ids: Ids,
    tickets: Tickets,
    pub(crate) counters: ShardCounters<DocumentStats>,
}

impl Default for Documents {
    fn default() -> Self {
        Self { ids: Ids::new(), tickets: Tickets::new(), counters: ShardCounters::default() }
    }
}

pub(crate) fn register(calls: &mut Calls) {
    calls.add::<ToPrimaries<primary::ShardBatch>>();
    calls.add::<ToPrimaries<get::ShardGets>>();
    calls.add::<ToPrimaries<barrier::Barrier>>();
}

pub(crate) fn now_ms() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64
}

pub(crate) fn version_conflict(id: &str, why: std::fmt::Arguments) -> Error {
    Error::new(409, "version_conflict_engine_exception", format!("[{id}]: version conflict, {why}"))
}

fn blame(index: &Index, shard: ShardId, error: Error) -> Error {
    index.blame(error).with("shard", shard.to_string())
}
