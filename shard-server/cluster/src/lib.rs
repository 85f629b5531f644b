//! Ids, routing and the state that the pods of a cluster share. No I/O and no Kubernetes.

mod alias;
mod ids;
mod index;
mod record;
mod routing;
mod shard;
mod state;

pub use alias::{AliasMember, AliasMeta};
pub use ids::{CopyId, IndexUuid, PodName, ShardId, ShardKey, Term};
pub use index::{Definition, IndexMeta, JsonObject, min_in_sync};
pub use record::CopyRecord;
pub use routing::{HashRange, MAX_SHARDS, Routing};
pub use shard::{CopyRef, Health, ShardState, ShardTable};
pub use state::{ClusterState, Member};
