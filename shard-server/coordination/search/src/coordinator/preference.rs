//! The `preference` parameter: which shards and copies a client wants to have searched.

use std::hash::{DefaultHasher, Hash, Hasher};

use sakuin_cluster::{PodName, ShardId};
use sakuin_dsl::{Error, Result, json};

use super::replica_selection::Pods;

#[derive(Clone, Debug, Default)]
pub struct Preference {
    shards: Option<Vec<u32>>,
    copies: Option<Wish>,
}

#[derive(Clone, Debug)]
enum Wish {
    Only(Copies),
    First(Copies),
    /// The same text picks the same copies, on every coordinator.
    Sticky(String),
}

#[derive(Clone, Debug)]
enum Copies {
    Local,
    Primary,
    Replica,
    On(Vec<String>),
}

impl Preference {
    pub fn parse(text: &str) -> Result<Self> {
        let Some(rest) = text.strip_prefix("_shards:") else {
            return Ok(Self { shards: None, copies: Wish::parse(text)? });
        };
        let (shards, rest) = rest.split_once('|').unwrap_or((rest, ""));
        let shards = shards.split(',').map(|shard| shard.trim().parse::<u32>());
        let shards = shards.collect::<Result<_, _>>().map_err(|_| unknown(text))?;
        Ok(Self { shards: Some(shards), copies: Wish::parse(rest)? })
    }

    pub(crate) fn includes(&self, shard: ShardId) -> bool {
        self.shards.as_ref().is_none_or(|shards| shards.contains(&shard.number()))
    }

    pub(super) fn allows_any_copy(&self) -> bool {
        self.shards.is_none() && self.copies.is_none()
    }

    /// Drops from the pods that could answer for a shard those that the client would not have.
    pub(crate) fn narrow(&self, pods: &mut Pods, local: &PodName, primary: Option<&PodName>) {
        let is_among = |copies: &Copies, pod: &PodName| match copies {
            Copies::Local => pod == local,
            Copies::Primary => Some(pod) == primary,
            Copies::Replica => Some(pod) != primary,
            Copies::On(names) => names.iter().any(|name| json::matches_pattern(name, pod.as_str())),
        };
        match &self.copies {
            None => {}
            Some(Wish::First(copies)) if !pods.iter().any(|pod| is_among(copies, pod)) => {}
            Some(Wish::Only(copies) | Wish::First(copies)) => {
                pods.retain(|pod| is_among(copies, pod))
            }
            Some(Wish::Sticky(text)) => {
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

impl Wish {
    fn parse(text: &str) -> Result<Option<Self>> {
        let on = |names: &str| Copies::On(names.split(',').map(Into::into).collect());
        Ok(Some(match text.split_once(':').unwrap_or((text, "")) {
            _ if text.is_empty() => return Ok(None),
            _ if !text.starts_with('_') => Self::Sticky(text.into()),
            ("_local", "") => Self::First(Copies::Local),
            ("_only_local", "") => Self::Only(Copies::Local),
            ("_primary", "") => Self::Only(Copies::Primary),
            ("_primary_first", "") => Self::First(Copies::Primary),
            ("_replica", "") => Self::Only(Copies::Replica),
            ("_replica_first", "") => Self::First(Copies::Replica),
            ("_prefer_nodes", names) => Self::First(on(names)),
            ("_only_nodes", names) => Self::Only(on(names)),
            _ => return Err(unknown(text)),
        }))
    }
}

fn unknown(text: &str) -> Error {
    Error::illegal_argument(format!("no Preference for [{text}]"))
}
