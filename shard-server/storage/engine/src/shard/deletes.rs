//! Delete files (`.del`): run-length encoded sets of a segment's deleted documents. Each file adds
//! to those before it.

use super::files::{Files, WrittenFile};
use super::list::{FileId, FileKind, ListedSegment};
use super::merge_policy;
use crate::disk::Dir;
use crate::disk::envelope::Format;
use crate::segment::{Bits, LiveDocs};
use crate::{Error, Result};

/// Holds runs, as (live documents skipped, documents deleted): a few deletes in a large segment
/// make a small file to write and copy at each refresh, and so do many neighbouring ones.
pub(super) type Runs = Vec<(u32, u32)>;

const FORMAT: Format = Format { magic: *b"SKDL", version: 1 };

/// Writes the documents deleted between `before` and `live` to a new file, and merges the latest
/// small files into it.
pub(super) fn add(
    segment: &mut ListedSegment,
    before: &LiveDocs,
    live: &LiveDocs,
    files: &Files,
    term: u64,
) -> Result<WrittenFile> {
    let mut added = live.deleted().cloned().unwrap_or_else(|| Bits::new(segment.max_doc));
    before.deleted().into_iter().for_each(|known| added.subtract(known));
    let mut added = LiveDocs::without(added, segment.max_doc)?;
    let kept = merge_policy::files_to_keep(&segment.deletes, encode(&added)?.len() as u64);
    for file in segment.deletes.split_off(kept) {
        read_into(&mut added, &*files.dir, file.id, segment)?;
    }
    let written = files.write_bytes(FileId::new(term, FileKind::Deletes), &encode(&added)?)?;
    segment.deletes.push(written.info);
    segment.deleted = live.deleted_count();
    Ok(written)
}

fn encode(live: &LiveDocs) -> Result<Vec<u8>> {
    let (mut runs, mut next): (Runs, u32) = (Vec::new(), 0);
    for doc in live.deleted().into_iter().flat_map(Bits::iter) {
        match runs.last_mut() {
            Some((_, length)) if doc == next => *length += 1,
            _ => runs.push((doc - next, 1)),
        }
        next = doc + 1;
    }
    FORMAT.encode(&runs)
}

/// Deletes from `live` the documents that one file names.
pub(super) fn read_into(
    live: &mut LiveDocs,
    dir: &dyn Dir,
    id: FileId,
    segment: &ListedSegment,
) -> Result<()> {
    let name = id.to_string();
    let runs: Runs = FORMAT.decode(&name, &dir.load(&name)?)?;
    let mut next = 0_u32;
    for (skipped, length) in runs {
        let start = next.saturating_add(skipped);
        next = start.saturating_add(length);
        if next > segment.max_doc {
            return Err(Error::corrupt(name, "it names documents that its segment lacks"));
        }
        live.delete(start..next);
    }
    Ok(())
}
