//! Sends documents in bulks, several at a time. Each has an id, so a retry cannot double it.

use std::hash::{BuildHasher, RandomState};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::sync::{Mutex, PoisonError};

use anyhow::{Result, anyhow, bail, ensure};
use indicatif::ProgressBar;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::client::{Client, Retries, describe_error, is_transient};

const PATH: &str = "/_bulk?filter_path=error,items.*.status,items.*.error";
const LANES: usize = 3;
const BATCH_BYTES: usize = 1 << 20;
/// The most that a server takes in one request, by default.
pub(crate) const MAX_DOCUMENT_BYTES: usize = 100 << 20;

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Verb {
    #[default]
    Index,
    Create,
    Update,
    Delete,
}

impl Verb {
    pub const ALL: [Self; 4] = [Self::Index, Self::Create, Self::Update, Self::Delete];

    pub fn name(self) -> &'static str {
        ["index", "create", "update", "delete"][self as usize]
    }
}

/// An action line of a bulk request.
#[derive(Clone, Default, Serialize)]
pub(crate) struct Action {
    #[serde(skip)]
    pub verb: Verb,
    #[serde(rename = "_id", skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub routing: Option<String>,
    #[serde(flatten)]
    pub options: Map<String, Value>,
}

impl Action {
    /// Gives the document this version, unless it has a higher one.
    pub fn at_version(mut self, version: i64) -> Self {
        self.options.insert("version".into(), version.into());
        self.options.insert("version_type".into(), "external_gte".into());
        self
    }
}

#[derive(Clone, Default)]
pub(crate) struct Tally {
    pub stored: u64,
    /// Those of `stored` that took the place of another, and where one of them came from.
    pub replaced: u64,
    pub replacement: Option<String>,
    pub updated: u64,
    pub deleted: u64,
    pub rejected: u64,
    /// Those of `rejected` whose version was too low.
    pub conflicts: u64,
}

struct Item {
    lines: Vec<u8>,
    /// Where it came from, for a message.
    origin: String,
    verb: Verb,
    /// Says which document it is, if the id is the user's.
    id_hash: Option<u64>,
    /// Whether an earlier attempt may have been applied.
    is_repeated: bool,
}

struct Outcome<'a> {
    tally: Mutex<Tally>,
    bar: &'a ProgressBar,
}

impl Outcome<'_> {
    fn count(&self, change: impl FnOnce(&mut Tally)) {
        change(&mut self.tally.lock().unwrap_or_else(PoisonError::into_inner));
    }

    fn reject(&self, origin: &str, reason: &str) {
        self.count(|tally| tally.rejected += 1);
        self.bar.suspend(|| eprintln!("{origin}: {reason}"));
    }

    fn record(&self, item: Item, status: u16, error: &Value) {
        match (item.verb, status) {
            (Verb::Index, 200) if !item.is_repeated => self.count(|tally| {
                (tally.stored, tally.replaced) = (tally.stored + 1, tally.replaced + 1);
                tally.replacement.get_or_insert(item.origin);
            }),
            (Verb::Index | Verb::Create, ..300) => self.count(|tally| tally.stored += 1),
            (Verb::Create, 409) if item.is_repeated || item.id_hash.is_none() => {
                self.count(|tally| tally.stored += 1)
            }
            (Verb::Update, ..300) => self.count(|tally| tally.updated += 1),
            (Verb::Delete, ..300 | 404) if error.is_null() => {
                self.count(|tally| tally.deleted += 1)
            }
            _ => {
                self.count(|tally| tally.conflicts += u64::from(status == 409));
                self.reject(&item.origin, &describe_error(error));
            }
        }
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
    /// `body` is JSON, or empty for a delete. Actions on the same id are applied in the order given.
    pub fn push(
        &mut self,
        index: &str,
        mut action: Action,
        body: &str,
        origin: String,
    ) -> Result<()> {
        #[derive(Serialize)]
        struct Line<'a> {
            _index: &'a str,
            #[serde(flatten)]
            action: &'a Action,
        }
        self.count += 1;
        let id_hash = action.id.as_ref().map(|id| self.hasher.hash_one(id));
        if id_hash.is_none() && matches!(action.verb, Verb::Index | Verb::Create) {
            action.id = Some(format!("{:016x}-{:08x}", self.run, self.count));
            action.verb = Verb::Create;
        }
        let mut lines = format!(r#"{{"{}":"#, action.verb.name()).into_bytes();
        serde_json::to_writer(&mut lines, &Line { _index: index, action: &action })?;
        lines.extend_from_slice(b"}\n");
        if action.verb != Verb::Delete {
            lines.extend(on_one_line(body));
            lines.push(b'\n');
        }

        let lane = &mut self.lanes[id_hash.unwrap_or(self.count) as usize % LANES];
        if lane.bytes + lines.len() > BATCH_BYTES {
            lane.flush()?;
        }
        lane.bytes += lines.len();
        lane.batch.push(Item { lines, origin, verb: action.verb, id_hash, is_repeated: false });
        Ok(())
    }

    pub fn reject(&self, origin: &str, reason: &str) {
        self.outcome.reject(origin, reason);
    }
}

/// JSON has line ends only between its tokens.
pub(crate) fn on_one_line(json: &str) -> impl Iterator<Item = u8> {
    json.bytes().map(|byte| if b"\r\n".contains(&byte) { b' ' } else { byte })
}

/// Stores what `produce` pushes, and reports each rejection on standard error.
pub(crate) fn send(
    client: &Client,
    bar: &ProgressBar,
    produce: impl FnOnce(&mut Sink<'_>) -> Result<()>,
) -> (Tally, Result<()>) {
    let outcome = Outcome { tally: Mutex::default(), bar };
    let result = std::thread::scope(|scope| {
        let (mut lanes, mut senders) = (Vec::new(), Vec::new());
        for _ in 0..LANES {
            let (sender, batches) = sync_channel(1);
            lanes.push(Lane { sender, batch: Vec::new(), bytes: 0 });
            senders.push(scope.spawn(|| {
                batches.into_iter().try_for_each(|batch| send_batch(client, batch, &outcome))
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
    (outcome.tally.into_inner().unwrap_or_else(PoisonError::into_inner), result)
}

#[derive(Deserialize)]
struct BulkReply {
    items: Vec<ItemReply>,
}

#[derive(Deserialize)]
struct ItemReply {
    #[serde(alias = "create", alias = "update", alias = "delete")]
    index: ItemStatus,
}

#[derive(Deserialize)]
struct ItemStatus {
    status: u16,
    #[serde(default)]
    error: Value,
}

fn send_batch(client: &Client, mut batch: Vec<Item>, outcome: &Outcome<'_>) -> Result<()> {
    let mut retries = Retries::new();
    while !batch.is_empty() {
        let body = batch.iter().map(|item| item.lines.as_slice()).collect::<Vec<_>>().concat();
        let reply = client.send("POST", PATH, &body)?;
        batch.iter_mut().for_each(|item| item.is_repeated |= reply.is_repeated);
        if let ([only], 400 | 413) = (&batch[..], reply.status) {
            outcome.reject(&only.origin, &reply.failure());
            return Ok(());
        }
        if matches!(reply.status, 400 | 413) {
            // One item can spoil a whole request, so narrow it down.
            let second_half = batch.split_off(batch.len() / 2);
            send_batch(client, batch, outcome)?;
            return send_batch(client, second_half, outcome);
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
                again.push(Item { is_repeated: item.is_repeated || status != 429, ..item });
                delay = if error.is_null() { delay } else { error };
            } else {
                outcome.record(item, status, &error);
            }
        }
        batch = again;
        if !batch.is_empty() && !retries.wait() {
            bail!("the server keeps refusing documents: {}", describe_error(&delay));
        }
    }
    Ok(())
}
