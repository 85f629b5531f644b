//! The cluster's volume claims: which have been used or are lost, growing them, and deleting those
//! that have been released.

use std::collections::BTreeSet;

use k8s_openapi::api::{
    apps::v1::StatefulSet,
    core::v1::{
        NodeSelectorTerm, PersistentVolume, PersistentVolumeClaim, PersistentVolumeClaimSpec, Pod,
    },
};
use kube::{
    Api, ResourceExt,
    api::{DeleteParams, ListParams, Patch, PatchParams, Preconditions},
};
use sakuin_cluster::PodName;
use sakuin_crds::{SearchCluster, keys, quantity::bytes};
use serde_json::json;

use super::{Error, Workload, annotate};
use crate::{nodes::HOST_LABEL, objects};

/// Annotation of a claim that a pod has been scheduled with. One that has not holds no data.
const USED: &str = "sakuin.dev/used";

#[derive(Default)]
pub(super) struct Claims {
    /// The pods that are scheduled, and those that ever were and still have their claim.
    pub used: BTreeSet<PodName>,
    pub lost: BTreeSet<PodName>,
    pub refusal: Option<String>,
}

impl Workload<'_> {
    pub(super) async fn tend_claims(
        &self,
        cluster: &SearchCluster,
        ours: &ListParams,
        pods: &[Pod],
        scheduled: BTreeSet<PodName>,
    ) -> Result<Claims, Error> {
        let (api, mut claims) = (self.api::<PersistentVolumeClaim>(), Claims::default());
        let own =
            cluster.status.as_ref().filter(|it| Some(it.cluster_uid.clone()) == cluster.uid());
        let is_released = |pod: &str| own.is_some_and(|it| it.released.contains(pod));
        for claim in api.list(ours).await? {
            let name = claim.name_any();
            let Some(owner) = objects::pod_of_claim(&name) else { continue };
            let (is_scheduled, is_used) =
                (scheduled.contains(owner), claim.annotations().contains_key(USED));
            if claim.metadata.deletion_timestamp.is_some() {
                continue;
            }
            if is_scheduled && !is_used {
                let patch = annotate(json!({USED: "true"}));
                api.patch_metadata(&name, &PatchParams::default(), &patch).await?;
            }
            let is_lost = !is_scheduled && is_used && self.is_lost(&claim).await?;
            let pod = pods.iter().find(|pod| pod.name_any() == owner);
            let was_lost =
                cluster.status.as_ref().is_some_and(|it| it.lost_volumes.contains(owner));
            if is_released(owner) && if was_lost { is_lost } else { pod.is_none() } {
                tracing::info!(claim = name, "deleting a claim that has been released");
                api.delete(&name, &only(&claim)).await?;
                if let Some(pod) = pod {
                    self.api::<Pod>().delete(owner, &only(pod)).await?;
                }
                continue;
            }
            claims.used.extend(is_used.then(|| owner.into()));
            claims.lost.extend(is_lost.then(|| owner.into()));
            claims.refusal =
                claims.refusal.or(self.expand(&claim, &cluster.spec.storage.size).await?);
        }
        claims.used.extend(scheduled);
        Ok(claims)
    }

    /// Whether its volume is tied to nodes that no longer exist.
    async fn is_lost(&self, claim: &PersistentVolumeClaim) -> Result<bool, Error> {
        let Some(name) = claim.spec.as_ref().and_then(|spec| spec.volume_name.as_ref()) else {
            return Ok(false);
        };
        let volume =
            Api::<PersistentVolume>::all(self.context.client.clone()).get_opt(name).await?;
        let required = volume.and_then(|volume| volume.spec?.node_affinity?.required);
        let terms = required.map(|it| it.node_selector_terms).unwrap_or_default();
        let nodes = self.context.nodes.borrow();
        let Some(nodes) = nodes.as_ref() else { return Ok(false) };
        let exists = |host: &String| {
            nodes.iter().any(|(name, it)| name == host || it.hostname.as_ref() == Some(host))
        };
        let is_unmeetable = |term: &NodeSelectorTerm| {
            term.match_expressions.iter().chain(&term.match_fields).flatten().any(|rule| {
                [HOST_LABEL, "metadata.name"].contains(&rule.key.as_str())
                    && rule.operator == "In"
                    && !rule.values.iter().flatten().any(exists)
            })
        };
        Ok(!terms.is_empty() && terms.iter().all(is_unmeetable))
    }

    /// Gives Kubernetes' reason if the claim cannot grow.
    async fn expand(
        &self,
        claim: &PersistentVolumeClaim,
        size: &str,
    ) -> Result<Option<String>, Error> {
        let is_bound = claim.status.as_ref().is_some_and(|it| it.phase.as_deref() == Some("Bound"));
        if !is_bound || requested(claim.spec.as_ref()) >= bytes(size) {
            return Ok(None);
        }
        let (name, patch) =
            (claim.name_any(), json!({"spec": {"resources": {"requests": {"storage": size}}}}));
        let api = self.api::<PersistentVolumeClaim>();
        match api.patch(&name, &PatchParams::default(), &Patch::Merge(patch)).await {
            Ok(_) => Ok(None),
            Err(kube::Error::Api(status)) if matches!(status.code, 403 | 422) => {
                Ok(Some(format!("Only new volumes get {size}: {}", status.message)))
            }
            Err(error) => Err(error.into()),
        }
    }

    /// A StatefulSet's claim template cannot change, so it is deleted without its pods and made
    /// again. Says whether it can be applied now.
    pub(super) async fn make_way_for_size(&self, cluster: &SearchCluster) -> Result<bool, Error> {
        let (api, name) = (self.api::<StatefulSet>(), cluster.name_any());
        let set =
            api.get_opt(&name).await?.filter(|it| it.labels().get(keys::CLUSTER) == Some(&name));
        let Some(set) = set else { return Ok(true) };
        if set.metadata.deletion_timestamp.is_some() {
            return Ok(false);
        }
        let template = set
            .spec
            .as_ref()
            .and_then(|it| it.volume_claim_templates.as_ref()?.first()?.spec.as_ref());
        if requested(template) == bytes(&cluster.spec.storage.size) {
            return Ok(true);
        }
        let params =
            DeleteParams { preconditions: only(&set).preconditions, ..DeleteParams::orphan() };
        Ok(api.delete(&name, &params).await.map(|_| false)?)
    }
}

/// Spares a successor of the same name.
pub(super) fn only(object: &impl ResourceExt) -> DeleteParams {
    DeleteParams::default()
        .preconditions(Preconditions { uid: object.uid(), resource_version: None })
}

fn requested(claim: Option<&PersistentVolumeClaimSpec>) -> Option<u64> {
    bytes(&claim?.resources.as_ref()?.requests.as_ref()?.get("storage")?.0)
}
