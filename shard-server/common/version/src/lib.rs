//! The cluster version, for rolling upgrades: one number that says which messages and file formats
//! every pod of a cluster can read.
//!
//! A pod sends no message, writes no file and accepts no feature of a later version than
//! [`current`]. The operator raises the number once every pod supports the next.

mod added;

use std::ops::RangeInclusive;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

pub use added::{AddedField, AddedVariant, encoded_at};

/// sakuin's own version, as users know it.
pub const RELEASE: &str = env!("CARGO_PKG_VERSION");

/// The oldest version that this release can speak. It must include the newest of the release before.
pub const OLDEST: u32 = 2;
pub const NEWEST: u32 = if cfg!(feature = "next-release") { NEXT } else { LATEST };
pub const SUPPORTED: RangeInclusive<u32> = OLDEST..=NEWEST;

const LATEST: u32 = 2;
/// What a build with the feature `next-release` adds, for the upgrade tests.
pub const NEXT: u32 = LATEST + 1;

static CURRENT: AtomicU32 = AtomicU32::new(OLDEST);

/// The highest version that this process has heard its cluster to be at.
pub fn current() -> u32 {
    CURRENT.load(Relaxed)
}

/// Records that the cluster has reached `version`. The version never goes down.
pub fn advance_to(version: u32) {
    if version > current() {
        CURRENT.fetch_max(version.min(NEWEST), Relaxed);
    }
}
