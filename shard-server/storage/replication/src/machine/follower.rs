//! A replica: it keeps the primary's log, and searches the primary's lists.

use sakuin_cluster::CopyRef;

use super::{Core, Machine, Role, election::Election};
use crate::{
    Effect, Entry, List, ListMark, LogIndex, Position, Time,
    message::Body,
    timing::{PROMISE, REMIND, REMIND_FIRST, RetryTimer},
};

/// Following the primary would mean giving up a committed entry.
pub(super) struct Diverged;

#[derive(Debug)]
pub(super) struct Follower {
    pub election: Election,
    /// How far the log is known to be this term's primary's. `None` until that is known at all.
    verified: Option<LogIndex>,
    /// What the primary was last told.
    reported: Option<(LogIndex, Option<ListMark>)>,
    /// The primary's newest list, and whether the log is to start again from it.
    wanted: Option<(List, bool)>,
    /// The same for the list that is being fetched.
    fetching: Option<(ListMark, bool)>,
    fetch_backoff: RetryTimer,
    heard_at: Time,
    remind_at: Time,
    has_reminded: bool,
}

impl Follower {
    pub fn new(now: Time) -> Self {
        Self {
            election: Election::default(),
            verified: None,
            reported: None,
            wanted: None,
            fetching: None,
            fetch_backoff: RetryTimer::default(),
            heard_at: now,
            remind_at: now,
            has_reminded: false,
        }
    }

    pub fn start_term(&mut self, now: Time) {
        *self = Self { fetching: self.fetching, ..Self::new(now) };
    }

    pub fn receive(&mut self, core: &mut Core, from: &CopyRef, body: Body) -> Result<(), Diverged> {
        if matches!(body, Body::Append { .. } | Body::Publish(_) | Body::Restore { .. }) {
            self.heard_at = core.now;
            self.remind_at = core.now + REMIND;
        }
        if let (Body::Append { .. }, None, Some(check)) =
            (&body, self.verified, &mut core.log_check)
        {
            // An earlier question may have come before the primary knew that it had won.
            check.ask_soon();
        }
        match body {
            Body::Append { after, entries, committed, lease } => {
                self.append(core, from, after, entries, lease)?;
                core.journal.commit(committed.min(self.verified.unwrap_or_default()));
            }
            Body::Publish(list) => self.want(core, list, false),
            Body::Restore { list, inherited } => self.restore(core, from, list, inherited)?,
            Body::TakeOver => self.election.invite(),
            Body::Canvass => {
                let primary_is_lost = self.election.has_lost_primary(core);
                core.send_to(from, Body::Opinion { primary_is_lost });
            }
            Body::Opinion { primary_is_lost } => {
                self.election.hear(core.now, from, primary_is_lost);
            }
            _ => {}
        }
        Ok(())
    }

    fn append(
        &mut self,
        core: &mut Core,
        primary: &CopyRef,
        after: Position,
        entries: Vec<Entry>,
        lease: Option<Time>,
    ) -> Result<(), Diverged> {
        let journal = &mut core.journal;
        let follows = || (1..).zip(&entries).all(|(n, e)| e.position.index.0 == after.index.0 + n);
        if !journal.shape().holds(after) || !follows() {
            core.say_hello(primary);
            return Ok(());
        }
        let end = entries.last().map_or(after.index, |entry| entry.position.index);
        let held = entries.iter().take_while(|entry| journal.shape().holds(entry.position)).count();
        let has_news = held < entries.len();
        if has_news {
            let agreed = LogIndex(after.index.0 + held as u64);
            if agreed < journal.committed() {
                return Err(Diverged);
            }
            if agreed < journal.last().index {
                journal.truncate_after(agreed, &mut core.effects);
            }
            for entry in entries.into_iter().skip(held) {
                journal.append(entry, &mut core.effects);
            }
            journal.sync(core.now, &mut core.effects);
        }
        self.verified = self.verified.max(Some(end));
        if lease.is_some() {
            core.promised_until = core.now + PROMISE;
        }
        if lease.is_some() || !has_news {
            self.acknowledge(core, primary, lease);
        }
        Ok(())
    }

    fn restore(
        &mut self,
        core: &mut Core,
        primary: &CopyRef,
        list: List,
        inherited: LogIndex,
    ) -> Result<(), Diverged> {
        let (covers, committed, last) =
            (list.mark.covers, core.journal.committed(), core.journal.last());
        // A rightful primary began with everything that was committed in earlier terms.
        let was_lost = committed > inherited && last.term < core.state().term;
        if was_lost || (committed >= covers.index && last.term < core.state().forced_term) {
            return Err(Diverged);
        }
        if covers.index > committed && !core.journal.shape().holds(covers) {
            self.want(core, list, true);
        }
        core.say_hello(primary);
        Ok(())
    }

    fn want(&mut self, core: &mut Core, list: List, restore: bool) {
        if !restore && list.mark <= core.list.mark {
            core.list_is_current = true;
            self.reported = None;
        } else if self.wanted.as_ref().is_none_or(|(wanted, _)| wanted.mark <= list.mark) {
            self.wanted = Some((list, restore));
        }
    }

    fn progress(&self, core: &Core) -> Option<(LogIndex, Option<ListMark>)> {
        let (matched, list) = (self.matched(core)?, core.list.mark);
        core.decisions.is_saved().then(|| (matched, core.has_current_list().then_some(list)))
    }

    /// How much of the primary's log is on the disk.
    fn matched(&self, core: &Core) -> Option<LogIndex> {
        Some(self.verified?.min(core.journal.durable()))
    }

    fn acknowledge(&mut self, core: &mut Core, primary: &CopyRef, lease: Option<Time>) {
        self.reported = self.progress(core);
        if self.reported.is_some() || lease.is_some() {
            let (matched, list) = self.reported.unwrap_or_default();
            core.send_to(primary, Body::Ack { matched, list, lease });
        }
    }

    pub fn advance(&mut self, core: &mut Core) {
        self.election.advance(core, self.fetching.is_none().then_some(self.heard_at));
        if core.may_retire() && core.decisions.may_propose(core.now) {
            core.propose(|_| {});
        }
        let Some(primary) = core.state().primary.clone().filter(|copy| *copy != core.me) else {
            return;
        };
        if self.needs_attention(core) {
            core.check_log_with_primary(self.matched(core));
        }
        if self.progress(core) != self.reported {
            self.acknowledge(core, &primary, None);
        }
        self.fetch(core, &primary);
        if core.now >= self.remind_at && self.needs_attention(core) {
            let is_first = !std::mem::replace(&mut self.has_reminded, true);
            self.remind_at = core.now + if is_first { REMIND_FIRST } else { REMIND };
            if primary.pod == core.me.pod {
                core.ask_for_successor();
            } else {
                core.say_hello(&primary);
            }
        }
    }

    fn fetch(&mut self, core: &mut Core, primary: &CopyRef) {
        if self.fetching.is_some() || !self.fetch_backoff.is_over(core.now) {
            return;
        }
        let verified = self.verified;
        let is_due = |(list, restore): &mut (List, bool)| {
            *restore || verified >= Some(list.mark.covers.index)
        };
        if let Some((list, durably)) = self.wanted.take_if(is_due) {
            self.fetching = Some((list.mark, durably));
            core.effects.push(Effect::Fetch { list, from: primary.pod.clone(), durably });
        }
    }

    /// Whether there is a primary's pod to tell that this copy is not being kept up to date.
    fn needs_attention(&self, core: &Core) -> bool {
        let Some(pod) = core.state().primary_pod() else { return false };
        if *pod == core.me.pod {
            return true;
        }
        let is_lagging = !core.is_in_sync() || !core.has_current_list();
        let belongs =
            core.is_assigned(&core.me.pod) || core.state().in_sync_on(&core.me.pod).is_some();
        core.reach.is_live(pod) && is_lagging && belongs
    }

    pub fn is_settled(&self, core: &Core) -> bool {
        let has_fetch_to_retry = self.wanted.is_some() && !self.fetch_backoff.is_over(core.now);
        !(self.election.is_pending(core)
            || self.needs_attention(core)
            || core.may_retire()
            || has_fetch_to_retry)
    }
}

impl Core {
    fn say_hello(&mut self, primary: &CopyRef) {
        self.send_to(primary, Body::Hello(self.journal.shape().clone()));
    }
}

impl Machine {
    /// The files of `list` are here. Returns whether it is now the copy's list.
    pub fn fetched(&mut self, now: Time, list: List) -> bool {
        self.input(now, |Self { core, role }| {
            let Role::Follower(follower) = role else { return false };
            let fetching = follower.fetching.take_if(|(mark, _)| *mark == list.mark);
            let Some((_, restore)) = fetching else { return false };
            follower.fetch_backoff = RetryTimer::default();
            let covers = list.mark.covers;
            if list.mark <= core.list.mark {
                return false;
            }
            if restore && !core.journal.shape().holds(covers) {
                core.journal.reset(covers, &mut core.effects);
                follower.start_term(now);
            }
            follower.wanted.take_if(|(wanted, _)| wanted.mark <= list.mark);
            core.journal.commit(covers.index);
            core.list_is_current = !restore;
            core.list = list;
            true
        })
    }

    /// The files could not be had. The primary will offer its list again.
    pub fn fetch_failed(&mut self, now: Time) {
        self.input(now, |machine| {
            if let Role::Follower(follower) = &mut machine.role {
                follower.fetching = None;
                follower.fetch_backoff.fail(now);
            }
        });
    }
}
