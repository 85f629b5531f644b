//! Holds a section that is made alongside another, until the file is ready for it.

use std::io::{self, Seek, Write};
use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;
use tempfile::SpooledTempFile;

/// During a merge, a section larger than this spills to a temporary file.
const MEMORY_BYTES: usize = 4 << 20;

/// Clones share their contents.
#[derive(Clone)]
pub(super) struct Spool(Arc<Mutex<SpooledTempFile>>);

impl Spool {
    /// With no `scratch` directory, everything stays in memory.
    pub fn new(scratch: Option<&Path>) -> Self {
        Self(Arc::new(Mutex::new(match scratch {
            Some(directory) => SpooledTempFile::new_in(MEMORY_BYTES, directory),
            None => SpooledTempFile::new(usize::MAX),
        })))
    }

    pub fn writer(&self) -> io::BufWriter<Self> {
        io::BufWriter::with_capacity(32 << 10, self.clone())
    }

    /// Its writers must have been flushed.
    pub fn copy_to(self, out: &mut impl Write) -> io::Result<()> {
        let mut contents = self.0.lock();
        contents.rewind()?;
        io::copy(&mut io::BufReader::with_capacity(64 << 10, &mut *contents), out).map(drop)
    }
}

impl Write for Spool {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
