//! The subset of a Kubernetes Pod that sakuin reads. Local mode describes its processes with the
//! same type.

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use sakuin_cluster::{Member, PodName};
use serde::{Deserialize, Serialize};

use crate::{ObjectMeta, annotation, keys, label};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Pod {
    pub metadata: ObjectMeta,
    spec: Spec,
    status: Status,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Spec {
    node_name: Option<String>,
    containers: Vec<Container>,
    #[serde(skip_serializing_if = "Option::is_none")]
    termination_grace_period_seconds: Option<i64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Container {
    ports: Vec<Port>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Port {
    name: String,
    container_port: u16,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Status {
    #[serde(rename = "podIP")]
    pod_ip: Option<IpAddr>,
    /// Where a local process listens for its peers. A pod has one address for both ports.
    #[serde(rename = "peerIP", skip_serializing_if = "Option::is_none")]
    peer_ip: Option<IpAddr>,
    conditions: Vec<PodCondition>,
    #[serde(rename = "containerStatuses", skip_serializing_if = "Vec::is_empty")]
    containers: Vec<ContainerStatus>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct ContainerStatus {
    name: String,
    started: bool,
    ready: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct PodCondition {
    #[serde(rename = "type")]
    kind: String,
    status: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    reason: String,
    message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    last_transition_time: Option<String>,
}

impl Pod {
    pub const CONTAINER: &str = "sakuin";
    /// The names of the container's ports.
    pub const HTTP_PORT: &str = "http";
    pub const PEER_PORT: &str = "peer";

    /// The pod that represents a local process. Each process counts as a separate Kubernetes node.
    pub fn of_process(cluster: &str, name: &PodName, http: SocketAddr, peer_port: u16) -> Self {
        let ports = [(Self::HTTP_PORT, http.port()), (Self::PEER_PORT, peer_port)]
            .map(|(name, container_port)| Port { name: name.into(), container_port });
        Self {
            metadata: ObjectMeta {
                name: Some(name.to_string()),
                labels: Some([(keys::CLUSTER.into(), cluster.into())].into()),
                ..ObjectMeta::default()
            },
            spec: Spec {
                node_name: Some(name.to_string()),
                containers: vec![Container { ports: ports.into() }],
                ..Spec::default()
            },
            status: Status { pod_ip: Some(http.ip()), ..Status::default() },
        }
    }

    pub fn with_peers_on(mut self, address: IpAddr) -> Self {
        self.status.peer_ip = Some(address);
        self
    }

    pub fn name(&self) -> PodName {
        self.metadata.name.as_deref().unwrap_or_default().into()
    }

    pub fn cluster(&self) -> Option<&str> {
        label(&self.metadata, keys::CLUSTER)
    }

    pub fn host(&self) -> Option<&str> {
        self.spec.node_name.as_deref()
    }

    pub fn zone(&self) -> Option<&str> {
        annotation(&self.metadata, keys::ZONE)
    }

    pub fn is_cordoned(&self) -> bool {
        annotation(&self.metadata, keys::CORDONED).is_some()
    }

    pub fn has_lost_its_node(&self) -> bool {
        annotation(&self.metadata, keys::NODE_LOST).is_some()
    }

    pub fn revision(&self) -> &str {
        annotation(&self.metadata, keys::REVISION).unwrap_or_default()
    }

    /// Whether its process is running. A running pod is not ready while its shard copies catch up.
    pub fn is_running(&self) -> bool {
        let mut containers = self.status.containers.iter();
        let is_catching_up =
            containers.any(|it| it.name == Self::CONTAINER && it.started && !it.ready);
        self.is_ready() || (is_catching_up && !self.has_lost_its_node())
    }

    pub fn is_terminating(&self) -> bool {
        self.metadata.deletion_timestamp.is_some()
    }

    /// The time from SIGTERM to SIGKILL. A deletion can override the value in the spec.
    pub fn grace_period(&self) -> Option<Duration> {
        let asked = self.metadata.deletion_grace_period_seconds;
        let seconds = asked.or(self.spec.termination_grace_period_seconds)?;
        Some(Duration::from_secs(seconds.clamp(0, u32::MAX.into()).cast_unsigned()))
    }

    pub fn is_ready(&self) -> bool {
        self.condition("Ready").is_some_and(|ready| ready.status == "True")
    }

    pub fn set_ready(&mut self, ready: bool) {
        let status = if ready { "True" } else { "False" }.into();
        self.status.conditions =
            vec![PodCondition { kind: "Ready".into(), status, ..PodCondition::default() }];
    }

    /// Marks the pod as not ready, which removes it from its Service. Kubernetes does the same, but
    /// only after the node has been silent for a long time. A live kubelet restores the result of
    /// its own probe.
    pub fn mark_unreachable(&mut self, by: &PodName, now: String) {
        for ready in self.status.conditions.iter_mut().filter(|it| it.kind == "Ready") {
            (ready.status, ready.reason) = ("False".into(), "PeerUnreachable".into());
            ready.message = format!("{by} cannot talk to this pod.");
            ready.last_transition_time = Some(now.clone());
        }
    }

    /// See [`keys::REACHES`].
    pub fn reaches(&self) -> Option<usize> {
        annotation(&self.metadata, keys::REACHES)?.parse().ok()
    }

    pub fn set_reaches(&mut self, pods: Option<usize>) {
        let annotations = self.metadata.annotations.get_or_insert_default();
        match pods {
            Some(pods) => annotations.insert(keys::REACHES.into(), pods.to_string()),
            None => annotations.remove(keys::REACHES),
        };
    }

    /// The scheduler's explanation, if it has found no node for the pod.
    pub fn why_unscheduled(&self) -> Option<&str> {
        let scheduled = self.condition("PodScheduled")?;
        (scheduled.status == "False").then_some(&scheduled.message)
    }

    /// The pod as its peers see it, once it has an address.
    pub fn member(&self) -> Option<Member> {
        let address = |name: &str, ip: Option<IpAddr>| {
            let mut ports = self.spec.containers.iter().flat_map(|container| &container.ports);
            let port = ports.find(|port| port.name == name)?.container_port;
            Some(SocketAddr::new(ip.or(self.status.pod_ip)?, port))
        };
        Some(Member {
            name: self.name(),
            http: address(Self::HTTP_PORT, None)?,
            peer: address(Self::PEER_PORT, self.status.peer_ip)?,
            host: self.host()?.into(),
            zone: self.zone().map(Into::into),
            ready: self.is_ready(),
            running: self.is_running(),
            terminating: self.is_terminating(),
            cordoned: self.is_cordoned(),
        })
    }

    fn condition(&self, kind: &str) -> Option<&PodCondition> {
        self.status.conditions.iter().find(|condition| condition.kind == kind)
    }
}
