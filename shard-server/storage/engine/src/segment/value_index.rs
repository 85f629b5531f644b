//! The index of a column that has no postings, such as one of numbers, dates or addresses. For a range
//! of values, it gives the groups of 64 documents that may have one. The column is then read only
//! there.
//!
//! It is the sorted pairs of value and group, in leaves of 128. A leaf keeps each value's distance
//! from its first in 8 bits, rounded down if need be, so that a pair costs less than the value itself.
//! The documents are divided into parts that are sorted separately, which bounds a merge's memory.

use std::io::{self, BufWriter, Write};
use std::ops::Range;

use sakuin_plan::{DocId, PRIMARY_TERM_FIELD, SEQ_NO_FIELD, VERSION_FIELD};
use serde::{Deserialize, Serialize};

use super::checksums::CheckedBytes;
use super::postings_writer::FieldOutput;
use super::sections::{Kind, Section};
use super::spool::Spool;
use super::{Bits, Form, ZONE_DOCS, cut_off, invalid, patched};
use crate::radix_sort;

pub(crate) const GROUP_DOCS: DocId = 64;
/// A smaller segment is scanned about as quickly as it is looked up.
const MIN_DOCS: DocId = 16 << 10;
const LEAF_PAIRS: usize = patched::BLOCK_VALUES;
const DISTANCE_BITS: u32 = 8;
const PART_VALUES: usize = 256 << 10;
/// A pair's distance and its group within the part must fit in 32 bits.
const MAX_PART_GROUPS: u32 = 1 << 23;
/// A part is left out if a usual value is within the bounds of at most this many zones.
const FEW_ZONES: usize = 4;
/// A leaf's first value, and its end in the part's leaves.
const DIRECTORY_ENTRY_BYTES: usize = 12;

/// Whether a field that has no postings should have an index.
pub(super) fn is_wanted(field: &str) -> bool {
    ![PRIMARY_TERM_FIELD, SEQ_NO_FIELD, VERSION_FIELD].contains(&field)
}

/// The section's index. In the body, each part is its leaves and then its directory.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Header {
    parts: Vec<Part>,
}

#[derive(Serialize, Deserialize)]
struct Part {
    groups: Range<u32>,
    min: u64,
    max: u64,
    /// 0 if the part is left out. Any of its groups may then have a value.
    leaves: u32,
    leaf_bytes: u32,
}

impl Part {
    fn group_bits(&self) -> u32 {
        (u32::BITS - (self.groups.len() as u32).leading_zeros()).min(u32::BITS - DISTANCE_BITS)
    }
}

pub(super) struct ValueIndexWriter {
    header: Header,
    /// Each value of the open part, and its group.
    pairs: Vec<(u64, u32)>,
    body: BufWriter<Spool>,
}

impl ValueIndexWriter {
    /// `None` if the segment is too small to need one.
    pub fn new(out: &FieldOutput) -> Option<Self> {
        (out.max_doc >= MIN_DOCS).then(|| {
            let (header, pairs) = Default::default();
            Self { header, pairs, body: Spool::new(out.scratch).writer() }
        })
    }

    /// Documents must not go backwards.
    #[inline]
    pub fn push(&mut self, doc: DocId, value: u64) -> io::Result<()> {
        let group = doc / GROUP_DOCS;
        let is_far = |(_, first): &(_, u32)| group - first >= MAX_PART_GROUPS;
        if self.pairs.len() == PART_VALUES || self.pairs.first().is_some_and(is_far) {
            self.end_part()?;
        }
        self.pairs.push((value, group));
        Ok(())
    }

    fn end_part(&mut self) -> io::Result<()> {
        let pairs = &mut self.pairs;
        let (Some(&(_, first)), Some(&(_, last))) = (pairs.first(), pairs.last()) else {
            return Ok(());
        };
        let bounds = |zone: &[(u64, u32)]| {
            zone.iter().fold((u64::MAX, 0), |(min, max), (it, _)| (min.min(*it), max.max(*it)))
        };
        let zone_of = |(_, group): &(u64, u32)| group / (ZONE_DOCS / GROUP_DOCS);
        let zones: Vec<_> = pairs.chunk_by(|a, b| zone_of(a) == zone_of(b)).map(bounds).collect();
        let min = zones.iter().map(|(min, _)| *min).min().unwrap_or(0);
        let max = zones.iter().map(|(_, max)| *max).max().unwrap_or(0);
        let mut part = Part { groups: first..last + 1, min, max, leaves: 0, leaf_bytes: 0 };
        let samples = pairs.iter().step_by(pairs.len().div_ceil(32));
        let holding = |(value, _): &(u64, _)| {
            zones.iter().filter(|(min, max)| (min..=max).contains(&value)).count()
        };
        if min < max && samples.clone().map(holding).sum::<usize>() > FEW_ZONES * samples.len() {
            radix_sort::sort_by_key(pairs, |(value, _)| *value);
            pairs.dedup();
            let (mut leaves, mut directory) = (Vec::new(), Vec::new());
            for leaf in pairs.chunks(LEAF_PAIRS) {
                write_leaf(leaf, &part, &mut leaves);
                directory.extend(leaf[0].0.to_le_bytes());
                directory.extend((leaves.len() as u32).to_le_bytes());
                part.leaves += 1;
            }
            part.leaf_bytes = leaves.len() as u32;
            self.body.write_all(&leaves).and_then(|()| self.body.write_all(&directory))?;
        }
        self.header.parts.push(part);
        pairs.clear();
        Ok(())
    }

    /// Writes nothing if the zone map serves every part.
    pub fn finish(mut self, out: &mut FieldOutput) -> io::Result<()> {
        self.end_part()?;
        if self.header.parts.iter().all(|part| part.leaves == 0) {
            return Ok(());
        }
        self.body.into_inner()?.copy_to(out.file)?;
        let index = postcard::to_stdvec(&self.header).map_err(invalid)?;
        out.file.end_section(Kind::ValueIndex, out.number, &index)
    }
}

/// A leaf is the shift of its distances, its count less one, and the gaps between its pairs.
fn write_leaf(pairs: &[(u64, u32)], part: &Part, out: &mut Vec<u8>) {
    let first = pairs[0].0;
    let all = pairs.iter().fold(0, |bits, (value, _)| bits | (value - first));
    let needed = (u64::BITS - all.leading_zeros()).saturating_sub(DISTANCE_BITS);
    let shift = needed.max(all.trailing_zeros() % u64::BITS);
    let key = |(value, group): &(u64, u32)| {
        (((value - first) >> shift) as u32) << part.group_bits() | (group - part.groups.start)
    };
    let mut keys: Vec<_> = pairs.iter().map(key).collect();
    keys.sort_unstable();
    keys.dedup();
    out.extend([shift as u8, (keys.len() - 1) as u8]);
    (1..keys.len()).rev().for_each(|at| keys[at] -= keys[at - 1] + 1);
    patched::write(&keys, Form::Dense, out);
}

pub(super) struct ValueIndex {
    /// Each part, and where it starts in the body.
    parts: Vec<(Part, usize)>,
    body: CheckedBytes,
}

impl ValueIndex {
    pub fn open(Section { body, index }: Section) -> io::Result<Self> {
        let Header { parts } = postcard::from_bytes(index.read_all()?).map_err(invalid)?;
        let mut end = 0;
        let placed = |part: Part| {
            let start = end;
            end += part.leaf_bytes as usize + part.leaves as usize * DIRECTORY_ENTRY_BYTES;
            (part, start)
        };
        Ok(Self { parts: parts.into_iter().map(placed).collect(), body })
    }

    /// The groups that may have a value in one of the inclusive `ranges`. `None` if that would take
    /// reading over `max_pairs`.
    pub fn groups(
        &self,
        ranges: &[(u64, u64)],
        max_doc: DocId,
        max_pairs: u64,
    ) -> io::Result<Option<Bits>> {
        let count = max_doc.div_ceil(GROUP_DOCS);
        let (mut groups, mut runs, mut pairs) = (Bits::new(count), Vec::new(), 0);
        for (part, start) in &self.parts {
            if part.groups.end > count {
                return Err(cut_off());
            }
            let leaves = Leaves { part, start: *start, body: &self.body };
            let mut within =
                ranges.iter().filter(|(min, max)| *min <= part.max && *max >= part.min);
            if part.leaves == 0 && within.next().is_some() {
                part.groups.clone().for_each(|group| groups.insert(group));
                continue;
            }
            for &(min, max) in within {
                let first = leaves.count_while(|it| it < min)?.saturating_sub(1);
                let run = first..leaves.count_while(|it| it <= max)?;
                // The leaves at the ends are mostly of other values, and cost little to skip.
                pairs += (run.len().saturating_sub(1) * LEAF_PAIRS + LEAF_PAIRS / 16) as u64;
                if pairs > max_pairs {
                    return Ok(None);
                }
                runs.push((leaves, run, (min, max)));
            }
        }
        for (leaves, mut run, range) in runs {
            run.try_for_each(|leaf| leaves.add_groups(leaf, range, &mut groups))?;
        }
        Ok(Some(groups))
    }
}

/// The leaves of one part.
#[derive(Clone, Copy)]
struct Leaves<'a> {
    part: &'a Part,
    start: usize,
    body: &'a CheckedBytes,
}

impl Leaves<'_> {
    /// A leaf's first value and its end.
    fn entry(&self, leaf: usize) -> io::Result<(u64, usize)> {
        let at = self.start + self.part.leaf_bytes as usize + leaf * DIRECTORY_ENTRY_BYTES;
        let entry = self.body.read(at..at + DIRECTORY_ENTRY_BYTES)?;
        let (first, end) = entry.first_chunk().zip(entry.last_chunk()).ok_or_else(cut_off)?;
        Ok((u64::from_le_bytes(*first), u32::from_le_bytes(*end) as usize))
    }

    /// A binary search by the leaves' first values.
    fn count_while(&self, passes: impl Fn(u64) -> bool) -> io::Result<usize> {
        let (mut low, mut high) = (0, self.part.leaves as usize);
        while low < high {
            let middle = low.midpoint(high);
            if passes(self.entry(middle)?.0) { low = middle + 1 } else { high = middle }
        }
        Ok(low)
    }

    fn add_groups(&self, leaf: usize, (min, max): (u64, u64), groups: &mut Bits) -> io::Result<()> {
        let start = leaf.checked_sub(1).map_or(Ok((0, 0)), |before| self.entry(before))?.1;
        let (first, end) = self.entry(leaf)?;
        let bytes = self.body.read(self.start + start..self.start + end)?;
        let (&[shift, last], mut gaps) = bytes.split_first_chunk().ok_or_else(cut_off)?;
        let mut keys = [0; LEAF_PAIRS];
        let keys = keys.get_mut(..=last.into()).ok_or_else(cut_off)?;
        patched::read_ascending(&mut gaps, None, keys);
        let distance = |value: u64| value.saturating_sub(first).wrapping_shr(shift.into());
        let (wanted, bits) = (distance(min)..=distance(max), self.part.group_bits());
        for key in keys.iter().filter(|key| wanted.contains(&u64::from(**key >> bits))) {
            let group = self.part.groups.start.saturating_add(key & !(u32::MAX << bits));
            if group >= self.part.groups.end {
                return Err(invalid("a column's index has a group outside its part"));
            }
            groups.insert(group);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::segment::OwnedBytes;
    use crate::segment::format::Contents;
    use crate::segment::sections::{SectionWriter, Sections};

    /// One value for each document. Also returns the file's size.
    fn index_of(values: &[u64]) -> (Option<ValueIndex>, usize) {
        let mut bytes = Vec::new();
        let (mut file, max_doc) = (SectionWriter::new(&mut bytes), values.len() as DocId);
        let (number, form) = (Some(0), Form::Fast);
        let mut out = FieldOutput { file: &mut file, number, max_doc, form, scratch: None };
        let mut writer = ValueIndexWriter::new(&out).unwrap();
        (0..).zip(values).for_each(|(doc, value)| writer.push(doc, *value).unwrap());
        writer.finish(&mut out).and_then(|()| file.finish(Contents::default())).unwrap();
        let size = bytes.len();
        let section =
            Sections::read(&OwnedBytes::new(bytes)).unwrap().0.find(Kind::ValueIndex, number);
        (section.unwrap().map(|it| ValueIndex::open(it).unwrap()), size)
    }

    #[test]
    fn a_lookup_gives_every_group_with_the_value_and_few_others() {
        let mut random = fastrand::Rng::with_seed(1);
        let draws: [fn(&mut fastrand::Rng) -> u64; 4] = [
            |random| random.u64(..),
            |random| (1 << 63) + random.u64(..3000) * 1000,
            |random| random.u64(..) >> random.u32(..64),
            |random| if random.u32(..500) == 0 { u64::MAX - random.u64(..3) } else { 200 },
        ];
        // Rounding adds the groups of a neighbouring value, which are about 7 in the second case. If
        // outliers share a leaf, it adds the whole leaf.
        for (draw, most_others) in draws.into_iter().zip([2, 8, 8, LEAF_PAIRS as u32]) {
            let values: Vec<_> = (0..20_000).map(|_| draw(&mut random)).collect();
            let (index, size) = index_of(&values);
            let (index, mut others) = (index.unwrap(), 0);
            assert!(size < values.len() * 2, "{size}");
            for _ in 0..50 {
                let min = values[random.usize(..values.len())].saturating_add(random.u64(..2));
                let max = min.saturating_add(random.u64(..2) * random.u64(..2000));
                let found = index.groups(&[(min, max)], 20_000, u64::MAX).unwrap().unwrap();
                for (group, values) in (0..).zip(values.chunks(GROUP_DOCS as usize)) {
                    let has_one = values.iter().any(|value| (min..=max).contains(value));
                    assert!(found.contains(group) || !has_one);
                    others += u32::from(found.contains(group) && !has_one);
                }
            }
            assert!(others < 50 * most_others, "{others}");
            assert!(index.groups(&[(0, u64::MAX)], 20_000, 100).unwrap().is_none());
        }
    }

    #[test]
    fn ascending_values_are_left_to_the_zone_map_part_by_part() {
        let mut values: Vec<_> = (0..PART_VALUES as u64).collect();
        assert!(index_of(&values).0.is_none());
        values.extend((0..20_000).map(|at| (1 << 20) + at * 7919 % 20_000));
        let (index, max_doc) = (index_of(&values).0.unwrap(), values.len() as DocId);
        let groups = |value| index.groups(&[(value, value)], max_doc, 1000).unwrap().unwrap();
        assert_eq!(groups(5).count(), PART_VALUES as u32 / GROUP_DOCS);
        assert_eq!(Vec::from_iter(groups(1 << 20).iter()), [PART_VALUES as u32 / GROUP_DOCS]);
    }
}
