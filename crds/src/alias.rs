//! The `SearchAlias` resource: an index alias, or a data stream.

use kube::CustomResource;
use sakuin_cluster::{AliasMember, AliasTarget, NextStep};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::accepted_spec::impl_has_accepted_spec;
use crate::{Conditions, LastAccepted, names::generated_name};

/// What the alias points to.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "sakuin.dev",
    version = "v1alpha1",
    kind = "SearchAlias",
    plural = "searchaliases",
    namespaced,
    category = "sakuin",
    status = "SearchAliasStatus",
    derive = "PartialEq",
    doc = "An alias for one or more indices, or a data stream. A change to it is atomic.",
    printcolumn(name = "Alias", type_ = "string", json_path = ".spec.aliasName"),
    printcolumn(name = "Indices", type_ = "string", json_path = ".spec.members[*].index"),
    printcolumn(name = "Write index", type_ = "string", json_path = ".status.writeIndex"),
    printcolumn(
        name = "Spec",
        type_ = "string",
        json_path = ".status.conditions[?(@.type==\"Accepted\")].reason"
    ),
    printcolumn(name = "Next", type_ = "string", json_path = ".status.upcoming[0].action"),
    printcolumn(name = "At", type_ = "string", json_path = ".status.upcoming[0].at"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(rename_all = "camelCase", default)]
pub struct SearchAliasSpec {
    /// The SearchCluster that the alias belongs to. By default, all those in the namespace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster: Option<String>,
    /// The alias name that clients use. By default, the object's name.
    #[schemars(length(min = 1, max = 255))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub alias_name: Option<String>,
    #[serde(flatten)]
    pub target: AliasTarget,
}

/// Whether the alias is valid and usable, and the state of a data stream. It can be rebuilt,
/// because each backing index records its own stream and generation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct SearchAliasStatus {
    /// The data stream's write index.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub write_index: Option<String>,
    /// The data stream's backing indices, the oldest first.
    pub indices: Vec<String>,
    /// The next few rollover and retention actions on those indices, the soonest first.
    pub upcoming: Vec<NextStep>,
    #[serde(flatten)]
    pub last_accepted: LastAccepted<SearchAliasSpec>,
    /// `Accepted`: the spec is valid and in effect. `Ready`: the alias points to an existing index,
    /// or the data stream takes writes and nothing blocks its rollover.
    pub conditions: Conditions,
}

impl SearchAlias {
    /// The object for an alias that a REST call or a rollover creates. The object's name is derived
    /// from the alias name, so that only one of two concurrent creations succeeds.
    pub fn undeclared(cluster: &str, alias: &str, target: AliasTarget) -> Self {
        let metadata = crate::undeclared(Self::undeclared_name(cluster, alias));
        let (cluster, alias_name) = (Some(cluster.into()), Some(alias.into()));
        Self { metadata, spec: SearchAliasSpec { cluster, alias_name, target }, status: None }
    }

    pub fn undeclared_name(cluster: &str, alias: &str) -> String {
        generated_name(cluster, &format!("alias [{alias}]"))
    }

    /// Whether the alias prevents a new index from taking its name. It does not if it was created
    /// through REST and all its members have since been deleted.
    pub fn holds_name(&self, exists: impl Fn(&AliasMember) -> bool) -> bool {
        let AliasTarget { members, data_stream, .. } = &self.spec.target;
        crate::is_declared(&self.metadata) || data_stream.is_some() || members.iter().any(exists)
    }

    /// The name that clients use.
    pub fn alias_name(&self) -> &str {
        self.spec.alias_name.as_deref().or(self.metadata.name.as_deref()).unwrap_or_default()
    }
}

impl_has_accepted_spec!(SearchAlias, SearchAliasSpec);
