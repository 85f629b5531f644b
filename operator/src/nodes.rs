//! What placement needs to know of Kubernetes' nodes, which shard-server pods may not read.

use std::{collections::BTreeMap, pin::pin};

use futures::StreamExt;
use k8s_openapi::api::core::v1::Node;
use kube::{
    Api, Client, ResourceExt,
    runtime::{WatchStreamExt, watcher, watcher::Event},
};
use tokio::sync::watch;

pub const HOST_LABEL: &str = "kubernetes.io/hostname";
pub const ZONE_LABEL: &str = "topology.kubernetes.io/zone";

/// By node name. None until the nodes have been listed.
pub type Nodes = Option<BTreeMap<String, Facts>>;

#[derive(Clone, Default, PartialEq, Eq)]
pub struct Facts {
    pub zone: Option<String>,
    pub cordoned: bool,
    /// It has stopped reporting.
    pub lost: bool,
    /// What local volumes know it by.
    pub hostname: Option<String>,
}

/// Publishes only real changes, not every heartbeat.
pub async fn watch(client: Client, publish: watch::Sender<Nodes>) {
    let nodes = watcher(Api::<Node>::all(client), watcher::Config::default());
    let mut events = pin!(nodes.default_backoff());
    let mut listed = BTreeMap::new();
    while let Some(event) = events.next().await {
        match event {
            Ok(Event::Init) => listed.clear(),
            Ok(Event::InitApply(node)) => drop(listed.insert(node.name_any(), facts(&node))),
            Ok(Event::InitDone) => drop(publish.send_replace(Some(std::mem::take(&mut listed)))),
            Ok(Event::Apply(node)) => drop(publish.send_if_modified(|nodes| {
                let old = nodes.get_or_insert_default().insert(node.name_any(), facts(&node));
                old != Some(facts(&node))
            })),
            Ok(Event::Delete(node)) => {
                publish.send_modify(|nodes| {
                    drop(nodes.get_or_insert_default().remove(&node.name_any()))
                });
            }
            Err(error) => tracing::warn!(%error, "the watch of nodes failed, and will be retried"),
        }
    }
}

fn facts(node: &Node) -> Facts {
    let mut conditions = node.status.iter().flat_map(|status| status.conditions.iter().flatten());
    Facts {
        lost: conditions.any(|it| it.type_ == "Ready" && it.status == "Unknown"),
        hostname: node.labels().get(HOST_LABEL).cloned(),
        zone: node.labels().get(ZONE_LABEL).cloned(),
        cordoned: node.spec.as_ref().and_then(|spec| spec.unschedulable).unwrap_or(false),
    }
}
