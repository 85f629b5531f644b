//! Runs long synchronous work without stalling a tokio worker's other tasks, such as heartbeats.

use tokio::runtime::{Handle, RuntimeFlavor};

/// Runs `work` on this thread. If it `is_long`, this worker's other tasks first move to another
/// thread.
pub fn block_in_place_if<T>(is_long: bool, work: impl FnOnce() -> T) -> T {
    let has_workers =
        || Handle::try_current().is_ok_and(|it| it.runtime_flavor() == RuntimeFlavor::MultiThread);
    if is_long && has_workers() { tokio::task::block_in_place(work) } else { work() }
}
