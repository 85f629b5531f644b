//! `SearchAlias`: another name for one or more indices.

use kube::CustomResource;
use sakuin_cluster::AliasMember;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What the alias points to.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "sakuin.dev",
    version = "v1alpha1",
    kind = "SearchAlias",
    plural = "searchaliases",
    namespaced,
    category = "sakuin",
    derive = "PartialEq",
    doc = "Another name for one or more indices. A change to its members is atomic.",
    printcolumn(name = "Alias", type_ = "string", json_path = ".spec.aliasName"),
    printcolumn(name = "Indices", type_ = "string", json_path = ".spec.members[*].index"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(rename_all = "camelCase", default)]
pub struct SearchAliasSpec {
    /// The SearchCluster that has the alias. By default, every one in the namespace has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster: Option<String>,
    /// The name that clients use, where it is not the object's name.
    #[schemars(length(min = 1, max = 255))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub alias_name: Option<String>,
    /// The indices that it points to. One that does not exist is passed over.
    pub members: Vec<AliasMember>,
}

impl SearchAlias {
    /// The name that clients use.
    pub fn alias_name(&self) -> &str {
        self.spec.alias_name.as_deref().or(self.metadata.name.as_deref()).unwrap_or_default()
    }
}
