//! Norms: each document's length of a text field, in the byte that Lucene encodes it as. A field
//! that few documents have keeps the norms of only those.

use std::io::{self, Write};

use sakuin_plan::DocId;

use super::checksums::CheckedBytes;
use super::doc_ranks::{self, DocRanks};
use super::sections::{FieldNumber, Kind, Section, SectionWriter};

/// Norms are sparse if at most one document in this many has the field.
const SPARSE_FROM: usize = 8;

#[derive(Clone, Copy)]
pub(crate) struct Norms<'a> {
    values: &'a [u8],
    docs: Option<&'a DocRanks>,
}

impl Norms<'_> {
    /// 0 for a document without the field.
    #[inline]
    pub fn get(self, doc: DocId) -> u8 {
        let (row, has_one) = self.docs.map_or((doc, true), |docs| docs.locate(doc));
        self.values.get(row as usize).copied().filter(|_| has_one).unwrap_or(0)
    }

    /// The documents that may have the field.
    pub(super) fn docs(&self) -> impl Iterator<Item = DocId> {
        let unlisted = if self.docs.is_some() { 0 } else { self.values.len() as DocId };
        (0..unlisted).chain(self.docs.into_iter().flat_map(DocRanks::iter))
    }
}

pub(super) struct StoredNorms {
    values: CheckedBytes,
    docs: Option<DocRanks>,
}

impl StoredNorms {
    pub fn dense(values: CheckedBytes) -> Self {
        Self { values, docs: None }
    }

    pub fn open(Section { body, index }: Section) -> io::Result<Self> {
        let docs = (index.len() > 0).then(|| DocRanks::open(index)).transpose()?;
        Ok(Self { values: body, docs })
    }

    pub fn read(&self) -> io::Result<Norms<'_>> {
        let docs = self.docs.as_ref().map(|docs| docs.verify().map(|()| docs));
        Ok(Norms { values: self.values.read_all()?, docs: docs.transpose()? })
    }
}

pub(super) fn write(norms: &[u8], field: FieldNumber, file: &mut SectionWriter) -> io::Result<()> {
    let mut index = Vec::new();
    if norms.iter().filter(|norm| **norm > 0).count() * SPARSE_FROM > norms.len() {
        file.write_all(norms)?;
    } else {
        let (docs, values): (Vec<_>, Vec<u8>) = (0..).zip(norms).filter(|it| *it.1 > 0).unzip();
        file.write_all(&values)?;
        doc_ranks::write(&docs, norms.len() as DocId, &mut index)?;
    }
    file.end_section(Kind::Norms, field, &index)
}
