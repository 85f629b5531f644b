//! Pauses a source shard's primary for the switch at the end of a reshard. It appends nothing and
//! answers no real-time read, since the target shards may take writes before it hears of the
//! switch.

use super::StateMachine;
use crate::{Position, Time};

impl StateMachine {
    /// Pauses until a later attempt is seen. Returns the log's last entry, which may not be
    /// committed yet, or `None` if this copy is not primary or the attempt is known to be over.
    pub fn pause(&mut self, now: Time, attempt: u64) -> Option<Position> {
        let paused = self.with_primary(now, |primary, core| {
            (attempt >= core.switch_attempt).then(|| {
                primary.paused_for = primary.paused_for.max(Some(attempt));
                core.log.last()
            })
        });
        paused.flatten()
    }

    /// The state store has shown this attempt with the shard still in service, so no earlier
    /// attempt can succeed. Ends a pause for an earlier one.
    pub fn observe_switch_attempt(&mut self, now: Time, attempt: u64) {
        self.core.switch_attempt = self.core.switch_attempt.max(attempt);
        self.with_primary(now, |primary, _| primary.paused_for.take_if(|paused| *paused < attempt));
    }

    pub fn paused_for(&self) -> Option<u64> {
        self.primary()?.paused_for
    }
}
