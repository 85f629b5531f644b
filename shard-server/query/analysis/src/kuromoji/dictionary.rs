//! The compiled Japanese dictionary: its file format and prefix lookup. It is loaded once per
//! process, when an index first needs it.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::error::invalid;

/// The environment variable that names the directory of the compiled dictionary.
pub const DICTIONARIES_VARIABLE: &str = "SAKUIN_DICTIONARIES";

const FILE_NAME: &str = "ipadic";
/// The file is this header, which ends in the format's version, then a checksum, then the data.
const HEADER: &[u8] = b"sakuin dictionary\x01";

pub(super) static LOADED: OnceLock<Dictionary> = OnceLock::new();

#[derive(Debug, thiserror::Error)]
pub enum DictionaryError {
    #[error("{path}: {cause}")]
    Io { path: PathBuf, cause: std::io::Error },
    #[error("{path}:{line}: not a valid line of a MeCab dictionary")]
    Line { path: PathBuf, line: usize },
    #[error("{0}: damaged, or in a format that this release does not read")]
    Format(PathBuf),
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Dictionary {
    pub known: EntryTable,
    /// The entries for unknown words. Each one's surface form is the name of a character class.
    pub unknown: EntryTable,
    /// The connection cost of two adjacent words, at
    /// `right id of the first * contexts + left id of the second`.
    pub connections: Vec<i16>,
    pub contexts: usize,
    pub classes: Vec<CharClass>,
    /// An index into `classes` for each character of the Basic Multilingual Plane.
    pub class_of: Vec<u8>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct CharClass {
    pub name: String,
    /// Whether to try an unknown word even where a known one starts.
    pub always_try: bool,
    /// Whether an unknown word extends over all consecutive characters of the class.
    pub groups: bool,
    pub entries: Range<usize>,
}

/// Entries in order of their surface forms.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct EntryTable {
    pub entries: Vec<Entry>,
    /// Each entry's surface form, and then `base form,reading`.
    pub text: String,
    pub parts_of_speech: Vec<String>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(super) struct Entry {
    pub start: u32,
    pub surface_length: u16,
    pub detail_length: u16,
    pub part_of_speech: u16,
    pub context: Context,
}

/// A word's left and right context ids, which select its connection costs, and its own word cost.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Context {
    pub left: u16,
    pub right: u16,
    pub cost: i32,
}

impl Dictionary {
    pub fn shared() -> Result<&'static Self> {
        if let Some(dictionary) = LOADED.get() {
            return Ok(dictionary);
        }
        let advice = format!(
            "kuromoji needs its dictionary: make it with `sakuin build-dictionary`, and name its \
             directory in {DICTIONARIES_VARIABLE}"
        );
        let directory =
            std::env::var_os(DICTIONARIES_VARIABLE).ok_or_else(|| invalid!("{advice}"))?;
        let dictionary =
            Self::read(directory.as_ref()).map_err(|error| invalid!("{advice} ({error})"))?;
        Ok(LOADED.get_or_init(|| dictionary))
    }

    pub fn read(directory: &Path) -> Result<Self, DictionaryError> {
        let path = directory.join(FILE_NAME);
        let bytes = std::fs::read(&path).map_err(DictionaryError::at(&path))?;
        (bytes.strip_prefix(HEADER).and_then(|rest| rest.split_first_chunk()))
            .filter(|(checksum, data)| u32::from_le_bytes(**checksum) == crc32fast::hash(data))
            .and_then(|(_, data)| postcard::from_bytes(data).ok())
            .ok_or(DictionaryError::Format(path))
    }

    pub fn write(&self, directory: &Path) -> Result<(), DictionaryError> {
        let path = directory.join(FILE_NAME);
        let data = postcard::to_stdvec(self).map_err(|_| DictionaryError::Format(path.clone()))?;
        let bytes = [HEADER, &crc32fast::hash(&data).to_le_bytes(), &data].concat();
        let written =
            std::fs::create_dir_all(directory).and_then(|()| std::fs::write(&path, bytes));
        written.map_err(DictionaryError::at(&path))
    }

    #[inline]
    pub fn connection(&self, right: u16, left: u16) -> i32 {
        let cost = self.connections.get(usize::from(right) * self.contexts + usize::from(left));
        cost.copied().unwrap_or_default().into()
    }

    pub fn class(&self, c: char) -> &CharClass {
        &self.classes[self.class_of.get(c as usize).map_or(0, |class| usize::from(*class))]
    }
}

impl DictionaryError {
    pub(super) fn at(path: &Path) -> impl FnOnce(std::io::Error) -> Self {
        move |cause| Self::Io { path: path.to_owned(), cause }
    }
}

impl EntryTable {
    pub fn surface(&self, entry: &Entry) -> &[u8] {
        &self.text.as_bytes()[entry.start as usize..][..entry.surface_length.into()]
    }

    /// The base form, which is empty if it is the surface form, and the reading.
    pub fn details(&self, entry: &Entry) -> (&str, &str) {
        let start = entry.start as usize + usize::from(entry.surface_length);
        self.text[start..][..entry.detail_length.into()].split_once(',').unwrap_or_default()
    }

    /// Visits every entry whose surface form is a prefix of `text`, shortest first.
    pub fn prefixes(&self, text: &str, mut visit: impl FnMut(usize, &Entry)) {
        let (mut first, mut end) = (0, self.entries.len());
        for (at, c) in text.char_indices() {
            // The entries left all start with `text[..at]`, and are longer than that.
            let next = &text.as_bytes()[at..at + c.len_utf8()];
            let rest = |entry: &Entry| &self.surface(entry)[at..];
            first += self.entries[first..end].partition_point(|entry| rest(entry) < next);
            end = first + self.entries[first..end].partition_point(|it| rest(it).starts_with(next));
            while first < end && rest(&self.entries[first]) == next {
                visit(first, &self.entries[first]);
                first += 1;
            }
            if first == end {
                return;
            }
        }
    }
}

/// One entry before it is packed.
pub(super) struct Row {
    pub surface: String,
    pub context: Context,
    pub part_of_speech: String,
    pub base_form: String,
    pub reading: String,
}

impl Row {
    /// Whether an [`Entry`] can hold it.
    pub fn fits(&self) -> bool {
        !self.surface.is_empty()
            && self.surface.len() + self.base_form.len() + self.reading.len() < 4096
    }
}

impl EntryTable {
    /// Packs rows in the order given.
    pub fn pack(rows: &[Row]) -> Self {
        let mut words = Self::default();
        let mut numbers = foldhash::HashMap::default();
        for row in rows {
            let part_of_speech = *numbers.entry(&row.part_of_speech).or_insert_with(|| {
                words.parts_of_speech.push(row.part_of_speech.clone());
                (words.parts_of_speech.len() - 1) as u16
            });
            let base_form = if row.base_form == row.surface { "" } else { &row.base_form };
            words.entries.push(Entry {
                start: words.text.len() as u32,
                surface_length: row.surface.len() as u16,
                detail_length: (base_form.len() + 1 + row.reading.len()) as u16,
                part_of_speech,
                context: row.context,
            });
            words.text.extend([&row.surface, base_form, ",", &row.reading]);
        }
        words
    }
}
