//! The contents of a segment file (tantivy's components, the document store and the list of
//! fields), and how they are spooled and written.

use std::io::{self, BufRead, BufWriter, Seek, Write};
use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;
use sakuin_plan::{DocId, PostingsOptions};
use serde::{Deserialize, Serialize};
use tantivy::directory::{AntiCallToken, OwnedBytes, TerminatingWrite, WritePtr};
use tempfile::SpooledTempFile;

use super::sections::{Section, SectionWriter, Sections};
use super::{checksums, invalid};

/// A field with no values. It marks a segment that holds only the part of each source that a
/// mapping with `_source` disabled keeps.
pub(super) const REDUCED_SOURCE_FIELD: &str = "_source";
/// During a merge, a component larger than this spills to a temporary file.
const SPOOL_MEMORY_BYTES: usize = 4 << 20;

pub(super) struct Components<T> {
    pub terms: T,
    pub postings: T,
    pub positions: T,
    pub norms: T,
    pub columns: T,
    pub store: T,
}

/// What [`Section::Fields`] holds.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Fields {
    pub max_doc: DocId,
    /// Sorted by name. A field's index here is its number in tantivy's components.
    pub fields: Vec<FieldInfo>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct FieldInfo {
    pub name: String,
    pub indexed: Option<IndexedInfo>,
    pub has_column: bool,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct IndexedInfo {
    pub postings: PostingsOptions,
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

    fn read<T>(&self, read: impl FnOnce(&mut dyn BufRead) -> io::Result<T>) -> io::Result<T> {
        let mut contents = self.0.lock();
        contents.rewind()?;
        read(&mut io::BufReader::with_capacity(128 << 10, &mut *contents))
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
        let mut file = SectionWriter::new(out);
        for (section, spool) in [
            (Section::Terms, &self.terms),
            (Section::Postings, &self.postings),
            (Section::Positions, &self.positions),
            (Section::Norms, &self.norms),
            (Section::Columns, &self.columns),
            (Section::Store, &self.store),
        ] {
            spool.read(|contents| file.add(section, contents))?;
        }
        let checksums = self.store.read(|contents| checksums::checksums(contents))?;
        file.add(Section::StoreChecksums, &mut &checksums[..])?;
        #[cfg(feature = "next-release")]
        if sakuin_version::current() >= sakuin_version::NEXT {
            file.add(Section::Next, &mut &b"the next release's section"[..])?;
        }
        let fields = postcard::to_stdvec(&Fields { max_doc, fields }).map_err(invalid)?;
        file.add(Section::Fields, &mut &fields[..])?;
        file.finish()
    }
}

impl Components<OwnedBytes> {
    pub fn read(sections: &Sections) -> io::Result<Self> {
        Ok(Self {
            terms: sections.get(Section::Terms)?,
            postings: sections.get(Section::Postings)?,
            positions: sections.get(Section::Positions)?,
            norms: sections.get(Section::Norms)?,
            columns: sections.get(Section::Columns)?,
            store: sections.get(Section::Store)?,
        })
    }
}

impl Fields {
    pub fn read(sections: &Sections) -> io::Result<Self> {
        postcard::from_bytes(&sections.get(Section::Fields)?).map_err(invalid)
    }
}
