//! `SearchIndexTemplate`: what new indices with certain names start with.

use kube::CustomResource;
use sakuin_cluster::{Template, TemplateKey, TemplateKind};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Conditions;

/// Which indices the template is for, and what it gives them.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "sakuin.dev",
    version = "v1alpha1",
    kind = "SearchIndexTemplate",
    namespaced,
    category = "sakuin",
    status = "SearchIndexTemplateStatus",
    derive = "PartialEq",
    doc = "What the indices that clients create start with, and how they roll over and age.",
    printcolumn(name = "Type", type_ = "string", json_path = ".spec.type"),
    printcolumn(name = "Patterns", type_ = "string", json_path = ".spec.patterns"),
    printcolumn(name = "Priority", type_ = "integer", json_path = ".spec.priority"),
    printcolumn(
        name = "Spec",
        type_ = "string",
        json_path = ".status.conditions[?(@.type==\"Accepted\")].reason"
    ),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(rename_all = "camelCase", default)]
pub struct SearchIndexTemplateSpec {
    /// The SearchCluster that has the template. By default, every one in the namespace has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster: Option<String>,
    /// The name that clients use, where it is not the object's name.
    #[schemars(length(min = 1, max = 255))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub template_name: Option<String>,
    /// `Index`: of those that match a name, only the best applies. `Component`: a part that others
    /// are composed of. `Legacy`: where no `Index` template matches, all that do are merged.
    /// `Policy`: phases, for the indices whose `index.lifecycle.name` names it.
    #[serde(rename = "type")]
    pub kind: TemplateKind,
    #[serde(flatten)]
    pub template: Template,
}

/// Whether a manifest's template can be used. REST checks its own when they are put.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SearchIndexTemplateStatus {
    /// `Accepted`: it could make an index, and its rollover and retention can be read.
    pub conditions: Conditions,
}

impl SearchIndexTemplate {
    /// The name that clients use.
    pub fn template_name(&self) -> &str {
        self.spec.template_name.as_deref().or(self.metadata.name.as_deref()).unwrap_or_default()
    }

    /// What clients know it by.
    pub fn key(&self) -> TemplateKey {
        TemplateKey { kind: self.spec.kind, name: self.template_name().into() }
    }
}
