//! Workload controller: applies each `SearchCluster`'s StatefulSet, Service, PodDisruptionBudget
//! and RBAC, and records its volumes and its pods' nodes for the reconcile loop.

mod affinity;
mod claims;
mod membership;
#[cfg(test)]
mod model;
mod restarts;

use std::{sync::Arc, time::Duration};

use futures::{StreamExt, stream};
use k8s_openapi::api::{
    apps::v1::StatefulSet,
    core::v1::{Pod, Service},
    policy::v1::PodDisruptionBudget,
};
use kube::{
    Api, Client, Resource, ResourceExt,
    api::{ApiResource, DynamicObject, ListParams, Patch, PatchParams},
    runtime::{Controller, controller, controller::Action, events::Recorder, reflector::ObjectRef},
};
use sakuin_crds::{SearchCluster, keys};
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::{
    Scope,
    acceptance::{self, MANAGER},
    nodes::{NodeInfo, Nodes, ZONE_LABEL},
    objects,
};

const RETRY: Duration = Duration::from_secs(5);
/// Repairs the objects that are not watched.
const RESYNC: Duration = Duration::from_secs(300);
/// The polling interval while something is in progress, such as the deletion of a claim.
const FOLLOW_UP: Duration = Duration::from_secs(2);
const DEBOUNCE: Duration = Duration::from_millis(100);

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    Kube(#[from] kube::Error),
    #[error("could not read the pods: {0}")]
    Pods(#[from] serde_json::Error),
    #[error("a claim has changed since it was read")]
    Changed,
    #[error("could not apply the {kind}: {source}")]
    Apply { kind: String, source: kube::Error },
    #[error("the {kind} {name} exists already, and does not belong to this cluster")]
    Foreign { kind: String, name: String },
}

struct Context {
    client: Client,
    default_image: String,
    nodes: watch::Receiver<Nodes>,
    recorder: Recorder,
}

pub async fn run(scope: Scope, default_image: String, nodes: watch::Receiver<Nodes>) {
    let ours = sakuin_store::watch_config().labels(keys::CLUSTER);
    let node_changes = stream::unfold(nodes.clone(), |mut nodes| async {
        nodes.changed().await.ok().map(|()| ((), nodes))
    });
    let recorder = Recorder::new(scope.client.clone(), MANAGER.into());
    let context = Context { client: scope.client.clone(), default_image, nodes, recorder };
    Controller::new(scope.api::<SearchCluster>(), sakuin_store::watch_config())
        .with_config(controller::Config::default().debounce(DEBOUNCE))
        .owns(scope.api::<StatefulSet>(), ours.clone())
        .owns(scope.api::<Service>(), ours.clone())
        .owns(scope.api::<PodDisruptionBudget>(), ours.clone())
        .watches(scope.api::<Pod>(), ours, |pod| {
            Some(ObjectRef::new(pod.labels().get(keys::CLUSTER)?).within(&pod.namespace()?))
        })
        .reconcile_all_on(node_changes)
        .run(reconcile, |_, _, _| Action::requeue(RETRY), Arc::new(context))
        .for_each(async |result| {
            if let Err(controller::Error::QueueError(error)) = result {
                tracing::warn!(%error, "a watch failed, and will be retried");
            }
        })
        .await;
}

async fn reconcile(cluster: Arc<SearchCluster>, context: Arc<Context>) -> Result<Action, Error> {
    if cluster.metadata.deletion_timestamp.is_some() {
        return Ok(Action::await_change());
    }
    let namespace = cluster.namespace().unwrap_or_default();
    let workload = Workload { context: &context, namespace: &namespace };
    let report = |error| acceptance::report(&context.client, &cluster, "ApplyFailed", error);
    let error = match workload.converge(&cluster.name_any()).await {
        Err(Error::Changed) => return Ok(Action::requeue(DEBOUNCE)),
        Ok(is_settled) => {
            report(None).await?;
            return Ok(Action::requeue(if is_settled { RESYNC } else { FOLLOW_UP }));
        }
        Err(error) => error,
    };
    tracing::warn!(namespace, cluster = cluster.name_any(), %error, "could not reconcile");
    crate::metrics::FAILED_APPLIES.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
    report(Some(error.to_string())).await?;
    crate::events::warn(&context.recorder, &cluster, "ApplyFailed", &error).await?;
    Err(error)
}

struct Workload<'a> {
    context: &'a Context,
    namespace: &'a str,
}

impl Workload<'_> {
    /// Returns whether nothing is still in progress. It deletes pods and claims, so it reads from
    /// the API server and not from a cache.
    async fn converge(&self, name: &str) -> Result<bool, Error> {
        let ours = ListParams::default().labels(&format!("{}={name}", keys::CLUSTER));
        let pods = self.api::<Pod>().list(&ours).await?.items;
        for pod in &pods {
            let Some(node) = pod.spec.as_ref().and_then(|spec| spec.node_name.as_ref()) else {
                continue;
            };
            self.annotate_with_node(pod, node).await?;
        }
        let Some(cluster) = self.api().get_opt(name).await? else { return Ok(true) };
        let Context { client, recorder, default_image, .. } = self.context;
        let Some(mut cluster) =
            acceptance::review(client, recorder, cluster, default_image).await?
        else {
            return Ok(true);
        };
        let (pool, refusal) = self.reconcile_claims(&cluster, &ours, &pods).await?;
        let known = cluster.status.get_or_insert_default().clone();
        if (&known.volumes, &known.lost_volumes, &known.blocking)
            != (&pool.volumes, &pool.lost, &pool.blocking)
            || (known.requested_pods, &known.resize_refusal) != (pool.requested_pods, &refusal)
        {
            let found = json!({
                "volumes": pool.volumes,
                "lostVolumes": pool.lost,
                "blocking": pool.blocking,
                "requestedPods": pool.requested_pods,
                "resizeRefusal": refusal,
            });
            cluster = self.patch_status(name, found).await?;
        }

        crate::openshift::use_namespace_ids(&self.context.client, &mut cluster).await?;
        let is_resized = self.prepare_stateful_set_for_resize(&cluster).await?;
        let image = &self.context.default_image;
        for (kind, object) in objects::build(&cluster, image) {
            if is_resized || kind.kind != "StatefulSet" {
                self.apply(name, kind, object).await?;
            }
        }
        // Record the revision only after the apply, or a pod could be restarted with the old
        // template.
        let revision = objects::revision(&cluster, image);
        let generation = cluster.metadata.generation.unwrap_or_default();
        let recorded = (&known.revision, known.applied_generation, &known.operator_image);
        if is_resized && recorded != (&revision, generation, image) {
            let applied = json!({"revision": revision, "appliedGeneration": generation, "operatorImage": image});
            self.patch_status(name, applied).await?;
        } else if is_resized {
            self.restart(&cluster, &ours).await?;
        }
        Ok(is_resized
            && known.released.is_empty()
            && known.restart.is_none()
            && !pool.has_leftovers)
    }

    async fn patch_status(&self, name: &str, status: Value) -> Result<SearchCluster, Error> {
        let patch = Patch::Merge(json!({"status": status}));
        let mut cluster: SearchCluster =
            self.api().patch_status(name, &PatchParams::default(), &patch).await?;
        cluster.revert_to_accepted();
        Ok(cluster)
    }

    fn api<K>(&self) -> Api<K>
    where
        K: Resource<Scope = k8s_openapi::NamespaceResourceScope, DynamicType = ()>,
    {
        Api::namespaced(self.context.client.clone(), self.namespace)
    }

    async fn annotate_with_node(&self, pod: &Pod, node: &str) -> Result<(), Error> {
        let Some(info) = self.context.nodes.borrow().as_ref().map(|it| it.get(node).cloned())
        else {
            return Ok(());
        };
        let has = |key| pod.annotations().get(key).cloned();
        let wanted = node_annotations(info.as_ref(), has(keys::ZONE));
        if wanted.iter().any(|(key, value)| has(key) != *value) {
            let patch = annotate(wanted.into_iter().collect());
            self.api::<Pod>()
                .patch_metadata(&pod.name_any(), &PatchParams::default(), &patch)
                .await?;
        }
        Ok(())
    }

    /// Never takes over an object that somebody else made under the same name.
    async fn apply(&self, cluster: &str, kind: ApiResource, object: Value) -> Result<(), Error> {
        let api = Api::<DynamicObject>::namespaced_with(
            self.context.client.clone(),
            self.namespace,
            &kind,
        );
        let (kind, name) = (kind.kind, object["metadata"]["name"].as_str().unwrap_or_default());
        if let Some(existing) = api.get_metadata_opt(name).await?
            && existing.labels().get(keys::CLUSTER).is_none_or(|owner| owner != cluster)
        {
            return Err(Error::Foreign { kind, name: name.into() });
        }
        let applied =
            api.patch(name, &PatchParams::apply(MANAGER).force(), &Patch::Apply(&object)).await;
        applied.map(drop).map_err(|source| Error::Apply { kind, source })
    }
}

/// The annotations that describe a pod's node. A pod whose node is gone keeps the `zone` that it
/// had.
fn node_annotations(
    node: Option<&NodeInfo>,
    zone: Option<String>,
) -> [(&'static str, Option<String>); 3] {
    let flag = |is_set: bool| is_set.then(|| "true".to_owned());
    [
        (keys::ZONE, node.map_or(zone, |it| it.labels.get(ZONE_LABEL).cloned())),
        (keys::CORDONED, flag(node.is_some_and(|it| it.cordoned))),
        (keys::NODE_LOST, flag(node.is_none_or(|it| it.lost))),
    ]
}

fn annotate(annotations: Value) -> Patch<Value> {
    Patch::Merge(json!({"metadata": {"annotations": annotations}}))
}
