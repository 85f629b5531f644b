//! Indexing buffer limits: bounds the node's total of documents that are indexed in memory but not
//! yet in a segment.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use sakuin_limits::memory;

use crate::Host;

/// When all the indexing buffers together exceed this many bytes, the largest is written as a
/// segment.
fn soft_limit() -> usize {
    (96 << 20).min(memory::budget() / 8)
}

/// When they exceed this many, writes wait until that segment is written.
fn hard_limit() -> usize {
    soft_limit() / 3 * 5
}

#[derive(Default)]
pub(crate) struct IndexingBuffers {
    bytes: AtomicUsize,
}

impl IndexingBuffers {
    /// Records that one primary's buffer now holds `bytes`. `share` has the size last recorded for
    /// it.
    pub fn account(&self, share: &AtomicUsize, bytes: usize) {
        self.bytes.fetch_add(bytes, Relaxed);
        let before = share.swap(bytes, Relaxed);
        self.bytes.fetch_sub(before, Relaxed);
        memory::account(before, bytes);
    }
}

impl Host {
    /// Frees buffer memory before another batch, if the total is over a limit.
    pub(crate) async fn enforce_buffer_limits(&self) {
        let total = self.buffers.bytes.load(Relaxed);
        if total < soft_limit() {
            return;
        }
        let primaries = self.open_copies().into_iter().filter_map(|copy| copy.primary());
        let Some(largest) = primaries.max_by_key(|primary| primary.writer.memory_used()) else {
            return;
        };
        largest.refresh_soon();
        if total >= hard_limit() {
            largest.seal().await.map_or_else(|error| tracing::debug!(%error), drop);
        }
    }
}
