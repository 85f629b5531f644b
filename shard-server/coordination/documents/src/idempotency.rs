//! The names that a coordinator hands out: document ids, and tickets that make retries safe.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use sakuin_cluster::ShardKey;
use sakuin_engine::shard::Ticket;

/// URL-safe, and in ASCII order so that consecutive ids are neighbours in a term dictionary.
const DIGITS: &[u8; 64] = b"-0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ_abcdefghijklmnopqrstuvwxyz";

/// Makes ids of 20 characters: 120 bits that start at random in each process, and count up.
pub(crate) struct Ids {
    start: u128,
    issued: AtomicU64,
}

impl Ids {
    pub fn new() -> Self {
        // A generator's state has 64 bits, so the clock supplies the rest. It also keeps the
        // first character from being a dash.
        let time = (sakuin_host::now_ms() as u128) | 1 << 43;
        Self { start: time << 74 | (fastrand::u64(..) as u128) << 10, issued: AtomicU64::new(0) }
    }

    pub fn next(&self) -> Arc<str> {
        let bits = self.start + u128::from(self.issued.fetch_add(1, Relaxed));
        let text: [u8; 20] =
            std::array::from_fn(|at| DIGITS[(bits >> (114 - 6 * at)) as usize % 64]);
        String::from_utf8_lossy(&text).into()
    }
}

/// Numbers this process's batches, and knows which of them it still waits for.
pub(crate) struct Tickets {
    sender: u64,
    state: Mutex<Issued>,
}

#[derive(Default)]
struct Issued {
    count: u64,
    awaited: BTreeSet<(ShardKey, u64)>,
}

/// Keeps the shard remembering a batch, until dropped.
pub(crate) struct Awaited<'a> {
    tickets: &'a Tickets,
    key: (ShardKey, u64),
}

impl Tickets {
    pub fn new() -> Self {
        Self { sender: fastrand::u64(..), state: Mutex::default() }
    }

    pub fn issue(&self, shard: &ShardKey) -> (Ticket, Awaited<'_>) {
        let mut state = self.state.lock();
        state.count += 1;
        let (number, key) = (state.count, (shard.clone(), state.count));
        let oldest = state.awaited.range((shard.clone(), 0)..key.clone()).next();
        let settled_below = oldest.map_or(number, |(_, oldest)| *oldest);
        state.awaited.insert(key.clone());
        let sender = self.sender.wrapping_add(shard.shard.0.into());
        (Ticket { sender, number, settled_below }, Awaited { tickets: self, key })
    }
}

impl Drop for Awaited<'_> {
    fn drop(&mut self) {
        self.tickets.state.lock().awaited.remove(&self.key);
    }
}

#[cfg(test)]
mod tests {
    use sakuin_cluster::ShardId;

    use super::*;

    #[test]
    fn ids_ascend_and_differ_between_processes() {
        let (ours, theirs) = (Ids::new(), Ids::new());
        let ids: Vec<_> = (0..5000).map(|_| ours.next()).collect();
        assert!(ids.is_sorted_by(|a, b| a < b) && ids.iter().all(|id| id.len() == 20));
        assert!(!ids.contains(&theirs.next()) && !ids[0].starts_with('-'));
    }

    #[test]
    fn a_slow_batch_holds_back_only_its_own_shard() {
        let [a, b] = [0, 1].map(|shard| ShardKey { index: "i".into(), shard: ShardId(shard) });
        let tickets = Tickets::new();
        let (_, slow) = tickets.issue(&a);
        assert_eq!(tickets.issue(&b).0.settled_below, 2);
        assert_eq!(tickets.issue(&a).0.settled_below, 1);
        drop(slow);
        assert_eq!(tickets.issue(&a).0.settled_below, 4);
    }
}
