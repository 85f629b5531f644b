//! The embedded store's journal on disk: a format line, then one checksummed line of JSON for each
//! change.

use std::{
    fs::{self, File},
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Kind;

const FORMAT: &[u8] = b"sakuin-store 1\n";
const FILE: &str = "journal";
/// The journal is rewritten when it has doubled, and grown by at least this much.
const MIN_GROWTH: u64 = 4 << 20;

#[derive(Serialize, Deserialize)]
pub(super) struct Entry {
    pub kind: Kind,
    pub deleted: bool,
    pub object: Value,
}

pub(super) struct Journal {
    directory: PathBuf,
    /// Holds the lock on the directory.
    handle: File,
    /// None until the first rewrite, and after a failed write has left the file's end unknown.
    file: Option<File>,
    rewritten: u64,
    appended: u64,
}

impl Journal {
    pub(super) fn open(directory: &Path) -> io::Result<(Self, Vec<Entry>)> {
        fs::create_dir_all(directory)?;
        let handle = File::open(directory)?;
        handle.try_lock().map_err(|error| match error {
            fs::TryLockError::WouldBlock => io::Error::other("another process is using it"),
            fs::TryLockError::Error(error) => error,
        })?;
        let entries = match fs::read(directory.join(FILE)) {
            Ok(bytes) => parse(&bytes)?,
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            Err(error) => return Err(error),
        };
        let directory = directory.to_owned();
        Ok((Self { directory, handle, file: None, rewritten: 0, appended: 0 }, entries))
    }

    pub(super) fn needs_rewrite(&self) -> bool {
        self.file.is_none() || self.appended > self.rewritten.max(MIN_GROWTH)
    }

    pub(super) fn append(&mut self, entry: &Entry) -> io::Result<()> {
        let mut file = self.file.take().ok_or_else(|| io::Error::other("the journal is closed"))?;
        let line = line(entry)?;
        file.write_all(line.as_bytes())?;
        file.sync_data()?;
        self.appended += line.len() as u64;
        self.file = Some(file);
        Ok(())
    }

    /// Replaces the file atomically.
    pub(super) fn rewrite(&mut self, entries: impl Iterator<Item = Entry>) -> io::Result<()> {
        self.file = None;
        let temporary = self.directory.join("journal.new");
        let mut writer = BufWriter::new(File::create(&temporary)?);
        writer.write_all(FORMAT)?;
        for entry in entries {
            writer.write_all(line(&entry)?.as_bytes())?;
        }
        let file = writer.into_inner()?;
        file.sync_all()?;
        fs::rename(temporary, self.directory.join(FILE))?;
        self.handle.sync_all()?;
        (self.rewritten, self.appended) = (file.metadata()?.len(), 0);
        self.file = Some(file);
        Ok(())
    }
}

fn line(entry: &Entry) -> io::Result<String> {
    let json = serde_json::to_string(entry)?;
    Ok(format!("{:08x} {json}\n", crc32fast::hash(json.as_bytes())))
}

/// A bad last line was never acknowledged, and is dropped. Any other is corruption.
fn parse(bytes: &[u8]) -> io::Result<Vec<Entry>> {
    let invalid = |reason: String| io::Error::new(io::ErrorKind::InvalidData, reason);
    let body = bytes.strip_prefix(FORMAT);
    let body = body.ok_or_else(|| invalid(describe_format(bytes)))?;
    let mut lines = (2..).zip(body.split_inclusive(|byte| *byte == b'\n')).peekable();
    let mut entries = Vec::new();
    while let Some((number, line)) = lines.next() {
        match verified_json(line) {
            Some(json) => entries.push(serde_json::from_str(json)?),
            None if lines.peek().is_none() => {}
            None => return Err(invalid(format!("line {number} of the journal is corrupt"))),
        }
    }
    Ok(entries)
}

fn describe_format(bytes: &[u8]) -> String {
    let first_line = bytes.split(|byte| *byte == b'\n').next().unwrap_or_default();
    let version = str::from_utf8(first_line).ok().and_then(|it| it.strip_prefix("sakuin-store "));
    match version.and_then(|version| version.parse::<u32>().ok()) {
        Some(found) => {
            format!("the journal has format version {found}, and this release reads version 1")
        }
        None => "the journal is in an unknown format".into(),
    }
}

fn verified_json(line: &[u8]) -> Option<&str> {
    let (checksum, json) = str::from_utf8(line).ok()?.strip_suffix('\n')?.split_once(' ')?;
    (u32::from_str_radix(checksum, 16).ok()? == crc32fast::hash(json.as_bytes())).then_some(json)
}
