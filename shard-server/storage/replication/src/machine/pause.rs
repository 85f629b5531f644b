//! A primary's pause while its shard is replaced. It logs nothing and answers no read, since the
//! new shards may be taking writes before it hears of the switch.

use super::Machine;
use crate::{Position, Time};

impl Machine {
    /// Pauses until a later attempt is seen. Gives the log's last entry, which may not be committed
    /// yet, or nothing if this is no primary or the attempt is known to be over.
    pub fn pause(&mut self, now: Time, attempt: u64) -> Option<Position> {
        let paused = self.as_leader(now, |leader, core| {
            (attempt >= core.switch_attempt).then(|| {
                leader.paused_for = leader.paused_for.max(Some(attempt));
                core.journal.last()
            })
        });
        paused.flatten()
    }

    /// The Store has shown this attempt, with the shard still in service. So no earlier one can
    /// succeed.
    pub fn saw_switch_attempt(&mut self, now: Time, attempt: u64) {
        self.core.switch_attempt = self.core.switch_attempt.max(attempt);
        self.as_leader(now, |leader, _| leader.paused_for.take_if(|paused| *paused < attempt));
    }

    pub fn paused_for(&self) -> Option<u64> {
        self.leader()?.paused_for
    }
}
