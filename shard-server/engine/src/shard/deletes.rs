//! The file that says which of a segment's documents are gone.

use super::list::{FileId, ListedSegment};
use crate::disk::Dir;
use crate::disk::envelope::Format;
use crate::segment::{Bits, LiveDocs};
use crate::{Error, Result};

/// Holds runs, as (live documents skipped, documents deleted): a few deletes in a large segment
/// make a small file to write and copy at each refresh, and so do many neighbouring ones.
const FORMAT: Format = Format { magic: *b"SKDL", version: 1 };

pub(super) fn encode(live: &LiveDocs) -> Result<Vec<u8>> {
    let (mut runs, mut next): (Vec<(u32, u32)>, u32) = (Vec::new(), 0);
    for doc in live.deleted().into_iter().flat_map(Bits::iter) {
        match runs.last_mut() {
            Some((_, length)) if doc == next => *length += 1,
            _ => runs.push((doc - next, 1)),
        }
        next = doc + 1;
    }
    FORMAT.encode(&runs)
}

pub(super) fn read(dir: &dyn Dir, id: FileId, segment: &ListedSegment) -> Result<LiveDocs> {
    let name = id.to_string();
    let runs: Vec<(u32, u32)> = FORMAT.decode(&name, &dir.load(&name)?)?;
    let (mut live, mut next) = (LiveDocs::all(segment.max_doc), 0_u32);
    for (skipped, length) in runs {
        let start = next.saturating_add(skipped);
        next = start.saturating_add(length);
        if next > segment.max_doc {
            return Err(Error::corrupt(name, "it names documents that its segment lacks"));
        }
        live.delete(start..next);
    }
    Ok(live)
}
