//! Builds the Kubernetes objects of a `SearchCluster`. Pure.

mod access;
mod backups;
mod pod;
mod resources;
pub mod security;
#[cfg(test)]
mod tests;

use k8s_openapi::api::{apps::v1::StatefulSet, core::v1::Service, policy::v1::PodDisruptionBudget};
use kube::{Resource, ResourceExt, api::ApiResource};
use sakuin_crds::{API_VERSION, Annotations, Pod, SearchCluster, keys};
use serde_json::{Value, json};

const HTTP_PORT: u16 = 9200;
const POD_NAME_LABEL: &str = "statefulset.kubernetes.io/pod-name";
const VOLUME: &str = "data";

type Built = (ApiResource, Value);

/// In the order in which to apply them.
pub fn build(cluster: &SearchCluster, default_image: &str) -> Vec<Built> {
    let mut objects = Vec::from(access::build(cluster));
    objects.extend([service(cluster), budget(cluster), stateful_set(cluster, default_image)]);
    objects
}

/// A pod that has another is restarted.
pub fn revision(cluster: &SearchCluster, default_image: &str) -> String {
    format!("{:08x}", crc32fast::hash(pod::template(cluster, default_image).to_string().as_bytes()))
}

pub fn pod_of_claim(claim: &str) -> Option<&str> {
    claim.strip_prefix(VOLUME)?.strip_prefix('-')
}

fn selector(cluster: &SearchCluster) -> Value {
    json!({keys::CLUSTER: cluster.name_any()})
}

/// Without `app.kubernetes.io/instance`, by which Argo CD would take an object for one that has
/// left Git, and prune it whenever it has no owner.
pub fn labels(cluster: &SearchCluster) -> Value {
    json!({
        keys::CLUSTER: cluster.name_any(),
        "app.kubernetes.io/name": "sakuin",
        "app.kubernetes.io/component": "shard-server",
        "app.kubernetes.io/managed-by": "sakuin-operator",
    })
}

/// An object that is deleted with the cluster.
fn owned<K: Resource<DynamicType = ()>>(
    cluster: &SearchCluster,
    name: &str,
    mut object: Value,
) -> Built {
    object["apiVersion"] = K::api_version(&()).into();
    object["kind"] = K::kind(&()).into();
    object["metadata"] = json!({
        "name": name,
        "labels": labels(cluster),
        "ownerReferences": [{
            "apiVersion": API_VERSION,
            "kind": "SearchCluster",
            "name": cluster.name_any(),
            "uid": cluster.uid(),
            "controller": true,
        }],
    });
    (ApiResource::erase::<K>(&()), object)
}

fn service(cluster: &SearchCluster) -> Built {
    let port = json!({"name": Pod::HTTP_PORT, "port": HTTP_PORT, "targetPort": Pod::HTTP_PORT});
    let mut spec = json!({"selector": selector(cluster), "ports": [port]});
    let options = cluster.spec.service.clone().unwrap_or_default();
    // Left out otherwise, so that a type which was set on the Service itself stays.
    if let Some(kind) = options.kind {
        spec["type"] = json!(kind);
    }
    let service = owned::<Service>(cluster, &cluster.name_any(), json!({"spec": spec}));
    annotated(service, &options.annotations)
}

fn annotated((kind, mut object): Built, annotations: &Annotations) -> Built {
    object["metadata"]["annotations"] = json!(annotations.present());
    (kind, object)
}

/// Counts volumes, not replicas, so that a pod which has never run uses none of it.
fn budget(cluster: &SearchCluster) -> Built {
    let status = cluster.status.clone().unwrap_or_default();
    let covered: Vec<_> =
        status.kept_volumes().filter(|pod| !status.evictable.contains(*pod)).collect();
    // Exactly the pods that it counts, or another that became ready would open it.
    let by_name = match covered[..] {
        [] => json!({"key": POD_NAME_LABEL, "operator": "DoesNotExist"}),
        _ => json!({"key": POD_NAME_LABEL, "operator": "In", "values": covered}),
    };
    let spec = json!({
        "selector": {"matchLabels": selector(cluster), "matchExpressions": [by_name]},
        "minAvailable": covered.len().saturating_sub(status.disruption_allowed.into()),
        // A pod that is not ready may still hold a last copy.
        "unhealthyPodEvictionPolicy": "IfHealthyBudget",
    });
    owned::<PodDisruptionBudget>(cluster, &cluster.name_any(), json!({"spec": spec}))
}

fn stateful_set(cluster: &SearchCluster, default_image: &str) -> Built {
    let status = cluster.status.clone().unwrap_or_default();
    let storage = &cluster.spec.storage;
    let mut claim = json!({
        "accessModes": ["ReadWriteOnce"],
        "resources": {"requests": {"storage": storage.size}},
    });
    if let Some(class) = &storage.class_name {
        claim["storageClassName"] = json!(class);
    }
    let mut template = pod::template(cluster, default_image);
    template["metadata"]["annotations"][keys::REVISION] = revision(cluster, default_image).into();
    let spec = json!({
        "replicas": status.requested_pods.max(status.pods_with_volumes()),
        "serviceName": cluster.name_any(),
        // The pods that have run start together. New ones are asked for one at a time.
        "podManagementPolicy": "Parallel",
        "updateStrategy": {"type": "OnDelete"},
        "selector": {"matchLabels": selector(cluster)},
        "template": template,
        "volumeClaimTemplates": [{"metadata": {"name": VOLUME}, "spec": claim}],
    });
    owned::<StatefulSet>(cluster, &cluster.name_any(), json!({"spec": spec}))
}
