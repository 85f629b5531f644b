//! `--apply-crds`: applies this release's CRDs during an upgrade. Helm applies CRDs only on
//! install.

use std::time::Duration;

use anyhow::Context;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{
    Api, Client, ResourceExt,
    api::{Patch, PatchParams},
};

/// The API server takes a moment to validate with a new schema, and would prune new fields.
const SETTLE: Duration = Duration::from_secs(2);

pub async fn apply(client: Client) -> anyhow::Result<()> {
    let (api, params) = (
        Api::<CustomResourceDefinition>::all(client),
        PatchParams::apply("sakuin-operator").force(),
    );
    for crd in sakuin_crds::definitions() {
        let name = crd.name_any();
        api.patch(&name, &params, &Patch::Apply(&crd))
            .await
            .with_context(|| format!("applying {name}"))?;
        tracing::info!(name, "applied a CRD");
    }
    tokio::time::sleep(SETTLE).await;
    Ok(())
}
