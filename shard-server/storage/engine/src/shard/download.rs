//! Resumable download of segment files from another shard copy, a chunk at a time, with checksum
//! verification.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use super::Shard;
use super::files::Pin;
use super::list::{FileId, FileInfo};
use crate::{Error, Result};

/// Files that are being downloaded. They stay on disk until this is dropped.
pub struct Download {
    shard: Arc<Shard>,
    files: Vec<(FileInfo, Arc<Pin>)>,
    /// How many of `files` are complete.
    done: usize,
    /// How much of the next file is here.
    offset: u64,
    /// Whether this download wrote the next file from its first byte.
    from_scratch: bool,
}

impl Download {
    pub(super) fn new(shard: Arc<Shard>, files: &[FileInfo]) -> Self {
        let files = files.iter().map(|info| (*info, shard.files.pin(info.id))).collect();
        Self { shard, files, done: 0, offset: 0, from_scratch: false }
    }

    /// The file and offset to ask for next, or `None` once every file is here and verified.
    pub fn next_chunk(&mut self) -> Result<Option<(FileId, u64)>> {
        while let Some((info, pin)) = self.files.get(self.done) {
            if let Some(offset) = self.resume_at(info, pin)? {
                self.offset = offset;
                self.from_scratch |= offset == 0;
                return Ok(Some((info.id, offset)));
            }
            (self.done, self.offset, self.from_scratch) = (self.done + 1, 0, false);
        }
        Ok(None)
    }

    /// Stores the bytes that [`Download::next_chunk`] asked for.
    pub fn write(&mut self, chunk: &[u8]) -> Result<()> {
        let Some((info, pin)) = self.files.get(self.done) else { return Ok(()) };
        let name = info.id.to_string();
        if chunk.is_empty() || self.offset + chunk.len() as u64 > info.size {
            return Err(Error::DamagedInTransit(name));
        }
        let _receiving = pin.receiving.lock();
        if pin.verified.load(SeqCst) || self.size_here(&name)? != self.offset {
            return Ok(());
        }
        let dir = &self.shard.files.dir;
        let file = if self.offset == 0 { dir.create(&name) } else { dir.open(&name) }?;
        file.write_at(self.offset, chunk)
    }

    /// Stores the last chunk, if any, and names the next. By value, to run on another thread.
    pub fn advance(mut self, chunk: Option<&[u8]>) -> Result<(Option<(FileId, u64)>, Self)> {
        chunk.map_or(Ok(()), |chunk| self.write(chunk))?;
        Ok((self.next_chunk()?, self))
    }

    /// How many files, and how many bytes, are known to be here.
    pub fn progress(&self) -> (usize, u64) {
        let whole: u64 = self.files[..self.done].iter().map(|(info, _)| info.size).sum();
        (self.done, whole + self.offset)
    }

    fn resume_at(&self, info: &FileInfo, pin: &Pin) -> Result<Option<u64>> {
        let (_receiving, name) = (pin.receiving.lock(), info.id.to_string());
        if pin.verified.load(SeqCst) {
            return Ok(None);
        }
        let size = self.size_here(&name)?;
        if size < info.size {
            return Ok(Some(size));
        }
        match self.shard.files.pin_verified(info) {
            // Bytes left by a crash are fetched again; bytes just fetched are the sender's fault.
            Err(error) if error.is_corruption() => {
                self.shard.files.dir.remove(&name)?;
                pin.durable.store(false, SeqCst);
                if self.from_scratch { Err(Error::DamagedInTransit(name)) } else { Ok(Some(0)) }
            }
            verified => verified.map(|_| None),
        }
    }

    fn size_here(&self, name: &str) -> Result<u64> {
        match self.shard.files.dir.open(name) {
            Ok(file) => file.size(),
            Err(error) => error.unless_not_found().map(|()| 0),
        }
    }
}
