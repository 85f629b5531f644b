//! Opens a shard copy from its directory, or creates an empty one there.

use std::sync::Arc;

use parking_lot::{Mutex, RwLock};
use sakuin_cluster::{CopyId, CopyRecord, CopyRef, IndexMeta, ShardKey, Term};
use sakuin_engine::disk::{Dir, FsDir};
use sakuin_engine::shard::{Shard, read_meta, write_meta};
use sakuin_engine::{Error, Result};
use sakuin_replication::{ListVersion, LogSummary, PublishedList, RecoveredState, StateMachine};
use tokio::sync::{oneshot, watch};
use tokio_util::sync::CancellationToken;

use super::lists::{OpenLists, encode_list};
use super::log::{from_engine, summary_of};
use super::report::CopyCounters;
use super::{CloseAction, Host, Inner, LocalCopy};

/// Tells the task that opened a copy when it has closed, and what to do with its files.
pub(crate) struct CloseSignals {
    pub action: oneshot::Receiver<CloseAction>,
    /// Resolves once nothing is using the copy's files.
    pub released: oneshot::Receiver<()>,
}

impl LocalCopy {
    /// Opens the copy, with blocking I/O. One that is corrupt opens as failed, so that the other
    /// pods learn of it.
    pub fn open(
        host: Arc<Host>,
        index: Arc<IndexMeta>,
        key: ShardKey,
    ) -> Result<(Arc<Self>, CloseSignals)> {
        let counters = CopyCounters::new();
        let dir = FsDir::open(host.volume.path(&key))?;
        let state = index.table.get(key.shard).ok_or(Error::Cancelled)?;
        let mut record = CopyRecord::new(CopyId::random(), &index, state);
        let (shard, failure) = match open_files(&dir, &mut record) {
            Ok(shard) => (Some(shard), None),
            Err(error) => (None, Some(error)),
        };
        let flushed = shard.as_ref().map(|shard| shard.flushed());
        let list = flushed.as_ref().map(|reader| -> Result<PublishedList> {
            let version =
                ListVersion { covers: from_engine(reader.list().covers), ..ListVersion::default() };
            Ok(PublishedList { version, contents: encode_list(reader)? })
        });
        let recovered = RecoveredState {
            copy: CopyRef { pod: host.name.clone(), id: record.copy },
            state: record.shard,
            log: shard.as_ref().map_or_else(LogSummary::default, |shard| summary_of(shard.log())),
            list: list.transpose()?.unwrap_or_default(),
            nonce: rand::random(),
        };
        let ((on_close, action), (in_use, released)) = (oneshot::channel(), oneshot::channel());
        let inner = Inner {
            machine: StateMachine::new(host.now(), recovered, host.failure_detector.liveness()),
            index,
            layout: record.layout,
            recorded_epoch: record.layout.routing.epoch,
            source_pins: Default::default(),
            primary: None,
            term_guard: None,
            log_queue: None,
            record_is_stale: None,
            is_ticking: false,
            is_housekeeping: false,
            failure: None,
            counters,
            on_close: Some(on_close),
        };
        let copy = Arc::new(Self {
            key,
            host,
            dir,
            shard,
            inner: Mutex::new(inner),
            lists: RwLock::new(OpenLists::new(flushed)),
            progress: watch::Sender::default(),
            flushing: Mutex::new(()),
            closed: CancellationToken::new(),
            _in_use: in_use,
        });
        failure.iter().for_each(|error| copy.fail(error));
        Ok((copy, CloseSignals { action, released }))
    }

    /// Catches up with what happened while the copy was being opened.
    pub fn start(self: &Arc<Self>) {
        if self.host.shutting_down.is_cancelled() {
            self.drive(|inner, now| inner.machine.begin_shutdown(now));
        }
        self.observe_liveness();
        self.observe_cluster();
    }
}

/// Replaces `record` by the one on the disk, or writes it if the copy is new.
fn open_files(dir: &Arc<dyn Dir>, record: &mut CopyRecord) -> Result<Arc<Shard>> {
    let Some(found) = read_meta::<CopyRecord>(&**dir)? else {
        let shard = Shard::open(dir.clone())?;
        // Last, so that a copy with an identity has a log. A missing log is then damage.
        return write_meta(&**dir, record).map(|()| shard);
    };
    // A target shard that was built here, but another pod's build became primary.
    let is_abandoned_build = found.shard.term == Term(0)
        && found.shard.id.generation() > found.layout.generation
        && record.shard.in_sync.iter().all(|copy| copy.id != found.copy);
    if is_abandoned_build {
        Shard::start_over(&**dir)?;
        return open_files(dir, record);
    }
    let current = std::mem::replace(record, found);
    // First, so that nothing is written beside files of a newer format.
    let shard = Shard::reopen(dir.clone())?;
    if current.definition.version > record.definition.version {
        write_meta(&**dir, &CopyRecord { definition: current.definition, ..record.clone() })?;
    }
    Ok(shard)
}
