//! The node-wide bound on documents that are indexed in memory but not yet in a segment.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::Host;

/// Past this, the largest buffer is turned into a segment.
const SOFT_LIMIT: usize = 96 << 20;
/// Past this, writes wait for that.
const HARD_LIMIT: usize = 160 << 20;

#[derive(Default)]
pub(super) struct Buffers {
    bytes: AtomicUsize,
}

impl Buffers {
    /// Replaces a primary's last `share` of the total by what it holds now.
    pub fn account(&self, share: &AtomicUsize, bytes: usize) {
        self.bytes.fetch_add(bytes, Relaxed);
        self.bytes.fetch_sub(share.swap(bytes, Relaxed), Relaxed);
    }
}

impl Host {
    /// Makes room for another batch.
    pub(super) async fn relieve_buffers(&self) {
        let total = self.buffers.bytes.load(Relaxed);
        if total < SOFT_LIMIT {
            return;
        }
        let primaries = self.open_copies().into_iter().filter_map(|copy| copy.primary());
        let Some(largest) = primaries.max_by_key(|primary| primary.writer.memory_used()) else {
            return;
        };
        largest.refresh_soon();
        if total >= HARD_LIMIT {
            largest.seal().await.map_or_else(|error| tracing::debug!(%error), drop);
        }
    }
}
