//! Removes the label `app.kubernetes.io/instance` from the Secrets that release 0.1 created.
//!
//! Argo CD treats an object with that label and no owner as its own, and prunes it.

use k8s_openapi::api::core::v1::Secret;
use kube::api::{Patch, PatchParams};
use kube::{Api, ResourceExt};
use sakuin_crds::{SearchCluster, keys};
use serde_json::json;

use crate::objects::security::{ADMIN, AUTHORITY, AUTHORITY_KEY, CERTIFICATE, secret_name};

const INSTANCE: &str = "app.kubernetes.io/instance";

/// A Secret that the user made lacks the cluster's label, and is left as it is.
pub(super) async fn remove_instance(
    api: &Api<Secret>,
    cluster: &SearchCluster,
) -> kube::Result<()> {
    for suffix in [ADMIN, AUTHORITY, AUTHORITY_KEY, CERTIFICATE] {
        let name = secret_name(cluster, suffix);
        let Some(secret) = api.get_metadata_opt(&name).await? else { continue };
        let names_cluster = |key| secret.labels().get(key) == cluster.metadata.name.as_ref();
        if names_cluster(keys::CLUSTER) && names_cluster(INSTANCE) {
            let patch = Patch::Merge(json!({"metadata": {"labels": {INSTANCE: null}}}));
            api.patch_metadata(&name, &PatchParams::default(), &patch).await?;
        }
    }
    Ok(())
}
