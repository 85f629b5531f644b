//! Tests of resharding, shard allocation and sizing advice.

mod advice;
mod allocation;
mod reshard;
