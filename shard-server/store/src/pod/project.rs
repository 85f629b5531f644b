//! Turns changed objects into the next [`ClusterState`].

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use sakuin_cluster::{ClusterSettings, ClusterState, Definition, IndexMeta, IndexUuid, PoolRules};
use sakuin_crds::ShardMap;

use super::Objects;

pub(super) struct Projection {
    objects: Arc<Objects>,
    state: ClusterState,
    /// The name of each index's `SearchIndex`.
    owners: HashMap<IndexUuid, String>,
}

impl Projection {
    pub(super) fn new(objects: Arc<Objects>) -> Self {
        let mut state = ClusterState::default();
        state.name.clone_from(&objects.cluster);
        Self { objects, state, owners: HashMap::new() }
    }

    /// The next state, unless nothing that a node reads has changed.
    pub(super) fn advance(&mut self) -> Option<Arc<ClusterState>> {
        self.objects.backups.forget_changes();
        let mut changed = self.state.version == 0;
        changed |= self.update_cluster();
        changed |= self.update_members();
        changed |= self.update_aliases();
        changed |= self.update_templates();
        for uuid in self.touched_indices() {
            changed |= self.update_index(&uuid);
        }
        self.state.version += u64::from(changed);
        changed.then(|| Arc::new(self.state.clone()))
    }

    fn update_cluster(&mut self) -> bool {
        self.objects.clusters.take_changes();
        let Some(cluster) = self.objects.clusters.get(&self.objects.cluster) else { return false };
        let uuid = cluster.metadata.uid.clone().unwrap_or_default();
        let rules = PoolRules {
            paused: cluster.spec.paused,
            copy_bytes_per_second: u64::from(cluster.spec.copy_mib_per_second) << 20,
            draining: cluster.status.as_ref().map(|it| it.draining.clone()).unwrap_or_default(),
        };
        let settings = ClusterSettings {
            declared: cluster.spec.settings,
            rest: cluster.status.as_ref().map(|it| it.settings).unwrap_or_default(),
        };
        let state = &mut self.state;
        let changed = (&uuid, &rules, settings) != (&state.uuid, &state.rules, state.settings);
        (state.uuid, state.rules, state.settings) = (uuid, rules, settings);
        changed
    }

    fn update_members(&mut self) -> bool {
        let mut changed = false;
        for name in self.objects.pods.take_changes().into_keys() {
            let pod = self.objects.pods.get(&name);
            let ours = pod.filter(|pod| pod.cluster() == Some(&self.objects.cluster));
            let new = ours.and_then(|pod| pod.member());
            if self.state.members.get(name.as_str()).map(Arc::as_ref) == new.as_ref() {
                continue;
            }
            changed = true;
            match new {
                Some(new) => self.state.members.insert(new.name.clone(), Arc::new(new)),
                None => self.state.members.remove(name.as_str()),
            };
        }
        changed
    }

    fn update_aliases(&mut self) -> bool {
        let changed = !self.objects.aliases.take_changes().is_empty();
        if changed {
            self.state.aliases = self.objects.alias_metas();
        }
        changed
    }

    fn update_templates(&mut self) -> bool {
        let changed = !self.objects.templates.take_changes().is_empty();
        if changed {
            self.state.templates = self.objects.template_metas();
        }
        changed
    }

    fn touched_indices(&mut self) -> BTreeSet<IndexUuid> {
        let mut touched = BTreeSet::new();
        for (name, before) in self.objects.indices.take_changes() {
            if let Some(uuid) = before.as_ref().and_then(|before| before.uuid()) {
                if self.owners.get(uuid) == Some(&name) {
                    self.owners.remove(uuid);
                }
                touched.insert(uuid.clone());
            }
            if let Some(uuid) = self.objects.indices.get(&name).and_then(|it| it.uuid().cloned()) {
                self.owners.insert(uuid.clone(), name);
                touched.insert(uuid);
            }
        }
        for (name, before) in self.objects.maps.take_changes() {
            let now = self.objects.maps.get(&name);
            self.objects.duties.observe(&self.objects.pod, before.as_deref(), now.as_deref());
            touched.insert(name.as_str().into());
        }
        touched
    }

    fn update_index(&mut self, uuid: &IndexUuid) -> bool {
        let tombstone_changed = if self.must_purge(uuid) {
            self.state.tombstones.insert(uuid.clone())
        } else {
            self.state.tombstones.remove(uuid)
        };
        let new = self.index(uuid);
        let dormant_changed = self.update_dormant(uuid, new.is_some());
        let old = self.state.index_by_uuid(uuid).map(Arc::as_ref);
        if old == new.as_ref() {
            return tombstone_changed || dormant_changed;
        }
        let pair = old.zip(new.as_ref());
        let has_switched = pair.is_some_and(|(old, new)| old.table.routing != new.table.routing);
        self.state.switches += u64::from(has_switched);
        match new {
            Some(new) => self.state.insert(Arc::new(new)),
            None => self.state.remove(uuid),
        }
        true
    }

    fn update_dormant(&mut self, uuid: &IndexUuid, is_in_service: bool) -> bool {
        let map = self.objects.maps.get(uuid.as_str()).filter(|_| !is_in_service);
        let new = map.and_then(|map| {
            let dormant = map.dormant()?;
            self.describe(&map, dormant.replicas, Arc::new(dormant.definition.clone()))
        });
        match new {
            Some(new) => self.state.dormant.insert(uuid.clone(), Arc::new(new)),
            None => return self.state.dormant.remove(uuid).is_some(),
        };
        true
    }

    fn must_purge(&self, uuid: &IndexUuid) -> bool {
        let Objects { maps, cluster, pod, .. } = &*self.objects;
        maps.get(uuid.as_str()).is_some_and(|map| {
            map.spec.cluster == *cluster
                && uuid.is_well_formed()
                && map.status.as_ref().is_some_and(|it| it.deleted && !it.purged.contains(pod))
        })
    }

    fn index(&self, uuid: &IndexUuid) -> Option<IndexMeta> {
        let map = self.objects.maps.get(uuid.as_str())?;
        let owner = self.objects.indices.get(self.owners.get(uuid)?)?;
        let accepted = owner.status.as_ref().filter(|_| owner.uuid() == Some(uuid))?;
        let accepted = accepted.accepted.as_ref()?;
        let old = self.state.index_by_uuid(uuid).map(|old| &old.definition);
        let unchanged = old.filter(|old| old.version == accepted.version);
        self.describe(&map, owner.replicas(), Arc::clone(unchanged.unwrap_or(accepted)))
    }

    fn describe(
        &self,
        map: &ShardMap,
        replicas: u32,
        definition: Arc<Definition>,
    ) -> Option<IndexMeta> {
        let is_ours = map.spec.cluster == self.objects.cluster && map.uuid().is_well_formed();
        Some(IndexMeta {
            table: map.serving_table().filter(|_| is_ours)?.clone(),
            name: map.spec.index_name.as_str().into(),
            uuid: map.uuid(),
            created_at: map.spec.created_at,
            replicas,
            definition,
        })
    }
}
