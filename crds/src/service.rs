//! `SearchCluster.spec.service` and `spec.serviceAccount`: options for the cluster's Service and
//! ServiceAccount.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ServiceOptions {
    /// The Service's type. By default, `ClusterIP`.
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub kind: Option<ServiceType>,
    /// The Service's annotations, such as those that configure a load balancer.
    pub annotations: Annotations,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ServiceType {
    #[serde(rename = "ClusterIP")]
    ClusterIp,
    NodePort,
    LoadBalancer,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ServiceAccountOptions {
    /// The ServiceAccount's annotations, such as those for a workload identity. A change restarts
    /// the pods.
    pub annotations: Annotations,
}

// Keys are validated here, or the operator would later fail to apply the annotated object.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("maxProperties" = 64, "x-kubernetes-validations" = [{
    "rule": "self.all(key, key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))",
    "message": "a key must be a name of at most 63 characters, with an optional DNS prefix and a slash",
}]))]
pub struct Annotations(BTreeMap<String, Option<String>>);

impl Annotations {
    /// The annotations whose values are not null.
    pub fn present(&self) -> BTreeMap<&str, &str> {
        self.0.iter().filter_map(|(key, value)| Some((key.as_str(), value.as_deref()?))).collect()
    }
}
