//! Managing indices, aliases and data streams, and reporting on the cluster.

mod acknowledge;
mod activity;
mod aliases;
mod allocation;
mod backing;
mod capacity;
mod caretaker;
mod definition;
mod health;
mod lifecycle;
mod maintenance;
mod metrics;
mod new_fields;
mod process;
mod report;
mod restore;
mod rollover;
mod settings;
mod streams;
mod survey;
mod templates;
mod traffic;

pub(crate) use acknowledge::refusal;
pub use activity::Activity;
pub use aliases::AliasAction;
pub use allocation::{Obstacle, obstacles};
pub use health::{ActiveCopies, HealthGoal, HealthReport, ShardCounts};
pub use lifecycle::Created;
pub use maintenance::{Maintenance, MaintenanceOutcome};
pub(crate) use new_fields::FieldRequest;
pub(crate) use process::cpu_millis;
pub use process::{Disk, ProcessStats};
pub use report::{CopyReport, CopyStats, Detail, NodeReport, Recovery, SegmentReport};
pub use restore::Restore;
pub use rollover::{Rollover, RolloverOutcome};
pub use survey::{CopyState, CopyView, IndexStats, Survey};
pub use templates::Simulation;

use crate::calls::Calls;

pub(crate) fn register(calls: &mut Calls) {
    calls.add::<acknowledge::Confirm>();
    calls.add::<activity::ReadActivity>();
    calls.add::<maintenance::ClearCache>();
    calls.add::<maintenance::Maintain>();
    calls.add::<report::Describe>();
    calls.add::<report::Report>();
    calls.add::<traffic::Sample>();
}
