//! `SearchIndexTemplate`: what new indices with certain names start with.

use kube::CustomResource;
use sakuin_cluster::{Template, TemplateKey, TemplateKind};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Which indices the template is for, and what it gives them.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "sakuin.dev",
    version = "v1alpha1",
    kind = "SearchIndexTemplate",
    namespaced,
    category = "sakuin",
    derive = "PartialEq",
    doc = "Settings, mappings and aliases for the indices that clients create.",
    printcolumn(name = "Type", type_ = "string", json_path = ".spec.type"),
    printcolumn(name = "Patterns", type_ = "string", json_path = ".spec.patterns"),
    printcolumn(name = "Priority", type_ = "integer", json_path = ".spec.priority"),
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
    #[serde(rename = "type")]
    pub kind: TemplateKind,
    #[serde(flatten)]
    pub template: Template,
}

impl SearchIndexTemplate {
    /// What clients know it by.
    pub fn key(&self) -> TemplateKey {
        let name = self.spec.template_name.as_ref().or(self.metadata.name.as_ref());
        TemplateKey { kind: self.spec.kind, name: name.cloned().unwrap_or_default() }
    }
}
