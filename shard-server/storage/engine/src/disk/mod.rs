//! File system abstraction: the few directory and file operations that the engine uses, as traits,
//! so that tests can simulate a crash between any two.

pub(crate) mod envelope;
mod fs;
#[cfg(test)]
pub(crate) mod sim;

use std::path::PathBuf;
use std::sync::Arc;

use tantivy::directory::OwnedBytes;

pub use self::fs::FsDir;
pub(crate) use self::fs::is_readable;
use crate::Result;

/// The flat directory of one shard copy.
///
/// A change to the set of names survives a crash only after [`Dir::sync`].
pub trait Dir: Send + Sync {
    /// Creates an empty file, in place of any other of that name.
    fn create(&self, name: &str) -> Result<Arc<dyn File>>;
    /// Opens a file that exists.
    fn open(&self, name: &str) -> Result<Arc<dyn File>>;
    /// Gives all the bytes of a file that will never change again.
    fn load(&self, name: &str) -> Result<OwnedBytes>;
    /// Names every file, in no particular order.
    fn list(&self) -> Result<Vec<String>>;
    /// Renames a file atomically, replacing any file called `to`.
    fn rename(&self, from: &str, to: &str) -> Result<()>;
    /// Removes a file. Bytes already loaded from it stay readable.
    fn remove(&self, name: &str) -> Result<()>;
    /// Makes creations, renames and removals durable.
    fn sync(&self) -> Result<()>;
    /// Where a merge may keep unnamed temporary files.
    fn scratch(&self) -> PathBuf;
    /// The room left on the volume.
    fn available_bytes(&self) -> Result<u64>;
}

/// An open file. Its contents survive a crash only after [`File::sync`].
pub trait File: Send + Sync {
    /// The length in bytes.
    fn size(&self) -> Result<u64>;
    /// Fills `buffer` from `offset`.
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()>;
    /// Writes all of `bytes` at `offset`.
    fn write_at(&self, offset: u64, bytes: &[u8]) -> Result<()>;
    /// Cuts the file to `size` bytes.
    fn truncate(&self, size: u64) -> Result<()>;
    /// Makes the contents durable.
    fn sync(&self) -> Result<()>;
}

impl dyn File + '_ {
    /// Reads `length` bytes from `offset`.
    pub(crate) fn read_range(&self, offset: u64, length: u64) -> Result<Vec<u8>> {
        let mut bytes = vec![0; length as usize];
        self.read_at(offset, &mut bytes)?;
        Ok(bytes)
    }
}
