//! Verifies a file's size and checksum incrementally, so that the caller can throttle the reads.

use super::list::FileInfo;
use crate::disk::Dir;
use crate::{Error, Result};

const BUFFER_BYTES: u64 = 256 * 1024;

pub struct FileCheck {
    info: FileInfo,
    offset: u64,
    checksum: crc32fast::Hasher,
}

impl FileCheck {
    pub fn new(info: FileInfo) -> Self {
        Self { info, offset: 0, checksum: crc32fast::Hasher::new() }
    }

    pub(super) fn info(&self) -> &FileInfo {
        &self.info
    }

    /// Reads up to `max_bytes` more, and returns true once the whole file is verified.
    pub(super) fn advance(&mut self, dir: &dyn Dir, max_bytes: u64) -> Result<bool> {
        let FileInfo { id, size, checksum } = self.info;
        let file = match dir.open(&id.to_string()) {
            Err(error) if error.is_not_found() => Err(Error::corrupt(id, "it is missing")),
            other => other,
        }?;
        let found = file.size()?;
        if found != size {
            return Err(Error::corrupt(id, format!("it has {found} bytes, not {size}")));
        }
        let end = size.min(self.offset.saturating_add(max_bytes));
        let mut buffer = vec![0; (end - self.offset).min(BUFFER_BYTES) as usize];
        while self.offset < end {
            let chunk = &mut buffer[..(end - self.offset).min(BUFFER_BYTES) as usize];
            file.read_at(self.offset, chunk)?;
            self.checksum.update(chunk);
            self.offset += chunk.len() as u64;
        }
        if end == size && self.checksum.clone().finalize() != checksum {
            return Err(Error::corrupt(id, "its checksum does not match"));
        }
        Ok(end == size)
    }
}
