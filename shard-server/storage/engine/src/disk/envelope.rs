//! The format of every small file (magic bytes, format version, postcard value, CRC-32), and atomic
//! replacement of such a file.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Dir;
use crate::{Error, Result};

/// One kind of file, at the version that this release writes.
pub(crate) struct Format {
    pub magic: [u8; 4],
    pub version: u32,
}

impl Format {
    pub fn encode<T: Serialize + ?Sized>(&self, value: &T) -> Result<Vec<u8>> {
        let header = [self.magic, self.version.to_le_bytes()].concat();
        let mut bytes = postcard::to_extend(value, header)?;
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        Ok(bytes)
    }

    pub fn decode<T: DeserializeOwned>(&self, file: &str, bytes: &[u8]) -> Result<T> {
        postcard::from_bytes(self.body(file, bytes)?).map_err(|error| Error::corrupt(file, error))
    }

    /// Reads a file written by [`replace`], if there is one.
    pub fn read<T: DeserializeOwned>(&self, dir: &dyn Dir, file: &str) -> Result<Option<T>> {
        match dir.load(file) {
            Ok(bytes) => self.decode(file, &bytes).map(Some),
            Err(error) if error.is_not_found() => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// The encoded value, for a reader that borrows from it.
    pub fn body<'a>(&self, file: &str, bytes: &'a [u8]) -> Result<&'a [u8]> {
        let too_short = || Error::corrupt(file, "it is too short");
        let (framed, checksum) = bytes.split_last_chunk().ok_or_else(too_short)?;
        if crc32fast::hash(framed) != u32::from_le_bytes(*checksum) {
            return Err(Error::corrupt(file, "its checksum does not match"));
        }
        let versioned = framed.strip_prefix(&self.magic);
        let versioned = versioned.ok_or_else(|| Error::corrupt(file, "it is of another kind"))?;
        let (version, body) = versioned.split_first_chunk().ok_or_else(too_short)?;
        let found = u32::from_le_bytes(*version);
        if found != self.version {
            return Err(Error::Format { file: file.to_owned(), found, supported: self.version });
        }
        Ok(body)
    }
}

/// Durably gives a file new contents. A crash leaves either the old or the new.
pub(crate) fn replace(dir: &dyn Dir, name: &str, bytes: &[u8]) -> Result<()> {
    prepare(dir, name, bytes)?;
    commit(dir, name)
}

/// The first half of [`replace`]. If it fails, the file is as it was.
pub(crate) fn prepare(dir: &dyn Dir, name: &str, bytes: &[u8]) -> Result<()> {
    let file = dir.create(&format!("{name}.tmp"))?;
    file.write_at(0, bytes)?;
    file.sync()
}

/// The second half of [`replace`].
pub(crate) fn commit(dir: &dyn Dir, name: &str) -> Result<()> {
    dir.rename(&format!("{name}.tmp"), name)?;
    dir.sync()
}
