//! Jobs that delete, reindex or copy every document that a query finds. Each runs as a task on the
//! node that was asked, and any node can watch, throttle or cancel it.

mod job;
mod registry;
mod run;
mod task;

pub use job::{CopyMode, CopyRouting, CopyTo, Job, Rewrite, Slices};
pub(crate) use registry::Tasks;
pub use registry::{Command, TaskReport, TaskRequest};
pub use task::{Counts, DocumentFailure, Task, TaskId, TaskInfo, TaskKind};

use crate::calls::Calls;

pub(crate) fn register(calls: &mut Calls) {
    calls.add::<registry::TaskCall>();
}
