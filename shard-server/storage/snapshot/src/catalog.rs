//! The catalog: a repository's list of complete and pending snapshots. Each change writes the next
//! numbered generation only if that is absent, which is a compare-and-swap.

use std::time::Duration;

use jiff::Timestamp;
use object_store::ObjectStoreExt;
use object_store::path::Path;
use serde::{Deserialize, Serialize};

use crate::repository::{MANIFESTS, within};
use crate::{Error, Repository, Result, encoding, is_id, new_id};

const FOLDER: &str = "catalog";
/// Old generations stay for a while, for a reader that has just listed them.
const KEPT_GENERATIONS: usize = 8;
const KEPT_WRITES: usize = 64;
/// Some writer wins every round, so only as many concurrent writers can exhaust these.
const MAX_ATTEMPTS: u64 = 64;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Catalog {
    /// In the order in which they were completed.
    pub complete: Vec<CompleteSnapshot>,
    pub pending: Vec<PendingSnapshot>,
    /// The ids of the latest writes, by which a writer learns that its own was applied.
    writes: Vec<String>,
}

/// A snapshot that can be restored from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CompleteSnapshot {
    pub name: String,
    pub id: String,
    pub manifest: String,
    pub started_at: Timestamp,
    pub finished_at: Timestamp,
    pub totals: Totals,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Totals {
    pub indices: u32,
    /// The shards that were saved.
    pub shards: u32,
    pub failed_indices: u32,
    pub failed_shards: u32,
    pub files: u64,
    pub bytes: u64,
    pub added_files: u64,
    pub added_bytes: u64,
}

/// A snapshot that is being written, or whose writer has died.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PendingSnapshot {
    pub name: String,
    pub id: String,
    /// Who requested it. A later attempt by the same holder replaces this one.
    pub holder: String,
    pub started_at: Timestamp,
    pub renewed_at: Timestamp,
    /// The manifests whose files it may reuse, the newest first. They are kept while it is pending,
    /// even if their snapshots are deleted.
    pub bases: Vec<String>,
}

impl Catalog {
    pub fn named(&self, name: &str) -> Option<&CompleteSnapshot> {
        self.complete.iter().find(|entry| entry.name == name)
    }

    pub(crate) fn entry(&self, id: &str) -> Option<&CompleteSnapshot> {
        self.complete.iter().find(|entry| entry.id == id)
    }
}

impl Repository {
    pub async fn catalog(&self) -> Result<Catalog> {
        Ok(self.latest().await?.1)
    }

    /// Writes a generation with `change` made to it, and returns one that is at least as new.
    /// `change` may run again on its own result.
    pub(crate) async fn update(
        &self,
        mut change: impl FnMut(&mut Catalog) -> Result<()>,
    ) -> Result<Catalog> {
        self.check_writable()?;
        let write = new_id();
        for attempt in 0..MAX_ATTEMPTS {
            let (generations, mut catalog) = self.latest().await?;
            // Only this proves that the write was applied. A request that was sent twice is refused
            // though it succeeded, and a writer that stalled can create a generation that was
            // pruned long ago.
            if catalog.writes.contains(&write) {
                self.prune(&generations).await;
                return Ok(catalog);
            }
            change(&mut catalog)?;
            catalog.writes.insert(0, write.clone());
            catalog.writes.truncate(KEPT_WRITES);
            let next = path_of(generations.last().map_or(1, |last| last.saturating_add(1)));
            if !self.create(&next, encoding::encode(&catalog)?.into()).await? {
                tokio::time::sleep(Duration::from_millis(rand::random_range(..=attempt * 10)))
                    .await;
            }
        }
        Err(Error::Unavailable("too many writers are changing the catalog".into()))
    }

    async fn latest(&self) -> Result<(Vec<u64>, Catalog)> {
        let mut missing = Error::Missing(FOLDER.into());
        for _ in 0..3 {
            let generations = self.generations().await?;
            let Some(last) = generations.last() else {
                // Treating this as a new repository would make the sweep delete all its snapshots.
                if self.has_manifests().await? {
                    continue;
                }
                return Ok((generations, Catalog::default()));
            };
            match self.read(&path_of(*last)).await {
                Err(error @ Error::Missing(_)) => missing = error,
                Err(Error::Damaged { file, reason }) => {
                    let advice = "remove it to go back to the generation before";
                    return Err(Error::Damaged { file, reason: format!("{reason}; {advice}") });
                }
                read => return Ok((generations, read?)),
            }
        }
        Err(missing)
    }

    async fn generations(&self) -> Result<Vec<u64>> {
        let files = self.list(FOLDER).await?;
        let number =
            |path: &Path| within(FOLDER, path)?.parse().ok().filter(|it| path_of(*it) == *path);
        let mut generations: Vec<u64> =
            files.iter().filter_map(|it| number(&it.location)).collect();
        generations.sort_unstable();
        Ok(generations)
    }

    async fn has_manifests(&self) -> Result<bool> {
        let files = self.list(MANIFESTS).await?;
        Ok(files.iter().any(|file| manifest_owner(&file.location).is_some()))
    }

    async fn prune(&self, generations: &[u64]) {
        for old in generations.iter().rev().skip(KEPT_GENERATIONS) {
            if let Err(error) = self.store.delete(&path_of(*old)).await.map_err(Error::from) {
                tracing::debug!(%error, "cannot remove an old catalog");
            }
        }
    }
}

fn path_of(generation: u64) -> Path {
    Path::from_iter([FOLDER, &format!("{generation:012}")])
}

/// The snapshot that a manifest was written for, if the path is a manifest's.
pub(crate) fn manifest_owner(path: &Path) -> Option<&str> {
    let (owner, run) = within(MANIFESTS, path)?.split_once('.')?;
    (is_id(owner) && is_id(run)).then_some(owner)
}
