//! Finds damage to files that are already open, so that it is repaired while another copy is sound.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::sleep;

use crate::Host;

/// Searches cannot fail a copy themselves. Until this has passed, other copies answer for it.
const NOTICE_EVERY: Duration = Duration::from_secs(1);

impl Host {
    /// Reads every copy's files, one after another, with `pause` before each round.
    pub(crate) async fn scrub(self: Arc<Self>, pause: Duration) {
        loop {
            sleep(pause).await;
            // Only keys, since a copy cannot be reopened or removed while it is held.
            let keys: Vec<_> = self.open_copies().iter().map(|copy| copy.key.clone()).collect();
            for copy in keys.iter().filter_map(|key| self.copy(key)) {
                copy.scrub().await;
            }
        }
    }

    pub(crate) async fn notice_damaged_reads(self: Arc<Self>) {
        loop {
            sleep(NOTICE_EVERY).await;
            self.open_copies().iter().for_each(|copy| copy.fail_if_damaged());
        }
    }
}
