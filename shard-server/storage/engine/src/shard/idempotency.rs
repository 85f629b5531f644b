//! Idempotent writes: stores each batch's outcome under its idempotency key, so that a retried
//! batch gets the same response and is not applied twice.
//!
//! The table is derived from the log and saved in segment lists, so every later primary has it.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::outcome_files::Outcome;

/// How long a sender is remembered after its last batch: far longer than any sender retries.
const KEEP_MS: u64 = 60 * 60 * 1000;
/// The most bytes of outcomes to keep in a segment list, which is sent to replicas at every
/// refresh.
pub(super) const MAX_INLINE_BYTES: usize = 4 << 10;

/// Identifies a batch among all that a shard is ever sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct IdempotencyKey {
    /// Random, new each time a process starts, and different for each shard that it sends to. So a
    /// reshard's target shard can keep the outcomes of all its source shards.
    pub sender: u64,
    pub number: u64,
    /// The sender waits for no batch with a lower number, so those can be forgotten.
    pub oldest_pending: u64,
}

/// What a shard has stored for an idempotency key.
#[derive(Debug, PartialEq, Eq)]
pub enum StoredOutcome {
    New,
    /// It was applied, with this outcome.
    Applied(Bytes),
    /// A late request that its sender no longer waits for, or one whose outcome has expired. It may
    /// have been applied, so it must not be applied now.
    Abandoned,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct OutcomeTable(BTreeMap<u64, Sender>);

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
struct Sender {
    oldest_pending: u64,
    last_seen_ms: u64,
    /// By batch number. An empty outcome has been moved to a file.
    outcomes: BTreeMap<u64, Bytes>,
}

impl OutcomeTable {
    pub fn get(&self, key: IdempotencyKey) -> StoredOutcome {
        let Some(sender) = self.0.get(&key.sender) else { return StoredOutcome::New };
        match sender.outcomes.get(&key.number) {
            Some(outcome) => StoredOutcome::Applied(outcome.clone()),
            None if key.number < sender.oldest_pending => StoredOutcome::Abandoned,
            None => StoredOutcome::New,
        }
    }

    pub fn record(&mut self, key: IdempotencyKey, outcome: Bytes, now_ms: u64) {
        let sender = self.0.entry(key.sender).or_default();
        sender.last_seen_ms = now_ms;
        sender.oldest_pending = sender.oldest_pending.max(key.oldest_pending);
        sender.outcomes.insert(key.number, outcome);
        while let Some(oldest) = sender.outcomes.first_entry()
            && *oldest.key() < sender.oldest_pending
        {
            oldest.remove();
        }
    }

    /// When a sender was last seen, if it may still wait for this batch.
    pub fn last_seen_if_pending(&self, sender: u64, number: u64) -> Option<u64> {
        self.0.get(&sender).filter(|it| it.oldest_pending <= number).map(|it| it.last_seen_ms)
    }

    pub fn inline_bytes(&self) -> usize {
        self.0.values().flat_map(|sender| sender.outcomes.values()).map(Bytes::len).sum()
    }

    /// Removes and returns every outcome, in order. An empty one stays, to record that its batch
    /// was applied.
    pub fn take_outcomes(&mut self) -> Vec<Outcome> {
        let mut taken = Vec::new();
        for (id, sender) in &mut self.0 {
            let held = sender.outcomes.iter_mut().filter(|(_, outcome)| !outcome.is_empty());
            taken.extend(held.map(|(number, outcome)| (*id, *number, std::mem::take(outcome))));
        }
        taken
    }

    pub fn merge(&mut self, other: Self) {
        for (id, theirs) in other.0 {
            let ours = self.0.entry(id).or_default();
            ours.oldest_pending = ours.oldest_pending.max(theirs.oldest_pending);
            ours.last_seen_ms = ours.last_seen_ms.max(theirs.last_seen_ms);
            ours.outcomes.extend(theirs.outcomes);
        }
    }

    pub fn expire(&mut self, now_ms: u64) {
        self.0.retain(|_, sender| now_ms.saturating_sub(sender.last_seen_ms) < KEEP_MS);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_outcome_is_stored_until_its_sender_no_longer_waits_for_it() {
        let key = |number, oldest_pending| IdempotencyKey { sender: 7, number, oldest_pending };
        let mut outcome_table = OutcomeTable::default();
        outcome_table.record(key(2, 1), "two".into(), 0);
        assert_eq!(outcome_table.get(key(1, 1)), StoredOutcome::New);
        assert_eq!(outcome_table.get(key(2, 1)), StoredOutcome::Applied("two".into()));
        assert_eq!(
            outcome_table.get(IdempotencyKey { sender: 8, ..key(2, 1) }),
            StoredOutcome::New
        );

        outcome_table.record(key(3, 3), "three".into(), 5);
        assert_eq!(outcome_table.get(key(2, 1)), StoredOutcome::Abandoned);
        outcome_table.expire(KEEP_MS);
        assert_eq!(outcome_table.get(key(3, 3)), StoredOutcome::Applied("three".into()));
        outcome_table.expire(KEEP_MS + 5);
        assert_eq!(outcome_table, OutcomeTable::default());
    }
}
