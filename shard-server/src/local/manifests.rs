//! Applies manifests to the embedded Store, as kubectl would to the API server.

use std::{
    collections::BTreeSet,
    fs, io,
    path::{Path, PathBuf},
};

use anyhow::{Context, anyhow, ensure};
use sakuin_cluster::PodName;
use sakuin_crds::{
    Condition, PodCount, Reviewed, SearchAlias, SearchCluster, SearchClusterSpec, SearchIndex,
    SearchIndexTemplate, Storage,
    yaml::{self, Manifest},
};
use sakuin_series::Templates;
use sakuin_store::{Cache, Object, Part, StoreError};

use super::{CLUSTER, Objects, example};

#[derive(Default)]
pub(super) struct Manifests {
    cluster: SearchClusterSpec,
    indices: Vec<SearchIndex>,
    aliases: Vec<SearchAlias>,
    templates: Vec<SearchIndexTemplate>,
    pub backups: super::backups::Backups,
}

impl Manifests {
    /// Checks all that can be checked before anything is started or changed.
    pub fn read(paths: &[PathBuf], with_example: bool) -> anyhow::Result<Self> {
        let mut manifests = Self::default();
        if with_example {
            manifests.add(example::MANIFEST)?;
        }
        for path in paths {
            for file in files_in(path).with_context(|| path.display().to_string())? {
                let text = fs::read_to_string(&file).map_err(anyhow::Error::from);
                text.and_then(|text| manifests.add(&text))
                    .with_context(|| file.display().to_string())?;
            }
        }
        Ok(manifests)
    }

    fn add(&mut self, text: &str) -> anyhow::Result<()> {
        for manifest in yaml::parse(text)? {
            match manifest {
                Manifest::Cluster(cluster) => {
                    let name = cluster.object_name();
                    tracing::warn!(
                        "what SearchCluster {name} says of pods and volumes does not apply here"
                    );
                    self.cluster = cluster.spec;
                }
                Manifest::Repository(repository) => self.backups.add_repository(*repository),
                Manifest::Snapshot(snapshot) => self.backups.add_snapshot(*snapshot)?,
                Manifest::Schedule(schedule) => self.backups.add_schedule(*schedule)?,
                Manifest::Alias(mut alias) => {
                    alias.spec.cluster = None;
                    self.aliases.push(*alias);
                }
                Manifest::Template(mut template) => {
                    template.spec.cluster = None;
                    self.templates.push(*template);
                }
                Manifest::Index(mut index) => {
                    let name = index.object_name().to_owned();
                    sakuin_control::check_spec(&index).map_err(|why| anyhow!("{name}: {why}"))?;
                    // There is only one cluster here, whatever it is called elsewhere.
                    index.spec.cluster = None;
                    self.indices.retain(|earlier| earlier.object_name() != name);
                    self.indices.push(*index);
                }
            }
        }
        Ok(())
    }

    pub async fn apply_cluster(&self, objects: &Objects, nodes: &[PodName]) -> anyhow::Result<()> {
        objects.clusters.listed().await;
        let known = objects.clusters.get(CLUSTER);
        known.as_ref().map(|it| sakuin_store::check_cluster_version(it)).transpose()?;
        let had = known.as_ref().and_then(|it| it.status.as_ref()).map_or(0, |it| it.volumes.len());
        ensure!(
            had <= nodes.len(),
            "this data is spread over {had} nodes; use --nodes {had} or more"
        );

        let count = nodes.len() as u32;
        let pods = PodCount { min: count, max: Some(count) };
        // There are no volumes here, so their size must not bound that of the shards.
        let storage = Storage { size: "1Pi".into(), class_name: None };
        let spec = SearchClusterSpec { pods, storage, ..self.cluster.clone() };
        let cluster = SearchCluster::new(CLUSTER, spec);
        apply(&objects.clusters, &cluster, |old| old.spec = cluster.spec.clone()).await?;
        let volumes: BTreeSet<_> = nodes.iter().cloned().collect();
        let start = |cluster: &mut SearchCluster| {
            let status = cluster.status.get_or_insert_default();
            status.volumes = volumes.clone();
            status.settings.transient = Default::default();
        };
        objects.clusters.update(CLUSTER, Part::Status, start).await?;
        Ok(())
    }

    /// Applies the templates and aliases before the nodes start, so that no write can miss them.
    pub async fn apply_templates(&self, objects: &Objects) -> anyhow::Result<()> {
        let templates =
            Cache::<SearchIndexTemplate>::start(objects.store.clone(), Default::default());
        templates.listed().await;
        let stored = templates.all();
        let all = stored.iter().map(|stored| &***stored).chain(&self.templates);
        let all = all.fold(Templates::default(), |all, it| {
            all.with(it.spec.kind, it.template_name(), &it.spec.template)
        });
        for template in &self.templates {
            let checked = all.check(template.spec.kind, template.template_name());
            checked
                .map_err(|why| anyhow!("SearchIndexTemplate {}: {why}", template.object_name()))?;
        }
        let aliases = Cache::start(objects.store.clone(), Default::default());
        for alias in &self.aliases {
            apply(&aliases, alias, |old| {
                (old.spec, old.metadata.labels) =
                    (alias.spec.clone(), alias.metadata.labels.clone())
            })
            .await?;
        }
        for template in &self.templates {
            apply(&templates, template, |old| {
                (old.spec, old.metadata.labels) =
                    (template.spec.clone(), template.metadata.labels.clone())
            })
            .await?;
        }
        // With no earlier verdict, an edit is in force before the reconcile loop has started.
        for alias in &self.aliases {
            let forget = |it: &mut SearchAlias| {
                if !it.is_accepted() {
                    it.status = Some(Default::default());
                }
            };
            aliases.update(alias.object_name(), Part::Status, forget).await?;
        }
        for template in &self.templates {
            let forget = |it: &mut SearchIndexTemplate| {
                if !it.is_accepted() {
                    it.status = Some(Default::default());
                }
            };
            templates.update(template.object_name(), Part::Status, forget).await?;
        }
        Ok(())
    }

    pub async fn apply_indices(&self, objects: &Objects) -> anyhow::Result<()> {
        for index in &self.indices {
            let take_over = |old: &mut SearchIndex| {
                old.spec = index.spec.clone();
                old.metadata.labels = index.metadata.labels.clone();
                old.metadata.annotations = index.metadata.annotations.clone();
            };
            apply(&objects.indices, index, take_over).await?;
        }
        Ok(())
    }

    /// Nothing until every index is ready, or one has been refused.
    pub fn outcome(&self, objects: &Objects) -> Option<anyhow::Result<()>> {
        for name in self.indices.iter().map(Object::object_name) {
            let index = objects.indices.get(name)?;
            let conditions = &index.status.as_ref()?.conditions;
            let is_current =
                |it: &&Condition| Some(it.observed_generation) == index.metadata.generation;
            let accepted = conditions.get(Condition::ACCEPTED).filter(is_current)?;
            if !accepted.holds() {
                return Some(Err(anyhow!("SearchIndex {name}: {}", accepted.message)));
            }
            // No wait would open an index that a client has closed or blocked.
            let is_left_so = |ready: &Condition| ["Closed", "Blocked"].contains(&&*ready.reason);
            conditions.get(Condition::READY).filter(|ready| ready.holds() || is_left_so(ready))?;
        }
        Some(Ok(()))
    }
}

pub(super) async fn apply<T: Object>(
    cache: &Cache<T>,
    new: &T,
    update: impl FnMut(&mut T),
) -> anyhow::Result<()> {
    match cache.create(new).await {
        Err(StoreError::AlreadyExists) => {
            drop(cache.update(new.object_name(), Part::Main, update).await?)
        }
        created => drop(created?),
    }
    Ok(())
}

fn files_in(path: &Path) -> io::Result<BTreeSet<PathBuf>> {
    if !path.is_dir() {
        return Ok([path.to_owned()].into());
    }
    let mut files: BTreeSet<_> =
        fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<_>>()?;
    files.retain(|file| {
        file.extension().is_some_and(|it| it == "yaml" || it == "yml" || it == "json")
    });
    Ok(files)
}
