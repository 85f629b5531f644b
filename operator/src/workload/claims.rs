//! Manages a cluster's PersistentVolumeClaims: marks those that are in use, expands them, and
//! deletes those that are unused or released.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::{
    apps::v1::StatefulSet,
    core::v1::{PersistentVolume, PersistentVolumeClaim, PersistentVolumeClaimSpec, Pod},
};
use k8s_openapi::jiff::Timestamp;
use kube::{
    Api, ResourceExt,
    api::{DeleteParams, ListParams, Patch, PatchParams, Preconditions},
};
use sakuin_cluster::PodName;
use sakuin_crds::{SearchCluster, ShardMap, keys, quantity::bytes};
use serde_json::json;

use super::{
    Error, Workload,
    affinity::Affinity,
    annotate,
    membership::{Claim, Decision, View, in_sync_pods},
};
use crate::{is_stale, objects};

/// Annotation of a claim whose pod has joined the pool.
const USED: &str = "sakuin.dev/used";
/// Kubernetes' annotations of a claim whose volume it chose, and of one that waited for a node.
const BOUND_BY_CONTROLLER: &str = "pv.kubernetes.io/bound-by-controller";
const SELECTED_NODE: &str = "volume.kubernetes.io/selected-node";

impl Workload<'_> {
    /// Decides which pods are members, and marks and deletes claims accordingly. Also returns
    /// Kubernetes' reason if a claim cannot be expanded.
    pub(super) async fn reconcile_claims(
        &self,
        cluster: &SearchCluster,
        ours: &ListParams,
        pods: &[Pod],
    ) -> Result<(Decision, Option<String>), Error> {
        let api = self.api::<PersistentVolumeClaim>();
        let by_pod = |claim: PersistentVolumeClaim| {
            Some((PodName::from(objects::pod_of_claim(&claim.name_any())?), claim))
        };
        let mut claims: BTreeMap<_, _> =
            api.list(ours).await?.into_iter().filter_map(by_pod).collect();
        let decision = self.decide(cluster, pods, &claims).await?;

        let mut refusal = None;
        for (pod, claim) in &claims {
            if decision.volumes.contains(pod) && !claim.annotations().contains_key(USED) {
                let patch = annotate(json!({USED: "true"}));
                api.patch_metadata(&claim.name_any(), &PatchParams::default(), &patch).await?;
            }
        }
        for claim in decision.delete_claims.iter().filter_map(|pod| claims.remove(pod)) {
            tracing::info!(claim = claim.name_any(), "deleting a claim that is unused or released");
            // Another operator may have marked it since.
            let (uid, resource_version) = (claim.uid(), claim.resource_version());
            let params =
                DeleteParams::default().preconditions(Preconditions { uid, resource_version });
            if is_stale(api.delete(&claim.name_any(), &params).await)? {
                return Err(Error::Changed);
            }
        }
        for pod in pods.iter().filter(|pod| decision.delete_pods.contains(pod.name_any().as_str()))
        {
            tracing::info!(pod = pod.name_any(), "replacing a pod that holds no data");
            is_stale(self.api::<Pod>().delete(&pod.name_any(), &same_uid(pod)).await)?;
        }
        for claim in claims.values().filter(|it| it.metadata.deletion_timestamp.is_none()) {
            refusal = refusal.or(self.expand(claim, &cluster.spec.storage.size).await?);
        }
        Ok((decision, refusal))
    }

    async fn decide(
        &self,
        cluster: &SearchCluster,
        pods: &[Pod],
        listed: &BTreeMap<PodName, PersistentVolumeClaim>,
    ) -> Result<Decision, Error> {
        let pods =
            serde_json::to_value(pods).and_then(serde_json::from_value::<Vec<sakuin_crds::Pod>>)?;
        let pods: BTreeMap<_, _> = pods.into_iter().map(|pod| (pod.name(), pod)).collect();
        let mut claims = BTreeMap::new();
        for (name, claim) in listed {
            let mut described = describe(claim);
            if pods.get(name).is_none_or(|pod| pod.host().is_none()) {
                described.affinity = self.affinity(claim).await?;
            }
            claims.insert(name.clone(), described);
        }
        let status = &cluster.status.clone().unwrap_or_default();
        let decide = |in_sync_pods: &BTreeSet<PodName>| {
            let (nodes, now) = (&*self.context.nodes.borrow(), Timestamp::now());
            View { cluster, status, pods: &pods, claims: &claims, nodes, in_sync_pods, now }
                .decide()
        };
        let decision = decide(&BTreeSet::new());
        if !decision.discards_a_volume(&claims) {
            return Ok(decision);
        }
        let maps = self.api::<ShardMap>().list(&ListParams::default()).await?;
        Ok(decide(&in_sync_pods(&maps.items)))
    }

    async fn affinity(&self, claim: &PersistentVolumeClaim) -> Result<Affinity, Error> {
        let Some(name) = claim.spec.as_ref().and_then(|spec| spec.volume_name.as_ref()) else {
            return Ok(Affinity::default());
        };
        let volume =
            Api::<PersistentVolume>::all(self.context.client.clone()).get_opt(name).await?;
        let required = volume.and_then(|volume| volume.spec?.node_affinity?.required);
        Ok(Affinity(required.map(|it| it.node_selector_terms).unwrap_or_default()))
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

    /// A StatefulSet's claim template is immutable, so for a new size the StatefulSet is deleted,
    /// keeping its pods, and created again. Returns whether it can be applied now.
    pub(super) async fn prepare_stateful_set_for_resize(
        &self,
        cluster: &SearchCluster,
    ) -> Result<bool, Error> {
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
            DeleteParams { preconditions: same_uid(&set).preconditions, ..DeleteParams::orphan() };
        Ok(api.delete(&name, &params).await.map(|_| false)?)
    }
}

fn describe(claim: &PersistentVolumeClaim) -> Claim {
    let (spec, has) =
        (claim.spec.clone().unwrap_or_default(), |key| claim.annotations().contains_key(key));
    let is_imported = spec.data_source.is_some()
        || spec.data_source_ref.is_some()
        || (spec.volume_name.is_some() && !has(BOUND_BY_CONTROLLER));
    Claim {
        is_used: has(USED) || is_imported,
        is_bound: spec.volume_name.is_some(),
        is_terminating: claim.metadata.deletion_timestamp.is_some(),
        follows_pod: has(SELECTED_NODE),
        affinity: Affinity::default(),
    }
}

/// Deletes only this object, and not a replacement with the same name.
pub(super) fn same_uid(object: &impl ResourceExt) -> DeleteParams {
    DeleteParams::default()
        .preconditions(Preconditions { uid: object.uid(), resource_version: None })
}

fn requested(claim: Option<&PersistentVolumeClaimSpec>) -> Option<u64> {
    bytes(&claim?.resources.as_ref()?.requests.as_ref()?.get("storage")?.0)
}
