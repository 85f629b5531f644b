//! Adds backup storage to the pod template: the shared volume, and the S3 endpoint and credentials.

use sakuin_crds::Backups;
use serde_json::{Value, json};

const VOLUME: &str = "backups";
const PATH: &str = "/backups";
const SECRET_KEYS: [&str; 3] = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"];

/// A patch of the pod template. The kubelet reads the Secret, so sakuin needs no permission to.
pub(super) fn patch(backups: &Backups) -> Value {
    let mut env = Vec::new();
    let mut set = |name: &str, value: &str| env.push(json!({"name": name, "value": value}));
    let s3 = backups.s3.clone().unwrap_or_default();
    backups.claim_name.iter().for_each(|_| set("SAKUIN_REPOSITORY_PATHS", PATH));
    s3.endpoint.iter().for_each(|endpoint| set("AWS_ENDPOINT_URL", endpoint));
    s3.region.iter().for_each(|region| set("AWS_REGION", region));
    if s3.ambient_credentials {
        set("SAKUIN_S3_AMBIENT_CREDENTIALS", "true");
    }
    if let Some(secret) = &s3.secret_name {
        // Optional, so that a missing Secret fails snapshots and not the pods.
        let source = |key| json!({"secretKeyRef": {"name": secret, "key": key, "optional": true}});
        env.extend(SECRET_KEYS.map(|key| json!({"name": key, "valueFrom": source(key)})));
    }
    let mut spec = json!({"containers": [{"name": "sakuin", "env": env}]});
    if let Some(claim) = &backups.claim_name {
        spec["volumes"] = json!([{"name": VOLUME, "persistentVolumeClaim": {"claimName": claim}}]);
        spec["containers"][0]["volumeMounts"] = json!([{"name": VOLUME, "mountPath": PATH}]);
    }
    json!({"spec": spec})
}
