//! Repository verification: checks that the storage supports conditional writes, and that every pod
//! sees the same files.

use object_store::ObjectStoreExt;
use object_store::path::Path;
use sakuin_cluster::PodName;

use crate::{Error, Repository, Result, new_id};

const FOLDER: &str = "probes";

impl Repository {
    /// Writes a probe file for the pods to find, and returns its id.
    pub async fn begin_probe(&self) -> Result<String> {
        self.check_writable()?;
        // A repository of a newer format is not written to at all.
        self.catalog().await?;
        let id = new_id();
        let path = Path::from_iter([FOLDER, &id]);
        self.create(&path, id.clone().into()).await?;
        if self.create(&path, "overwritten".into()).await? {
            self.store.delete(&path).await?;
            let reason =
                "the storage ignores If-None-Match, without which writers could undo each other";
            return Err(Error::Settings(reason.into()));
        }
        Ok(id)
    }

    pub async fn answer_probe(&self, id: &str, pod: &PodName) -> Result<()> {
        self.check_writable()?;
        if self.size_of(&Path::from_iter([FOLDER, id])).await? != Some(id.len() as u64) {
            return Err(not_shared(pod));
        }
        self.store.put(&answer(id, pod), id.to_owned().into()).await?;
        Ok(())
    }

    /// Removes the probe, and fails unless each of `pods` has answered it.
    pub async fn end_probe(&self, id: &str, pods: &[PodName]) -> Result<()> {
        let mut result = Ok(());
        for pod in pods {
            match self.size_of(&answer(id, pod)).await? {
                Some(_) => self.store.delete(&answer(id, pod)).await?,
                None => result = Err(not_shared(pod)),
            }
        }
        self.store.delete(&Path::from_iter([FOLDER, id])).await?;
        result
    }
}

fn answer(id: &str, pod: &PodName) -> Path {
    Path::from_iter([FOLDER, &format!("{id}.{pod}")])
}

fn not_shared(pod: &PodName) -> Error {
    Error::Settings(format!("[{pod}] does not see the same files as another pod"))
}
