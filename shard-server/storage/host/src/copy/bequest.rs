//! What a primary does for the shards that will replace its own: it carves their segments, reads
//! them its log, and pauses for the switch.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use foldhash::HashMap;
use sakuin_cluster::{IndexMeta, PodName, ShardId};
use sakuin_engine::Error;
use sakuin_engine::shard::{ShardReader, SplitOutput};
use sakuin_replication::{LogIndex, Position};
use tokio::time::sleep;

use super::log::READ_BYTES;
use super::{Inner, LocalCopy, Primary};
use crate::HostError;
use crate::reshard::{Carve, Piece};

/// How long writes wait for a switch before the primary calls it off.
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

/// For each heir and the pod that builds it: the list that it is carved from, and the latest piece.
pub(super) type Bequests = HashMap<(ShardId, PodName), (Arc<ShardReader>, Option<SplitOutput>)>;

impl LocalCopy {
    pub(super) fn is_being_replaced(&self, index: &IndexMeta) -> bool {
        index.table.reshard.is_some() && index.table.target_shard(self.key.shard).is_none()
    }

    pub(super) fn drop_void_bequests(self: &Arc<Self>, inner: &mut Inner) {
        let (count, table) = (inner.bequests.len(), &inner.index.table);
        inner.bequests.retain(|(heir, _), _| {
            table.target_shard(*heir).is_some_and(|it| it.shard.term.0 == 0)
        });
        if inner.bequests.len() < count {
            self.start_housekeeping(inner);
        }
    }
}

impl Primary {
    pub async fn carve(self: &Arc<Self>, request: Carve) -> Result<Piece, HostError> {
        let (copy, key) = (self.copy.clone(), (request.heir, request.builder));
        let (index, kept) = {
            let inner = copy.inner.lock();
            (inner.index.clone(), inner.bequests.get(&key).map(|(snapshot, _)| snapshot.clone()))
        };
        let (snapshot, from) = match request.resume {
            None => (copy.current()?, 0),
            Some((list, from)) => {
                (kept.filter(|it| it.list().id == list).ok_or(HostError::ListGone)?, from)
            }
        };
        let table = &index.table;
        let found = table.reshard.as_ref().zip(table.target_shard(request.heir));
        let (reshard, heir) = found.ok_or(HostError::NotPrimary)?;
        let list = snapshot.list().clone();
        let is_whole = |(source, share): (&sakuin_cluster::ShardState, f64)| {
            source.id == copy.key.shard && share >= 1.0
        };
        if table.sources_of(&heir.shard).any(is_whole) {
            copy.inner.lock().bequests.insert(key, (snapshot, None));
            return Ok(Piece { segments: list.segments.clone(), next: list.segments.len(), list });
        }
        let input: u64 = snapshot.split_inputs(from).iter().map(|segment| segment.file.size).sum();
        let _room = copy.host.volume.claim(input * 2).ok_or(HostError::DiskFull)?;
        let (routing, range, primary) = (reshard.routing, heir.shard.range, self.clone());
        let carving = copy.host.pools.background.run(move || {
            let carved = primary
                .copy
                .shard()?
                .split(&snapshot, from, |doc| range.contains(routing.slot(doc.id, doc.routing)));
            carved.inspect_err(|error| primary.fail(error)).map(|carving| (snapshot, carving))
        });
        let (snapshot, carving) = carving.await??;
        let piece =
            Piece { list, segments: Vec::from_iter(carving.segment.clone()), next: carving.next };
        let mut inner = copy.inner.lock();
        inner.bequests.insert(key, (snapshot, Some(carving)));
        copy.start_housekeeping(&mut inner);
        Ok(piece)
    }

    /// The payloads of some committed entries that follow `after`, and the last entry that is
    /// committed. Nothing if the log no longer reaches back so far.
    pub async fn read_log(&self, after: u64) -> Result<Option<(Vec<Bytes>, u64)>, HostError> {
        let LogIndex(committed) = self.copy.progress.borrow().committed;
        match self.copy.on_disk(move |_, shard| shard.log().read(after + 1, READ_BYTES)).await {
            Ok(entries) => {
                let safe = entries.into_iter().take_while(|it| it.position.index <= committed);
                Ok(Some((safe.map(|entry| entry.payload).collect(), committed)))
            }
            Err(Error::Trimmed(_)) => Ok(None),
            Err(error) => {
                self.fail(&error);
                Err(error.into())
            }
        }
    }

    /// Gives the last entry that the shard will have if the attempt succeeds.
    pub async fn pause(&self, attempt: u64) -> Result<Position, HostError> {
        let last = self.copy.drive(|inner, now| inner.machine.pause(now, attempt));
        let last = last.ok_or(HostError::NotPrimary)?;
        self.copy.spawn(self.copy.clone().end_pause(attempt));
        if last.term != self.term {
            return Err(HostError::NotPrimary);
        }
        self.committed(last.index).await.map(|()| last)
    }
}

impl LocalCopy {
    /// The pod that asked for the pause may have died.
    async fn end_pause(self: Arc<Self>, attempt: u64) {
        sleep(LONGEST_PAUSE).await;
        while self.inner.lock().machine.paused_for() == Some(attempt) {
            let store = &self.host.store;
            let abandon = store.update_shards(&self.key.index, |it| it.abandon_switch(attempt));
            if let Err(error) = abandon.await {
                tracing::warn!(shard = %self.key, %error, "cannot call off a switch to new shards");
            }
            sleep(LONGEST_PAUSE / 10).await;
        }
    }
}
