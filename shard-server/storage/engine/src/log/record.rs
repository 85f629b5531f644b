//! The encoding of one write-ahead log record: a fixed header with checksums, then the payload.

use super::Position;

pub(super) const HEADER_BYTES: usize = 32;

const ENTRY: [u8; 4] = *b"\xF5ent";
const SYNCED: [u8; 4] = *b"\xF5syn";

/// A record whose checksums match.
pub(super) enum Record<'a> {
    Entry(Position, &'a [u8]),
    /// Written after an fsync: every entry through this index was on the disk. It lets recovery
    /// distinguish corruption of acknowledged entries from a torn write at the tail.
    Synced(u64),
}

impl<'a> Record<'a> {
    pub fn size(&self) -> usize {
        match self {
            Self::Entry(_, payload) => HEADER_BYTES + payload.len(),
            Self::Synced(_) => HEADER_BYTES,
        }
    }

    /// `salt` is the file's own, so neither a payload nor a stale block can pass for a record.
    pub fn encode(&self, salt: u32, out: &mut Vec<u8>) {
        let (kind, position, payload) = match *self {
            Self::Entry(position, payload) => (ENTRY, position, payload),
            Self::Synced(index) => (SYNCED, Position { term: 0, index }, &[][..]),
        };
        let start = out.len();
        out.extend(kind);
        out.extend((payload.len() as u32).to_le_bytes());
        out.extend(position.term.to_le_bytes());
        out.extend(position.index.to_le_bytes());
        out.extend(crc32fast::hash(payload).to_le_bytes());
        out.extend((crc32fast::hash(&out[start..]) ^ salt).to_le_bytes());
        out.extend_from_slice(payload);
    }

    /// The record at the start of `bytes`, unless it is incomplete or damaged.
    pub fn decode(salt: u32, bytes: &'a [u8]) -> Option<Self> {
        let (kind, rest) = bytes.split_first_chunk()?;
        if *kind != ENTRY && *kind != SYNCED {
            return None;
        }
        let (length, rest) = rest.split_first_chunk()?;
        let (term, rest) = rest.split_first_chunk()?;
        let (index, rest) = rest.split_first_chunk()?;
        let (payload_checksum, rest) = rest.split_first_chunk()?;
        let (checksum, rest) = rest.split_first_chunk()?;
        if crc32fast::hash(&bytes[..HEADER_BYTES - 4]) ^ salt != u32::from_le_bytes(*checksum) {
            return None;
        }
        let (term, index) = (u64::from_le_bytes(*term), u64::from_le_bytes(*index));
        if *kind == SYNCED {
            return Some(Self::Synced(index));
        }
        let payload = rest.get(..u32::from_le_bytes(*length) as usize)?;
        let intact = crc32fast::hash(payload) == u32::from_le_bytes(*payload_checksum);
        intact.then_some(Self::Entry(Position { term, index }, payload))
    }
}

/// Whether anything in `bytes` proves that the entry at `index` had been synced.
pub(super) fn proves_synced(salt: u32, bytes: &[u8], index: u64) -> bool {
    bytes.windows(HEADER_BYTES).any(|window| {
        matches!(Record::decode(salt, window), Some(Record::Synced(synced)) if synced >= index)
    })
}
