//! Builds the first copy of a reshard's target shard, by downloading its part of each source
//! shard's segments. The copy has no effect until the state store names it primary, so an
//! interrupted build simply starts again.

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

use super::SplitSegments;
use super::decisions::Outcome;
use crate::{Host, blocking};

const RETRY_DELAY: Duration = Duration::from_secs(1);
const REPORT_EVERY: Duration = Duration::from_secs(2);
/// Splitting the largest segment takes minutes, and may have to queue first.
const SPLIT_TIMEOUT: Duration = Duration::from_secs(3600);

#[derive(Debug, thiserror::Error)]
enum BuildError {
    #[error("{0}")]
    NoSpace(String),
    #[error("shard {0} cannot be read: {1}")]
    Source(ShardId, String),
    #[error("it is no longer to be built here")]
    Cancelled,
    #[error(transparent)]
    Engine(#[from] sakuin_engine::Error),
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl BuildError {
    fn ignore_cancelled(self) -> Result<(), Self> {
        if matches!(self, Self::Cancelled) { Ok(()) } else { Err(self) }
    }
}

struct Build<'a> {
    host: &'a Arc<Host>,
    key: &'a ShardKey,
    shard: Arc<Shard>,
    shard_builder: TargetShardBuilder,
    /// Held until the build ends, since they record that the files' checksums were verified.
    downloads: Vec<Download>,
    reported_at: Instant,
}

fn unbuilt<'a>(cluster: &'a ClusterState, key: &ShardKey) -> Option<&'a TargetShard> {
    let target = cluster.hosted_by_uuid(&key.index)?.table.target_shard(key.shard);
    target.filter(|target| target.shard.term == Term(0))
}

impl Host {
    /// Returns once the shard has been built, here or elsewhere, or is no longer wanted here.
    pub(crate) async fn await_build(self: &Arc<Self>, key: &ShardKey) {
        let mut states = self.store.state();
        loop {
            let cluster = states.borrow_and_update().clone();
            let Some(target) = unbuilt(&cluster, key) else { return };
            let is_assigned = target.shard.assigned.contains(&self.name);
            let outcome = match self.discard_abandoned_build(key).await {
                Ok(()) if !is_assigned => return self.forget(key),
                Ok(()) if self.is_builder(&cluster, key) => self.build(key).await,
                other => other,
            };
            if let Err(error) = outcome.or_else(BuildError::ignore_cancelled) {
                tracing::warn!(shard = %key, %error, "cannot build a new shard yet");
                let why = error.to_string();
                self.report(key, move |target| target.waiting_for = Some(why.clone()));
            }
            let has_changed = |now: &Arc<ClusterState>| {
                unbuilt(now, key).is_none_or(|it| it.shard.assigned != target.shard.assigned)
            };
            let _ = timeout(RETRY_DELAY, states.wait_for(has_changed)).await;
        }
    }

    /// Removes the files of an earlier build, once the state store confirms that it can never
    /// become primary.
    async fn discard_abandoned_build(self: &Arc<Self>, key: &ShardKey) -> Result<(), BuildError> {
        if !self.volume.path(key).exists() {
            return Ok(());
        }
        let (host, copy) = (self.clone(), key.clone());
        let record = blocking(move || host.record_unless_damaged(&copy)).await?;
        let fence = self.store.update_shards(&key.index, |table| {
            // The copy has served, so the table must have been restored from a backup.
            if record.as_ref().is_some_and(|it| it.layout.routing.epoch > table.routing.epoch) {
                return None;
            }
            let shard =
                &mut table.target_shard_mut(key.shard).filter(|it| it.shard.term == Term(0))?.shard;
            shard.decisions +=
                u64::from(record.as_ref().is_some_and(|it| it.shard.decisions == shard.decisions));
            Some(())
        });
        fence.await?.0.ok_or(BuildError::Cancelled)?;
        let (host, copy) = (self.clone(), key.clone());
        Ok(blocking(move || Ok(host.volume.remove_copy(&copy)?)).await?)
    }

    fn is_builder(&self, cluster: &ClusterState, key: &ShardKey) -> bool {
        unbuilt(cluster, key)
            .is_some_and(|target| target.shard.assigned.first() == Some(&self.name))
    }

    /// Abandons `work` if this pod stops being the builder. Only for long waits: work on the copy's
    /// identity, list and log must never be left running.
    async fn while_builder<T>(
        &self,
        key: &ShardKey,
        work: impl Future<Output = T>,
    ) -> Result<T, BuildError> {
        let mut states = self.store.state();
        tokio::select! {
            outcome = work => Ok(outcome),
            _ = states.wait_for(|cluster| !self.is_builder(cluster, key)) => Err(BuildError::Cancelled),
        }
    }

    async fn build(self: &Arc<Self>, key: &ShardKey) -> Result<(), BuildError> {
        self.while_builder(key, self.wait_until_unpaused()).await?;
        self.index_if_space_suffices(key)?;
        // Fence before taking the permit, and propose after releasing it, so that many builds share
        // each of those writes.
        let decisions = self.fence_earlier_builds(key).await?;
        let permit = self.while_builder(key, self.throttle.build_permit()).await?;
        let index = self.index_if_space_suffices(key)?;
        let target = &index.table.target_shard(key.shard).ok_or(BuildError::Cancelled)?.shard;

        let copy = CopyRef { pod: self.name.clone(), id: CopyId::random() };
        let fenced = ShardState { decisions, term: Term(0), ..target.clone() };
        let (host, record) = (self.clone(), CopyRecord::new(copy.id.clone(), &index, &fenced));
        let mut build = Build {
            host: self,
            key,
            shard: blocking(move || host.start_empty(&record)).await?,
            shard_builder: TargetShardBuilder::default(),
            downloads: Vec::new(),
            reported_at: Instant::now(),
        };
        let sources: Vec<_> =
            index.table.sources_of(target).map(|(it, _)| (it.id, it.term)).collect();
        for (done, (source, _)) in sources.iter().enumerate() {
            let percent = |part: f64| ((done as f64 + part) * 100.0 / sources.len() as f64) as u8;
            self.while_builder(key, build.download_source(index.key(*source), percent)).await??;
        }
        // Above its sources' terms, so that no document's `_primary_term` goes back.
        let term = sources.iter().map(|(_, term)| *term).max().unwrap_or_default().next();
        let Build { shard, shard_builder, downloads, .. } = build;
        blocking(move || shard_builder.finish(&shard, term.0).map(|()| drop(downloads))).await?;
        drop(permit);
        self.while_builder(key, self.propose_as_primary(key, &copy, term, decisions)).await
    }

    fn index_if_space_suffices(&self, key: &ShardKey) -> Result<Arc<IndexMeta>, BuildError> {
        let index =
            self.cluster().index_by_uuid(&key.index).cloned().ok_or(BuildError::Cancelled)?;
        let target = &index.table.target_shard(key.shard).ok_or(BuildError::Cancelled)?.shard;
        self.check_free_space(&index, target).map_err(BuildError::NoSpace)?;
        Ok(index)
    }

    /// Writes the record before any segment, so that an abandoned build can always be recognized.
    fn start_empty(&self, record: &CopyRecord) -> sakuin_engine::Result<Arc<Shard>> {
        let key = ShardKey { index: record.uuid.clone(), shard: record.shard.id };
        let dir = FsDir::open(self.volume.path(&key))?;
        let shard = Shard::open(dir.clone())?;
        write_meta(&*dir, record).map(|()| shard)
    }

    /// Fences earlier builds by counting a decision. Returns the new count, at which only this
    /// build can become primary.
    async fn fence_earlier_builds(self: &Arc<Self>, key: &ShardKey) -> Result<u64, BuildError> {
        let fence = self.change_unbuilt(key, |target| {
            (target.percent, target.waiting_for) = (0, None);
            target.shard.decisions += 1;
        });
        let (is_fenced, table) = fence.await?;
        let target =
            table.target_shard(key.shard).filter(|it| is_fenced && it.shard.term == Term(0));
        target.map(|target| target.shard.decisions).ok_or(BuildError::Cancelled)
    }

    async fn propose_as_primary(
        self: &Arc<Self>,
        key: &ShardKey,
        copy: &CopyRef,
        term: Term,
        decisions: u64,
    ) {
        let copy = copy.clone();
        let promote = move |TargetShard { shard, percent, .. }: &mut TargetShard| {
            if shard.decisions == decisions {
                (shard.primary, shard.in_sync) = (Some(copy.clone()), vec![copy.clone()]);
                (shard.term, shard.decisions, *percent) = (term, decisions + 1, 100);
            }
        };
        while let Err(error) = self.change_unbuilt(key, promote.clone()).await {
            tracing::warn!(shard = %key, %error, "cannot record a new shard");
            sleep(RETRY_DELAY).await;
        }
    }

    /// Each pod that is to hold the shard needs space for all the target shards that it still
    /// lacks.
    fn check_free_space(&self, index: &IndexMeta, shard: &ShardState) -> Result<(), String> {
        for pod in &shard.assigned {
            let targets = index.table.target_shards().iter().map(|target| &target.shard);
            let lacking =
                targets.filter(|it| it.assigned.contains(pod) && it.in_sync_on(pod).is_none());
            let needed: u64 = lacking.map(|shard| shard.bytes).fold(0, u64::saturating_add);
            let free_bytes = if *pod == self.name {
                Some(self.volume.free_bytes())
            } else {
                self.failure_detector.free_bytes_on(pod)
            };
            if free_bytes.is_some_and(|free_bytes| free_bytes <= needed) {
                let needed = format_iec_bytes(needed);
                return Err(format!("the volume of {pod} has no room for {needed} of new shards"));
            }
        }
        Ok(())
    }

    async fn wait_until_unpaused(&self) {
        // The sender lives as long as the store.
        let _ = self.store.state().wait_for(|cluster| !cluster.rules.paused).await;
    }

    /// Reports progress without waiting. The next report makes up for one that is lost.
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
        self.decide_on_target(&key.index, move |table| {
            table
                .target_shard_mut(id)
                .filter(|target| target.shard.term == Term(0))
                .map(&change)
                .is_some()
        })
    }
}

impl Build<'_> {
    /// Downloads this shard's part of one source. `percent` converts the fraction of this source
    /// that is done into the progress of the whole build.
    async fn download_source(
        &mut self,
        source: ShardKey,
        percent: impl Fn(f64) -> u8,
    ) -> Result<(), BuildError> {
        let unreadable = |why: String| BuildError::Source(source.shard, why);
        let pod = self.host.cluster().shard(&source).and_then(|it| it.primary_pod().cloned());
        let pod = pod.ok_or_else(|| unreadable("it has no primary".into()))?;
        let mut resume = None;
        loop {
            self.host.wait_until_unpaused().await;
            let (target, builder) = (self.key.shard, self.host.name.clone());
            let request = SplitSegments { source: source.clone(), target, builder, resume };
            let split = tokio::select! {
                reply = self.host.call(&pod, &request, SPLIT_TIMEOUT) => reply,
                () = self.host.lost(&pod) => return Err(unreadable(format!("{pod} is away"))),
            };
            let split = split.map_err(|error| unreadable(error.to_string()))?;
            let split = split.map_err(unreadable)?;
            let files: Vec<_> = split.segments.iter().flat_map(ListedSegment::files).collect();
            self.download(&files, &source, &pod).await?;
            self.shard_builder.add_segments(split.segments);
            if split.next >= split.list.segments.len() {
                self.download(split.list.writer_files(), &source, &pod).await?;
                self.shard_builder.add_source(source.shard.0, split.list);
                self.report(percent(1.0));
                return Ok(());
            }
            let sizes = || split.list.segments.iter().map(|segment| segment.file.size as f64);
            self.report(percent(sizes().take(split.next).sum::<f64>() / sizes().sum::<f64>()));
            resume = Some((split.list.id, split.next));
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
            if self.host.volume.free_bytes() == 0 {
                return Err(BuildError::NoSpace(format!(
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
            self.host.report(self.key, move |target| target.percent = percent);
            self.reported_at = Instant::now();
        }
    }
}
