//! Takes a snapshot, on three levels.
//!
//! 1. `runner`: one pod claims the snapshot, reports its progress, and commits it.
//! 2. `indices`: that pod selects the indices, and builds the manifest.
//! 3. `shard`: each shard's primary uploads its files.

mod indices;
mod runner;
mod shard;

pub(crate) use self::indices::select_indices;
pub(crate) use self::shard::SaveShard;
