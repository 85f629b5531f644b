//! One shard copy on disk: its log, its segments and searches over them.

pub mod segment;
