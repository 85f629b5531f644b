//! Manages the admission webhook's TLS: stores its CA in a Secret, and keeps the `caBundle` of its
//! ValidatingWebhookConfiguration up to date.
//!
//! The operator's replicas share the CA by compare-and-swap. Each signs its own certificate with
//! it, which is never stored.

use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::Context;
use k8s_openapi::ByteString;
use k8s_openapi::api::admissionregistration::v1::ValidatingWebhookConfiguration;
use k8s_openapi::api::core::v1::Secret;
use kube::api::{Patch, PatchParams};
use kube::{Api, Client};
use sakuin_backoff::Backoff;
use sakuin_crds::Security;
use sakuin_pki::Authority;
use sakuin_transport::ServerTls;
use serde_json::json;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use crate::secrets::renewal::{self, Data};

const RENEW_EVERY: Duration = Duration::from_secs(15);
const RENEWAL_BACKOFF: Backoff = Backoff::new(Duration::from_secs(1), RENEW_EVERY);
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) async fn keep_renewed(
    client: Client,
    name: String,
    tls: watch::Sender<Option<Arc<ServerTls>>>,
) {
    let mut backoff = RENEWAL_BACKOFF;
    loop {
        let attempt = timeout(ATTEMPT_TIMEOUT, renew(&client, &name)).await;
        match attempt.map_err(anyhow::Error::from).flatten() {
            Ok(renewed) => {
                tls.send_replace(Some(Arc::new(renewed)));
                backoff.reset();
                sleep(RENEW_EVERY).await;
            }
            Err(error) => {
                tracing::warn!("could not renew the webhook's certificate: {error:#}");
                sleep(backoff.next_delay()).await;
            }
        }
    }
}

async fn renew(client: &Client, name: &str) -> anyhow::Result<ServerTls> {
    // Read this before the Secret, so that an outdated CA cannot overwrite a newer one in the
    // `caBundle`.
    let configurations = Api::<ValidatingWebhookConfiguration>::all(client.clone());
    let configuration = configurations.get(name).await.context("reading the configuration")?;
    let webhook = configuration.webhooks.iter().flatten().next().context("it has no webhook")?;
    let service = webhook.client_config.service.as_ref().context("it names no Service")?;

    let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs().cast_signed();
    let secrets = Api::namespaced(client.clone(), &service.namespace);
    let authority = authority(&secrets, &service.name, now).await.context("keeping the Secret")?;
    let bundle = Some(ByteString(authority.bundle().into()));
    if webhook.client_config.ca_bundle != bundle {
        let patch = Patch::Strategic(json!({
            "metadata": {"resourceVersion": configuration.metadata.resource_version},
            "webhooks": [{"name": webhook.name, "clientConfig": {"caBundle": bundle}}],
        }));
        let patched = configurations.patch(name, &PatchParams::default(), &patch).await;
        patched.context("setting the caBundle")?;
    }
    let host = format!("{}.{}.svc", service.name, service.namespace);
    let lifetime = i64::from(Security::default().certificate_seconds);
    let identity = authority.issue(&[host], now, authority.expires_at.min(now + lifetime))?;
    Ok(ServerTls::new(identity.chain.as_bytes(), identity.key.as_bytes())?)
}

/// The webhook's CA. It is rotated by age, like a cluster's.
async fn authority(secrets: &Api<Secret>, name: &str, now: i64) -> anyhow::Result<Authority> {
    let secret = secrets.get(name).await?;
    let stored = secret.data.into_iter().flatten();
    let stored: Data =
        stored.map(|(key, it)| (key, String::from_utf8_lossy(&it.0).into())).collect();
    let (authority, data) = renewal::authority(&stored, &Security::default(), now)?;
    if data.iter().any(|(key, value)| stored.get(key) != Some(value)) {
        let version = secret.metadata.resource_version;
        let patch = json!({"metadata": {"resourceVersion": version}, "stringData": data});
        secrets.patch(name, &PatchParams::default(), &Patch::Merge(patch)).await?;
    }
    Ok(authority)
}
