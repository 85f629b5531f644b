//! The `preference` parameter: which shards and copies a client wants to have searched.

use std::hash::{DefaultHasher, Hash, Hasher};

use sakuin_cluster::{PodName, ShardId};
use sakuin_dsl::{Error, Result, json};

use super::replica_selection::Pods;

#[derive(Clone, Debug, Default)]
pub struct Preference {
    shards: Option<Vec<u32>>,
    copies: Option<CopyPreference>,
}

#[derive(Clone, Debug)]
enum CopyPreference {
    Only(CopyFilter),
    Prefer(CopyFilter),
    /// A custom string. The same string picks the same copies on every coordinator.
    Custom(String),
}

#[derive(Clone, Debug)]
enum CopyFilter {
    Local,
    Primary,
    Replica,
    OnNodes(Vec<String>),
}

impl Preference {
    pub fn parse(text: &str) -> Result<Self> {
        let Some(rest) = text.strip_prefix("_shards:") else {
            return Ok(Self { shards: None, copies: CopyPreference::parse(text)? });
        };
        let (shards, rest) = rest.split_once('|').unwrap_or((rest, ""));
        let shards = shards.split(',').map(|shard| shard.trim().parse::<u32>());
        let shards = shards.collect::<Result<_, _>>().map_err(|_| unknown(text))?;
        Ok(Self { shards: Some(shards), copies: CopyPreference::parse(rest)? })
    }

    pub(crate) fn includes(&self, shard: ShardId) -> bool {
        self.shards.as_ref().is_none_or(|shards| shards.contains(&shard.number()))
    }

    pub(super) fn allows_any_copy(&self) -> bool {
        self.shards.is_none() && self.copies.is_none()
    }

    /// Removes from `pods`, which hold a shard's copies, those that the preference rules out.
    pub(crate) fn narrow(&self, pods: &mut Pods, local: &PodName, primary: Option<&PodName>) {
        let is_among = |copies: &CopyFilter, pod: &PodName| match copies {
            CopyFilter::Local => pod == local,
            CopyFilter::Primary => Some(pod) == primary,
            CopyFilter::Replica => Some(pod) != primary,
            CopyFilter::OnNodes(names) => {
                names.iter().any(|name| json::matches_pattern(name, pod.as_str()))
            }
        };
        match &self.copies {
            None => {}
            Some(CopyPreference::Prefer(copies))
                if !pods.iter().any(|pod| is_among(copies, pod)) => {}
            Some(CopyPreference::Only(copies) | CopyPreference::Prefer(copies)) => {
                pods.retain(|pod| is_among(copies, pod))
            }
            Some(CopyPreference::Custom(text)) => {
                let affinity = |pod: &PodName| {
                    let mut hasher = DefaultHasher::new();
                    (text, pod).hash(&mut hasher);
                    hasher.finish()
                };
                *pods = pods.drain(..).max_by_key(affinity).into_iter().collect();
            }
        }
    }
}

impl CopyPreference {
    fn parse(text: &str) -> Result<Option<Self>> {
        let on = |names: &str| CopyFilter::OnNodes(names.split(',').map(Into::into).collect());
        Ok(Some(match text.split_once(':').unwrap_or((text, "")) {
            _ if text.is_empty() => return Ok(None),
            _ if !text.starts_with('_') => Self::Custom(text.into()),
            ("_local", "") => Self::Prefer(CopyFilter::Local),
            ("_only_local", "") => Self::Only(CopyFilter::Local),
            ("_primary", "") => Self::Only(CopyFilter::Primary),
            ("_primary_first", "") => Self::Prefer(CopyFilter::Primary),
            ("_replica", "") => Self::Only(CopyFilter::Replica),
            ("_replica_first", "") => Self::Prefer(CopyFilter::Replica),
            ("_prefer_nodes", names) => Self::Prefer(on(names)),
            ("_only_nodes", names) => Self::Only(on(names)),
            _ => return Err(unknown(text)),
        }))
    }
}

fn unknown(text: &str) -> Error {
    Error::illegal_argument(format!("no Preference for [{text}]"))
}
