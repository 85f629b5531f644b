//! Secrets controller: creates each `SearchCluster`'s admin password, CA and TLS certificate, and
//! renews the last two.
//!
//! The Secrets have no owner, so they outlive the cluster. They are polled by name, because a watch
//! would need permission to list all Secrets.

mod labels;
pub mod renewal;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use futures::StreamExt;
use k8s_openapi::api::core::v1::{Pod, Secret};
use kube::api::{ListParams, Patch, PatchParams, PostParams};
use kube::runtime::Controller;
use kube::runtime::controller::Action;
use kube::runtime::events::Recorder;
use kube::{Api, Client, ResourceExt};
use sakuin_crds::{SearchCluster, keys};
use serde_json::json;
use tokio::sync::Mutex;

use self::renewal::Data;
use crate::Scope;
use crate::objects::labels;
use crate::objects::security::{
    ADMIN, AUTHORITY, AUTHORITY_KEY, CERTIFICATE, PASSWORD_KEY, secret_name,
};

const CHECK_EVERY_SECONDS: i64 = 30;
const RETRY: Duration = Duration::from_secs(5);
/// Annotation of a pod. A change to it has the kubelet refresh the pod's Secrets at once.
const ISSUED_AT: &str = "sakuin.dev/certificate-issued-at";

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    Kube(#[from] kube::Error),
    #[error(transparent)]
    Pki(#[from] sakuin_pki::Error),
    #[error("the Secret {0} does not belong to this cluster; name your own in security.tlsSecret")]
    Foreign(String),
}

struct Context {
    client: Client,
    recorder: Recorder,
    /// The UIDs of the clusters whose Secrets have had their labels checked.
    relabelled: Mutex<HashSet<Option<String>>>,
}

pub async fn run(scope: Scope) {
    let recorder = Recorder::new(scope.client.clone(), "sakuin-operator".into());
    let (client, relabelled) = (scope.client.clone(), Mutex::default());
    let context = Arc::new(Context { client, recorder, relabelled });
    Controller::new(scope.api::<SearchCluster>(), sakuin_store::watch_config())
        .run(reconcile, |_, _, _| Action::requeue(RETRY), context)
        .for_each(async |_| {})
        .await;
}

async fn reconcile(
    mut cluster: Arc<SearchCluster>,
    context: Arc<Context>,
) -> Result<Action, Error> {
    Arc::make_mut(&mut cluster).revert_to_accepted();
    if cluster.metadata.deletion_timestamp.is_some() {
        return Ok(Action::await_change());
    }
    let namespace = cluster.namespace().unwrap_or_default();
    let secrets = Secrets {
        api: Api::namespaced(context.client.clone(), &namespace),
        pods: Api::namespaced(context.client.clone(), &namespace),
        cluster: &cluster,
    };
    if !context.relabelled.lock().await.contains(&cluster.uid())
        && labels::remove_instance(&secrets.api, &cluster).await.is_ok()
    {
        context.relabelled.lock().await.insert(cluster.uid());
    }
    let converged = secrets.converge().await;
    let failure = converged.as_ref().err().map(ToString::to_string);
    crate::acceptance::report(&context.client, &cluster, "SecretsFailed", failure).await?;
    let error = match converged {
        Ok(seconds) => return Ok(Action::requeue(Duration::from_secs(seconds.unsigned_abs()))),
        Err(error) => error,
    };
    tracing::warn!(namespace, cluster = cluster.name_any(), %error, "could not reconcile");
    crate::events::warn(&context.recorder, &cluster, "SecretsFailed", &error).await?;
    Err(error)
}

struct Secrets<'a> {
    api: Api<Secret>,
    pods: Api<Pod>,
    cluster: &'a SearchCluster,
}

/// A Secret as it was read. Writing over it is a compare-and-swap.
struct StoredSecret {
    name: String,
    version: Option<String>,
    data: Data,
}

impl Secrets<'_> {
    /// Returns the number of seconds until the next check.
    async fn converge(&self) -> Result<i64, Error> {
        let security = &self.cluster.spec.security;
        let name = secret_name(self.cluster, ADMIN);
        // Whoever made it, a password that exists is never touched.
        if security.authentication && self.api.get_metadata_opt(&name).await?.is_none() {
            let absent = StoredSecret { name, version: None, data: Data::new() };
            self.write(&absent, &[(PASSWORD_KEY.into(), sakuin_pki::password()?)].into()).await?;
        }
        let is_issuing = security.tls_secret.is_none() || security.peer_tls_secret.is_none();
        let due_in = if security.tls && is_issuing { self.renew().await? } else { i64::MAX };
        Ok(due_in.clamp(1, CHECK_EVERY_SECONDS))
    }

    /// The CA's key is stored before anything that it signs, so no pod trusts a CA whose key is
    /// lost.
    async fn renew(&self) -> Result<i64, Error> {
        let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs().cast_signed();
        let stored = self.read(AUTHORITY_KEY).await?;
        let (authority, data) = renewal::authority(&stored.data, &self.cluster.spec.security, now)?;
        self.write(&stored, &data).await?;

        let stored = self.read(CERTIFICATE).await?;
        let certificate = renewal::certificate(&stored.data, self.cluster, &authority, now)?;
        let is_new = self.write(&stored, &certificate).await?;
        let bundle = [("ca.crt".into(), authority.bundle())].into();
        let published = async { self.write(&self.read(AUTHORITY).await?, &bundle).await }.await;
        if is_new {
            self.refresh_pod_secrets(now).await?;
        }
        published.map(|_| renewal::renew_at(&certificate) - now)
    }

    async fn read(&self, suffix: &str) -> Result<StoredSecret, Error> {
        let name = secret_name(self.cluster, suffix);
        let Some(secret) = self.api.get_opt(&name).await? else {
            return Ok(StoredSecret { name, version: None, data: Data::new() });
        };
        if secret.labels().get(keys::CLUSTER) != self.cluster.metadata.name.as_ref() {
            return Err(Error::Foreign(name));
        }
        let data = secret.data.into_iter().flatten();
        let data = data.map(|(key, bytes)| (key, String::from_utf8_lossy(&bytes.0).into_owned()));
        Ok(StoredSecret { name, version: secret.metadata.resource_version, data: data.collect() })
    }

    /// Returns whether anything changed.
    async fn write(&self, stored: &StoredSecret, data: &Data) -> Result<bool, Error> {
        if data.iter().all(|(key, value)| stored.data.get(key) == Some(value)) {
            return Ok(false);
        }
        if let Some(version) = &stored.version {
            let patch = json!({"metadata": {"resourceVersion": version}, "stringData": data});
            self.api.patch(&stored.name, &PatchParams::default(), &Patch::Merge(patch)).await?;
        } else {
            let mut secret = Secret { string_data: Some(data.clone()), ..Secret::default() };
            secret.metadata.name = Some(stored.name.clone());
            secret.metadata.labels = serde_json::from_value(labels(self.cluster)).ok();
            self.api.create(&PostParams::default(), &secret).await?;
        }
        tracing::info!(namespace = self.cluster.namespace(), secret = stored.name, "written");
        Ok(true)
    }

    /// Annotates the pods, so that the kubelet remounts their Secrets now. A pod that is missed
    /// gets the files at the kubelet's next sync, in about a minute.
    async fn refresh_pod_secrets(&self, now: i64) -> Result<(), Error> {
        let selector = format!("{}={}", keys::CLUSTER, self.cluster.name_any());
        let patch =
            Patch::Merge(json!({"metadata": {"annotations": {ISSUED_AT: now.to_string()}}}));
        for pod in self.pods.list_metadata(&ListParams::default().labels(&selector)).await? {
            self.pods.patch_metadata(&pod.name_any(), &PatchParams::default(), &patch).await?;
        }
        Ok(())
    }
}
