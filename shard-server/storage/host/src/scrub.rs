//! Background scrubbing: rereads the checksums of every open copy's files, so that corruption is
//! found and repaired while another copy is intact.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::sleep;

use crate::Host;

/// How often to check for damage that reads have met, since a search cannot fail a copy itself.
/// Meanwhile other copies answer for it.
const DAMAGE_CHECK_INTERVAL: Duration = Duration::from_secs(1);
/// A page that has been verified is trusted for this many of those intervals.
const TRUSTED_FOR_CHECKS: usize = 30;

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

    pub(crate) async fn watch_for_damaged_reads(self: Arc<Self>) {
        for check in (0..TRUSTED_FOR_CHECKS).cycle() {
            sleep(DAMAGE_CHECK_INTERVAL).await;
            for copy in self.open_copies() {
                copy.fail_if_damaged();
                if check == 0 {
                    copy.expire_checks();
                }
            }
        }
    }
}
