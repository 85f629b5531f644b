//! Begins, renews, commits, abandons and deletes snapshots in the catalog. Each step can safely be
//! retried.

use jiff::Timestamp;
use object_store::ObjectStoreExt;
use object_store::path::Path;

use crate::repository::MANIFESTS;
use crate::{
    CompleteSnapshot, Error, Manifest, PendingSnapshot, Repository, Result, encoding, new_id,
};

/// What the catalog says of a snapshot that was begun.
#[derive(Debug)]
pub enum CatalogStatus {
    Pending(PendingSnapshot),
    Complete(CompleteSnapshot),
    Gone,
}

impl Repository {
    /// Claims a name, and keeps the files of every complete snapshot for as long as it is pending.
    pub async fn begin(
        &self,
        name: &str,
        holder: &str,
        started_at: Timestamp,
    ) -> Result<PendingSnapshot> {
        let probe = self.begin_probe().await?;
        self.end_probe(&probe, &[]).await?;
        let id = new_id();
        let catalog = self.update(|catalog| {
            catalog.pending.retain(|it| it.holder != holder && !it.has_expired());
            if catalog.named(name).is_some() || catalog.pending.iter().any(|it| it.name == name) {
                return Err(Error::NameTaken(name.into()));
            }
            catalog.pending.push(PendingSnapshot {
                name: name.into(),
                id: id.clone(),
                holder: holder.into(),
                started_at,
                renewed_at: Timestamp::now(),
                bases: catalog.complete.iter().rev().map(|it| it.manifest.clone()).collect(),
            });
            Ok(())
        });
        catalog.await?.pending.into_iter().find(|it| it.id == id).ok_or(Error::Cancelled)
    }

    /// Renews a pending snapshot's lease, so that it does not expire.
    pub async fn renew(&self, id: &str) -> Result<CatalogStatus> {
        let catalog = self.update(|catalog| {
            let pending = catalog.pending.iter_mut().filter(|it| it.id == id);
            pending.for_each(|it| it.renewed_at = Timestamp::now());
            Ok(())
        });
        let catalog = catalog.await?;
        let pending =
            catalog.pending.iter().find(|it| it.id == id).cloned().map(CatalogStatus::Pending);
        Ok(catalog
            .entry(id)
            .cloned()
            .map(CatalogStatus::Complete)
            .or(pending)
            .unwrap_or(CatalogStatus::Gone))
    }

    /// Makes a pending snapshot complete, once all its files are seen to be there. If another
    /// writer of the same snapshot committed first, its entry is returned.
    pub async fn commit(&self, manifest: Manifest) -> Result<CompleteSnapshot> {
        self.check_writable()?;
        self.check_present(&manifest.files().collect::<Vec<_>>()).await?;
        let (id, totals) = (manifest.id.clone(), manifest.totals());
        let name = format!("{id}.{}", new_id());
        let bytes = tokio::task::spawn_blocking(move || encoding::encode(&manifest)).await??;
        self.store.put(&Path::from_iter([MANIFESTS, &name]), bytes.into()).await?;
        let catalog = self.update(|catalog| {
            let Some(at) = catalog.pending.iter().position(|it| it.id == id) else {
                return catalog.entry(&id).map(drop).ok_or(Error::Cancelled);
            };
            let pending = catalog.pending.remove(at);
            catalog.complete.push(CompleteSnapshot {
                name: pending.name,
                id: pending.id,
                manifest: name.clone(),
                started_at: pending.started_at,
                finished_at: Timestamp::now().max(pending.started_at),
                totals,
            });
            Ok(())
        });
        let entry = catalog.await?.entry(&id).cloned().ok_or(Error::Cancelled)?;
        // A second generation has it too, so that one damaged catalog loses no snapshot.
        if let Err(error) = self.update(|_| Ok(())).await {
            tracing::warn!(%error, "cannot write a spare catalog");
        }
        Ok(entry)
    }

    /// Cancels the pending snapshot of `holder`. Returns the snapshot `id` if that is complete
    /// after all.
    pub async fn abandon(
        &self,
        holder: &str,
        id: Option<&str>,
    ) -> Result<Option<CompleteSnapshot>> {
        let entry = |catalog: &crate::Catalog| catalog.entry(id?).cloned();
        let catalog = self.catalog().await?;
        if catalog.pending.iter().all(|it| it.holder != holder) {
            return Ok(entry(&catalog));
        }
        let catalog = self.update(|catalog| {
            catalog.pending.retain(|it| it.holder != holder);
            Ok(())
        });
        Ok(entry(&catalog.await?))
    }

    /// Deletes snapshots, complete or not. Their files stay until [`Self::sweep`].
    pub async fn remove(&self, ids: &[String]) -> Result<()> {
        self.check_writable()?;
        let catalog = self.catalog().await?;
        for id in ids {
            let Some(entry) = catalog.entry(id) else { continue };
            match self.manifest(&entry.manifest).await {
                Ok(_) | Err(Error::Missing(_) | Error::Damaged { .. }) => {}
                Err(error) => return Err(error),
            }
        }
        let removal = self.update(|catalog| {
            catalog.complete.retain(|it| !ids.contains(&it.id));
            catalog.pending.retain(|it| !ids.contains(&it.id));
            Ok(())
        });
        removal.await.map(drop)
    }
}

impl PendingSnapshot {
    /// Whether it has gone unrenewed for so long that anyone may cancel it. A wrong clock can only
    /// fail the snapshot, since one that is not pending cannot be committed.
    pub fn has_expired(&self) -> bool {
        Timestamp::now().duration_since(self.renewed_at).as_hours() >= 1
    }
}
