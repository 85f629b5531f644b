//! A copy that can no longer be trusted: it gets out of the way, and keeps its data until a
//! primary says that the shard can do without.

use sakuin_cluster::CopyRef;

use super::Core;
use crate::{Effect, Time, message::Body, timing::REMIND};

#[derive(Debug)]
pub(super) struct Failed {
    /// False if the copy may hold acknowledged writes that the primary lacks.
    may_rebuild: bool,
    remind_at: Time,
}

impl Failed {
    pub fn new(may_rebuild: bool) -> Self {
        Self { may_rebuild, remind_at: Time::ZERO }
    }

    pub fn receive(&mut self, core: &mut Core, from: &CopyRef, body: &Body) {
        match body {
            Body::Dismiss if self.may_rebuild => {
                self.may_rebuild = false;
                core.effects.push(Effect::Rebuild);
            }
            Body::Append { .. } | Body::Publish(_) => core.send_to(from, Body::Leave),
            _ => {}
        }
    }

    pub fn advance(&mut self, core: &mut Core) {
        if core.now < self.remind_at {
            return;
        }
        self.remind_at = core.now + REMIND;
        match core.state().primary.clone() {
            Some(primary) if primary.pod == core.me.pod => core.ask_for_successor(),
            Some(primary) => core.send_to(&primary, Body::Leave),
            None => {}
        }
        if self.may_rebuild && core.may_retire() && core.decisions.may_propose(core.now) {
            core.propose(|_| {});
        }
    }
}
