//! The segment file: tantivy's components end to end, then a footer that locates them.

use std::io::{self, BufWriter, Seek, Write};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;
use sakuin_plan::{DocId, Postings};
use serde::{Deserialize, Serialize};
use tantivy::directory::{AntiCallToken, OwnedBytes, TerminatingWrite, WritePtr};
use tempfile::SpooledTempFile;

use super::{checked, invalid};

const MAGIC: [u8; 4] = *b"SKSG";
const FORMAT_VERSION: u32 = 1;
/// A field with no values. It marks a segment that holds only the part of each source that a
/// mapping with `_source` disabled keeps.
pub(super) const REDUCED_SOURCE_FIELD: &str = "_source";
/// The footer's length, the format version and the magic.
const TRAILER_BYTES: usize = 12;
/// A component of a merge that outgrows this waits on disk for its turn in the file.
const SPOOL_MEMORY_BYTES: usize = 4 << 20;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Components<T> {
    pub terms: T,
    pub postings: T,
    pub positions: T,
    pub norms: T,
    pub columns: T,
    pub store: T,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Footer {
    pub max_doc: DocId,
    /// Sorted by name. A field's place here is its number in tantivy's components.
    pub fields: Vec<FieldInfo>,
    pub components: Components<Range<u64>>,
    store_checksums: Range<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct FieldInfo {
    pub name: String,
    pub indexed: Option<IndexedInfo>,
    pub has_column: bool,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct IndexedInfo {
    pub postings: Postings,
    /// Documents with at least one term.
    pub docs: u32,
    pub tokens: u64,
    /// The average length that block maxima were chosen for. Unset in a field without norms.
    pub block_average: Option<f32>,
}

/// Holds one component until the file is put together. Clones share their contents.
#[derive(Clone)]
pub(super) struct Spool(Arc<Mutex<SpooledTempFile>>);

impl Spool {
    fn new(scratch: Option<&Path>) -> Self {
        Self(Arc::new(Mutex::new(match scratch {
            Some(directory) => SpooledTempFile::new_in(SPOOL_MEMORY_BYTES, directory),
            None => SpooledTempFile::new(usize::MAX),
        })))
    }

    pub fn writer(&self) -> WritePtr {
        BufWriter::with_capacity(32 << 10, Box::new(self.clone()))
    }

    pub fn len(&self) -> io::Result<u64> {
        self.0.lock().stream_position()
    }

    fn checksums(&self) -> io::Result<Vec<u8>> {
        let mut contents = self.0.lock();
        contents.rewind()?;
        checked::checksums(io::BufReader::with_capacity(128 << 10, &mut *contents))
    }

    fn copy_to(&self, out: &mut dyn Write, offset: &mut u64) -> io::Result<Range<u64>> {
        let mut contents = self.0.lock();
        contents.rewind()?;
        let start = *offset;
        *offset += io::copy(&mut io::BufReader::with_capacity(128 << 10, &mut *contents), out)?;
        Ok(start..*offset)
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

impl TerminatingWrite for Spool {
    fn terminate_ref(&mut self, _: AntiCallToken) -> io::Result<()> {
        Ok(())
    }
}

impl Components<Spool> {
    /// With no `scratch` directory, everything stays in memory.
    pub fn spools(scratch: Option<&Path>) -> Self {
        let spool = || Spool::new(scratch);
        Self {
            terms: spool(),
            postings: spool(),
            positions: spool(),
            norms: spool(),
            columns: spool(),
            store: spool(),
        }
    }

    pub fn write_file(
        self,
        max_doc: DocId,
        fields: Vec<FieldInfo>,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let offset = &mut 0;
        let components = Components {
            terms: self.terms.copy_to(out, offset)?,
            postings: self.postings.copy_to(out, offset)?,
            positions: self.positions.copy_to(out, offset)?,
            norms: self.norms.copy_to(out, offset)?,
            columns: self.columns.copy_to(out, offset)?,
            store: self.store.copy_to(out, offset)?,
        };
        let checksums = self.store.checksums()?;
        out.write_all(&checksums)?;
        let store_checksums = *offset..*offset + checksums.len() as u64;
        let footer = Footer { max_doc, fields, components, store_checksums };
        let mut footer = postcard::to_stdvec(&footer).map_err(invalid)?;
        footer.extend((footer.len() as u32).to_le_bytes());
        footer.extend(FORMAT_VERSION.to_le_bytes());
        footer.extend(MAGIC);
        out.write_all(&footer)
    }
}

impl Footer {
    pub fn read(file: &[u8]) -> io::Result<Self> {
        let not_a_segment = || invalid("not a segment file");
        let (body, trailer) = file.split_last_chunk::<TRAILER_BYTES>().ok_or_else(not_a_segment)?;
        let ([length, version, MAGIC], []) = trailer.as_chunks::<4>() else {
            return Err(not_a_segment());
        };
        let version = u32::from_le_bytes(*version);
        if version != FORMAT_VERSION {
            let reason = format!(
                "a segment has format version {version}, and this release reads version {FORMAT_VERSION}"
            );
            return Err(io::Error::new(io::ErrorKind::Unsupported, reason));
        }
        let start = body.len().checked_sub(u32::from_le_bytes(*length) as usize);
        postcard::from_bytes(&body[start.ok_or_else(not_a_segment)?..]).map_err(invalid)
    }

    pub fn split(&self, file: &OwnedBytes) -> io::Result<Components<OwnedBytes>> {
        let slice = |range| slice(file, range);
        let at = &self.components;
        Ok(Components {
            terms: slice(&at.terms)?,
            postings: slice(&at.postings)?,
            positions: slice(&at.positions)?,
            norms: slice(&at.norms)?,
            columns: slice(&at.columns)?,
            store: slice(&at.store)?,
        })
    }

    pub fn store_checksums(&self, file: &OwnedBytes) -> io::Result<OwnedBytes> {
        slice(file, &self.store_checksums)
    }
}

fn slice(file: &OwnedBytes, range: &Range<u64>) -> io::Result<OwnedBytes> {
    let range = range.start as usize..range.end as usize;
    file.get(range.clone()).ok_or_else(|| invalid("a component lies outside its segment"))?;
    Ok(file.slice(range))
}
