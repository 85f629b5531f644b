//! Which spec of a `SearchCluster` is in force, and what keeps the operator from carrying it out.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::SearchCluster;

/// What the operator made of the spec. The `Accepted` condition sums it up.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Acceptance {
    /// The generation of the spec that was last accepted.
    pub generation: i64,
    /// That spec, as JSON text.
    pub spec: String,
    /// Why a later spec was refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refusal: Option<Refusal>,
    /// What is failing now, by the reason that the condition gives.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub failures: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Refusal {
    /// The generation of the spec.
    pub generation: i64,
    /// What is wrong with it.
    pub message: String,
}

impl SearchCluster {
    pub fn acceptance(&self) -> Option<&Acceptance> {
        self.status.as_ref()?.acceptance.as_ref()
    }

    /// Why the spec as it now is was refused.
    pub fn refusal(&self) -> Option<&str> {
        let refusal = self.acceptance()?.refusal.as_ref()?;
        (Some(refusal.generation) == self.metadata.generation).then_some(&refusal.message)
    }

    /// Puts the accepted spec in place of an edit that is refused or has yet to be checked. In the
    /// second case the generation goes back too, so that no condition claims to have seen the edit.
    pub fn revert_to_accepted(&mut self) {
        let earlier = self.acceptance().filter(|it| Some(it.generation) < self.metadata.generation);
        let earlier =
            earlier.and_then(|it| Some((it.generation, serde_json::from_str(&it.spec).ok()?)));
        let Some((generation, spec)) = earlier else { return };
        if self.refusal().is_none() {
            self.metadata.generation = Some(generation);
        }
        self.spec = spec;
    }
}
