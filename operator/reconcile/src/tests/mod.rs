//! The harness for the reconcile tests: the real loop and the pods' real `ClusterStore`, on an
//! embedded state store, with fake pods that hold no documents.

mod indices;
mod manifests;
mod names;
mod placement;
mod restore;
mod scaling;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use sakuin_cluster::{
    ClusterState, CopyId, CopyRecord, CopyRef, Definition, IndexMeta, PodName, ShardKey,
    ShardState, Term,
};
use sakuin_cluster_store::{ClusterStore, ExplicitFields};
use sakuin_crds::{Condition, Pod, PodCount, SearchCluster, SearchClusterSpec, SearchIndex};
use sakuin_store::{EmbeddedStore, Part, Store, StoreError, Stored};
use serde_json::{Value, json};
use tokio::task::JoinSet;

use crate::Caches;

const CLUSTER: &str = "c";
const DEADLINE: Duration = Duration::from_secs(60);

type Disk = Arc<Mutex<BTreeMap<ShardKey, CopyRecord>>>;

struct Harness {
    store: Arc<dyn Store>,
    objects: Caches,
    disks: Vec<Disk>,
    running: Vec<Option<(ClusterStore, JoinSet<()>)>>,
    operator: JoinSet<()>,
    _directory: tempfile::TempDir,
}

fn pod_name(number: usize) -> PodName {
    format!("{CLUSTER}-{number}").as_str().into()
}

impl Harness {
    async fn start(pods: usize) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let store: Arc<dyn Store> = Arc::new(EmbeddedStore::open(directory.path()).unwrap());
        let mut lab = Self {
            objects: Caches::start(&store, &Arc::default()).await,
            store,
            disks: (0..pods).map(|_| Disk::default()).collect(),
            running: (0..pods).map(|_| None).collect(),
            operator: JoinSet::new(),
            _directory: directory,
        };
        let size = PodCount { min: pods as u32, max: None };
        let spec = SearchClusterSpec { pods: size, ..SearchClusterSpec::default() };
        let cluster = SearchCluster::new(CLUSTER, spec);
        lab.objects.clusters.create(&cluster).await.unwrap();
        let volumes = |cluster: &mut SearchCluster| {
            cluster.status.get_or_insert_default().volumes = (0..pods).map(pod_name).collect();
        };
        lab.objects.clusters.update(CLUSTER, Part::Status, volumes).await.unwrap();
        for number in 0..pods {
            let pod = Pod::of_process(CLUSTER, &pod_name(number), ([127, 0, 0, 1], 1).into(), 2);
            let created = lab.objects.pods.create(&pod).await.unwrap();
            let mut addressed = pod;
            addressed.metadata = created.metadata.clone();
            lab.objects.pods.replace(&created, Part::Status, &addressed).await.unwrap();
            lab.start_pod(number).await;
        }
        lab.start_operator();
        lab
    }

    fn start_operator(&mut self) {
        self.operator.spawn(crate::run(self.store.clone()));
    }

    async fn start_pod(&mut self, number: usize) {
        let store = ClusterStore::connect(self.store.clone(), CLUSTER, pod_name(number)).await;
        let (disk, mut tasks) = (self.disks[number].clone(), JoinSet::new());
        tasks.spawn(host(store.clone(), disk.clone()));
        tasks.spawn(
            store.clone().report_volume(move || Ok(disk.lock().values().cloned().collect())),
        );
        self.running[number] = Some((store, tasks));
        self.set_ready(number, true).await;
    }

    async fn stop_pod(&mut self, number: usize) {
        self.running[number].take().unwrap().1.shutdown().await;
        self.set_ready(number, false).await;
    }

    async fn set_ready(&self, number: usize, ready: bool) {
        let name = pod_name(number);
        self.objects
            .pods
            .update(name.as_str(), Part::Status, |pod| pod.set_ready(ready))
            .await
            .unwrap();
    }

    /// The `ClusterStore` of the first pod that is running.
    fn pod(&self) -> &ClusterStore {
        &self.running.iter().flatten().next().unwrap().0
    }

    async fn apply(&self, name: &str, spec: Value) {
        let index: SearchIndex =
            serde_json::from_value(json!({"metadata": {"name": name}, "spec": spec})).unwrap();
        if self.objects.indices.create(&index).await.is_err() {
            let edit = |old: &mut SearchIndex| old.spec = index.spec.clone();
            self.objects.indices.update(name, Part::Main, edit).await.unwrap();
        }
    }

    async fn delete(&self, name: &str) {
        let indices = &self.objects.indices;
        while indices.delete(&indices.fetch(name).await.unwrap()).await.is_err() {}
    }

    async fn wait_for<T>(&self, what: &str, check: impl Fn() -> Option<T>) -> T {
        let deadline = tokio::time::Instant::now() + DEADLINE;
        loop {
            if let Some(value) = check() {
                return value;
            }
            let (indices, maps) = (self.objects.indices.all(), self.objects.maps.all());
            assert!(tokio::time::Instant::now() < deadline, "never {what}: {indices:?} {maps:?}");
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    }

    /// Waits until a condition of the index's current spec has this reason.
    async fn condition(&self, name: &str, kind: &str, reason: &str) -> Condition {
        let check = || {
            let index = self.objects.indices.get(name)?;
            let condition = index.status.as_ref()?.conditions.get(kind)?;
            let is_current = Some(condition.observed_generation) == index.metadata.generation;
            (is_current && condition.reason == reason).then(|| condition.clone())
        };
        self.wait_for(reason, check).await
    }

    /// Waits until every copy serves and has been recorded on its disk.
    async fn replicated(&self, name: &str) -> Arc<IndexMeta> {
        self.condition(name, Condition::REPLICATED, "Replicated").await;
        let check = || {
            let object = self.index(name);
            let index = self.pod().state().borrow().index_by_uuid(object.uuid()?)?.clone();
            let is_recorded = |shard: &ShardState| {
                let disks = self
                    .disks
                    .iter()
                    .filter_map(|disk| disk.lock().get(&index.key(shard.id)).cloned());
                let current =
                    disks.filter(|it| it.shard == *shard && it.definition == index.definition);
                current.count() == index.replicas as usize + 1
            };
            let is_latest = self.objects.maps.get(index.uuid.as_str())?.table()
                == Some(&index.table)
                && object.accepted() == Some(&index.definition);
            (is_latest && index.table.shards.iter().all(is_recorded)).then_some(index)
        };
        self.wait_for("recorded", check).await
    }

    fn index(&self, name: &str) -> Arc<Stored<SearchIndex>> {
        self.objects.indices.get(name).unwrap()
    }

    async fn redefine(
        &self,
        index: &IndexMeta,
        change: impl Fn(&mut Definition),
    ) -> Result<(), StoreError> {
        let change = |definition: &mut Definition| {
            change(definition);
            Ok::<_, ()>(())
        };
        self.pod().update_definition(&index.uuid, change).await.map(drop)
    }

    async fn edit_cluster(&self, edit: impl Fn(&mut SearchClusterSpec)) {
        let change = |cluster: &mut SearchCluster| edit(&mut cluster.spec);
        self.objects.clusters.update(CLUSTER, Part::Main, change).await.unwrap();
    }

    async fn cluster_is(
        &self,
        what: &str,
        check: impl Fn(&sakuin_crds::SearchClusterStatus) -> bool,
    ) {
        self.wait_for(what, || {
            check(self.objects.clusters.get(CLUSTER)?.status.as_ref()?).then_some(())
        })
        .await;
    }
}

/// Does what a node's replication would, as if copying took no time.
async fn host(store: ClusterStore, disk: Disk) {
    let mut states = store.state();
    loop {
        let state = states.borrow_and_update().clone();
        for uuid in &state.tombstones {
            disk.lock().retain(|key, _| key.index != *uuid);
            store.confirm_purged(uuid).await.unwrap();
        }
        for index in state.hosted() {
            let decide_all = |table: &mut sakuin_cluster::ShardTable| {
                table.shards.iter_mut().for_each(|shard| decide(store.pod(), &state, shard));
            };
            let Ok(((), table)) = store.update_shards(&index.uuid, decide_all).await else {
                continue;
            };
            for shard in &table.shards {
                match shard.in_sync_on(store.pod()) {
                    Some(copy) => disk.lock().insert(
                        index.key(shard.id),
                        CopyRecord::new(copy.id.clone(), index, shard),
                    ),
                    None => disk.lock().remove(&index.key(shard.id)),
                };
            }
        }
        if state.rules.draining.contains(store.pod()) && disk.lock().is_empty() {
            store.confirm_empty().await.unwrap();
        }
        states.changed().await.unwrap();
    }
}

fn decide(me: &PodName, state: &ClusterState, shard: &mut ShardState) {
    let is_up = |pod: &PodName| state.members.get(pod).is_some_and(|member| member.ready);
    let new_copy = CopyRef { pod: me.clone(), id: CopyId::random() };
    let before = shard.clone();
    let starts = shard.term == Term(0) && shard.assigned.first() == Some(me);
    if starts || shard.promote_stale.take_if(|pod| pod == me).is_some() {
        (shard.primary, shard.in_sync) = (None, vec![new_copy]);
    } else if shard.assigned.contains(me)
        && shard.in_sync_on(me).is_none()
        && shard.primary_pod().is_some_and(is_up)
    {
        shard.in_sync.push(new_copy);
    }
    if let Some(mine) = shard.in_sync_on(me).filter(|_| shard.assigned.contains(me)).cloned() {
        shard.in_sync.retain(|copy| before.assigned.contains(&copy.pod));
        if !shard.primary_pod().is_some_and(|pod| is_up(pod) && shard.assigned.contains(pod)) {
            (shard.primary, shard.term) = (Some(mine), shard.term.next());
        }
    }
    shard.decisions += u64::from(*shard != before);
}
