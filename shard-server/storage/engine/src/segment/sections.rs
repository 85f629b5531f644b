//! The container format of a segment file: its sections end to end, then a table that locates each
//! by a tag.
//!
//! A new structure is a new section, which is written only once the cluster version allows it.

use std::io::{self, BufRead, Write};
use std::ops::Range;

use tantivy::directory::OwnedBytes;

use super::invalid;

const MAGIC: [u8; 4] = *b"SKSG";
const FORMAT_VERSION: u32 = 2;
/// The table's length, the format version and the magic.
const TRAILER_BYTES: usize = 12;

type Tag = [u8; 4];
pub(super) type Table = Vec<(Tag, Range<u64>)>;

macro_rules! sections {
    ($($(#[$condition:meta])? $name:ident = $tag:literal,)*) => {
        #[derive(Clone, Copy, Debug)]
        pub(super) enum Section {
            $($(#[$condition])? $name,)*
        }

        const TAGS: &[Tag] = &[$($(#[$condition])? *$tag,)*];
    };
}

sections! {
    Terms = b"TERM",
    Postings = b"POST",
    Positions = b"POSN",
    Norms = b"NORM",
    Columns = b"COLS",
    Store = b"STOR",
    StoreChecksums = b"SCRC",
    Fields = b"FLDS",
    #[cfg(feature = "next-release")]
    Next = b"NEXT",
}

impl Section {
    fn tag(self) -> Tag {
        TAGS[self as usize]
    }
}

pub(super) struct SectionWriter<'a> {
    out: &'a mut dyn Write,
    table: Table,
}

impl<'a> SectionWriter<'a> {
    pub fn new(out: &'a mut dyn Write) -> Self {
        Self { out, table: Vec::new() }
    }

    pub fn add(&mut self, section: Section, contents: &mut dyn BufRead) -> io::Result<()> {
        let start = self.table.last().map_or(0, |(_, range)| range.end);
        let mut end = start;
        while let piece @ [_, ..] = contents.fill_buf()? {
            self.out.write_all(piece)?;
            let length = piece.len();
            contents.consume(length);
            end += length as u64;
        }
        self.table.push((section.tag(), start..end));
        Ok(())
    }

    pub fn finish(self) -> io::Result<()> {
        let mut footer = postcard::to_stdvec(&self.table).map_err(invalid)?;
        footer.extend((footer.len() as u32).to_le_bytes());
        footer.extend(FORMAT_VERSION.to_le_bytes());
        footer.extend(MAGIC);
        self.out.write_all(&footer)
    }
}

pub(super) struct Sections {
    file: OwnedBytes,
    table: Table,
}

impl Sections {
    /// A section that this release does not know is an error: a merge would drop it.
    pub fn read(file: OwnedBytes) -> io::Result<Self> {
        let not_a_segment = || invalid("not a segment file");
        let newer = |reason: String| io::Error::new(io::ErrorKind::Unsupported, reason);
        let (body, trailer) = file.split_last_chunk::<TRAILER_BYTES>().ok_or_else(not_a_segment)?;
        let ([length, version, MAGIC], []) = trailer.as_chunks::<4>() else {
            return Err(not_a_segment());
        };
        let start = body.len().checked_sub(u32::from_le_bytes(*length) as usize);
        let footer = start.map(|start| (start, &body[start..])).ok_or_else(not_a_segment);
        let table = match u32::from_le_bytes(*version) {
            FORMAT_VERSION => postcard::from_bytes(footer?.1).map_err(invalid)?,
            1 => table_of_version_1(footer?).map_err(invalid)?,
            other => {
                return Err(newer(format!(
                    "a segment has format version {other}, and this release reads version {FORMAT_VERSION}"
                )));
            }
        };
        let sections = Self { file, table };
        match sections.table.iter().find(|(tag, _)| !TAGS.contains(tag)) {
            Some((tag, _)) => Err(newer(format!(
                "a segment has the section [{}], which is from a later release",
                tag.escape_ascii()
            ))),
            None => Ok(sections),
        }
    }

    pub fn get(&self, section: Section) -> io::Result<OwnedBytes> {
        let found = self.table.iter().find(|(tag, _)| *tag == section.tag());
        let range = found.map(|(_, range)| range.start as usize..range.end as usize);
        let range = range.filter(|range| self.file.get(range.clone()).is_some());
        let missing = || invalid(format!("a segment lacks its section {section:?}"));
        range.map(|range| self.file.slice(range)).ok_or_else(missing)
    }
}

/// Its footer is the fields, and then the byte ranges of seven sections in a fixed order.
fn table_of_version_1((start, footer): (usize, &[u8])) -> postcard::Result<Table> {
    use Section::*;
    let (_, rest) = postcard::take_from_bytes::<super::format::Fields>(footer)?;
    let ranges: [Range<u64>; 7] = postcard::from_bytes(rest)?;
    let order = [Terms, Postings, Positions, Norms, Columns, Store, StoreChecksums];
    let fields = (Fields.tag(), start as u64..(start + footer.len() - rest.len()) as u64);
    Ok(order.map(Section::tag).into_iter().zip(ranges).chain([fields]).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(tag: &Tag) -> OwnedBytes {
        let mut bytes = Vec::new();
        let mut writer = SectionWriter::new(&mut bytes);
        writer.add(Section::Terms, &mut &b"ab"[..]).unwrap();
        writer.add(Section::Store, &mut &b"c"[..]).unwrap();
        writer.table[1].0 = *tag;
        writer.finish().unwrap();
        OwnedBytes::new(bytes)
    }

    #[test]
    fn the_container_has_these_bytes() {
        let file = file(b"STOR");
        assert_eq!(file.as_slice(), b"abc\x02TERM\x00\x02STOR\x02\x03\x0d\0\0\0\x02\0\0\0SKSG");
        let sections = Sections::read(file).unwrap();
        assert_eq!(sections.get(Section::Store).unwrap().as_slice(), b"c");
        assert_eq!(sections.get(Section::Norms).unwrap_err().kind(), io::ErrorKind::InvalidData);
    }

    #[test]
    fn an_unknown_section_is_from_a_later_release_and_is_not_damage() {
        let error = crate::Error::from(Sections::read(file(b"WHAT")).err().unwrap());
        assert!(error.is_newer_format() && error.to_string().contains("[WHAT]"), "{error}");
    }
}
