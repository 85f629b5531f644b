//! The container format of a segment file: its sections end to end, a checksum for each page of
//! them, and a footer that locates each section by its tag and field.
//!
//! A new structure is a new section, which is written only once the cluster version allows it.

use std::io::{self, Write};

use serde::{Deserialize, Serialize};
use tantivy::directory::OwnedBytes;

use super::checksums::{CheckedBytes, PAGE_BYTES};
use super::format::Contents;
use super::{cut_off, invalid};
use crate::disk::is_readable;

const MAGIC: [u8; 4] = *b"SKSG";
pub(super) const FORMAT_VERSION: u32 = 2;
/// The footer's length, the format version and the magic.
const TRAILER_BYTES: usize = 12;
const BUFFER_BYTES: usize = 16 * PAGE_BYTES;

type Tag = [u8; 4];
/// A field's place in [`Contents::fields`], or `None` for a section of the whole segment.
pub(super) type FieldNumber = Option<u32>;

macro_rules! sections {
    ($($(#[$condition:meta])? $name:ident = $tag:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub(super) enum Kind {
            $($(#[$condition])? $name,)*
        }

        const TAGS: &[(Kind, Tag)] = &[$($(#[$condition])? (Kind::$name, *$tag),)*];
    };
}

sections! {
    Terms = b"TERM",
    Postings = b"POST",
    Positions = b"POSN",
    Norms = b"NORM",
    ColumnDocs = b"CDOC",
    ColumnStarts = b"CBEG",
    ColumnNumbers = b"CNUM",
    ColumnOrdinals = b"CORD",
    ColumnTerms = b"CDIC",
    ValueIndex = b"CIDX",
    Store = b"STOR",
    StoreDictionaries = b"SDIC",
    StoreDocs = b"SDOC",
    StoreOffsets = b"SOFF",
    StoreIds = b"SIDS",
    #[cfg(feature = "next-release")]
    Next = b"NEXT",
}

impl Kind {
    pub fn tag(self) -> Tag {
        TAGS[self as usize].1
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Footer {
    /// In the order of the file.
    table: Vec<TableEntry>,
    contents: Contents,
}

#[derive(Serialize, Deserialize)]
struct TableEntry {
    tag: Tag,
    field: FieldNumber,
    body_bytes: u64,
    index_bytes: u64,
}

/// A section's index is small, and says which part of its body to read. So a reader that is far from
/// the file needs one request for the footer, one for the index, and one for the part.
#[derive(Clone)]
pub(super) struct Section {
    pub body: CheckedBytes,
    pub index: CheckedBytes,
}

impl Section {
    pub fn in_memory(body: Vec<u8>, index: Vec<u8>) -> Self {
        let trusted = |bytes| CheckedBytes::trusted(OwnedBytes::new(bytes));
        Self { body: trusted(body), index: trusted(index) }
    }
}

/// What is written to it is the body of the next section.
pub(super) struct SectionWriter<'a> {
    out: &'a mut dyn Write,
    buffer: Vec<u8>,
    checksums: Vec<u8>,
    body_bytes: u64,
    table: Vec<TableEntry>,
}

impl Write for SectionWriter<'_> {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let taken = bytes.len().min(BUFFER_BYTES - self.buffer.len());
        self.buffer.extend_from_slice(&bytes[..taken]);
        self.body_bytes += taken as u64;
        if self.buffer.len() == BUFFER_BYTES {
            self.write_pages()?;
        }
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl<'a> SectionWriter<'a> {
    pub fn new(out: &'a mut dyn Write) -> Self {
        Self { out, buffer: Vec::new(), checksums: Vec::new(), body_bytes: 0, table: Vec::new() }
    }

    /// How much of the next section has been written.
    pub fn position(&self) -> u64 {
        self.body_bytes
    }

    pub fn end_section(&mut self, kind: Kind, field: FieldNumber, index: &[u8]) -> io::Result<()> {
        let (body_bytes, index_bytes) = (self.body_bytes, index.len() as u64);
        self.table.push(TableEntry { tag: kind.tag(), field, body_bytes, index_bytes });
        self.write_all(index)?;
        self.body_bytes = 0;
        Ok(())
    }

    fn write_pages(&mut self) -> io::Result<()> {
        let pages = self.buffer.chunks(PAGE_BYTES);
        self.checksums.extend(pages.flat_map(|page| crc32fast::hash(page).to_le_bytes()));
        self.out.write_all(&self.buffer)?;
        self.buffer.clear();
        Ok(())
    }

    pub fn finish(mut self, contents: Contents) -> io::Result<()> {
        #[cfg(feature = "next-release")]
        if sakuin_version::current() >= sakuin_version::NEXT {
            self.end_section(Kind::Next, None, b"the next release's section")?;
        }
        self.write_pages()?;
        self.out.write_all(&self.checksums)?;
        let mut footer =
            postcard::to_stdvec(&Footer { table: self.table, contents }).map_err(invalid)?;
        footer.extend(crc32fast::hash(&footer).to_le_bytes());
        footer.extend((footer.len() as u32).to_le_bytes());
        footer.extend(FORMAT_VERSION.to_le_bytes());
        footer.extend(MAGIC);
        self.out.write_all(&footer)
    }
}

/// A file's format version, what comes before its footer, and its footer.
pub(super) fn split_file(file: &[u8]) -> io::Result<(u32, &[u8], &[u8])> {
    let not_a_segment = || invalid("not a segment file");
    let (rest, trailer) = file.split_last_chunk::<TRAILER_BYTES>().ok_or_else(not_a_segment)?;
    let readable = |bytes| is_readable(bytes).then_some(bytes).ok_or_else(super::checksums::damage);
    let ([length, version, MAGIC], []) = readable(trailer)?.as_chunks::<4>() else {
        return Err(not_a_segment());
    };
    let version = u32::from_le_bytes(*version);
    if !(1..=FORMAT_VERSION).contains(&version) {
        return Err(newer(format!(
            "a segment has format version {version}, and this release reads version {FORMAT_VERSION}"
        )));
    }
    let start = rest.len().checked_sub(u32::from_le_bytes(*length) as usize);
    let (body, footer) = rest.split_at(start.ok_or_else(not_a_segment)?);
    Ok((version, body, readable(footer)?))
}

fn newer(reason: String) -> io::Error {
    io::Error::new(io::ErrorKind::Unsupported, reason)
}

/// Where a section is in its file.
#[derive(Clone, Copy)]
pub(super) struct Extent {
    pub field: FieldNumber,
    pub kind: Kind,
    pub start: usize,
    index_start: usize,
    pub end: usize,
}

pub(super) struct Sections {
    pub file: CheckedBytes,
    /// Sorted by field and kind.
    pub extents: Vec<Extent>,
}

impl Sections {
    /// Reads only the footer. A section that this release does not know is an error: a merge would
    /// drop it.
    pub fn read(file: &OwnedBytes) -> io::Result<(Self, Contents)> {
        let (_, body, footer) = split_file(file)?;
        let (footer, checksum) = footer.split_last_chunk().ok_or_else(cut_off)?;
        if crc32fast::hash(footer).to_le_bytes() != *checksum {
            return Err(super::checksums::damage());
        }
        let Footer { table, contents } = postcard::from_bytes(footer).map_err(invalid)?;
        let (mut extents, mut end) = (Vec::with_capacity(table.len()), 0usize);
        for TableEntry { tag, field, body_bytes, index_bytes } in table {
            let Some(&(kind, _)) = TAGS.iter().find(|(_, known)| *known == tag) else {
                return Err(newer(format!(
                    "a segment has the section [{}], which is from a later release",
                    tag.escape_ascii()
                )));
            };
            let (start, index_start) = (end, end.saturating_add(body_bytes as usize));
            end = index_start.saturating_add(index_bytes as usize);
            extents.push(Extent { field, kind, start, index_start, end });
        }
        if body.len().checked_sub(end) != Some(end.div_ceil(PAGE_BYTES) * size_of::<u32>()) {
            return Err(cut_off());
        }
        extents.sort_unstable_by_key(|it| (it.field, it.kind));
        let file = CheckedBytes::new(file.slice(0..end), file.slice(end..body.len()), PAGE_BYTES);
        Ok((Self { file, extents }, contents))
    }

    pub fn find(&self, kind: Kind, field: FieldNumber) -> io::Result<Option<Section>> {
        let found = self.extents.binary_search_by_key(&(field, kind), |it| (it.field, it.kind));
        let Ok(Extent { start, index_start, end, .. }) = found.map(|at| self.extents[at]) else {
            return Ok(None);
        };
        let (body, index) = (start..index_start, index_start..end);
        Ok(Some(Section { body: self.file.slice(body)?, index: self.file.slice(index)? }))
    }

    pub fn get(&self, kind: Kind, field: FieldNumber) -> io::Result<Section> {
        let missing = || invalid(format!("a segment lacks its section {kind:?}"));
        self.find(kind, field)?.ok_or_else(missing)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(tag: &Tag) -> OwnedBytes {
        let mut bytes = Vec::new();
        let mut writer = SectionWriter::new(&mut bytes);
        writer.write_all(b"ab").unwrap();
        writer.end_section(Kind::Terms, Some(7), b"c").unwrap();
        writer.table[0].tag = *tag;
        writer.finish(Contents::default()).unwrap();
        OwnedBytes::new(bytes)
    }

    #[test]
    fn the_container_has_these_bytes() {
        let (file, footer) = (file(b"TERM"), b"\x01TERM\x01\x07\x02\x01\0\0\0\0");
        let checksum = |bytes| crc32fast::hash(bytes).to_le_bytes();
        let trailer = b"\x11\0\0\0\x02\0\0\0SKSG";
        let parts: [&[u8]; _] = [b"abc", &checksum(b"abc"), footer, &checksum(footer), trailer];
        assert_eq!(file.as_slice(), parts.concat());
        let (sections, _) = Sections::read(&file).unwrap();
        let Section { body, index } = sections.get(Kind::Terms, Some(7)).unwrap();
        assert_eq!([body.read_all().unwrap(), index.read_all().unwrap()], [&b"ab"[..], b"c"]);
        assert!(sections.find(Kind::Terms, None).unwrap().is_none());
    }

    #[test]
    fn an_unknown_section_is_from_a_later_release_and_is_not_damage() {
        let error = crate::Error::from(Sections::read(&file(b"WHAT")).err().unwrap());
        assert!(error.is_newer_format() && error.to_string().contains("[WHAT]"), "{error}");
    }
}
