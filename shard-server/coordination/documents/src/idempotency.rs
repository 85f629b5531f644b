//! Issues an idempotency key for each batch of writes, so that a primary applies a retried batch
//! only once.

use std::collections::BTreeSet;

use parking_lot::Mutex;
use sakuin_cluster::ShardKey;
use sakuin_engine::shard::IdempotencyKey;

/// Numbers this process's batches, and tracks those that are still pending.
pub(crate) struct KeyIssuer {
    sender: u64,
    state: Mutex<Issued>,
}

#[derive(Default)]
struct Issued {
    count: u64,
    pending: BTreeSet<(ShardKey, u64)>,
}

/// Marks a batch as pending until it is dropped. Until then, the shard keeps the batch's outcome.
pub(crate) struct PendingGuard<'a> {
    issuer: &'a KeyIssuer,
    key: (ShardKey, u64),
}

impl KeyIssuer {
    pub(crate) fn new() -> Self {
        Self { sender: rand::random(), state: Mutex::default() }
    }

    pub(crate) fn issue(&self, shard: &ShardKey) -> (IdempotencyKey, PendingGuard<'_>) {
        let mut state = self.state.lock();
        state.count += 1;
        let (number, key) = (state.count, (shard.clone(), state.count));
        let oldest = state.pending.range((shard.clone(), 0)..key.clone()).next();
        let oldest_pending = oldest.map_or(number, |(_, oldest)| *oldest);
        state.pending.insert(key.clone());
        let sender = self.sender.wrapping_add(shard.shard.0.into());
        (IdempotencyKey { sender, number, oldest_pending }, PendingGuard { issuer: self, key })
    }
}

impl Drop for PendingGuard<'_> {
    fn drop(&mut self) {
        self.issuer.state.lock().pending.remove(&self.key);
    }
}

#[cfg(test)]
mod tests {
    use sakuin_cluster::ShardId;

    use super::*;

    #[test]
    fn a_slow_batch_holds_back_only_its_own_shard() {
        let [a, b] = [0, 1].map(|shard| ShardKey { index: "i".into(), shard: ShardId(shard) });
        let issuer = KeyIssuer::new();
        let (_, slow) = issuer.issue(&a);
        assert_eq!(issuer.issue(&b).0.oldest_pending, 2);
        assert_eq!(issuer.issue(&a).0.oldest_pending, 1);
        drop(slow);
        assert_eq!(issuer.issue(&a).0.oldest_pending, 4);
    }
}
