//! Restoring indices from a snapshot, in three steps.
//!
//! 1. `request`: a REST request becomes indices that name the snapshot, as a manifest's would.
//! 2. `plan`: the snapshot controller reads the snapshot, and gives each its mappings and shards.
//! 3. `source`: each shard's first pod downloads its files.

mod plan;
mod request;
mod source;

pub(crate) use self::plan::news;
pub use self::request::Restore;
pub use self::source::RepositorySource;
