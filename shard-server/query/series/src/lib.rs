//! Index templates, data streams, rollover conditions and lifecycle (ILM) policies: parsing and
//! evaluation, with no I/O and no clock.
//!
//! Pods and the operator both create indices from templates, and share this code so that they
//! agree.

mod check;
mod date_math;
mod merge;
mod new_index;
mod phases;
mod policy;
pub mod requests;
mod rollover;
mod templates;

pub use check::{
    AliasField, check_alias_members, check_alias_properties, check_stream_name, lacks_patterns,
    misplaced_alias_field,
};
pub use date_math::expand_date_math;
pub use new_index::{PlannedIndex, SHARDS, generation_in_name, next_name, take_replicas};
pub use policy::{LifecycleAction, Policy, PolicySource};
pub use rollover::{Condition, Measure, RolloverTrigger};
pub use templates::Templates;
