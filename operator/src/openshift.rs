//! OpenShift support: runs the pods with the user and group IDs that OpenShift assigns to their
//! namespace, since it refuses any others.

use k8s_openapi::api::core::v1::Namespace;
use kube::{Api, Client, ResourceExt};
use sakuin_crds::SearchCluster;
use serde_json::json;

const USERS: &str = "openshift.io/sa.scc.uid-range";
const GROUPS: &str = "openshift.io/sa.scc.supplemental-groups";

/// Adds the namespace's IDs, if it has any, to `spec.podTemplate`. Values that are already there
/// win.
pub async fn use_namespace_ids(client: &Client, cluster: &mut SearchCluster) -> kube::Result<()> {
    let namespaces = Api::<Namespace>::all(client.clone());
    let namespace = namespaces.get_metadata(&cluster.namespace().unwrap_or_default()).await?;
    let first = |key| first_id(namespace.annotations().get(key)?);
    let Some(user) = first(USERS) else { return Ok(()) };
    let group = first(GROUPS).unwrap_or(user);
    let mut ids = json!({"runAsUser": user, "runAsGroup": group, "fsGroup": group});
    let template = &mut cluster.spec.pod_template;
    let mut spec = template.get("spec").filter(|it| it.is_object()).cloned().unwrap_or_default();
    // The nulls stay, since they remove the operator's own values.
    for (key, value) in spec["securityContext"].as_object().into_iter().flatten() {
        ids[key] = value.clone();
    }
    spec["securityContext"] = ids;
    template.insert("spec".into(), spec);
    Ok(())
}

/// Ranges are written as `FIRST/COUNT` or `FIRST-LAST`, with commas between several.
fn first_id(ranges: &str) -> Option<u32> {
    ranges.split(['/', '-', ',']).next()?.trim().parse().ok()
}
