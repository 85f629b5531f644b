//! Reports the shard copies on this pod's volume to the state store, so that lost or outdated
//! `ShardMap` objects can be rebuilt from the disks.
//!
//! A pod reports when it starts, when a map is in recovery or was lost, and in each round of the
//! cluster's survey, in which the operator asks every pod.

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
    sync::Arc,
    time::Duration,
};

use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use sakuin_cluster::{CopyRecord, IndexUuid, PodName};
use sakuin_crds::{ShardMap, ShardMapSpec};
use sakuin_store::{Part, Result, StoreError, Stored};

use crate::Objects;

const RETRY_PAUSE: Duration = Duration::from_secs(1);
const CONCURRENT_REPORTS: usize = 8;

type ReadRecords = Arc<dyn Fn() -> io::Result<Vec<CopyRecord>> + Send + Sync>;

/// The indices that this pod has yet to report on.
#[derive(Default)]
pub(crate) struct PendingReports(Mutex<BTreeSet<IndexUuid>>);

impl PendingReports {
    pub(crate) fn observe(
        &self,
        pod: &PodName,
        before: Option<&Stored<ShardMap>>,
        now: Option<&Stored<ShardMap>>,
    ) {
        let requested = now.filter(|map| awaits_report(map, pod));
        let lost = before.filter(|before| {
            let epoch = |map: &ShardMap| map.table().map(|table| table.routing.epoch);
            let is_replaced = |now: &Stored<ShardMap>| {
                now.metadata.uid != before.metadata.uid || epoch(now) < epoch(before)
            };
            !before.is_tombstone() && now.is_none_or(is_replaced)
        });
        self.0.lock().extend(requested.or(lost).map(|map| map.uuid()));
    }
}

fn awaits_report(map: &ShardMap, pod: &PodName) -> bool {
    map.recovery().is_some_and(|recovery| !recovery.reported.contains(pod))
}

pub(crate) async fn report_forever(objects: &Objects, read: ReadRecords) {
    let mut changed = objects.changed.subscribe();
    let mut is_first = true;
    loop {
        let requested = std::mem::take(&mut *objects.pending_reports.0.lock());
        let round = pending_survey_round(objects);
        if (is_first || round.is_some() || !requested.is_empty())
            && let Err(error) = report_all(objects, read.clone(), &requested, round).await
        {
            tracing::warn!(%error, "could not report what the volume holds");
            objects.pending_reports.0.lock().extend(requested);
            tokio::time::sleep(RETRY_PAUSE).await;
            continue;
        }
        is_first = false;
        if changed.changed().await.is_err() {
            return;
        }
    }
}

fn pending_survey_round(objects: &Objects) -> Option<u64> {
    let cluster = objects.clusters.get(&objects.cluster)?;
    let survey = &cluster.status.as_ref()?.survey;
    (!survey.reported.contains(&objects.pod)).then_some(survey.round)
}

async fn report_all(
    objects: &Objects,
    read: ReadRecords,
    requested: &BTreeSet<IndexUuid>,
    round: Option<u64>,
) -> Result<()> {
    let records = tokio::task::spawn_blocking(move || read()).await.map_err(io::Error::other);
    let records = records.flatten().map_err(|error| StoreError::Unavailable(error.to_string()))?;
    let mut held: BTreeMap<_, _> =
        requested.iter().map(|uuid| (uuid.clone(), Vec::new())).collect();
    for record in records {
        held.entry(record.uuid.clone()).or_default().push(record);
    }
    let versions: BTreeMap<_, _> = (objects.indices.all().iter())
        .filter_map(|index| Some((index.uuid()?.clone(), index.accepted()?.version)))
        .collect();
    let reports = stream::iter(held).map(Ok).try_for_each_concurrent(CONCURRENT_REPORTS, |held| {
        let accepted_version = versions.get(&held.0).copied();
        // The survey asks whether a map exists, which a lagging watch cannot say.
        report(objects, held, accepted_version, round.is_some())
    });
    reports.await?;

    let Some(round) = round else { return Ok(()) };
    let acknowledge = objects.clusters.update(&objects.cluster, Part::Status, |cluster| {
        if let Some(status) = cluster.status.as_mut().filter(|it| it.survey.round == round) {
            status.survey.reported.insert(objects.pod.clone());
        }
    });
    acknowledge.await.map(drop)
}

/// Reports on one index if its map is in recovery, or is older than the records on the volume.
async fn report(
    objects: &Objects,
    (uuid, records): (IndexUuid, Vec<CopyRecord>),
    accepted_version: Option<u64>,
    read_latest: bool,
) -> Result<()> {
    let is_behind = |map: &ShardMap| {
        records.iter().any(|record| {
            let Some(table) = map.table() else { return true };
            let known = table.get(record.shard.id).map(|known| known.decisions);
            (known < Some(record.shard.decisions) && !table.has_retired(record.shard.id))
                || table.routing.epoch < record.layout.routing.epoch
                || accepted_version.is_some_and(|version| version < record.definition.version)
        })
    };
    let needs_report = |map: &ShardMap| {
        map.spec.cluster == objects.cluster
            && !map.is_tombstone()
            && (awaits_report(map, &objects.pod) || is_behind(map))
    };
    let map = match objects.maps.get(uuid.as_str()) {
        Some(map) if !read_latest => Ok(map),
        _ => objects.maps.fetch(uuid.as_str()).await,
    };
    match (map, records.first()) {
        (Ok(map), _) if !needs_report(&map) => return Ok(()),
        (Ok(_), _) => {}
        (Err(StoreError::NotFound), None) => return Ok(()),
        (Err(StoreError::NotFound), Some(record)) => recreate_map(objects, record).await?,
        (Err(error), _) => return Err(error),
    }
    let update = objects.maps.update(uuid.as_str(), Part::Status, |map| {
        if needs_report(map) {
            let recovery = map.status.get_or_insert_default().recovery.get_or_insert_default();
            recovery.report(&objects.pod, &records);
        }
    });
    update.await.map(drop)
}

async fn recreate_map(objects: &Objects, record: &CopyRecord) -> Result<()> {
    tracing::warn!(index = %record.index_name, uuid = %record.uuid, "found data with no ShardMap");
    let spec = ShardMapSpec {
        cluster: objects.cluster.clone(),
        index_name: record.index_name.to_string(),
        created_at: record.created_at,
    };
    match objects.maps.create(&ShardMap::new(record.uuid.as_str(), spec)).await {
        Ok(_) | Err(StoreError::AlreadyExists) => Ok(()),
        Err(error) => Err(error),
    }
}
