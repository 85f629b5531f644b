//! Changing the numbers of shards and replicas while serving, and being told what to set them to.

mod advice;
mod allocation;
mod reshard;
