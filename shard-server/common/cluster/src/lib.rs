//! The types that all parts of a cluster share: ids, document routing, the shard table and the
//! cluster state. No I/O and no Kubernetes.

mod advice;
mod alias;
pub mod backup;
pub mod encoded;
mod ids;
mod index;
mod json_text;
mod lifecycle;
pub mod marks;
mod record;
mod reshard;
mod role;
mod routing;
mod settings;
mod shard;
mod space;
mod state;
mod template;

pub use advice::{Advice, AdviceKind};
pub use alias::{AliasMember, AliasMeta, AliasProperties, AliasTarget};
pub use ids::{CopyId, IndexUuid, PodName, ShardId, ShardKey, Term};
pub use index::{Definition, IndexMeta, JsonObject, NewIndex, free_form, min_in_sync};
pub use lifecycle::{DataStream, IndexSize, NextStep, Period, ReduceReplicas, Retention, Rollover};
pub use record::CopyRecord;
pub use reshard::{Heir, Layout, Reshard, ReshardPhase};
pub use role::{Right, Role};
pub use routing::{HashRange, MAX_SHARDS, Routing};
pub use settings::{ClusterSettings, RestSettings, Settings};
pub use shard::{CopyRef, Health, ShardState, ShardTable};
pub use space::{Room, VolumeSpace};
pub use state::{ClusterState, Member, PoolRules, SharedMap};
pub use template::{Blueprint, Template, TemplateKey, TemplateKind, TemplateMeta};
