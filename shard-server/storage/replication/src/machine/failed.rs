//! The role of a failed shard copy: it stops serving, tells the primary, and keeps its data until
//! the primary allows it to rebuild.

use sakuin_cluster::CopyRef;

use super::Core;
use crate::{Effect, Time, message::Body, timing::NOTIFY_INTERVAL};

#[derive(Debug)]
pub(super) struct Failed {
    /// False if the copy may hold acknowledged writes that the primary lacks.
    may_rebuild: bool,
    notify_at: Time,
}

impl Failed {
    pub fn new(may_rebuild: bool) -> Self {
        Self { may_rebuild, notify_at: Time::ZERO }
    }

    pub fn receive(&mut self, core: &mut Core, from: &CopyRef, body: &Body) {
        match body {
            Body::AllowRebuild if self.may_rebuild => {
                self.may_rebuild = false;
                core.effects.push(Effect::Rebuild);
            }
            Body::Append { .. } | Body::Publish(_) => core.send_to(from, Body::CopyFailed),
            _ => {}
        }
    }

    pub fn advance(&mut self, core: &mut Core) {
        if core.now < self.notify_at {
            return;
        }
        self.notify_at = core.now + NOTIFY_INTERVAL;
        match core.state().primary.clone() {
            Some(primary) if primary.pod == core.me.pod => core.ask_replicas_to_take_over(),
            Some(primary) => core.send_to(&primary, Body::CopyFailed),
            None => {}
        }
        if self.may_rebuild && core.seems_deletable() && core.shard_state.may_propose(core.now) {
            core.propose(|_| {});
        }
    }
}
