//! The storage engine of one shard copy: its write-ahead log, its segments, and the searches and
//! aggregations that run over them.

pub mod aggs;
pub mod disk;
mod edit_distance;
mod error;
pub mod log;
mod radix_sort;
pub mod search;
pub mod segment;
pub mod shard;
mod simd;
pub mod suggest;

pub use error::{Error, Result};
