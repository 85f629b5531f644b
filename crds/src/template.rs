//! The `SearchIndexTemplate` resource: an index, component or legacy template, or a lifecycle
//! policy.

use kube::CustomResource;
use sakuin_cluster::{Template, TemplateKey, TemplateKind};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::accepted_spec::impl_has_accepted_spec;
use crate::{Conditions, LastAccepted};

/// Which indices the template applies to, and their settings, mappings, aliases and lifecycle.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "sakuin.dev",
    version = "v1alpha1",
    kind = "SearchIndexTemplate",
    namespaced,
    category = "sakuin",
    status = "SearchIndexTemplateStatus",
    derive = "PartialEq",
    doc = "The settings, mappings, aliases, rollover and retention of new indices whose names match.",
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
    /// The SearchCluster that the template belongs to. By default, all those in the namespace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster: Option<String>,
    /// The template name that clients use. By default, the object's name.
    #[schemars(length(min = 1, max = 255))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub template_name: Option<String>,
    /// `Index`: a composable index template; of those that match a name, only the one with the
    /// highest priority applies. `Component`: a component template, for use in `composedOf`.
    /// `Legacy`: a legacy template; if no `Index` template matches, all matching ones are merged.
    /// `Policy`: a lifecycle (ILM) policy, for the indices whose `index.lifecycle.name` names it.
    #[serde(rename = "type")]
    pub kind: TemplateKind,
    #[serde(flatten)]
    pub template: Template,
}

/// Whether a template declared in a manifest is valid. One that is created through REST is
/// validated during that request instead.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct SearchIndexTemplateStatus {
    #[serde(flatten)]
    pub last_accepted: LastAccepted<SearchIndexTemplateSpec>,
    /// `Accepted`: the template would give a valid index, and its rollover and retention are valid.
    pub conditions: Conditions,
}

impl SearchIndexTemplate {
    /// The name that clients use.
    pub fn template_name(&self) -> &str {
        self.spec.template_name.as_deref().or(self.metadata.name.as_deref()).unwrap_or_default()
    }

    /// The type and name by which clients refer to it.
    pub fn key(&self) -> TemplateKey {
        TemplateKey { kind: self.spec.kind, name: self.template_name().into() }
    }
}

impl_has_accepted_spec!(SearchIndexTemplate, SearchIndexTemplateSpec);
