//! Builds the Kubernetes objects of a `SearchCluster`: its StatefulSet, Service,
//! PodDisruptionBudget and RBAC. It does no I/O.

mod backups;
mod pod;
mod rbac;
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

type BuiltObject = (ApiResource, Value);

/// In the order in which to apply them.
pub fn build(cluster: &SearchCluster, default_image: &str) -> Vec<BuiltObject> {
    let mut objects = Vec::from(rbac::build(cluster));
    objects.extend([service(cluster), budget(cluster), stateful_set(cluster, default_image)]);
    objects
}

/// A digest of the pod template. A pod with a different revision is restarted.
pub fn revision(cluster: &SearchCluster, default_image: &str) -> String {
    format!("{:08x}", crc32fast::hash(pod::template(cluster, default_image).to_string().as_bytes()))
}

pub fn pod_of_claim(claim: &str) -> Option<&str> {
    claim.strip_prefix(VOLUME)?.strip_prefix('-')
}

fn selector(cluster: &SearchCluster) -> Value {
    json!({keys::CLUSTER: cluster.name_any()})
}

/// Omits `app.kubernetes.io/instance`. With that label, Argo CD would treat an object with no owner
/// as one that was removed from Git, and prune it.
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
) -> BuiltObject {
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

fn service(cluster: &SearchCluster) -> BuiltObject {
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

fn annotated((kind, mut object): BuiltObject, annotations: &Annotations) -> BuiltObject {
    object["metadata"]["annotations"] = json!(annotations.present());
    (kind, object)
}

/// The PodDisruptionBudget. It counts volumes, not replicas, so that a pod which has never run does
/// not use it up.
fn budget(cluster: &SearchCluster) -> BuiltObject {
    let status = cluster.status.clone().unwrap_or_default();
    let covered: Vec<_> =
        status.kept_volumes().filter(|pod| !status.evictable.contains(*pod)).collect();
    // Select exactly the pods that are counted, or another pod that became ready would allow one
    // more eviction.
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

fn stateful_set(cluster: &SearchCluster, default_image: &str) -> BuiltObject {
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
