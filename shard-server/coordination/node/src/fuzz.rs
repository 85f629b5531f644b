//! The fuzz targets for what a node reads from peers, cursors and its log.

use std::error::Error;

use bytes::Bytes;
use sakuin_engine::disk::FsDir;
use sakuin_engine::log::{Entry, Log, Position};
use sakuin_transport::{Call, decode};

use crate::calls::AnyCallVisitor;

pub fn cursor_id(input: &[u8]) {
    sakuin_search::fuzz_cursor_id(input);
}

/// Reads `input` as every call and every reply. It is inline so that only a fuzzer's build pays
/// for compiling all those decoders again.
#[inline]
pub fn peer_message(input: &[u8]) {
    Message(Bytes::copy_from_slice(input)).visit_all();
}

struct Message(Bytes);

impl AnyCallVisitor for Message {
    fn visit<C: Call>(&mut self) {
        drop((decode::<C>(&self.0), decode::<C::Reply>(&self.0)));
    }
}

pub fn log(input: &[u8]) {
    sakuin_documents::is_log_entry(input);
    if let [place, kind, bits, payloads @ ..] = input {
        damage_log(payloads, (*place, *kind, *bits)).expect("a log in a temporary directory");
    }
}

/// A damaged log is refused, or gives back the first of the entries that were written.
fn damage_log(payloads: &[u8], (place, kind, bits): (u8, u8, u8)) -> Result<(), Box<dyn Error>> {
    let entry = |(index, payload)| Entry {
        position: Position { term: 1 + index / 3, index },
        payload: Bytes::copy_from_slice(payload),
    };
    let written: Vec<_> = (1..).zip(payloads.splitn(16, |byte| *byte == b',')).map(entry).collect();
    let folder = tempfile::tempdir()?;
    let dir = FsDir::open(folder.path())?;
    let log = Log::open(dir.clone())?;
    let (synced, rest) = written.split_at(written.len() / 2);
    log.append(synced).and_then(|()| log.sync()).and_then(|_| log.append(rest))?;
    drop(log);

    let path = folder.path().join(dir.list()?.concat());
    let mut bytes = std::fs::read(&path)?;
    let at = bytes.len() * usize::from(place) / 256;
    match kind % 4 {
        0 => bytes.truncate(at),
        1 => bytes.extend_from_within(at..),
        2 => drop(bytes.splice(at..at, payloads.iter().copied())),
        _ => bytes[at] ^= bits,
    }
    std::fs::write(&path, bytes)?;
    if let Ok(log) = Log::open(dir) {
        assert!(written.starts_with(&log.read(1, u64::MAX)?));
    }
    Ok(())
}
