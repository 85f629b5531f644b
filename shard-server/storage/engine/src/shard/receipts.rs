//! Remembers what batches came to, so that one that is sent again is answered and not applied.
//!
//! Receipts follow from the log and are kept in segment lists, so every later primary has them.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::outcomes::Outcome;

/// How long a silent sender is remembered: far longer than any sender retries.
const KEEP_MS: u64 = 60 * 60 * 1000;
/// A list holds no more than this of outcomes, since it is sent at every refresh.
pub(super) const MAX_INLINE_BYTES: usize = 4 << 10;

/// Identifies a batch among all that a shard is ever sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ticket {
    /// Random, new each time a process starts, and different for each shard that it sends to. So a
    /// shard that replaces several can keep all their receipts.
    pub sender: u64,
    pub number: u64,
    /// The sender waits for no batch with a lower number, so those can be forgotten.
    pub settled_below: u64,
}

/// What a shard knows of a ticket.
#[derive(Debug, PartialEq, Eq)]
pub enum Receipt {
    New,
    /// It was applied, with this outcome.
    Applied(Bytes),
    /// A straggler whose sender has moved on, or whose outcome has expired. It may have been
    /// applied, so it must not be now.
    Abandoned,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Receipts(BTreeMap<u64, Sender>);

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
struct Sender {
    settled_below: u64,
    heard_ms: u64,
    /// One that is empty has been moved to a file.
    outcomes: BTreeMap<u64, Bytes>,
}

impl Receipts {
    pub fn get(&self, ticket: Ticket) -> Receipt {
        let Some(sender) = self.0.get(&ticket.sender) else { return Receipt::New };
        match sender.outcomes.get(&ticket.number) {
            Some(outcome) => Receipt::Applied(outcome.clone()),
            None if ticket.number < sender.settled_below => Receipt::Abandoned,
            None => Receipt::New,
        }
    }

    pub fn record(&mut self, ticket: Ticket, outcome: Bytes, now_ms: u64) {
        let sender = self.0.entry(ticket.sender).or_default();
        sender.heard_ms = now_ms;
        sender.settled_below = sender.settled_below.max(ticket.settled_below);
        sender.outcomes.insert(ticket.number, outcome);
        while let Some(oldest) = sender.outcomes.first_entry()
            && *oldest.key() < sender.settled_below
        {
            oldest.remove();
        }
    }

    /// When a sender was last heard from, if it may still wait for this batch.
    pub fn waiting(&self, sender: u64, number: u64) -> Option<u64> {
        self.0.get(&sender).filter(|it| it.settled_below <= number).map(|it| it.heard_ms)
    }

    pub fn inline_bytes(&self) -> usize {
        self.0.values().flat_map(|sender| sender.outcomes.values()).map(Bytes::len).sum()
    }

    /// Takes out every outcome, in order, and goes on knowing that its batch was applied.
    pub fn take_outcomes(&mut self) -> Vec<Outcome> {
        let mut taken = Vec::new();
        for (id, sender) in &mut self.0 {
            let held = sender.outcomes.iter_mut().filter(|(_, outcome)| !outcome.is_empty());
            taken.extend(held.map(|(number, outcome)| (*id, *number, std::mem::take(outcome))));
        }
        taken
    }

    pub fn absorb(&mut self, other: Self) {
        for (id, theirs) in other.0 {
            let ours = self.0.entry(id).or_default();
            ours.settled_below = ours.settled_below.max(theirs.settled_below);
            ours.heard_ms = ours.heard_ms.max(theirs.heard_ms);
            ours.outcomes.extend(theirs.outcomes);
        }
    }

    pub fn expire(&mut self, now_ms: u64) {
        self.0.retain(|_, sender| now_ms.saturating_sub(sender.heard_ms) < KEEP_MS);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_batch_is_remembered_until_its_sender_settles_it() {
        let ticket = |number, settled_below| Ticket { sender: 7, number, settled_below };
        let mut receipts = Receipts::default();
        receipts.record(ticket(2, 1), "two".into(), 0);
        assert_eq!(receipts.get(ticket(1, 1)), Receipt::New);
        assert_eq!(receipts.get(ticket(2, 1)), Receipt::Applied("two".into()));
        assert_eq!(receipts.get(Ticket { sender: 8, ..ticket(2, 1) }), Receipt::New);

        receipts.record(ticket(3, 3), "three".into(), 5);
        assert_eq!(receipts.get(ticket(2, 1)), Receipt::Abandoned);
        receipts.expire(KEEP_MS);
        assert_eq!(receipts.get(ticket(3, 3)), Receipt::Applied("three".into()));
        receipts.expire(KEEP_MS + 5);
        assert_eq!(receipts, Receipts::default());
    }
}
