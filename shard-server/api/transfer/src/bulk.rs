//! Parallel bulk indexing for `sakuin load` and `migrate`: batches documents into `_bulk` requests,
//! sends them from several threads, and retries transient failures. Every document gets an id
//! first, so a retry cannot duplicate it.

use std::hash::{BuildHasher, RandomState};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::sync::{Mutex, PoisonError};

use anyhow::{Result, anyhow, bail, ensure};
use indicatif::ProgressBar;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::client::{Client, Retries, describe_error, is_transient};

const PATH: &str = "/_bulk?filter_path=error,items.*.status,items.*.error";
const SENDER_THREADS: usize = 3;
const BATCH_BYTES: usize = 1 << 20;
/// The default limit on the size of a request body.
pub(crate) const MAX_DOCUMENT_BYTES: usize = 100 << 20;

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum ActionKind {
    #[default]
    Index,
    Create,
    Update,
    Delete,
}

impl ActionKind {
    pub const ALL: [Self; 4] = [Self::Index, Self::Create, Self::Update, Self::Delete];

    pub fn name(self) -> &'static str {
        ["index", "create", "update", "delete"][self as usize]
    }
}

/// An action line of a bulk request.
#[derive(Clone, Default, Serialize)]
pub(crate) struct Action {
    #[serde(skip)]
    pub action_kind: ActionKind,
    #[serde(rename = "_id", skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub routing: Option<String>,
    #[serde(flatten)]
    pub options: Map<String, Value>,
}

impl Action {
    /// Writes the document with this external version, unless the stored version is higher.
    pub fn at_version(mut self, version: i64) -> Self {
        self.options.insert("version".into(), version.into());
        self.options.insert("version_type".into(), "external_gte".into());
        self
    }
}

#[derive(Clone, Default)]
pub(crate) struct BulkStats {
    pub stored: u64,
    /// How many of `stored` overwrote a document with the same id, and where the first of those is
    /// in the input.
    pub replaced: u64,
    pub first_replacement: Option<String>,
    pub updated: u64,
    pub deleted: u64,
    pub rejected: u64,
    /// How many of `rejected` were version conflicts.
    pub conflicts: u64,
}

struct BulkItem {
    lines: Vec<u8>,
    /// Its location in the input, for error messages.
    origin: String,
    action_kind: ActionKind,
    /// The hash of the document's id, or `None` if the id was generated.
    id_hash: Option<u64>,
    /// Whether an earlier attempt may have been applied.
    may_be_applied: bool,
}

/// Counts the results of all threads, and prints rejections without breaking the progress bar.
struct Reporter<'a> {
    stats: Mutex<BulkStats>,
    bar: &'a ProgressBar,
}

impl Reporter<'_> {
    fn count(&self, change: impl FnOnce(&mut BulkStats)) {
        change(&mut self.stats.lock().unwrap_or_else(PoisonError::into_inner));
    }

    fn reject(&self, origin: &str, reason: &str) {
        self.count(|stats| stats.rejected += 1);
        self.bar.suspend(|| eprintln!("{origin}: {reason}"));
    }

    fn record(&self, item: BulkItem, status: u16, error: &Value) {
        match (item.action_kind, status) {
            (ActionKind::Index, 200) if !item.may_be_applied => self.count(|stats| {
                (stats.stored, stats.replaced) = (stats.stored + 1, stats.replaced + 1);
                stats.first_replacement.get_or_insert(item.origin);
            }),
            (ActionKind::Index | ActionKind::Create, ..300) => {
                self.count(|stats| stats.stored += 1)
            }
            (ActionKind::Create, 409) if item.may_be_applied || item.id_hash.is_none() => {
                self.count(|stats| stats.stored += 1)
            }
            (ActionKind::Update, ..300) => self.count(|stats| stats.updated += 1),
            (ActionKind::Delete, ..300 | 404) if error.is_null() => {
                self.count(|stats| stats.deleted += 1)
            }
            _ => {
                self.count(|stats| stats.conflicts += u64::from(status == 409));
                self.reject(&item.origin, &describe_error(error));
            }
        }
    }
}

/// The batch that is being filled for one sender thread, and the channel to that thread.
struct BatchQueue {
    sender: SyncSender<Vec<BulkItem>>,
    batch: Vec<BulkItem>,
    bytes: usize,
}

impl BatchQueue {
    fn flush(&mut self) -> Result<()> {
        self.bytes = 0;
        self.sender.send(std::mem::take(&mut self.batch)).map_err(|_| anyhow!("sending stopped"))
    }
}

/// Spreads actions over the sender threads. All actions on one id go to the same thread.
pub(crate) struct BulkSender<'a> {
    queues: Vec<BatchQueue>,
    reporter: &'a Reporter<'a>,
    hasher: RandomState,
    id_prefix: u64,
    count: u64,
}

impl BulkSender<'_> {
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
        if id_hash.is_none() && matches!(action.action_kind, ActionKind::Index | ActionKind::Create)
        {
            action.id = Some(format!("{:016x}-{:08x}", self.id_prefix, self.count));
            action.action_kind = ActionKind::Create;
        }
        let mut lines = format!(r#"{{"{}":"#, action.action_kind.name()).into_bytes();
        serde_json::to_writer(&mut lines, &Line { _index: index, action: &action })?;
        lines.extend_from_slice(b"}\n");
        if action.action_kind != ActionKind::Delete {
            lines.extend(on_one_line(body));
            lines.push(b'\n');
        }

        let queue = &mut self.queues[id_hash.unwrap_or(self.count) as usize % SENDER_THREADS];
        if queue.bytes + lines.len() > BATCH_BYTES {
            queue.flush()?;
        }
        queue.bytes += lines.len();
        queue.batch.push(BulkItem {
            lines,
            origin,
            action_kind: action.action_kind,
            id_hash,
            may_be_applied: false,
        });
        Ok(())
    }

    pub fn reject(&self, origin: &str, reason: &str) {
        self.reporter.reject(origin, reason);
    }
}

/// Replaces line breaks with spaces. That is safe, since JSON has them only between tokens.
pub(crate) fn on_one_line(json: &str) -> impl Iterator<Item = u8> {
    json.bytes().map(|byte| if b"\r\n".contains(&byte) { b' ' } else { byte })
}

/// Sends the actions that `produce` pushes, and reports each rejection on standard error.
pub(crate) fn send(
    client: &Client,
    bar: &ProgressBar,
    produce: impl FnOnce(&mut BulkSender<'_>) -> Result<()>,
) -> (BulkStats, Result<()>) {
    let reporter = Reporter { stats: Mutex::default(), bar };
    let result = std::thread::scope(|scope| {
        let (mut queues, mut threads) = (Vec::new(), Vec::new());
        for _ in 0..SENDER_THREADS {
            let (sender, batches) = sync_channel(1);
            queues.push(BatchQueue { sender, batch: Vec::new(), bytes: 0 });
            threads.push(scope.spawn(|| {
                batches.into_iter().try_for_each(|batch| send_batch(client, batch, &reporter))
            }));
        }
        let (hasher, id_prefix) = (RandomState::new(), rand::random::<u64>());
        let mut bulk_sender =
            BulkSender { queues, reporter: &reporter, hasher, id_prefix, count: 0 };
        let produced = produce(&mut bulk_sender);
        let flushed = bulk_sender.queues.into_iter().try_for_each(|mut queue| queue.flush());
        for thread in threads {
            thread.join().map_err(|_| anyhow!("a sender panicked"))??;
        }
        produced.and(flushed)
    });
    (reporter.stats.into_inner().unwrap_or_else(PoisonError::into_inner), result)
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

fn send_batch(client: &Client, mut batch: Vec<BulkItem>, reporter: &Reporter<'_>) -> Result<()> {
    let mut retries = Retries::new();
    while !batch.is_empty() {
        let body = batch.iter().map(|item| item.lines.as_slice()).collect::<Vec<_>>().concat();
        let reply = client.send("POST", PATH, &body)?;
        batch.iter_mut().for_each(|item| item.may_be_applied |= reply.may_be_applied);
        if let ([only], 400 | 413) = (&batch[..], reply.status) {
            reporter.reject(&only.origin, &reply.failure());
            return Ok(());
        }
        if matches!(reply.status, 400 | 413) {
            // One bad item can fail the whole request, so bisect the batch to find it.
            let second_half = batch.split_off(batch.len() / 2);
            send_batch(client, batch, reporter)?;
            return send_batch(client, second_half, reporter);
        }
        let statuses = reply.json::<BulkReply>()?.items;
        ensure!(statuses.len() == batch.len(), "the reply to a bulk request lacks items");
        let (mut to_retry, mut retried_ids, mut last_error) =
            (Vec::new(), std::collections::HashSet::new(), Value::Null);
        for (item, ItemReply { index: ItemStatus { status, error } }) in
            batch.into_iter().zip(statuses)
        {
            // Later actions on a retried id are sent again too, or the retry would overwrite them.
            if is_transient(status) || item.id_hash.is_some_and(|id| retried_ids.contains(&id)) {
                retried_ids.extend(item.id_hash);
                to_retry.push(BulkItem {
                    may_be_applied: item.may_be_applied || status != 429,
                    ..item
                });
                last_error = if error.is_null() { last_error } else { error };
            } else {
                reporter.record(item, status, &error);
            }
        }
        batch = to_retry;
        if !batch.is_empty() && !retries.wait() {
            bail!("the server keeps refusing documents: {}", describe_error(&last_error));
        }
    }
    Ok(())
}
