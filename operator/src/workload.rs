//! Keeps each `SearchCluster`'s Kubernetes objects as they should be, and tells the reconcile
//! loop which volumes there are and where the pods run.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use futures::{StreamExt, stream};
use k8s_openapi::api::{
    apps::v1::StatefulSet,
    core::v1::{PersistentVolumeClaim, Pod, Service},
    policy::v1::PodDisruptionBudget,
};
use kube::{
    Api, Client, Resource, ResourceExt,
    api::{ApiResource, DynamicObject, ListParams, Patch, PatchParams},
    runtime::{
        Controller, controller,
        controller::Action,
        events::{Event, EventType, Recorder},
        reflector::ObjectRef,
        watcher,
    },
};
use sakuin_cluster::PodName;
use sakuin_crds::{SearchCluster, keys};
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::{Scope, nodes::Nodes, objects};

const MANAGER: &str = "sakuin-operator";
/// Annotation of a claim that a pod has been scheduled with. One that has not holds no data.
const USED: &str = "sakuin.dev/used";
const RETRY: Duration = Duration::from_secs(5);
/// Repairs the objects that are not watched.
const RESYNC: Duration = Duration::from_secs(300);
const DEBOUNCE: Duration = Duration::from_millis(100);

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    Kube(#[from] kube::Error),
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
    let ours = watcher::Config::default().labels(keys::CLUSTER);
    let node_changes = stream::unfold(nodes.clone(), |mut nodes| async {
        nodes.changed().await.ok().map(|()| ((), nodes))
    });
    let recorder = Recorder::new(scope.client.clone(), MANAGER.into());
    let context = Context { client: scope.client.clone(), default_image, nodes, recorder };
    Controller::new(scope.api::<SearchCluster>(), watcher::Config::default())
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
    let Err(error) = workload.converge(&cluster).await else { return Ok(Action::requeue(RESYNC)) };
    tracing::warn!(namespace, cluster = cluster.name_any(), %error, "could not reconcile");
    crate::metrics::FAILED_APPLIES.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
    let event = Event {
        type_: EventType::Warning,
        reason: "ApplyFailed".into(),
        note: Some(error.to_string().chars().take(500).collect()),
        action: "Apply".into(),
        secondary: None,
    };
    context.recorder.publish(&event, &cluster.object_ref(&())).await?;
    Err(error)
}

struct Workload<'a> {
    context: &'a Context,
    namespace: &'a str,
}

impl Workload<'_> {
    async fn converge(&self, cluster: &SearchCluster) -> Result<(), Error> {
        let name = cluster.name_any();
        let ours = ListParams::default().labels(&format!("{}={name}", keys::CLUSTER));
        let mut scheduled = BTreeSet::new();
        for pod in self.api::<Pod>().list(&ours).await? {
            let Some(node) = pod.spec.as_ref().and_then(|spec| spec.node_name.as_ref()) else {
                continue;
            };
            self.describe_node(&pod, node).await?;
            scheduled.insert(pod.name_any().as_str().into());
        }

        let mut cluster = cluster.clone();
        let volumes = self.volumes(&ours, scheduled).await?;
        let status = cluster.status.get_or_insert_default();
        if status.volumes != volumes {
            let patch = Patch::Merge(json!({"status": {"volumes": volumes}}));
            self.api::<SearchCluster>()
                .patch_status(&name, &PatchParams::default(), &patch)
                .await?;
            status.volumes = volumes;
        }
        for (kind, object) in objects::build(&cluster, &self.context.default_image) {
            self.apply(&name, kind, object).await?;
        }
        Ok(())
    }

    fn api<K>(&self) -> Api<K>
    where
        K: Resource<Scope = k8s_openapi::NamespaceResourceScope, DynamicType = ()>,
    {
        Api::namespaced(self.context.client.clone(), self.namespace)
    }

    async fn describe_node(&self, pod: &Pod, node: &str) -> Result<(), Error> {
        let facts = self.context.nodes.borrow().as_ref().and_then(|nodes| nodes.get(node).cloned());
        let Some(facts) = facts else { return Ok(()) };
        let cordoned = facts.cordoned.then(|| "true".to_owned());
        let has = |key| pod.annotations().get(key);
        if (has(keys::ZONE), has(keys::CORDONED)) != (facts.zone.as_ref(), cordoned.as_ref()) {
            let patch = annotate(json!({keys::ZONE: facts.zone, keys::CORDONED: cordoned}));
            self.api::<Pod>()
                .patch_metadata(&pod.name_any(), &PatchParams::default(), &patch)
                .await?;
        }
        Ok(())
    }

    /// The pods that are scheduled, and those that ever were and still have their claim.
    async fn volumes(
        &self,
        ours: &ListParams,
        mut volumes: BTreeSet<PodName>,
    ) -> Result<BTreeSet<PodName>, Error> {
        let claims = self.api::<PersistentVolumeClaim>();
        for claim in claims.list_metadata(ours).await? {
            let name = claim.name_any();
            let Some(pod) = objects::pod_of_claim(&name) else { continue };
            if claim.annotations().contains_key(USED) {
                volumes.insert(pod.into());
            } else if volumes.contains(pod) {
                let patch = annotate(json!({USED: "true"}));
                claims.patch_metadata(&name, &PatchParams::default(), &patch).await?;
            }
        }
        Ok(volumes)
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

fn annotate(annotations: Value) -> Patch<Value> {
    Patch::Merge(json!({"metadata": {"annotations": annotations}}))
}
