//! Opens the structures of a segment from its file, in whichever format that is.

use std::io;
use std::sync::Arc;

use sakuin_plan::DocId;
use tantivy::directory::OwnedBytes;

use super::checksums::CheckedBytes;
use super::column::Column;
use super::dictionary::Dictionary;
use super::doc_store::DocStore;
use super::format::{Contents, IndexedInfo};
use super::norms::StoredNorms;
use super::sections::{Kind, Sections, split_file};
use super::terms::TermsFormat;
use super::{FieldUsage, InvertedIndex, Terms, version_1};

pub(super) enum Storage {
    Sections(Sections),
    Version1(Box<version_1::Components>),
}

impl Storage {
    pub fn open(file: &OwnedBytes) -> io::Result<(Self, Contents)> {
        if split_file(file)?.0 == 1 {
            let (components, contents) = version_1::Components::read(file)?;
            return Ok((Self::Version1(components.into()), contents));
        }
        Sections::read(file).map(|(sections, contents)| (Self::Sections(sections), contents))
    }

    /// The part of the file that has page checksums.
    #[inline]
    pub fn checked(&self) -> &CheckedBytes {
        match self {
            Self::Sections(sections) => &sections.file,
            Self::Version1(components) => &components.store,
        }
    }

    pub fn inverted(&self, number: u32, info: IndexedInfo) -> io::Result<InvertedIndex> {
        let (sections, field) = match self {
            Self::Sections(sections) => (sections, Some(number)),
            Self::Version1(components) => return components.inverted(number, info),
        };
        Ok(InvertedIndex {
            info,
            terms: Terms(TermsFormat::Blocks(terms(sections, number)?)),
            postings: sections.get(Kind::Postings, field)?.body,
            positions: sections.find(Kind::Positions, field)?.map(|section| section.body),
            norms: sections.find(Kind::Norms, field)?.map(StoredNorms::open).transpose()?,
        })
    }

    pub fn column(&self, number: u32, name: &str, max_doc: DocId) -> io::Result<Column> {
        match self {
            Self::Sections(sections) => {
                Column::open(sections, Some(number), max_doc, || terms(sections, number))
            }
            Self::Version1(components) => components.column(name, max_doc),
        }
    }

    pub fn doc_store(&self) -> io::Result<DocStore> {
        match self {
            Self::Sections(sections) => DocStore::open(sections),
            Self::Version1(components) => components.doc_store(),
        }
    }

    /// With no `field`, the usage of the stored documents.
    pub fn usage(&self, field: Option<(u32, &str)>) -> io::Result<FieldUsage> {
        let mut usage = FieldUsage::default();
        match (self, field) {
            (Self::Sections(Sections { extents, .. }), _) => {
                let number = field.map(|(number, _)| number);
                let from = &extents[extents.partition_point(|it| it.field < number)..];
                for extent in from.iter().take_while(|it| it.field == number) {
                    usage +=
                        FieldUsage::of_section(extent.kind, (extent.end - extent.start) as u64);
                }
            }
            (Self::Version1(parts), Some((number, name))) => usage = parts.usage(number, name)?,
            (Self::Version1(parts), None) => usage.stored = parts.store.len() as u64,
        }
        Ok(usage)
    }
}

fn terms(sections: &Sections, number: u32) -> io::Result<Arc<Dictionary>> {
    Dictionary::open(sections.get(Kind::Terms, Some(number))?).map(Arc::new)
}
