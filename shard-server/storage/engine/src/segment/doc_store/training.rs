//! Trains a Zstandard dictionary on a sample of a segment's documents. With one, a block of a few
//! documents compresses as well as a large block does without.

use std::io;

use sakuin_plan::DocId;

/// Near the size of a block, so that the dictionary's entropy tables suit blocks.
const PIECE_BYTES: usize = 2 << 10;
/// A smaller segment would not repay the dictionary's own size.
pub(super) const MIN_SAMPLE_BYTES: usize = 128 << 10;

/// Up to `bytes` of records, in runs that are spread evenly over the rows. `record` appends one.
pub(super) fn sample(
    max_doc: DocId,
    bytes: usize,
    mut record: impl FnMut(DocId, &mut Vec<u8>) -> io::Result<()>,
) -> io::Result<Vec<u8>> {
    let (mut sample, mut doc, pieces) = (Vec::new(), 0, bytes / PIECE_BYTES);
    for piece in 1..=pieces {
        let end = (u64::from(max_doc) * piece as u64 / pieces as u64) as DocId;
        while doc < end && sample.len() < piece * PIECE_BYTES {
            record(doc, &mut sample)?;
            // One large document must not be the whole sample.
            sample.truncate((piece + 8) * PIECE_BYTES);
            doc += 1;
        }
        doc = end;
    }
    Ok(sample)
}

/// `None` if the sample has too little in common.
pub(super) fn train(sample: &[u8], dictionary_bytes: usize) -> Option<Vec<u8>> {
    let sizes: Vec<_> = sample.chunks(PIECE_BYTES).map(<[u8]>::len).collect();
    zstd::dict::from_continuous(sample, &sizes, dictionary_bytes).ok()
}
