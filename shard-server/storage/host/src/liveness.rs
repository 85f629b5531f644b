//! Heartbeats between pods: one long poll to each peer, whatever the number of shards.
//!
//! A dead process closes the poll's connection, which is noticed at once. Silence takes longer,
//! and is counted in short waits, so that a stall of this process is not blamed on its peers.

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind;
use std::mem::discriminant;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use sakuin_cluster::{ClusterState, PodName};
use sakuin_replication::Reach;
use sakuin_transport::{Call, CallError};
use serde::{Deserialize, Serialize};
use tokio::sync::{Notify, watch};
use tokio::time::{sleep, timeout};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::Host;

/// How long a healthy peer holds each poll.
const HOLD: Duration = Duration::from_millis(500);
/// A peer is lost once its answer is this many waits late.
const WAITS: u32 = 8;
const WAIT: Duration = Duration::from_millis(250);
/// After this many, it stops counting toward a quorum. Polls are out of step by up to `HOLD`, so a
/// pod that is cut off would otherwise blame the first peer with the support of the second.
const WAITS_TO_DOUBT: u32 = 3;
/// Between calls to a peer that is lost, unless it calls first.
const RETRY: Duration = Duration::from_millis(500);
/// A peer that answers this many polls without making one of its own cannot reach this pod. It is
/// in doubt after half as many.
const ANSWERS_WITHOUT_CALL: u32 = 6;

#[derive(Serialize, Deserialize)]
pub(crate) struct Heartbeat {
    from: PodName,
    hold: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Pulse {
    /// How much its volume can take before the reserve.
    room: u64,
}

impl Call for Heartbeat {
    const NAME: &'static str = "host.heartbeat";
    type Reply = Pulse;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Status {
    /// It has not been asked yet, or its answer is late, and gets the benefit of the doubt.
    Unknown,
    Answering(Pulse),
    /// It, or the way to it, is broken.
    Silent,
    /// Its machine says that the process is not there.
    Absent,
}

/// Whether calls get through between this pod and a peer, both ways.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Contact {
    Confirmed,
    Unsure,
    Lost,
}

struct Peer {
    address: SocketAddr,
    is_ready: bool,
    status: Status,
    called_us: Arc<Notify>,
    answers_since_call: u32,
    _polling: DropGuard,
}

impl Peer {
    fn contact(&self) -> Contact {
        match self.status {
            Status::Silent | Status::Absent => Contact::Lost,
            _ if self.answers_since_call >= ANSWERS_WITHOUT_CALL => Contact::Lost,
            _ if self.answers_since_call >= ANSWERS_WITHOUT_CALL / 2 => Contact::Unsure,
            Status::Unknown => Contact::Unsure,
            Status::Answering(_) => Contact::Confirmed,
        }
    }
}

pub(crate) struct Liveness {
    peers: Mutex<BTreeMap<PodName, Peer>>,
    reach: watch::Sender<Arc<Reach>>,
    contacts: watch::Sender<BTreeMap<PodName, Contact>>,
}

impl Liveness {
    pub fn new(me: &PodName, cluster: &ClusterState) -> Self {
        let live = cluster.members.keys().chain([me]).cloned().collect();
        let reach = watch::Sender::new(Arc::new(Reach { live, quorate: false }));
        Self { peers: Mutex::default(), reach, contacts: watch::Sender::default() }
    }

    pub fn contacts(&self) -> watch::Receiver<BTreeMap<PodName, Contact>> {
        self.contacts.subscribe()
    }

    fn count_answers(&self, pod: &PodName, count: impl FnOnce(u32) -> u32) {
        let mut peers = self.peers.lock();
        let Some(peer) = peers.get_mut(pod) else { return };
        let before = peer.contact();
        peer.answers_since_call = count(peer.answers_since_call);
        if peer.contact() != before {
            self.publish_contacts(&peers);
        }
    }

    fn publish_contacts(&self, peers: &BTreeMap<PodName, Peer>) {
        let new = peers.iter().map(|(pod, peer)| (pod.clone(), peer.contact())).collect();
        self.contacts.send_if_modified(|contacts| std::mem::replace(contacts, new) != *contacts);
    }

    pub fn reach(&self) -> Arc<Reach> {
        self.reach.borrow().clone()
    }

    pub fn room_on(&self, pod: &PodName) -> Option<u64> {
        match self.peers.lock().get(pod)?.status {
            Status::Answering(Pulse { room }) => Some(room),
            _ => None,
        }
    }
}

impl Host {
    pub fn is_live(&self, pod: &PodName) -> bool {
        self.liveness.reach.borrow().is_live(pod)
    }

    /// Whether this pod hears from most of the running pods.
    pub fn is_quorate(&self) -> bool {
        self.liveness.reach().quorate
    }

    /// Resolves once `pod` is found dead or silent.
    pub async fn lost(&self, pod: &PodName) {
        // The sender lives as long as `self`, so the wait cannot fail.
        let _ = self.liveness.reach.subscribe().wait_for(|reach| !reach.is_live(pod)).await;
    }

    pub(crate) async fn answer_heartbeat(&self, Heartbeat { from, hold }: Heartbeat) -> Pulse {
        if let Some(peer) = self.liveness.peers.lock().get(&from).filter(|_| !hold) {
            peer.called_us.notify_one();
        }
        self.liveness.count_answers(&from, |_| 0);
        if hold {
            sleep(HOLD).await;
        }
        Pulse { room: self.volume.room() }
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
                    peers.entry(member.name.clone()).or_insert_with(start).is_ready =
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
        // In doubt until its first call.
        let (status, answers_since_call) = (Status::Unknown, ANSWERS_WITHOUT_CALL / 2);
        Peer { address, is_ready: true, status, called_us, answers_since_call, _polling }
    }

    async fn poll(self: Arc<Self>, pod: PodName, address: SocketAddr, called_us: Arc<Notify>) {
        let mut status = Status::Unknown;
        loop {
            let hold = matches!(status, Status::Answering(_));
            let doubt = || {
                if !matches!(status, Status::Silent | Status::Absent) {
                    status = Status::Unknown;
                    self.set_status(&pod, address, status);
                }
            };
            let next = match self.beat(&pod, address, hold, doubt).await {
                Ok(pulse) => Status::Answering(pulse),
                Err(CallError::Connect(error)) if error.kind() == ErrorKind::ConnectionRefused => {
                    Status::Absent
                }
                // A connection can close for other reasons than death, so try one more.
                Err(CallError::Lost(_) | CallError::Body(_)) if hold => Status::Unknown,
                Err(_) => Status::Silent,
            };
            if hold && matches!(next, Status::Answering(_)) {
                self.liveness.count_answers(&pod, |count| count.saturating_add(1));
            }
            let before = std::mem::replace(&mut status, next);
            if before != next && next != Status::Unknown {
                if discriminant(&before) != discriminant(&next) {
                    tracing::info!(%pod, status = ?next, "peer changed");
                }
                self.set_status(&pod, address, next);
            }
            if matches!(status, Status::Silent | Status::Absent) {
                let _ = timeout(RETRY, called_us.notified()).await;
            }
        }
    }

    async fn beat(
        &self,
        pod: &PodName,
        address: SocketAddr,
        hold: bool,
        mut doubt: impl FnMut(),
    ) -> Result<Pulse, CallError> {
        let heartbeat = Heartbeat { from: self.name.clone(), hold };
        let mut reply =
            self.client.call(address, pod.as_str(), &heartbeat, Duration::from_secs(3600));
        for wait in 0..WAITS {
            if wait == WAITS_TO_DOUBT {
                doubt();
            }
            let limit = if hold && wait == 0 { HOLD + WAIT } else { WAIT };
            if let Ok(reply) = timeout(limit, &mut reply).await {
                return reply;
            }
        }
        Err(CallError::TimedOut(WAIT * WAITS))
    }

    fn set_status(&self, pod: &PodName, address: SocketAddr, status: Status) {
        self.change_peers(|peers| {
            let same = peers.get_mut(pod).filter(|peer| peer.address == address);
            same.into_iter().for_each(|peer| peer.status = status);
        });
    }

    fn change_peers(&self, change: impl FnOnce(&mut BTreeMap<PodName, Peer>)) {
        let mut peers = self.liveness.peers.lock();
        change(&mut peers);
        self.liveness.publish_contacts(&peers);
        let reach = reach_of(&self.name, &peers);
        if reach == **self.liveness.reach.borrow() {
            return;
        }
        self.liveness.reach.send_replace(Arc::new(reach));
        drop(peers);
        self.open_copies().iter().for_each(|copy| copy.observe_reach());
    }
}

fn reach_of(me: &PodName, peers: &BTreeMap<PodName, Peer>) -> Reach {
    let (mut live, mut answering, mut running) = (BTreeSet::from([me.clone()]), 1, 1);
    for (pod, peer) in peers {
        let answers = matches!(peer.status, Status::Answering(_));
        answering += usize::from(answers);
        running += usize::from(answers || (peer.is_ready && peer.status != Status::Absent));
        if answers || peer.status == Status::Unknown {
            live.insert(pod.clone());
        }
    }
    Reach { live, quorate: Reach::is_quorum(answering, running) }
}
