//! Reports invalid entries in a cluster's users Secrets as events. The pods ignore such entries.
//!
//! The Secrets are polled by name, because a watch would need permission to list all Secrets.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::StreamExt;
use k8s_openapi::api::core::v1::Secret;
use kube::runtime::Controller;
use kube::runtime::controller::{self, Action};
use kube::runtime::events::Recorder;
use kube::{Api, Client, ResourceExt};
use sakuin_crds::SearchCluster;
use tokio::sync::Mutex;

use crate::Scope;
use crate::objects::security::{USERS, secret_name};

const CHECK_EVERY: Duration = Duration::from_secs(30);
const DEBOUNCE: Duration = Duration::from_secs(1);
/// Kubernetes keeps an event for an hour.
const REPEAT_AFTER: Duration = Duration::from_secs(30 * 60);
/// The most faults to report for one cluster. The rest are reported as these are fixed.
const MAX_EVENTS: usize = 20;

struct Context {
    client: Client,
    /// When each cluster, by its UID, was told of each fault.
    reported: Mutex<HashMap<(Option<String>, String), Instant>>,
}

pub async fn run(scope: Scope) {
    let context = Arc::new(Context { client: scope.client.clone(), reported: Mutex::default() });
    Controller::new(scope.api::<SearchCluster>(), sakuin_store::watch_config())
        .with_config(controller::Config::default().debounce(DEBOUNCE))
        .run(reconcile, |_, _, _| Action::requeue(CHECK_EVERY), context)
        .for_each(async |_| {})
        .await;
}

async fn reconcile(cluster: Arc<SearchCluster>, context: Arc<Context>) -> kube::Result<Action> {
    if !cluster.spec.security.authentication {
        return Ok(Action::await_change());
    }
    let api =
        Api::<Secret>::namespaced(context.client.clone(), &cluster.namespace().unwrap_or_default());
    let mut secrets = Vec::from_iter(api.get_opt(&secret_name(&cluster, USERS)).await?);
    for name in &cluster.spec.security.user_secrets {
        secrets.extend(api.get_opt(name).await?);
    }
    let mut reported = context.reported.lock().await;
    reported.retain(|_, at| at.elapsed() < REPEAT_AFTER);
    for fault in faults(&secrets).into_iter().take(MAX_EVENTS) {
        if let Entry::Vacant(unreported) = reported.entry((cluster.uid(), fault.clone())) {
            // A recorder would count a second fault as a repeat of the first, and drop its text.
            let recorder = Recorder::new(context.client.clone(), "sakuin-operator".into());
            crate::events::warn(&recorder, &cluster, "InvalidUser", &fault).await?;
            unreported.insert(Instant::now());
        }
    }
    Ok(Action::requeue(CHECK_EVERY))
}

/// The Secrets are in the order in which pods read them.
fn faults(secrets: &[Secret]) -> Vec<String> {
    let (mut first_in, mut faults) = (BTreeMap::new(), Vec::new());
    for secret in secrets {
        let secret_name = secret.name_any();
        for (name, text) in secret.data.iter().flatten().filter(|(name, _)| !name.starts_with('.'))
        {
            let first = first_in.entry(name).or_insert_with(|| secret_name.clone());
            let problem = match *first == secret_name {
                true => sakuin_check::users::parse(name, &text.0, true).err(),
                false => Some(format!("the Secret {first} has the name too")),
            };
            let entry = format!("The entry [{name}] of the Secret {secret_name}");
            faults.extend(problem.map(|problem| format!("{entry} is left out: {problem}")));
        }
    }
    faults
}

#[cfg(test)]
mod tests {
    use k8s_openapi::ByteString;

    use super::*;

    fn secret(name: &str, entries: &[(&str, &str)]) -> Secret {
        let data =
            entries.iter().map(|(key, it)| (key.to_string(), ByteString(it.as_bytes().into())));
        let mut secret = Secret { data: Some(data.collect()), ..Secret::default() };
        secret.metadata.name = Some(name.into());
        secret
    }

    #[test]
    fn each_faulty_entry_is_named_and_none_is_quoted() {
        let faulty = [
            ("admin", "password: hunter2"),
            ("bare", "hunter2"),
            ("both", "{password: hunter2, apiKey: hunter2}"),
            ("key", "hunter2: password"),
            ("right", "password: x\nroles: [{indices: [a], rights: [hunter2]}]"),
            ("syntax", "password: \"hunter2"),
        ];
        let good = ("good", "password: hunter2");
        let found = faults(&[
            secret("first", &[good]),
            secret("second", &faulty),
            secret("third", &[good]),
        ]);
        assert_eq!(found.len(), faulty.len() + 1, "{found:?}");
        for (fault, (name, _)) in found.iter().zip(faulty.iter().chain([&good])) {
            assert!(fault.contains(&format!("[{name}]")) && !fault.contains("hunter2"), "{fault}");
        }
    }
}
