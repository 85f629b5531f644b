//! Compare-and-swap and watch over resources: on Kubernetes, and embedded.
//!
//! [`Store`] is the seam, with JSON objects on both sides. [`Cache`] adds types and a watched
//! copy. [`ClusterStore`] is all that a node sees, and names nothing of Kubernetes.

mod api;
mod cache;
mod client;
mod embedded;
mod error;
mod kubernetes;
mod pipe;
mod pod;
pub mod takeover;
#[cfg(test)]
mod tests;

pub use api::{Event, Kind, Object, Part, Request, Store};
pub use cache::{Cache, Stored};
pub use client::{kube_client, watch_config};
pub use embedded::Embedded;
pub use error::{Result, StoreError};
pub use kubernetes::Kubernetes;
pub use pipe::{PipeClient, serve_pipe};
pub use pod::backups::{Job, RepositoryJob, ScheduleJob, SnapshotJob};
pub use pod::restores::{Absent, RestoreJob, RestoreOrder, RestoreProgress, RestoreState};
pub use pod::retained::Asked;
pub use pod::roster::{Roster, Standing};
pub use pod::{ClusterStore, TooOld, Written, check_cluster_version, own_versions};
