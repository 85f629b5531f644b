//! Admission control: rejects a request before its body is read, if memory is short or too many
//! writes are waiting.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use sakuin_context::pool_error;
use sakuin_dsl::Result;
use sakuin_limits::memory::{Reservation, Stage};
use sakuin_node::Node;

use crate::auth::Privilege;

/// What a search or write reserves on arrival. Other requests are answered however full memory is.
const REQUEST_BYTES: usize = 64 << 10;
/// Pairs of a number of writes in progress and a delay in the write pool. With at least that many
/// in progress, a new write is rejected if it would wait longer than the delay. Searches are
/// rejected by the node that runs them.
const WRITE_BACKLOGS: [(usize, Duration); 2] =
    [(64, Duration::from_secs(1)), (16, Duration::from_secs(4))];

#[derive(Default)]
pub(super) struct Admission {
    writes: AtomicUsize,
}

/// Counts a write for as long as it is in progress.
pub(super) struct WriteGuard<'a>(&'a AtomicUsize);

impl Admission {
    pub fn admit(
        &self,
        node: &Node,
        privilege: Privilege,
    ) -> Result<(Reservation, Option<WriteGuard<'_>>)> {
        let mut memory = Reservation::new(Stage::New);
        if matches!(privilege, Privilege::Read | Privilege::Write) {
            memory.grow(REQUEST_BYTES)?;
        }
        if privilege != Privilege::Write {
            return Ok((memory, None));
        }
        let (others, write) = (self.writes.fetch_add(1, Relaxed), WriteGuard(&self.writes));
        if let Some((_, delay)) = WRITE_BACKLOGS.into_iter().find(|(many, _)| others >= *many) {
            // The pool's queue does not include writes that wait for a refresh or for another pod.
            node.pools().write.refuse_delay(others, delay).map_err(pool_error)?;
        }
        Ok((memory, Some(write)))
    }
}

impl Drop for WriteGuard<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}
