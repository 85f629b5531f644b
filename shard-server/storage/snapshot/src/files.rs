//! Uploads, downloads and verifies shard files, with rate limits. Each file is split into parts
//! that are separate objects, and not a multipart upload, so a writer that dies leaves nothing that
//! a listing does not show.

use std::collections::HashMap;
use std::time::Duration;

use bytes::Bytes;
use object_store::path::Path;
use object_store::{ObjectStoreExt, PutPayload};
use sakuin_units::parse_byte_size;
use tokio::sync::Mutex;

use crate::{Error, Repository, Result, SavedFile};

pub(crate) const DATA: &str = "data";
const PART_BYTES: u64 = if cfg!(test) { 16 } else { 8 << 20 };

/// A file that is being saved.
pub trait UploadSource: Sync {
    /// At least one byte from `offset` and at most `length`, or `None` if it cannot be read.
    fn read(&self, offset: u64, length: u64) -> impl Future<Output = Option<Bytes>> + Send;
}

/// The size of every part that a repository had at one time.
pub struct Inventory(HashMap<Path, u64>);

/// Delays transfers, so that together they keep to a rate in bytes per second.
pub(crate) struct RateLimiter(Option<Mutex<f64>>);

impl RateLimiter {
    pub(crate) fn new(setting: &str, rate: &str) -> Result<Self> {
        let rate = parse_byte_size(setting, rate).map_err(|it| Error::Settings(it.to_string()))?;
        Ok(Self((rate > 0).then(|| Mutex::new(rate as f64))))
    }

    async fn acquire(&self, bytes: u64) {
        if let Some(rate) = &self.0 {
            let rate = rate.lock().await;
            tokio::time::sleep(Duration::from_secs_f64(bytes as f64 / *rate)).await;
        }
    }
}

impl SavedFile {
    /// Each part's path and size.
    fn parts(&self) -> impl DoubleEndedIterator<Item = (Path, u64)> {
        (0..self.size.div_ceil(PART_BYTES)).map(|number| self.part(number))
    }

    fn part(&self, number: u64) -> (Path, u64) {
        let path = Path::from_iter([DATA, &self.owner, &format!("{}.{number}", self.key)]);
        (path, self.size.saturating_sub(number * PART_BYTES).min(PART_BYTES))
    }
}

impl Inventory {
    pub fn has(&self, file: &SavedFile) -> bool {
        file.parts().all(|(path, size)| self.0.get(&path) == Some(&size))
    }
}

impl Repository {
    /// The last part is uploaded only once the checksum has matched, so a file that has it is
    /// complete.
    pub async fn upload(&self, file: &SavedFile, source: &impl UploadSource) -> Result<()> {
        self.check_writable()?;
        let unreadable = || Error::Unreadable(file.name.clone());
        let (mut offset, mut checksum) = (0, crc32fast::Hasher::new());
        for (path, size) in file.parts() {
            self.uploads.acquire(size).await;
            let _permit = self.transfers.acquire().await;
            let (mut chunks, end) = (Vec::new(), offset + size);
            while offset < end {
                let chunk = source.read(offset, end - offset).await.filter(|it| !it.is_empty());
                let chunk = chunk.ok_or_else(unreadable)?;
                offset += chunk.len() as u64;
                checksum.update(&chunk);
                chunks.push(chunk);
            }
            if end == file.size && checksum.clone().finalize() != file.checksum {
                return Err(unreadable());
            }
            self.store.put(&path, PutPayload::from_iter(chunks)).await?;
        }
        Ok(())
    }

    /// Whether an earlier attempt has uploaded the file.
    pub async fn has_uploaded(&self, file: &SavedFile) -> Result<bool> {
        let Some((last, size)) = file.parts().next_back() else { return Ok(true) };
        Ok(self.size_of(&last).await? == Some(size))
    }

    /// The bytes from `offset` to the end of their part. The caller checks the whole file.
    pub async fn download(&self, file: &SavedFile, offset: u64) -> Result<Bytes> {
        let (path, size) = file.part(offset / PART_BYTES);
        self.downloads.acquire(size).await;
        let _permit = self.transfers.acquire().await;
        let found = self.store.get(&path).await?;
        let wrong_size = |found| Error::damaged(&path, format!("it has {found} bytes, not {size}"));
        if found.meta.size != size {
            return Err(wrong_size(found.meta.size));
        }
        let (bytes, skipped) = (found.bytes().await?, (offset % PART_BYTES) as usize);
        if bytes.len() <= skipped {
            return Err(wrong_size(bytes.len() as u64));
        }
        Ok(bytes.slice(skipped..))
    }

    /// Reads a whole file, and fails unless its checksum matches.
    pub async fn verify(&self, file: &SavedFile) -> Result<()> {
        let mut checksum = crc32fast::Hasher::new();
        for offset in (0..file.size).step_by(PART_BYTES as usize) {
            checksum.update(&self.download(file, offset).await?);
        }
        if checksum.finalize() != file.checksum {
            return Err(Error::damaged(&file.key, "its checksum does not match"));
        }
        Ok(())
    }

    pub async fn inventory(&self) -> Result<Inventory> {
        Ok(Inventory(self.list(DATA).await?.into_iter().map(|it| (it.location, it.size)).collect()))
    }

    /// Fails unless every part of every file is there, with its size.
    pub async fn check_present(&self, files: &[&SavedFile]) -> Result<()> {
        let inventory = self.inventory().await?;
        for file in files {
            if inventory.has(file) {
                continue;
            }
            // A network file system's listings can lag behind its files.
            for (path, size) in file.parts() {
                match self.size_of(&path).await? {
                    Some(found) if found == size => {}
                    Some(found) => {
                        return Err(Error::damaged(
                            path,
                            format!("it has {found} bytes, not {size}"),
                        ));
                    }
                    None => return Err(Error::Missing(path.to_string())),
                }
            }
        }
        Ok(())
    }
}
