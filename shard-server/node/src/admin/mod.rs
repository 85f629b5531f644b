//! Managing indices and aliases, and reporting on the cluster.

mod acknowledge;
mod aliases;
mod definition;
mod health;
mod lifecycle;
mod maintenance;
mod process;
mod report;
mod survey;

pub use aliases::{AliasAction, AliasProperties};
pub use health::{ActiveCopies, HealthGoal, HealthReport, ShardCounts};
pub use lifecycle::{Created, IndexRequest};
pub use maintenance::{Maintenance, MaintenanceOutcome};
pub use process::{Disk, ProcessStats};
pub use report::{CopyReport, CopyStats, NodeReport, Recovery};
pub use survey::{CopyState, CopyView, IndexStats, Survey};

use crate::calls::Calls;

pub(crate) fn register(calls: &mut Calls) {
    calls.add::<acknowledge::Confirm>();
    calls.add::<maintenance::Maintain>();
    calls.add::<report::Report>();
}
