//! Garbage collection of a repository: deletes the files that no complete or pending snapshot
//! needs.

use std::collections::HashSet;
use std::{fs, io};

use futures::{StreamExt, stream};
use object_store::ObjectMeta;
use object_store::path::Path;

use crate::catalog::manifest_owner;
use crate::files::DATA;
use crate::repository::{MANIFESTS, within};
use crate::{Error, Repository, Result, is_id};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SweepStats {
    pub files: u64,
    pub bytes: u64,
}

impl Repository {
    /// Removes nothing unless it can read every manifest, and never a file whose name is not of
    /// sakuin's form.
    pub async fn sweep(&self) -> Result<SweepStats> {
        self.check_writable()?;
        let mut garbage = self.find_garbage().await;
        for _ in 0..3 {
            // Another sweep may have removed a manifest whose snapshot was deleted meanwhile.
            if matches!(garbage, Err(Error::Missing(_))) {
                garbage = self.find_garbage().await;
            }
        }
        let garbage = garbage?;
        let swept = SweepStats {
            files: garbage.len() as u64,
            bytes: garbage.iter().map(|it| it.size).sum(),
        };
        let paths: Vec<_> = garbage.into_iter().map(|file| Ok(file.location)).collect();
        let mut removals = self.store.delete_stream(stream::iter(paths).boxed());
        while let Some(removal) = removals.next().await {
            match removal.map_err(Error::from) {
                Ok(_) | Err(Error::Missing(_)) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(swept)
    }

    async fn find_garbage(&self) -> Result<Vec<ObjectMeta>> {
        // List before reading the catalog. Each listed file was written by a snapshot that was
        // already pending, so the catalog says whether it is still needed.
        let (mut parts, mut manifests) = (self.list(DATA).await?, self.list(MANIFESTS).await?);
        let temp_files = self.temp_files().await?;
        // A write, and not a read, so that no cache can make the catalog look older than it is.
        let catalog = self.update(|catalog| {
            catalog.pending.retain(|pending| !pending.has_expired());
            Ok(())
        });
        let catalog = catalog.await?;
        let pending: HashSet<&str> = catalog.pending.iter().map(|it| it.id.as_str()).collect();
        let complete = catalog.complete.iter().map(|it| it.manifest.as_str());
        let bases = catalog.pending.iter().flat_map(|it| &it.bases).map(String::as_str);
        let live: HashSet<&str> = complete.chain(bases).collect();
        let mut referenced = HashSet::new();
        for name in &live {
            referenced.extend(
                self.manifest(name).await?.files().map(|it| format!("{}/{}", it.owner, it.key)),
            );
        }
        parts.retain(|part| {
            file_of(&part.location)
                .is_some_and(|(owner, file)| !pending.contains(owner) && !referenced.contains(file))
        });
        manifests.retain(|manifest| {
            manifest_owner(&manifest.location).is_some_and(|owner| !pending.contains(owner))
                && within(MANIFESTS, &manifest.location).is_some_and(|name| !live.contains(name))
        });
        let abandoned: Vec<_> =
            temp_files.into_iter().filter(|(it, _)| !pending.contains(it.as_str())).collect();
        // A file that cannot be removed now is found by the next sweep.
        let remove = move || abandoned.iter().for_each(|(_, path)| drop(fs::remove_file(path)));
        tokio::task::spawn_blocking(remove).await?;
        parts.append(&mut manifests);
        Ok(parts)
    }

    /// In an `fs` repository, the half-written parts of pods that died, each with its snapshot's
    /// id. object_store writes them as `NAME#N`, and does not list them.
    async fn temp_files(&self) -> Result<Vec<(String, std::path::PathBuf)>> {
        let Some(data) = self.directory.as_ref().map(|it| it.join(DATA)) else {
            return Ok(Vec::new());
        };
        let find = move || {
            let entries =
                |folder| fs::read_dir(folder).into_iter().flatten().filter_map(io::Result::ok);
            let mut temp_files = Vec::new();
            for folder in entries(data) {
                let owner = folder.file_name().to_string_lossy().into_owned();
                let is_temp_file = |file: &fs::DirEntry| {
                    let name = file.file_name().to_string_lossy().into_owned();
                    let Some((name, _)) = name.split_once('#') else { return false };
                    file_of(&Path::from_iter([DATA, &owner, name])).is_some()
                };
                temp_files.extend(
                    entries(folder.path())
                        .filter(is_temp_file)
                        .map(|it| (owner.clone(), it.path())),
                );
            }
            temp_files
        };
        Ok(tokio::task::spawn_blocking(find).await?)
    }
}

/// The snapshot that uploaded a part, and `OWNER/KEY` of its file, if the path is a part's.
fn file_of(path: &Path) -> Option<(&str, &str)> {
    let (file, number) = within(DATA, path)?.rsplit_once('.')?;
    let (owner, key) = file.split_once('/')?;
    let is_ours = is_id(owner) && is_id(key.split('.').next()?) && !key.contains('/');
    (is_ours && number.parse::<u64>().is_ok()).then_some((owner, file))
}
