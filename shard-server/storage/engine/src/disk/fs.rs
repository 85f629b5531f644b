//! The `Dir` and `File` traits implemented on the local file system. Large files are memory-mapped.

use std::fs::{self, OpenOptions};
use std::io::{self, Read};
use std::ops::Deref;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tantivy::directory::OwnedBytes;
use tantivy_common::StableDeref;

use super::{Dir, File};
use crate::Result;
use crate::error::During;

/// Smaller files are read onto the heap, because a process may hold only so many mappings.
const MAP_FROM_BYTES: u64 = 64 * 1024;

/// A directory on the local file system.
pub struct FsDir {
    path: PathBuf,
}

impl FsDir {
    /// Opens the directory, creating it and its parents durably if need be.
    pub fn open(path: impl Into<PathBuf>) -> Result<Arc<dyn Dir>> {
        let dir = Self { path: path.into() };
        create_durably(&dir.path).during("create", &dir.label())?;
        Ok(Arc::new(dir))
    }

    fn label(&self) -> String {
        self.path.display().to_string()
    }

    fn open_file(&self, name: &str, fresh: bool) -> Result<Arc<dyn File>> {
        let mut options = OpenOptions::new();
        options.read(true).write(true).create(fresh).truncate(fresh);
        let file = options.open(self.path.join(name)).during("open", name)?;
        Ok(Arc::new(FsFile { file, name: name.to_owned() }))
    }
}

fn create_durably(path: &Path) -> io::Result<()> {
    if path.is_dir() {
        return Ok(());
    }
    let parent = path.parent().filter(|parent| !parent.as_os_str().is_empty());
    let parent = parent.unwrap_or(Path::new("."));
    create_durably(parent)?;
    fs::create_dir_all(path)?;
    fs::File::open(parent)?.sync_all()
}

impl Dir for FsDir {
    fn create(&self, name: &str) -> Result<Arc<dyn File>> {
        self.open_file(name, true)
    }

    fn open(&self, name: &str) -> Result<Arc<dyn File>> {
        self.open_file(name, false)
    }

    fn load(&self, name: &str) -> Result<OwnedBytes> {
        let mut file = fs::File::open(self.path.join(name)).during("open", name)?;
        let size = file.metadata().during("measure", name)?.len();
        if size >= MAP_FROM_BYTES {
            return Ok(OwnedBytes::new(Mapping::of(&file).during("map", name)?));
        }
        let mut bytes = vec![0; size as usize];
        file.read_exact(&mut bytes).during("read", name)?;
        Ok(OwnedBytes::new(bytes))
    }

    fn list(&self) -> Result<Vec<String>> {
        let names = fs::read_dir(&self.path).and_then(|entries| {
            entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
        });
        names.during("list", &self.label())
    }

    fn rename(&self, from: &str, to: &str) -> Result<()> {
        fs::rename(self.path.join(from), self.path.join(to)).during("rename", from)
    }

    fn remove(&self, name: &str) -> Result<()> {
        fs::remove_file(self.path.join(name)).during("remove", name)
    }

    fn sync(&self) -> Result<()> {
        fs::File::open(&self.path).and_then(|dir| dir.sync_all()).during("sync", &self.label())
    }

    fn scratch(&self) -> PathBuf {
        self.path.clone()
    }

    fn available_bytes(&self) -> Result<u64> {
        let volume = rustix::fs::statvfs(&self.path).map_err(io::Error::from);
        let volume = volume.during("measure", &self.label())?;
        Ok(volume.f_bavail.saturating_mul(volume.f_frsize))
    }
}

struct FsFile {
    file: fs::File,
    name: String,
}

impl File for FsFile {
    fn size(&self) -> Result<u64> {
        Ok(self.file.metadata().during("measure", &self.name)?.len())
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        self.file.read_exact_at(buffer, offset).during("read", &self.name)
    }

    fn write_at(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        self.file.write_all_at(bytes, offset).during("write", &self.name)
    }

    fn truncate(&self, size: u64) -> Result<()> {
        self.file.set_len(size).during("truncate", &self.name)
    }

    fn sync(&self) -> Result<()> {
        self.file.sync_data().during("sync", &self.name)
    }
}

struct Mapping(memmap2::Mmap);

impl Mapping {
    #[expect(unsafe_code)]
    fn of(file: &fs::File) -> io::Result<Self> {
        // SAFETY: `Dir::load` is only for files that are never written again.
        unsafe { memmap2::Mmap::map(file) }.map(Self)
    }
}

impl Deref for Mapping {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

// SAFETY: moving a mapping does not move the pages that it refers to.
#[expect(unsafe_code)]
unsafe impl StableDeref for Mapping {}

/// Whether the pages of loaded bytes can be read from their file. Touching one that cannot would end
/// the process with `SIGBUS`, again after each restart. Before Linux 5.14 there is no way to ask.
pub(crate) fn is_readable(bytes: &[u8]) -> bool {
    #[cfg(target_os = "linux")]
    {
        use rustix::io::Errno;
        use rustix::mm::{Advice, madvise};
        let before = bytes.as_ptr().addr() % rustix::param::page_size();
        let start = bytes.as_ptr().wrapping_sub(before).cast_mut().cast();
        // SAFETY: this advice only faults pages in, and these hold `bytes`.
        #[expect(unsafe_code)]
        let outcome = unsafe { madvise(start, before + bytes.len(), Advice::LinuxPopulateRead) };
        if let Err(Errno::FAULT | Errno::HWPOISON) = outcome {
            return false;
        }
    }
    true
}
