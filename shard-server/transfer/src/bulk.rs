//! Sends documents in bulks, several at a time. Each has an id, so a retry cannot double it.

use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{SyncSender, sync_channel};

use anyhow::{Result, anyhow, bail, ensure};
use indicatif::ProgressBar;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::client::{Backoff, Client, describe_error, escape, is_transient};

const LANES: usize = 3;
const BATCH_BYTES: usize = 1 << 20;
/// The most that a server takes in one request, by default.
pub(crate) const MAX_DOCUMENT_BYTES: usize = 100 << 20;

#[derive(Clone, Default, Serialize)]
pub(crate) struct Identity {
    #[serde(rename = "_id")]
    pub id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub routing: Option<String>,
    /// Set when the document is to keep its version, and never replace a newer one.
    #[serde(flatten)]
    pub version: Option<ExternalVersion>,
    /// Whether a document that has the id already is this one, stored by an earlier attempt.
    #[serde(skip)]
    pub is_create: bool,
}

#[derive(Clone, Serialize)]
#[serde(tag = "version_type", rename = "external_gte")]
pub(crate) struct ExternalVersion {
    pub version: i64,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Tally {
    pub stored: u64,
    pub rejected: u64,
}

struct Item {
    lines: Vec<u8>,
    /// Where it came from, for a message.
    origin: String,
    is_create: bool,
    /// Says which document it is, if the id is the user's.
    id_hash: Option<u64>,
}

struct Outcome<'a> {
    stored: AtomicU64,
    rejected: AtomicU64,
    bar: &'a ProgressBar,
}

impl Outcome<'_> {
    fn reject(&self, origin: &str, reason: &str) {
        self.rejected.fetch_add(1, Relaxed);
        self.bar.suspend(|| eprintln!("{origin}: {reason}"));
    }
}

struct Lane {
    sender: SyncSender<Vec<Item>>,
    batch: Vec<Item>,
    bytes: usize,
}

impl Lane {
    fn flush(&mut self) -> Result<()> {
        self.bytes = 0;
        self.sender.send(std::mem::take(&mut self.batch)).map_err(|_| anyhow!("sending stopped"))
    }
}

pub(crate) struct Sink<'a> {
    lanes: Vec<Lane>,
    outcome: &'a Outcome<'a>,
    hasher: RandomState,
    run: u64,
    count: u64,
}

impl Sink<'_> {
    /// `source` is one line of JSON. Documents with the same id are stored in the order given.
    pub fn push(&mut self, mut identity: Identity, source: &[u8], origin: String) -> Result<()> {
        self.count += 1;
        let id_hash = identity.id.as_ref().map(|id| self.hasher.hash_one(id));
        let is_create = identity.is_create || id_hash.is_none();
        identity.id.get_or_insert_with(|| format!("{:016x}-{:08x}", self.run, self.count));
        let mut lines =
            if is_create { br#"{"create":"#.to_vec() } else { br#"{"index":"#.to_vec() };
        serde_json::to_writer(&mut lines, &identity)?;
        lines.extend_from_slice(b"}\n");
        lines.extend(source.iter().map(|byte| if b"\r\n".contains(byte) { b' ' } else { *byte }));
        lines.push(b'\n');

        let lane = &mut self.lanes[id_hash.unwrap_or(self.count) as usize % LANES];
        if lane.bytes + lines.len() > BATCH_BYTES {
            lane.flush()?;
        }
        lane.bytes += lines.len();
        lane.batch.push(Item { lines, origin, is_create, id_hash });
        Ok(())
    }

    pub fn reject(&self, origin: &str, reason: &str) {
        self.outcome.reject(origin, reason);
    }
}

/// Stores what `produce` pushes, and reports each rejection on standard error.
pub(crate) fn send(
    client: &Client,
    index: &str,
    bar: &ProgressBar,
    produce: impl FnOnce(&mut Sink<'_>) -> Result<()>,
) -> (Tally, Result<()>) {
    let outcome = Outcome { stored: 0.into(), rejected: 0.into(), bar };
    let path = format!("/{}/_bulk?filter_path=error,items.*.status,items.*.error", escape(index));
    let result = std::thread::scope(|scope| {
        let (mut lanes, mut senders) = (Vec::new(), Vec::new());
        for _ in 0..LANES {
            let (sender, batches) = sync_channel(1);
            lanes.push(Lane { sender, batch: Vec::new(), bytes: 0 });
            senders.push(scope.spawn(|| {
                batches.into_iter().try_for_each(|batch| send_batch(client, &path, batch, &outcome))
            }));
        }
        let (hasher, run) = (RandomState::new(), fastrand::u64(..));
        let mut sink = Sink { lanes, outcome: &outcome, hasher, run, count: 0 };
        let produced = produce(&mut sink);
        let flushed = sink.lanes.into_iter().try_for_each(|mut lane| lane.flush());
        for sender in senders {
            sender.join().map_err(|_| anyhow!("a sender panicked"))??;
        }
        produced.and(flushed)
    });
    (Tally { stored: outcome.stored.into_inner(), rejected: outcome.rejected.into_inner() }, result)
}

#[derive(Deserialize)]
struct BulkReply {
    items: Vec<ItemReply>,
}

#[derive(Deserialize)]
struct ItemReply {
    #[serde(alias = "create")]
    index: ItemStatus,
}

#[derive(Deserialize)]
struct ItemStatus {
    status: u16,
    #[serde(default)]
    error: Value,
}

fn send_batch(
    client: &Client,
    path: &str,
    mut batch: Vec<Item>,
    outcome: &Outcome<'_>,
) -> Result<()> {
    let mut backoff = Backoff::new();
    while !batch.is_empty() {
        let body = batch.iter().map(|item| item.lines.as_slice()).collect::<Vec<_>>().concat();
        let reply = client.send("POST", path, &body)?;
        if let ([only], 400 | 413) = (&batch[..], reply.status) {
            outcome.reject(&only.origin, &reply.failure());
            return Ok(());
        }
        if matches!(reply.status, 400 | 413) {
            // One item can spoil a whole request, so narrow it down.
            let second_half = batch.split_off(batch.len() / 2);
            send_batch(client, path, batch, outcome)?;
            return send_batch(client, path, second_half, outcome);
        }
        let statuses = reply.json::<BulkReply>()?.items;
        ensure!(statuses.len() == batch.len(), "the reply to a bulk request lacks items");
        let (mut again, mut delayed_ids, mut delay) =
            (Vec::new(), std::collections::HashSet::new(), Value::Null);
        for (item, ItemReply { index: ItemStatus { status, error } }) in
            batch.into_iter().zip(statuses)
        {
            // A later version of a delayed document must be sent again too, or it would lose.
            if is_transient(status) || item.id_hash.is_some_and(|id| delayed_ids.contains(&id)) {
                delayed_ids.extend(item.id_hash);
                again.push(item);
                delay = if error.is_null() { delay } else { error };
            } else if status < 300 || status == 409 && item.is_create {
                outcome.stored.fetch_add(1, Relaxed);
            } else {
                outcome.reject(&item.origin, &describe_error(&error));
            }
        }
        batch = again;
        if !batch.is_empty() && !backoff.wait() {
            bail!("the server keeps refusing documents: {}", describe_error(&delay));
        }
    }
    Ok(())
}
