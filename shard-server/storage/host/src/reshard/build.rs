//! Builds the first copy of a new shard. Until the Store names it primary it counts for nothing, so
//! a build that is interrupted simply starts again.

use std::sync::Arc;
use std::time::{Duration, Instant};

use sakuin_cluster::{
    ClusterState, CopyId, CopyRecord, CopyRef, IndexMeta, PodName, ShardId, ShardKey, ShardState,
    TargetShard, Term,
};
use sakuin_cluster_store::StoreError;
use sakuin_engine::disk::FsDir;
use sakuin_engine::shard::{
    Download, FileInfo, ListedSegment, Shard, TargetShardBuilder, write_meta,
};
use sakuin_units::format_iec_bytes;
use tokio::time::{sleep, timeout};

use super::Carve;
use super::decisions::Outcome;
use crate::{Host, blocking};

const RETRY: Duration = Duration::from_secs(1);
const REPORT_EVERY: Duration = Duration::from_secs(2);
/// Carving the largest segment takes minutes, and it may have to queue.
const CARVE_TIMEOUT: Duration = Duration::from_secs(3600);

#[derive(Debug, thiserror::Error)]
enum BuildError {
    #[error("{0}")]
    NoRoom(String),
    #[error("shard {0} cannot be read: {1}")]
    Source(ShardId, String),
    #[error("it is no longer to be built here")]
    Void,
    #[error(transparent)]
    Engine(#[from] sakuin_engine::Error),
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl BuildError {
    fn unless_void(self) -> Result<(), Self> {
        if matches!(self, Self::Void) { Ok(()) } else { Err(self) }
    }
}

struct Build<'a> {
    host: &'a Arc<Host>,
    key: &'a ShardKey,
    shard: Arc<Shard>,
    inheritance: TargetShardBuilder,
    /// They vouch for the files' checksums.
    downloads: Vec<Download>,
    reported_at: Instant,
}

fn unbuilt<'a>(cluster: &'a ClusterState, key: &ShardKey) -> Option<&'a TargetShard> {
    let heir = cluster.hosted_by_uuid(&key.index)?.table.target_shard(key.shard);
    heir.filter(|heir| heir.shard.term == Term(0))
}

impl Host {
    /// Returns once the shard has been built, here or elsewhere, or is no longer wanted here.
    pub(crate) async fn await_build(self: &Arc<Self>, key: &ShardKey) {
        let mut states = self.store.state();
        loop {
            let cluster = states.borrow_and_update().clone();
            let Some(heir) = unbuilt(&cluster, key) else { return };
            let is_assigned = heir.shard.assigned.contains(&self.name);
            let outcome = match self.discard_unchosen(key).await {
                Ok(()) if !is_assigned => return self.forget(key),
                Ok(()) if self.is_builder(&cluster, key) => self.build(key).await,
                other => other,
            };
            if let Err(error) = outcome.or_else(BuildError::unless_void) {
                tracing::warn!(shard = %key, %error, "cannot build a new shard yet");
                let why = error.to_string();
                self.report(key, move |heir| heir.waiting_for = Some(why.clone()));
            }
            let has_changed = |now: &Arc<ClusterState>| {
                unbuilt(now, key).is_none_or(|it| it.shard.assigned != heir.shard.assigned)
            };
            let _ = timeout(RETRY, states.wait_for(has_changed)).await;
        }
    }

    /// Removes what an earlier build left, once the Store confirms that it can never be chosen.
    async fn discard_unchosen(self: &Arc<Self>, key: &ShardKey) -> Result<(), BuildError> {
        if !self.volume.path(key).exists() {
            return Ok(());
        }
        let (host, copy) = (self.clone(), key.clone());
        let record = blocking(move || host.record_unless_damaged(&copy)).await?;
        let fence = self.store.update_shards(&key.index, |table| {
            // It has served, so the table must have been put back from a backup.
            if record.as_ref().is_some_and(|it| it.layout.routing.epoch > table.routing.epoch) {
                return None;
            }
            let shard =
                &mut table.target_shard_mut(key.shard).filter(|it| it.shard.term == Term(0))?.shard;
            shard.decisions +=
                u64::from(record.as_ref().is_some_and(|it| it.shard.decisions == shard.decisions));
            Some(())
        });
        fence.await?.0.ok_or(BuildError::Void)?;
        let (host, copy) = (self.clone(), key.clone());
        Ok(blocking(move || Ok(host.volume.remove_copy(&copy)?)).await?)
    }

    fn is_builder(&self, cluster: &ClusterState, key: &ShardKey) -> bool {
        unbuilt(cluster, key).is_some_and(|heir| heir.shard.assigned.first() == Some(&self.name))
    }

    /// For the long waits. Work on the copy's identity, list and log is never left running.
    async fn while_wanted<T>(
        &self,
        key: &ShardKey,
        work: impl Future<Output = T>,
    ) -> Result<T, BuildError> {
        let mut states = self.store.state();
        tokio::select! {
            outcome = work => Ok(outcome),
            _ = states.wait_for(|cluster| !self.is_builder(cluster, key)) => Err(BuildError::Void),
        }
    }

    async fn build(self: &Arc<Self>, key: &ShardKey) -> Result<(), BuildError> {
        self.while_wanted(key, self.while_paused()).await?;
        self.index_with_room(key)?;
        // Before the turn, and the claim after it, so that many builds share each of those writes.
        let decisions = self.make_way(key).await?;
        let turn = self.while_wanted(key, self.throttle.build_turn()).await?;
        let index = self.index_with_room(key)?;
        let heir = &index.table.target_shard(key.shard).ok_or(BuildError::Void)?.shard;

        let copy = CopyRef { pod: self.name.clone(), id: CopyId::random() };
        let fenced = ShardState { decisions, term: Term(0), ..heir.clone() };
        let (host, record) = (self.clone(), CopyRecord::new(copy.id.clone(), &index, &fenced));
        let mut build = Build {
            host: self,
            key,
            shard: blocking(move || host.start_empty(&record)).await?,
            inheritance: TargetShardBuilder::default(),
            downloads: Vec::new(),
            reported_at: Instant::now(),
        };
        let sources: Vec<_> =
            index.table.sources_of(heir).map(|(it, _)| (it.id, it.term)).collect();
        for (done, (source, _)) in sources.iter().enumerate() {
            let percent = |part: f64| ((done as f64 + part) * 100.0 / sources.len() as f64) as u8;
            self.while_wanted(key, build.take_from(index.key(*source), percent)).await??;
        }
        // Above its sources' terms, so that no document's `_primary_term` goes back.
        let term = sources.iter().map(|(_, term)| *term).max().unwrap_or_default().next();
        let Build { shard, inheritance, downloads, .. } = build;
        blocking(move || inheritance.finish(&shard, term.0).map(|()| drop(downloads))).await?;
        drop(turn);
        self.while_wanted(key, self.stand(key, &copy, term, decisions)).await
    }

    fn index_with_room(&self, key: &ShardKey) -> Result<Arc<IndexMeta>, BuildError> {
        let index = self.cluster().index_by_uuid(&key.index).cloned().ok_or(BuildError::Void)?;
        let heir = &index.table.target_shard(key.shard).ok_or(BuildError::Void)?.shard;
        self.check_room(&index, heir).map_err(BuildError::NoRoom)?;
        Ok(index)
    }

    /// The record comes first, so that a copy that was never chosen is always known for one.
    fn start_empty(&self, record: &CopyRecord) -> sakuin_engine::Result<Arc<Shard>> {
        let key = ShardKey { index: record.uuid.clone(), shard: record.shard.id };
        let dir = FsDir::open(self.volume.path(&key))?;
        let shard = Shard::open(dir.clone())?;
        write_meta(&*dir, record).map(|()| shard)
    }

    /// Gives the number of decisions on which this build alone can be chosen.
    async fn make_way(self: &Arc<Self>, key: &ShardKey) -> Result<u64, BuildError> {
        let fence = self.change_unbuilt(key, |heir| {
            (heir.percent, heir.waiting_for) = (0, None);
            heir.shard.decisions += 1;
        });
        let (is_fenced, table) = fence.await?;
        let heir = table.target_shard(key.shard).filter(|it| is_fenced && it.shard.term == Term(0));
        heir.map(|heir| heir.shard.decisions).ok_or(BuildError::Void)
    }

    async fn stand(self: &Arc<Self>, key: &ShardKey, copy: &CopyRef, term: Term, decisions: u64) {
        let copy = copy.clone();
        let claim = move |TargetShard { shard, percent, .. }: &mut TargetShard| {
            if shard.decisions == decisions {
                (shard.primary, shard.in_sync) = (Some(copy.clone()), vec![copy.clone()]);
                (shard.term, shard.decisions, *percent) = (term, decisions + 1, 100);
            }
        };
        while let Err(error) = self.change_unbuilt(key, claim.clone()).await {
            tracing::warn!(shard = %key, %error, "cannot record a new shard");
            sleep(RETRY).await;
        }
    }

    /// Each pod that is to hold the shard needs room for all the new copies that it still lacks.
    fn check_room(&self, index: &IndexMeta, shard: &ShardState) -> Result<(), String> {
        for pod in &shard.assigned {
            let heirs = index.table.target_shards().iter().map(|heir| &heir.shard);
            let lacking =
                heirs.filter(|it| it.assigned.contains(pod) && it.in_sync_on(pod).is_none());
            let needed: u64 = lacking.map(|shard| shard.bytes).fold(0, u64::saturating_add);
            let room = if *pod == self.name {
                Some(self.volume.room())
            } else {
                self.liveness.room_on(pod)
            };
            if room.is_some_and(|room| room <= needed) {
                let needed = format_iec_bytes(needed);
                return Err(format!("the volume of {pod} has no room for {needed} of new shards"));
            }
        }
        Ok(())
    }

    async fn while_paused(&self) {
        // The sender lives as long as the store.
        let _ = self.store.state().wait_for(|cluster| !cluster.rules.paused).await;
    }

    /// Nothing waits for it, and the next report makes up for one that is lost.
    fn report(
        self: &Arc<Self>,
        key: &ShardKey,
        change: impl Fn(&mut TargetShard) + Send + Sync + 'static,
    ) {
        drop(self.change_unbuilt(key, change));
    }

    fn change_unbuilt(
        self: &Arc<Self>,
        key: &ShardKey,
        change: impl Fn(&mut TargetShard) + Send + Sync + 'static,
    ) -> impl Future<Output = Outcome> {
        let id = key.shard;
        self.decide_on_heir(&key.index, move |table| {
            table
                .target_shard_mut(id)
                .filter(|heir| heir.shard.term == Term(0))
                .map(&change)
                .is_some()
        })
    }
}

impl Build<'_> {
    /// `percent` turns the share of this source that is done into that of the whole build.
    async fn take_from(
        &mut self,
        source: ShardKey,
        percent: impl Fn(f64) -> u8,
    ) -> Result<(), BuildError> {
        let unreadable = |why: String| BuildError::Source(source.shard, why);
        let pod = self.host.cluster().shard(&source).and_then(|it| it.primary_pod().cloned());
        let pod = pod.ok_or_else(|| unreadable("it has no primary".into()))?;
        let mut resume = None;
        loop {
            self.host.while_paused().await;
            let (heir, builder) = (self.key.shard, self.host.name.clone());
            let request = Carve { source: source.clone(), heir, builder, resume };
            let piece = tokio::select! {
                reply = self.host.call(&pod, &request, CARVE_TIMEOUT) => reply,
                () = self.host.lost(&pod) => return Err(unreadable(format!("{pod} is away"))),
            };
            let piece = piece.map_err(|error| unreadable(error.to_string()))?;
            let piece = piece.map_err(unreadable)?;
            let files: Vec<_> = piece.segments.iter().flat_map(ListedSegment::files).collect();
            self.download(&files, &source, &pod).await?;
            self.inheritance.add_segments(piece.segments);
            if piece.next >= piece.list.segments.len() {
                self.download(piece.list.writer_files(), &source, &pod).await?;
                self.inheritance.add_source(source.shard.0, piece.list);
                self.report(percent(1.0));
                return Ok(());
            }
            let sizes = || piece.list.segments.iter().map(|segment| segment.file.size as f64);
            self.report(percent(sizes().take(piece.next).sum::<f64>() / sizes().sum::<f64>()));
            resume = Some((piece.list.id, piece.next));
        }
    }

    async fn download(
        &mut self,
        files: &[FileInfo],
        source: &ShardKey,
        pod: &PodName,
    ) -> Result<(), BuildError> {
        let (mut download, mut chunk) = (self.shard.download(files), None::<bytes::Bytes>);
        loop {
            let step = blocking(move || download.advance(chunk.as_deref()));
            let next;
            (next, download) = step.await?;
            let Some((file, offset)) = next else { break };
            if self.host.volume.room() == 0 {
                return Err(BuildError::NoRoom(format!(
                    "the volume of {} is full",
                    self.host.name
                )));
            }
            let bytes = self.host.ask_for_chunk(pod, source, file, offset).await;
            let gone = || BuildError::Source(source.shard, format!("{pod} stopped sending it"));
            let bytes = bytes.ok_or_else(gone)?;
            let rate = self.host.cluster().rules.copy_bytes_per_second;
            self.host.throttle.admit(bytes.len(), rate).await;
            chunk = Some(bytes);
        }
        self.downloads.push(download);
        Ok(())
    }

    fn report(&mut self, percent: u8) {
        if self.reported_at.elapsed() >= REPORT_EVERY {
            self.host.report(self.key, move |heir| heir.percent = percent);
            self.reported_at = Instant::now();
        }
    }
}
