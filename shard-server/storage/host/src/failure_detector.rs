//! The failure detector: heartbeats between pods, as one long poll to each peer whatever the number
//! of shards.
//!
//! A process that dies closes the poll's connection, which is noticed at once. Silence takes
//! longer, and is measured in several short waits, so that a stall of this process is not blamed on
//! its peers.

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind;
use std::mem::discriminant;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use sakuin_cluster::{ClusterState, PodName};
use sakuin_replication::PeerLiveness;
use sakuin_transport::{Call, CallError};
use serde::{Deserialize, Serialize};
use tokio::sync::{Notify, watch};
use tokio::time::{sleep, timeout};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::Host;

/// How long a healthy peer holds each poll.
const POLL_HOLD: Duration = Duration::from_millis(500);
/// A peer is lost once its answer is this many waits late.
const WAITS_UNTIL_LOST: u32 = 8;
const WAIT_STEP: Duration = Duration::from_millis(250);
/// After this many waits, a peer stops counting toward a quorum. Polls are out of step by up to
/// `POLL_HOLD`, so a pod that is cut off would otherwise declare its first peer lost while the
/// second still gave it a quorum.
const WAITS_UNTIL_SUSPECTED: u32 = 3;
/// The delay between calls to a lost peer, unless it calls first.
const RETRY_DELAY: Duration = Duration::from_millis(500);
/// A peer that answers this many polls without sending one of its own cannot reach this pod. It is
/// suspected after half as many.
const ANSWERS_WITHOUT_CALL: u32 = 6;

#[derive(Serialize, Deserialize)]
pub(crate) struct Heartbeat {
    from: PodName,
    hold: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct HeartbeatReply {
    /// The free space on its volume, in bytes above the reserve.
    free_bytes: u64,
}

impl Call for Heartbeat {
    const NAME: &'static str = "host.heartbeat";
    type Reply = HeartbeatReply;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Status {
    /// It has not been polled yet, or its reply is late. It still counts as live.
    Unknown,
    Answering(HeartbeatReply),
    /// It does not answer: the process is frozen, or the network or its machine is down.
    Silent,
    /// The connection was refused, so the process is not running.
    Absent,
}

/// Whether calls get through between this pod and a peer, both ways.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Connectivity {
    Confirmed,
    Unsure,
    Lost,
}

struct Peer {
    address: SocketAddr,
    /// Whether the cluster state lists it as running, whatever its heartbeats show.
    is_running: bool,
    status: Status,
    called_us: Arc<Notify>,
    answers_since_call: u32,
    _polling: DropGuard,
}

impl Peer {
    fn connectivity(&self) -> Connectivity {
        match self.status {
            Status::Silent | Status::Absent => Connectivity::Lost,
            _ if self.answers_since_call >= ANSWERS_WITHOUT_CALL => Connectivity::Lost,
            _ if self.answers_since_call >= ANSWERS_WITHOUT_CALL / 2 => Connectivity::Unsure,
            Status::Unknown => Connectivity::Unsure,
            Status::Answering(_) => Connectivity::Confirmed,
        }
    }
}

pub(crate) struct FailureDetector {
    peers: Mutex<BTreeMap<PodName, Peer>>,
    liveness: watch::Sender<Arc<PeerLiveness>>,
    connectivity: watch::Sender<BTreeMap<PodName, Connectivity>>,
}

impl FailureDetector {
    pub fn new(me: &PodName, cluster: &ClusterState) -> Self {
        let live = cluster.members.keys().chain([me]).cloned().collect();
        let liveness = watch::Sender::new(Arc::new(PeerLiveness { live, has_quorum: false }));
        Self { peers: Mutex::default(), liveness, connectivity: watch::Sender::default() }
    }

    pub fn connectivity(&self) -> watch::Receiver<BTreeMap<PodName, Connectivity>> {
        self.connectivity.subscribe()
    }

    fn count_answers(&self, pod: &PodName, count: impl FnOnce(u32) -> u32) {
        let mut peers = self.peers.lock();
        let Some(peer) = peers.get_mut(pod) else { return };
        let before = peer.connectivity();
        peer.answers_since_call = count(peer.answers_since_call);
        if peer.connectivity() != before {
            self.publish_connectivity(&peers);
        }
    }

    fn publish_connectivity(&self, peers: &BTreeMap<PodName, Peer>) {
        let new = peers.iter().map(|(pod, peer)| (pod.clone(), peer.connectivity())).collect();
        self.connectivity
            .send_if_modified(|connectivity| std::mem::replace(connectivity, new) != *connectivity);
    }

    pub fn liveness(&self) -> Arc<PeerLiveness> {
        self.liveness.borrow().clone()
    }

    pub fn free_bytes_on(&self, pod: &PodName) -> Option<u64> {
        match self.peers.lock().get(pod)?.status {
            Status::Answering(HeartbeatReply { free_bytes }) => Some(free_bytes),
            _ => None,
        }
    }
}

impl Host {
    pub fn is_live(&self, pod: &PodName) -> bool {
        self.failure_detector.liveness.borrow().is_live(pod)
    }

    /// Whether this pod hears from most of the running pods.
    pub fn has_quorum(&self) -> bool {
        self.failure_detector.liveness().has_quorum
    }

    /// Resolves once `pod` is found dead or silent.
    pub async fn lost(&self, pod: &PodName) {
        // The sender lives as long as `self`, so the wait cannot fail.
        let _ = self
            .failure_detector
            .liveness
            .subscribe()
            .wait_for(|liveness| !liveness.is_live(pod))
            .await;
    }

    pub(crate) async fn answer_heartbeat(
        &self,
        Heartbeat { from, hold }: Heartbeat,
    ) -> HeartbeatReply {
        if let Some(peer) = self.failure_detector.peers.lock().get(&from).filter(|_| !hold) {
            peer.called_us.notify_one();
        }
        self.failure_detector.count_answers(&from, |_| 0);
        if hold {
            sleep(POLL_HOLD).await;
        }
        HeartbeatReply { free_bytes: self.volume.free_bytes() }
    }

    /// Keeps a poll going to each member, at its latest address.
    pub(crate) async fn watch_peers(self: Arc<Self>) {
        let mut states = self.store.state();
        loop {
            let cluster = states.borrow_and_update().clone();
            self.change_peers(|peers| {
                let address_of = |pod: &PodName| cluster.members.get(pod).map(|it| it.peer);
                peers.retain(|pod, peer| address_of(pod) == Some(peer.address));
                for member in cluster.members.values().filter(|it| it.name != self.name) {
                    let start = || self.start_polling(&member.name, member.peer);
                    peers.entry(member.name.clone()).or_insert_with(start).is_running =
                        member.running;
                }
            });
            if states.changed().await.is_err() {
                return;
            }
        }
    }

    fn start_polling(self: &Arc<Self>, pod: &PodName, address: SocketAddr) -> Peer {
        let (stop, called_us) = (CancellationToken::new(), Arc::new(Notify::new()));
        let (polling, _polling) =
            (self.clone().poll(pod.clone(), address, called_us.clone()), stop.clone().drop_guard());
        self.spawn(async move { stop.run_until_cancelled(polling).await.unwrap_or(()) });
        // Suspected until its first call.
        let (status, answers_since_call) = (Status::Unknown, ANSWERS_WITHOUT_CALL / 2);
        Peer { address, is_running: true, status, called_us, answers_since_call, _polling }
    }

    async fn poll(self: Arc<Self>, pod: PodName, address: SocketAddr, called_us: Arc<Notify>) {
        let mut status = Status::Unknown;
        loop {
            let hold = matches!(status, Status::Answering(_));
            let suspect = || {
                if !matches!(status, Status::Silent | Status::Absent) {
                    status = Status::Unknown;
                    self.set_status(&pod, address, status);
                }
            };
            let next = match self.send_heartbeat(&pod, address, hold, suspect).await {
                Ok(reply) => Status::Answering(reply),
                Err(CallError::Connect(error)) if error.kind() == ErrorKind::ConnectionRefused => {
                    Status::Absent
                }
                // A connection can close for other reasons than death, so try one more.
                Err(CallError::Lost(_) | CallError::Body(_)) if hold => Status::Unknown,
                Err(_) => Status::Silent,
            };
            if hold && matches!(next, Status::Answering(_)) {
                self.failure_detector.count_answers(&pod, |count| count.saturating_add(1));
            }
            let before = std::mem::replace(&mut status, next);
            if before != next && next != Status::Unknown {
                if discriminant(&before) != discriminant(&next) {
                    tracing::info!(%pod, status = ?next, "peer changed");
                }
                self.set_status(&pod, address, next);
            }
            if matches!(status, Status::Silent | Status::Absent) {
                let _ = timeout(RETRY_DELAY, called_us.notified()).await;
            }
        }
    }

    async fn send_heartbeat(
        &self,
        pod: &PodName,
        address: SocketAddr,
        hold: bool,
        mut suspect: impl FnMut(),
    ) -> Result<HeartbeatReply, CallError> {
        let heartbeat = Heartbeat { from: self.name.clone(), hold };
        let mut reply =
            self.client.call(address, pod.as_str(), &heartbeat, Duration::from_secs(3600));
        for wait in 0..WAITS_UNTIL_LOST {
            if wait == WAITS_UNTIL_SUSPECTED {
                suspect();
            }
            let limit = if hold && wait == 0 { POLL_HOLD + WAIT_STEP } else { WAIT_STEP };
            if let Ok(reply) = timeout(limit, &mut reply).await {
                return reply;
            }
        }
        Err(CallError::TimedOut(WAIT_STEP * WAITS_UNTIL_LOST))
    }

    fn set_status(&self, pod: &PodName, address: SocketAddr, status: Status) {
        self.change_peers(|peers| {
            let same = peers.get_mut(pod).filter(|peer| peer.address == address);
            same.into_iter().for_each(|peer| peer.status = status);
        });
    }

    fn change_peers(&self, change: impl FnOnce(&mut BTreeMap<PodName, Peer>)) {
        let mut peers = self.failure_detector.peers.lock();
        change(&mut peers);
        self.failure_detector.publish_connectivity(&peers);
        let liveness = liveness_of(&self.name, &peers);
        if liveness == **self.failure_detector.liveness.borrow() {
            return;
        }
        self.failure_detector.liveness.send_replace(Arc::new(liveness));
        drop(peers);
        self.open_copies().iter().for_each(|copy| copy.observe_liveness());
    }
}

fn liveness_of(me: &PodName, peers: &BTreeMap<PodName, Peer>) -> PeerLiveness {
    let (mut live, mut answering, mut running) = (BTreeSet::from([me.clone()]), 1, 1);
    for (pod, peer) in peers {
        let answers = matches!(peer.status, Status::Answering(_));
        answering += usize::from(answers);
        running += usize::from(answers || (peer.is_running && peer.status != Status::Absent));
        if answers || peer.status == Status::Unknown {
            live.insert(pod.clone());
        }
    }
    PeerLiveness { live, has_quorum: PeerLiveness::is_quorum(answering, running) }
}
