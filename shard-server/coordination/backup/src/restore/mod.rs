//! Restores indices from a snapshot, in three steps.
//!
//! 1. `request`: a REST request passes `validate`, and creates index resources that name the
//!    snapshot, as a manifest would.
//! 2. `plan`: the snapshot controller reads the snapshot, and gives each index its mappings and
//!    shards.
//! 3. `source`: the first pod of each shard downloads the shard's files.

mod plan;
mod rename;
mod request;
mod source;
mod validate;

pub(crate) use self::plan::restore_state_change;
pub use self::request::RestoreRequest;
pub use self::source::RepositorySource;
