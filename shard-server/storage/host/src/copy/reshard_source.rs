//! What a source shard's primary does in a reshard: splits its segments for the target shards,
//! serves its log to them, and pauses for the switch.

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
use crate::reshard::{SplitReply, SplitSegments};

/// How long writes wait for a switch before the primary abandons the attempt.
const MAX_PAUSE: Duration = Duration::from_secs(2);

/// For each target shard and the pod that builds it: pins the segment list that is being split, and
/// the output of the latest step.
pub(super) type SourcePins = HashMap<(ShardId, PodName), (Arc<ShardReader>, Option<SplitOutput>)>;

impl LocalCopy {
    pub(super) fn is_reshard_source(&self, index: &IndexMeta) -> bool {
        index.table.reshard.is_some() && index.table.target_shard(self.key.shard).is_none()
    }

    pub(super) fn drop_unused_source_pins(self: &Arc<Self>, inner: &mut Inner) {
        let (count, table) = (inner.source_pins.len(), &inner.index.table);
        inner.source_pins.retain(|(target, _), _| {
            table.target_shard(*target).is_some_and(|it| it.shard.term.0 == 0)
        });
        if inner.source_pins.len() < count {
            self.start_housekeeping(inner);
        }
    }
}

impl Primary {
    pub async fn split_segments(
        self: &Arc<Self>,
        request: SplitSegments,
    ) -> Result<SplitReply, HostError> {
        let (copy, key) = (self.copy.clone(), (request.target, request.builder));
        let (index, pinned) = {
            let inner = copy.inner.lock();
            (inner.index.clone(), inner.source_pins.get(&key).map(|(reader, _)| reader.clone()))
        };
        let (reader, from) = match request.resume {
            None => (copy.current()?, 0),
            Some((list, from)) => {
                (pinned.filter(|it| it.list().id == list).ok_or(HostError::ListGone)?, from)
            }
        };
        let table = &index.table;
        let found = table.reshard.as_ref().zip(table.target_shard(request.target));
        let (reshard, target) = found.ok_or(HostError::NotPrimary)?;
        let list = reader.list().clone();
        let is_whole = |(source, share): (&sakuin_cluster::ShardState, f64)| {
            source.id == copy.key.shard && share >= 1.0
        };
        if table.sources_of(&target.shard).any(is_whole) {
            copy.inner.lock().source_pins.insert(key, (reader, None));
            return Ok(SplitReply {
                segments: list.segments.clone(),
                next: list.segments.len(),
                list,
            });
        }
        let input: u64 = reader.split_inputs(from).iter().map(|segment| segment.file.size).sum();
        let _reservation = copy.host.volume.reserve(input * 2).ok_or(HostError::DiskFull)?;
        let (routing, range, primary) = (reshard.routing, target.shard.range, self.clone());
        let output = copy.host.pools.background.run(move || {
            let output = primary
                .copy
                .shard()?
                .split(&reader, from, |doc| range.contains(routing.slot(doc.id, doc.routing)));
            output.inspect_err(|error| primary.fail(error)).map(|output| (reader, output))
        });
        let (reader, output) = output.await??;
        let split = SplitReply {
            list,
            segments: Vec::from_iter(output.segment.clone()),
            next: output.next,
        };
        let mut inner = copy.inner.lock();
        inner.source_pins.insert(key, (reader, Some(output)));
        copy.start_housekeeping(&mut inner);
        Ok(split)
    }

    /// The payloads of some committed entries that follow `after`, and the last entry that is
    /// committed. Nothing if the log no longer reaches back so far.
    pub async fn read_log(&self, after: u64) -> Result<Option<(Vec<Bytes>, u64)>, HostError> {
        let LogIndex(committed) = self.copy.progress.borrow().committed;
        match self.copy.on_disk(move |_, shard| shard.log().read(after + 1, READ_BYTES)).await {
            Ok(entries) => {
                let committed_entries =
                    entries.into_iter().take_while(|it| it.position.index <= committed);
                Ok(Some((committed_entries.map(|entry| entry.payload).collect(), committed)))
            }
            Err(Error::Trimmed(_)) => Ok(None),
            Err(error) => {
                self.fail(&error);
                Err(error.into())
            }
        }
    }

    /// Pauses, and returns the last entry that the shard will have if the attempt succeeds.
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
    /// Abandons the attempt if the pause lasts too long, since the pod that asked for it may have
    /// died.
    async fn end_pause(self: Arc<Self>, attempt: u64) {
        sleep(MAX_PAUSE).await;
        while self.inner.lock().machine.paused_for() == Some(attempt) {
            let store = &self.host.store;
            let abandon = store.update_shards(&self.key.index, |it| it.abandon_switch(attempt));
            if let Err(error) = abandon.await {
                tracing::warn!(shard = %self.key, %error, "cannot abandon a switch to new shards");
            }
            sleep(MAX_PAUSE / 10).await;
        }
    }
}
