//! Ids, routing and the state that the pods of a cluster share. No I/O and no Kubernetes.

mod alias;
mod ids;
mod index;
mod record;
mod routing;
mod shard;
mod state;
mod template;

pub use alias::{AliasMember, AliasMeta, AliasProperties};
pub use ids::{CopyId, IndexUuid, PodName, ShardId, ShardKey, Term};
pub use index::{Definition, IndexMeta, JsonObject, free_form, min_in_sync};
pub use record::CopyRecord;
pub use routing::{HashRange, MAX_SHARDS, Routing};
pub use shard::{CopyRef, Health, ShardState, ShardTable};
pub use state::{ClusterState, Member};
pub use template::{Blueprint, Template, TemplateKey, TemplateKind, TemplateMeta};
