//! Merge policy: chooses which segments to merge. Only adjacent segments merge, as in Lucene's
//! `LogMergePolicy`, so documents keep their order.

use std::ops::Range;

use sakuin_limits::memory;

use super::{FileInfo, ListedSegment};

/// Smaller segments count as this size, since the overhead of each segment outweighs its bytes.
const FLOOR_BYTES: u64 = 64 * 1024;
const MAX_MERGED_BYTES: u64 = 2 << 30;
const MIN_INPUTS: usize = 6;
const MAX_INPUTS: usize = 32;
/// A merge must make its largest input this many times larger, which bounds write amplification.
const MIN_GROWTH: u64 = 3;
/// From this size a segment is cheap to search separately and costly to rewrite, so a merge must
/// grow it more.
const LARGE_SEGMENT_BYTES: u64 = 8 << 20;
const MIN_LARGE_GROWTH: u64 = 20;
/// Beyond this many segments that could still grow, any merge is better than none.
const MAX_GROWABLE_SEGMENTS: usize = 48;
/// A segment is rewritten once this share of it is deleted.
pub(super) const MAX_DELETED_SHARE: f64 = 0.25;
/// A merge's memory for each row: its new number, its norm, and its entry in a postings list.
const MEMORY_PER_ROW: u64 = 24;
/// A file of deletes or tombstones up to this size is rewritten whenever it is added to.
const SMALL_FILE_BYTES: u64 = 4 << 10;
/// Such files are put together in memory, so they are not joined past this size.
const MAX_JOINED_BYTES: u64 = 4 << 20;

/// Why a merge is wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MergeGoal {
    /// Keep segments few and deletes low at a modest cost.
    Background,
    /// Leave at most this many segments.
    MaxSegments(usize),
    /// Leave no deleted document.
    ExpungeDeletes,
}

/// The next run of segments to merge, leaving alone those that are `busy`.
pub(super) fn choose(
    segments: &[ListedSegment],
    busy: &dyn Fn(&ListedSegment) -> bool,
    goal: MergeGoal,
    sort_keys: usize,
) -> Option<Range<usize>> {
    let sizes: Vec<u64> = segments.iter().map(live_bytes).collect();
    let cheapest = |widths: Range<usize>, worthwhile: &dyn Fn(Range<usize>) -> bool| {
        let runs = widths.flat_map(|width| (width..=sizes.len()).map(move |end| end - width..end));
        runs.filter(|run| worthwhile(run.clone()))
            .filter(|run| !segments[run.clone()].iter().any(busy))
            .min_by_key(|run| sizes[run.clone()].iter().sum::<u64>() / (run.len() as u64 - 1))
    };
    let wasteful = |share: f64| {
        let at = segments.iter().position(|it| !busy(it) && deleted_share(it) > share)?;
        Some(at..at + 1)
    };
    match goal {
        MergeGoal::ExpungeDeletes => wasteful(0.0),
        MergeGoal::MaxSegments(max) => match segments.len().saturating_sub(max.max(1)) {
            0 if max <= 1 => wasteful(0.0),
            0 => None,
            excess => cheapest(excess + 1..excess + 2, &|_| true),
        },
        MergeGoal::Background => {
            let needs: Vec<u64> = segments.iter().map(|it| merge_memory(it, sort_keys)).collect();
            let max_memory = memory::budget() as u64 / 4;
            let can_grow =
                |at: &usize| sizes[*at] < MAX_MERGED_BYTES / 4 && needs[*at] < max_memory / 4;
            let growable = (0..sizes.len()).filter(can_grow).count();
            let worthwhile = |inputs: Range<usize>| {
                let run = &sizes[inputs.clone()];
                let total: u64 = run.iter().sum();
                total <= MAX_MERGED_BYTES
                    && needs[inputs].iter().sum::<u64>() <= max_memory
                    && (growable > MAX_GROWABLE_SEGMENTS
                        || run.iter().all(|&size| next_size(size) <= total))
            };
            cheapest(MIN_INPUTS..MAX_INPUTS + 1, &worthwhile)
                .or_else(|| wasteful(MAX_DELETED_SHARE))
        }
    }
}

/// The first run of segments that are all due and have `min_bytes`, as long as one merge may take.
pub(super) fn first_run(
    segments: &[ListedSegment],
    is_due: impl Fn(usize) -> bool,
    min_bytes: u64,
    sort_keys: usize,
) -> Option<Range<usize>> {
    (0..segments.len()).find_map(|start| {
        let (mut bytes, mut needs) = (0, 0);
        let fits = |at: &usize| {
            (bytes, needs) =
                (bytes + segments[*at].file.size, needs + merge_memory(&segments[*at], sort_keys));
            *at == start || bytes <= MAX_MERGED_BYTES && needs <= memory::budget() as u64 / 4
        };
        let due = (start..segments.len()).take(MAX_INPUTS).take_while(|at| is_due(*at));
        let run = start..due.take_while(fits).last()? + 1;
        (segments[run.clone()].iter().map(|it| it.file.size).sum::<u64>() >= min_bytes)
            .then_some(run)
    })
}

/// How many of a segment's files of deletes, or of a list's tombstones, stay as they are when
/// `added_bytes` more are written. Each is over twice as large as those after it, so there are few,
/// and a small addition rewrites only small ones.
pub(super) fn files_to_keep(files: &[FileInfo], added_bytes: u64) -> usize {
    let mut joined = added_bytes;
    let last_kept = files.iter().rposition(|file| {
        let is_small = file.size <= SMALL_FILE_BYTES.max(joined * 2);
        joined += file.size;
        !is_small || joined > MAX_JOINED_BYTES
    });
    last_kept.map_or(0, |at| at + 1)
}

/// About how much memory a merge needs for one of its inputs.
pub(super) fn merge_memory(segment: &ListedSegment, sort_keys: usize) -> u64 {
    let (rows, bytes) = (u64::from(segment.max_doc), live_bytes(segment));
    let plain = rows * MEMORY_PER_ROW + bytes / 32;
    // Sorting also holds the order and keys of the rows, and all the positions of a term.
    if sort_keys == 0 { plain } else { 2 * plain + rows * (sort_keys * size_of::<u64>()) as u64 }
}

/// The least that a merge must yield to be worth rewriting a segment of this size.
fn next_size(size: u64) -> u64 {
    let growth = if size < LARGE_SEGMENT_BYTES { MIN_GROWTH } else { MIN_LARGE_GROWTH };
    (size * growth).min(MAX_MERGED_BYTES / 2).max(size * MIN_GROWTH)
}

fn deleted_share(segment: &ListedSegment) -> f64 {
    f64::from(segment.deleted) / f64::from(segment.max_doc.max(1))
}

pub(super) fn live_bytes(segment: &ListedSegment) -> u64 {
    ((segment.file.size as f64 * (1.0 - deleted_share(segment))) as u64).max(FLOOR_BYTES)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::shard::list::{FileId, FileKind};

    fn segment(size: u64, deleted: u32) -> ListedSegment {
        let file = FileInfo { id: FileId::new(1, FileKind::Segment), size, checksum: 0 };
        ListedSegment { file, deletes: Vec::new(), max_doc: 100, deleted }
    }

    /// The most segments at any time, and how many times over the data was rewritten.
    fn index_steadily(refreshes: usize, sizes: Range<u64>) -> (usize, f64) {
        let mut rng = fastrand::Rng::with_seed(1);
        let (mut segments, mut most, mut added, mut rewritten) = (Vec::new(), 0, 0, 0);
        for _ in 0..refreshes {
            let size = rng.u64(sizes.clone());
            added += size;
            segments.push(segment(size, 0));
            while let Some(run) = choose(&segments, &|_| false, MergeGoal::Background, 0) {
                let size = segments[run.clone()].iter().map(|it| it.file.size).sum();
                rewritten += size;
                segments.splice(run, [segment(size, 0)]);
            }
            most = most.max(segments.len());
        }
        (most, rewritten as f64 / added as f64)
    }

    #[test]
    fn steady_indexing_leaves_few_segments_and_rewrites_little() {
        for (refreshes, sizes, max_segments, max_rewrites) in [
            (1000, 1_000..100_000, 16, 4.0),
            (1000, 100_000..2_000_000, MAX_GROWABLE_SEGMENTS, 2.5),
            (500, 1_000_000..40_000_000, MAX_GROWABLE_SEGMENTS + 16, 1.5),
        ] {
            let (most, rewrites) = index_steadily(refreshes, sizes);
            assert!(most <= max_segments && rewrites <= max_rewrites, "{most}, {rewrites}");
        }
    }

    #[test]
    fn forced_merges_take_the_smallest_neighbours_that_are_free() {
        let segments = [9, 1, 1, 5].map(|megabytes| segment(megabytes << 20, 0));
        let to = |max| choose(&segments, &|_| false, MergeGoal::MaxSegments(max), 0);
        assert_eq!([to(4), to(3), to(2), to(1)], [None, Some(1..3), Some(1..4), Some(0..4)]);
        let busy = |it: &ListedSegment| *it == segments[1];
        assert_eq!(choose(&segments, &busy, MergeGoal::MaxSegments(3), 0), Some(2..4));
    }

    #[test]
    fn a_background_merge_makes_no_segment_that_it_lacks_the_memory_for() {
        let rows = (memory::budget() as u64 / 4 / MEMORY_PER_ROW / 5) as u32;
        let mut segments = vec![ListedSegment { max_doc: rows, ..segment(1 << 20, 0) }; 6];
        assert_eq!(choose(&segments, &|_| false, MergeGoal::Background, 0), None);
        segments.iter_mut().for_each(|segment| segment.max_doc /= 2);
        assert_eq!(choose(&segments, &|_| false, MergeGoal::Background, 0), Some(0..6));
    }

    #[test]
    fn deletes_are_reclaimed_when_many_or_when_asked() {
        let segments = [segment(1 << 20, 5), segment(1 << 20, 40)];
        assert_eq!(choose(&segments, &|_| false, MergeGoal::Background, 0), Some(1..2));
        assert_eq!(choose(&segments, &|_| false, MergeGoal::ExpungeDeletes, 0), Some(0..1));
    }
}
