//! Watches Kubernetes nodes for what placement needs: labels, cordons and lost nodes. Shard-server
//! pods have no permission to read nodes themselves.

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
/// What autoscalers put on a node that they are about to drain, in place of a cordon: the cluster
/// autoscaler, Karpenter, and Karpenter before 1.0.
const REMOVAL_TAINTS: [&str; 3] =
    ["ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted", "karpenter.sh/disruption"];

/// By node name. None until the nodes have been listed.
pub type Nodes = Option<BTreeMap<String, NodeInfo>>;

#[derive(Clone, Default, PartialEq, Eq)]
pub struct NodeInfo {
    /// It is cordoned, or is about to be removed.
    pub cordoned: bool,
    /// It has stopped reporting.
    pub lost: bool,
    /// They include its zone, and are what a volume's node affinity matches.
    pub labels: BTreeMap<String, String>,
}

/// Publishes only real changes, not every heartbeat.
pub async fn watch(client: Client, publish: watch::Sender<Nodes>) {
    let nodes = watcher(Api::<Node>::all(client), sakuin_store::watch_config());
    let mut events = pin!(nodes.default_backoff());
    let mut listed = BTreeMap::new();
    while let Some(event) = events.next().await {
        match event {
            Ok(Event::Init) => listed.clear(),
            Ok(Event::InitApply(node)) => drop(listed.insert(node.name_any(), node_info(&node))),
            Ok(Event::InitDone) => drop(publish.send_replace(Some(std::mem::take(&mut listed)))),
            Ok(Event::Apply(node)) => drop(publish.send_if_modified(|nodes| {
                let old = nodes.get_or_insert_default().insert(node.name_any(), node_info(&node));
                old != Some(node_info(&node))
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

fn node_info(node: &Node) -> NodeInfo {
    let mut conditions = node.status.iter().flat_map(|status| status.conditions.iter().flatten());
    let spec = node.spec.as_ref();
    let mut taints = spec.into_iter().flat_map(|spec| spec.taints.iter().flatten());
    NodeInfo {
        lost: conditions.any(|it| it.type_ == "Ready" && it.status == "Unknown"),
        labels: node.labels().clone(),
        cordoned: spec.is_some_and(|spec| spec.unschedulable == Some(true))
            || taints.any(|taint| REMOVAL_TAINTS.contains(&taint.key.as_str()))
            || node.metadata.deletion_timestamp.is_some(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn only_a_taint_that_announces_a_drain_counts_as_a_cordon() {
        let is_cordoned = |key: &str, effect: &str| {
            let node = json!({"spec": {"taints": [{"key": key, "effect": effect}]}});
            node_info(&from_value(node).unwrap()).cordoned
        };
        assert!(is_cordoned("karpenter.sh/disrupted", "NoSchedule"));
        assert!(is_cordoned("ToBeDeletedByClusterAutoscaler", "NoSchedule"));
        assert!(!is_cordoned("DeletionCandidateOfClusterAutoscaler", "PreferNoSchedule"));
        assert!(!is_cordoned("dedicated", "NoSchedule"));
    }
}
