//! `SearchCluster.status.acceptance`: the last spec that passed validation, which stays in effect
//! while a later edit is refused, and any current failure to apply it.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::SearchCluster;

/// The result of validating and applying the spec. The `Accepted` condition summarises it.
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
    /// The operator's current failures, keyed by the reason that the `Accepted` condition gives.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub failures: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Refusal {
    /// The generation of the refused spec.
    pub generation: i64,
    /// What is wrong with that spec.
    pub message: String,
}

impl SearchCluster {
    pub fn acceptance(&self) -> Option<&Acceptance> {
        self.status.as_ref()?.acceptance.as_ref()
    }

    /// Why the current spec was refused, if it was.
    pub fn refusal(&self) -> Option<&str> {
        let refusal = self.acceptance()?.refusal.as_ref()?;
        (Some(refusal.generation) == self.metadata.generation).then_some(&refusal.message)
    }

    /// Replaces an edit that is refused or not yet checked with the last accepted spec. In the
    /// second case the generation is reverted too, so that no condition claims to have observed the
    /// edit.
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
