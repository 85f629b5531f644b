//! Fuzz targets for the decoders of peer messages, cursor ids, segments and the write-ahead log.

use std::error::Error;

use bytes::Bytes;
use sakuin_engine::disk::FsDir;
use sakuin_engine::log::{Entry, Log, Position};
pub use sakuin_engine::segment::fuzz::segment;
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
    if let [position_byte, kind, bits, payloads @ ..] = input {
        corrupt_log(payloads, (*position_byte, *kind, *bits))
            .expect("a log in a temporary directory");
    }
}

/// Corrupts a log, which must then either fail to open or return a prefix of its entries.
fn corrupt_log(
    payloads: &[u8],
    (position_byte, kind, bits): (u8, u8, u8),
) -> Result<(), Box<dyn Error>> {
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
    let at = bytes.len() * usize::from(position_byte) / 256;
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
