//! Builds the pod template of a cluster's StatefulSet, and merges `spec.podTemplate` over it.

use kube::ResourceExt;
use sakuin_crds::{Pod, SearchCluster, keys};
use serde_json::{Value, json};

use super::security::SecurityOptions;
use super::{HTTP_PORT, VOLUME, labels, rbac, resources, selector};
use crate::nodes::ZONE_LABEL;

const PEER_PORT: u16 = 9300;
const USER: u32 = 65532;
/// Annotation of a pod: a digest of its account's annotations. A cloud gives a pod its identity
/// only when the pod is created, so a change has to restart it.
const ACCOUNT_DIGEST: &str = "sakuin.dev/service-account-digest";

pub(super) fn template(cluster: &SearchCluster, default_image: &str) -> Value {
    let peers = json!({"matchLabels": selector(cluster)});
    let secrets = cluster.spec.image_pull_secrets.iter().map(|name| json!({"name": name}));
    let mut template = json!({
        "metadata": {"labels": labels(cluster)},
        "spec": {
            "serviceAccountName": rbac::account_name(cluster),
            "imagePullSecrets": secrets.collect::<Vec<_>>(),
            "enableServiceLinks": false,
            "terminationGracePeriodSeconds": 60,
            "securityContext": {
                "runAsNonRoot": true,
                "runAsUser": USER,
                "runAsGroup": USER,
                "fsGroup": USER,
                "fsGroupChangePolicy": "OnRootMismatch",
                "seccompProfile": {"type": "RuntimeDefault"},
            },
            "affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [
                {"topologyKey": "kubernetes.io/hostname", "labelSelector": peers},
            ]}},
            // Only a preference, so that nodes without zones will do.
            "topologySpreadConstraints": [{
                "topologyKey": ZONE_LABEL,
                "maxSkew": 1,
                "whenUnsatisfiable": "ScheduleAnyway",
                "labelSelector": peers,
            }],
            "containers": [container(cluster, default_image)],
        },
    });
    SecurityOptions::of(cluster).apply_to(&mut template["spec"]);
    if let Some(backups) = &cluster.spec.backups {
        merge(&mut template, &super::backups::patch(backups));
    }
    let account = rbac::account_annotations(cluster);
    if !account.present().is_empty() {
        let digest = crc32fast::hash(json!(account.present()).to_string().as_bytes());
        template["metadata"]["annotations"][ACCOUNT_DIGEST] = format!("{digest:08x}").into();
    }
    merge(&mut template, &cluster.spec.pod_template.clone().into());
    if let Some(resources) = template.pointer_mut("/spec/containers/0/resources") {
        resources::complete(resources);
    }
    // A pod with another value here would join another cluster, or none.
    merge(&mut template, &json!({"metadata": {"labels": {keys::CLUSTER: cluster.name_any()}}}));
    // The revision is added to these, so they must be a map whatever the spec says.
    merge(&mut template, &json!({"metadata": {"annotations": {}}}));
    template
}

fn container(cluster: &SearchCluster, default_image: &str) -> Value {
    let spec = &cluster.spec;
    let scheme = if spec.security.tls { "HTTPS" } else { "HTTP" };
    let probe = |path: &str, period: u32, failures: u32| {
        json!({
            "httpGet": {"path": path, "port": Pod::HTTP_PORT, "scheme": scheme},
            "periodSeconds": period,
            "timeoutSeconds": 5,
            "failureThreshold": failures,
        })
    };
    let mut container = json!({
        "name": Pod::CONTAINER,
        "image": spec.image.as_deref().unwrap_or(default_image),
        "imagePullPolicy": spec.image_pull_policy,
        "command": ["/usr/local/bin/sakuin", "serve", "--cluster", cluster.name_any()],
        "env": [{"name": "POD_NAME", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}],
        "ports": [
            {"name": Pod::HTTP_PORT, "containerPort": HTTP_PORT},
            {"name": Pod::PEER_PORT, "containerPort": PEER_PORT},
        ],
        "volumeMounts": [{"name": VOLUME, "mountPath": "/data"}],
        "resources": {},
        "startupProbe": probe("/_health/live", 1, 600),
        "readinessProbe": probe("/_health/ready", 2, 3),
        "livenessProbe": probe("/_health/live", 10, 6),
        "securityContext": {
            "allowPrivilegeEscalation": false,
            "readOnlyRootFilesystem": true,
            "capabilities": {"drop": ["ALL"]},
        },
    });
    merge(&mut container["resources"], &spec.resources.clone().into());
    container
}

/// Objects merge by key, and lists of named items by name. A null removes, and the rest replace.
pub(super) fn merge(base: &mut Value, patch: &Value) {
    match (base, patch) {
        // Server-side apply stores an object that has been emptied as null, which must add nothing.
        (Value::Object(_), Value::Null) => {}
        (Value::Object(base), Value::Object(patch)) => {
            for (key, value) in patch {
                merge(base.entry(key).or_insert(Value::Null), value);
            }
            base.retain(|_, value| !value.is_null());
        }
        (Value::Array(base), Value::Array(patch))
            if base.iter().chain(patch).all(|item| item["name"].is_string()) =>
        {
            for item in patch {
                match base.iter_mut().find(|old| old["name"] == item["name"]) {
                    Some(old) => merge(old, item),
                    None => base.push(item.clone()),
                }
            }
        }
        // Merging into an empty object drops the patch's nulls, which a copy would keep.
        (base, Value::Object(_)) => {
            *base = json!({});
            merge(base, patch);
        }
        (base, patch) => *base = patch.clone(),
    }
}
