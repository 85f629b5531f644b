//! Carries out restarts: evicts the next pod of a rolling restart, or deletes the pods that must
//! restart together.

use k8s_openapi::api::core::v1::Pod;
use kube::{
    ResourceExt,
    api::{DeleteParams, EvictParams, ListParams, Preconditions},
};
use sakuin_crds::{Restart, SearchCluster};

use super::{Error, Workload, claims::same_uid};
use crate::is_stale;

const TOO_MANY_REQUESTS: u16 = 429;

impl Workload<'_> {
    /// The PodDisruptionBudget, which by now allows no other eviction, must already be applied.
    pub(super) async fn restart(
        &self,
        cluster: &SearchCluster,
        ours: &ListParams,
    ) -> Result<(), Error> {
        let Some(status) = cluster.status.as_ref().filter(|_| !cluster.spec.paused) else {
            return Ok(());
        };
        self.restart_together(&status.restart_together).await?;
        let Some(restart) = status.restart.as_ref().filter(|it| status.evictable.contains(&it.pod))
        else {
            return Ok(());
        };
        // List the pods again, because a node drain could evict one until the budget was applied.
        let pods = self.api::<Pod>().list(ours).await?.items;
        let not_terminating =
            || pods.iter().filter(|pod| pod.metadata.deletion_timestamp.is_none());
        let Some(pod) =
            not_terminating().find(|pod| pod.metadata.uid.as_ref() == Some(&restart.uid))
        else {
            return Ok(());
        };
        // A pod has failed since the decision, which will be made again.
        if not_terminating().filter(|pod| is_ready(pod)).count() < status.ready_pods as usize {
            return Ok(());
        }
        tracing::info!(pod = pod.name_any(), "restarting a pod");
        let params = EvictParams { delete_options: Some(same_uid(pod)), ..EvictParams::default() };
        match self.api::<Pod>().evict(&pod.name_any(), &params).await {
            Err(kube::Error::Api(refusal)) if refusal.code == TOO_MANY_REQUESTS => Ok(()),
            evicted => Ok(evicted.map(drop)?),
        }
    }

    /// No budget could allow this, so the pods are deleted and not evicted. Their volumes stay.
    async fn restart_together(&self, restarts: &[Restart]) -> Result<(), Error> {
        for Restart { pod, uid } in restarts {
            tracing::info!(%pod, "restarting a pod that does not support the cluster version");
            let preconditions = Preconditions { uid: Some(uid.clone()), resource_version: None };
            let params = DeleteParams::default().preconditions(preconditions);
            is_stale(self.api::<Pod>().delete(pod.as_str(), &params).await)?;
        }
        Ok(())
    }
}

fn is_ready(pod: &Pod) -> bool {
    let mut conditions = pod.status.iter().flat_map(|status| status.conditions.iter().flatten());
    conditions.any(|it| it.type_ == "Ready" && it.status == "True")
}
