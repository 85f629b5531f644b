//! Decides from a request's head alone whether the node has room for it.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use sakuin_context::pool_error;
use sakuin_dsl::Result;
use sakuin_limits::memory::{Reservation, Stage};
use sakuin_node::Node;

use super::Need;

/// What a search or write reserves on arrival. Other requests are answered however full memory is.
const REQUEST_BYTES: usize = 64 << 10;
/// With so many writes in progress, and so much work waiting, a new write would only wait too.
/// Searches are refused where they run.
const WRITE_BACKLOGS: [(usize, Duration); 2] =
    [(64, Duration::from_secs(1)), (16, Duration::from_secs(4))];

#[derive(Default)]
pub(super) struct Admission {
    writes: AtomicUsize,
}

/// Counts a write for as long as it is in progress.
pub(super) struct Write<'a>(&'a AtomicUsize);

impl Admission {
    pub fn admit(&self, node: &Node, need: Need) -> Result<(Reservation, Option<Write<'_>>)> {
        let mut memory = Reservation::new(Stage::New);
        if matches!(need, Need::Read | Need::Write) {
            memory.grow(REQUEST_BYTES)?;
        }
        if need != Need::Write {
            return Ok((memory, None));
        }
        let (others, write) = (self.writes.fetch_add(1, Relaxed), Write(&self.writes));
        if let Some((_, delay)) = WRITE_BACKLOGS.into_iter().find(|(many, _)| others >= *many) {
            // The queue alone misses those that wait for a refresh, or for another pod.
            node.pools().write.refuse_delay(others, delay).map_err(pool_error)?;
        }
        Ok((memory, Some(write)))
    }
}

impl Drop for Write<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}
