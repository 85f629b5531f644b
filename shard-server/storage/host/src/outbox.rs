//! The outbox of replication messages: queues them for each pod, and sends those of all shards in
//! batches, in order, one call at a time.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;
use sakuin_cluster::{PodName, ShardKey};
use sakuin_limits::memory::{self, Reservation};
use sakuin_replication::Message;
use sakuin_transport::Call;
use serde::{Deserialize, Serialize};

use crate::Host;

/// While a pod's queue holds this much, or an eighth of the memory budget if that is less, new
/// messages to it are dropped. No write is lost, since the primary resends entries from its log.
const MAX_QUEUED_BYTES: usize = 64 << 20;
const BATCH_BYTES: usize = 4 << 20;
const TIMEOUT: Duration = Duration::from_secs(15);
/// For a pod that is believed lost, but may just have come back.
const SHORT_TIMEOUT: Duration = Duration::from_millis(500);

#[derive(Serialize, Deserialize)]
pub(crate) struct DeliverMessages(Vec<(ShardKey, Message)>);

impl Call for DeliverMessages {
    const NAME: &'static str = "host.deliver";
    type Reply = ();
}

/// A pod has a queue for as long as a task is sending to it.
#[derive(Default)]
pub(crate) struct Outbox(Mutex<HashMap<PodName, Queue>>);

#[derive(Default)]
struct Queue {
    messages: VecDeque<(ShardKey, Message)>,
    memory: Reservation,
}

impl Outbox {
    fn next_batch(&self, pod: &PodName) -> Option<DeliverMessages> {
        let mut queues = self.0.lock();
        let queue = queues.get_mut(pod)?;
        let (mut batch, mut bytes) = (Vec::new(), 0);
        while let Some(next) = queue.messages.pop_front_if(|_| bytes < BATCH_BYTES) {
            bytes += next.1.approximate_bytes();
            batch.push(next);
        }
        queue.memory.set(queue.memory.bytes() - bytes);
        if batch.is_empty() {
            queues.remove(pod);
            return None;
        }
        Some(DeliverMessages(batch))
    }
}

impl Host {
    pub(crate) fn send(self: &Arc<Self>, pod: PodName, shard: &ShardKey, message: Message) {
        let mut queues = self.outbox.0.lock();
        let queue = queues.entry(pod).or_insert_with_key(|pod| {
            self.spawn(self.clone().send_queued(pod.clone()));
            Queue::default()
        });
        if queue.memory.bytes() < MAX_QUEUED_BYTES.min(memory::budget() / 8) {
            queue.memory.set(queue.memory.bytes() + message.approximate_bytes());
            queue.messages.push_back((shard.clone(), message));
        }
    }

    async fn send_queued(self: Arc<Self>, pod: PodName) {
        while let Some(batch) = self.outbox.next_batch(&pod) {
            let is_live = self.is_live(&pod);
            let call = self.call(&pod, &batch, if is_live { TIMEOUT } else { SHORT_TIMEOUT });
            drop(batch);
            tokio::select! {
                biased;
                sent = call => if let Err(error) = sent {
                    tracing::debug!(%pod, %error, "replication messages may have been lost");
                },
                () = self.lost(&pod), if is_live => {}
            }
        }
    }

    /// The receiving side: gives each message to the replication state machine of this pod's copy
    /// of its shard. A message for a copy that is not open here is dropped.
    pub(crate) fn deliver(&self, DeliverMessages(messages): DeliverMessages) {
        for (shard, message) in messages {
            if let Some(copy) = self.copy(&shard) {
                copy.drive(|inner, now| inner.machine.receive(now, message));
            }
        }
    }
}
