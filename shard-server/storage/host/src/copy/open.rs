//! Opens a copy from its directory, or starts a new one there.

use std::sync::Arc;

use parking_lot::{Mutex, RwLock};
use sakuin_cluster::{CopyId, CopyRecord, CopyRef, IndexMeta, ShardKey, Term};
use sakuin_engine::disk::{Dir, FsDir};
use sakuin_engine::shard::{Shard, read_meta, write_meta};
use sakuin_engine::{Error, Result};
use sakuin_replication::{List, ListMark, LogShape, Machine, Recovered};
use tokio::sync::{oneshot, watch};
use tokio_util::sync::CancellationToken;

use super::lists::{Lists, manifest_of};
use super::log::{from_engine, shape_of};
use super::report::Tally;
use super::{Ending, Host, Inner, LocalCopy};

/// Tells the task that opened a copy what became of it.
pub(crate) struct Life {
    pub ending: oneshot::Receiver<Ending>,
    /// Resolves once nothing is using the copy's files.
    pub released: oneshot::Receiver<()>,
}

impl LocalCopy {
    /// Blocks. A copy that is damaged opens as failed, so that the other pods hear of it.
    pub fn open(
        host: Arc<Host>,
        index: Arc<IndexMeta>,
        key: ShardKey,
    ) -> Result<(Arc<Self>, Life)> {
        let tally = Tally::new();
        let dir = FsDir::open(host.volume.path(&key))?;
        let state = index.table.get(key.shard).ok_or(Error::Cancelled)?;
        let mut record = CopyRecord::new(CopyId::random(), &index, state);
        let (shard, failure) = match open_files(&dir, &mut record) {
            Ok(shard) => (Some(shard), None),
            Err(error) => (None, Some(error)),
        };
        let flushed = shard.as_ref().map(|shard| shard.flushed());
        let list = flushed.as_ref().map(|snapshot| -> Result<List> {
            let mark =
                ListMark { covers: from_engine(snapshot.list().covers), ..ListMark::default() };
            Ok(List { mark, manifest: manifest_of(snapshot)? })
        });
        let recovered = Recovered {
            copy: CopyRef { pod: host.name.clone(), id: record.copy },
            state: record.shard,
            log: shard.as_ref().map_or_else(LogShape::default, |shard| shape_of(shard.log())),
            list: list.transpose()?.unwrap_or_default(),
            nonce: fastrand::u64(..),
        };
        let ((ends, ending), (in_use, released)) = (oneshot::channel(), oneshot::channel());
        let inner = Inner {
            machine: Machine::new(host.now(), recovered, host.liveness.reach()),
            index,
            layout: record.layout,
            recorded_epoch: record.layout.routing.epoch,
            bequests: Default::default(),
            primary: None,
            reign: None,
            log_queue: None,
            record_is_stale: None,
            is_ticking: false,
            is_housekeeping: false,
            failure: None,
            tally,
            ending: Some(ends),
        };
        let copy = Arc::new(Self {
            key,
            host,
            dir,
            shard,
            inner: Mutex::new(inner),
            lists: RwLock::new(Lists::new(flushed)),
            progress: watch::Sender::default(),
            flushing: Mutex::new(()),
            closed: CancellationToken::new(),
            _in_use: in_use,
        });
        failure.iter().for_each(|error| copy.fail(error));
        Ok((copy, Life { ending, released }))
    }

    /// Catches up with what happened while the copy was being opened.
    pub fn start(self: &Arc<Self>) {
        if self.host.leaving.is_cancelled() {
            self.drive(|inner, now| inner.machine.leave(now));
        }
        self.observe_reach();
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
    // A new shard that was built here, while another pod's was the one to be taken.
    let is_unchosen = found.shard.term == Term(0)
        && found.shard.id.generation() > found.layout.generation
        && record.shard.in_sync.iter().all(|copy| copy.id != found.copy);
    if is_unchosen {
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
