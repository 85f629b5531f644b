//! A sequence of numbers that can be read at any row. Each block of rows has its own layout, and is
//! verified when it is first read.

#[cfg(test)]
mod tests;
mod writer;

use std::io;
use std::ops::Range;

use serde::{Deserialize, Serialize};

pub(super) use self::writer::NumbersWriter;
use super::bit_packing::{Packed, packed_len, width_of, word_at};
use super::checksums::CheckedBytes;
use super::sections::Section;
use super::{Form, invalid};
use crate::simd::vectorized;

pub(super) const BLOCK_ROWS: usize = 1024;
/// [`Layout::Groups`] and [`Layout::Runs`] divide a block into groups of this many rows.
const GROUP_ROWS: usize = 64;
const GROUPS: usize = BLOCK_ROWS / GROUP_ROWS;
/// A group's mask of the rows that start a run, and the number of runs before it.
const RUN_GROUP_BYTES: usize = 10;
const MAX_TABLE_VALUES: usize = 256;
const GATHER_FROM_ROWS: usize = 48;

/// How a block gives each row's offset. The row's value is `min + step * offset`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Layout {
    /// The offsets at one width, which is 0 if all the values are equal.
    Packed { width: u8 },
    /// Each offset's distance above a line, for values that rise or fall steadily. The slope has 32
    /// fractional bits.
    Linear { width: u8, slope: i64, intercept: i64 },
    /// The running sum of the groups' widths in 16 bits each, then each group's least offset at
    /// `width`, then each group's distances from that. For values that come in bursts.
    Groups { width: u8 },
    /// The distinct offsets at `width`, then each row's place among them, which is at most `last`.
    Table { width: u8, last: u8 },
    /// Where runs of equal values start, then each run's offset at `width`.
    Runs { width: u8 },
}

/// The section's index.
#[derive(Serialize, Deserialize)]
pub(super) struct Header {
    rows: u32,
    blocks: Vec<BlockHeader>,
}

#[derive(Serialize, Deserialize)]
struct BlockHeader {
    /// The block's least value, less that of the block before.
    min_change: i64,
    step: u64,
    max_offset: u64,
    bytes: u16,
    layout: Layout,
}

pub(super) struct Block {
    pub start: usize,
    pub bytes: u16,
    pub min: u64,
    pub max: u64,
    pub step: u64,
    pub layout: Layout,
}

/// A damaged block reads as its least value, and marks its file as damaged. So whoever reads must
/// check the file before using the result.
pub(super) struct Numbers {
    body: CheckedBytes,
    rows: u32,
    block_shift: u32,
    blocks: Vec<Block>,
    /// Whether each block's bounds are those of its own values.
    has_tight_bounds: bool,
}

impl Numbers {
    pub fn open(section: Section) -> io::Result<Self> {
        let Header { rows, blocks } =
            postcard::from_bytes(section.index.read_all()?).map_err(invalid)?;
        let (mut end, mut min) = (0, 0u64);
        let block = |BlockHeader { min_change, step, max_offset, bytes, layout }| {
            (end, min) = (end + usize::from(bytes), min.wrapping_add_signed(min_change));
            let max = min.wrapping_add(step.wrapping_mul(max_offset));
            Block { start: end - usize::from(bytes), bytes, min, max, step, layout }
        };
        let blocks = blocks.into_iter().map(block).collect();
        let numbers = Self::with_loose_bounds(section.body, rows, BLOCK_ROWS, blocks)?;
        Ok(Self { has_tight_bounds: true, ..numbers })
    }

    pub fn with_loose_bounds(
        body: CheckedBytes,
        rows: u32,
        block_rows: usize,
        blocks: Vec<Block>,
    ) -> io::Result<Self> {
        let end = blocks.last().map_or(0, |last| last.start + usize::from(last.bytes));
        if blocks.len() != (rows as usize).div_ceil(block_rows) || end > body.len() {
            return Err(super::cut_off());
        }
        Ok(Self { body, rows, block_shift: block_rows.ilog2(), blocks, has_tight_bounds: false })
    }

    pub fn in_memory(values: impl IntoIterator<Item = u64>) -> io::Result<Self> {
        let (mut writer, mut body) = (NumbersWriter::new(Form::Fast), Vec::new());
        values.into_iter().try_for_each(|value| writer.push(value, &mut body))?;
        let index = writer.finish(&mut body)?;
        Self::open(Section::in_memory(body, index))
    }

    pub fn len(&self) -> u32 {
        self.rows
    }

    /// Bounds on the values of these rows, from the index alone.
    pub fn bounds(&self, rows: Range<u32>) -> Option<(u64, u64)> {
        let last = rows.end.checked_sub(1).filter(|last| *last >= rows.start)?;
        let blocks = self.blocks.get(self.block_of(rows.start)..=self.block_of(last))?;
        blocks.iter().map(|block| (block.min, block.max)).reduce(widen)
    }

    /// As [`Self::bounds`], but it reads the values if the index has no bounds for each block.
    pub fn tight_bounds(&self, rows: Range<u32>) -> Option<(u64, u64)> {
        if self.has_tight_bounds {
            return self.bounds(rows);
        }
        let mut values = [0; BLOCK_ROWS];
        let parts = rows.clone().step_by(BLOCK_ROWS).filter_map(|first| {
            let values = &mut values[..BLOCK_ROWS.min((rows.end - first) as usize)];
            self.read_range(first, values);
            values.iter().copied().min().zip(values.iter().copied().max())
        });
        parts.reduce(widen)
    }

    /// How many values are at most `value`. They must ascend.
    pub fn count_through(&self, value: u64) -> u32 {
        let Some(block) = self.blocks.partition_point(|it| it.min <= value).checked_sub(1) else {
            return 0;
        };
        let mut low = (block as u32) << self.block_shift;
        let mut high = self.block_end(low).min(self.rows);
        while low < high {
            let middle = low.midpoint(high);
            if self.get(middle) <= value { low = middle + 1 } else { high = middle }
        }
        low
    }

    #[inline]
    pub fn get(&self, row: u32) -> u64 {
        let mut value = [0];
        self.read_in_block(row, [row].into_iter(), &mut value);
        value[0]
    }

    /// Reads one value for each of `rows`, which must not descend.
    pub fn read(&self, mut rows: &[u32], mut values: &mut [u64]) {
        while let Some(&first) = rows.first() {
            let end = self.block_end(first);
            let (now, part);
            (now, rows) = rows.split_at(rows.partition_point(|row| *row < end).max(1));
            (part, values) = values.split_at_mut(now.len());
            let span = now[now.len() - 1].saturating_sub(first) as usize + 1;
            if now.len() >= GATHER_FROM_ROWS && span <= 4 * now.len() {
                self.gather_in_block(now, span, part);
            } else {
                self.read_in_block(first, now.iter().copied(), part);
            }
        }
    }

    /// Decoding a run of rows is so much faster that it pays to decode the unwanted ones too.
    #[inline(never)]
    fn gather_in_block(&self, rows: &[u32], span: usize, values: &mut [u64]) {
        let mut all = [0; BLOCK_ROWS];
        let (first, (min, step)) = (rows[0], self.read_offsets(rows[0], &mut all[..span]));
        for (value, row) in values.iter_mut().zip(rows) {
            *value = all[row.wrapping_sub(first) as usize % BLOCK_ROWS];
        }
        scale(values, min, step);
    }

    /// Fills `values` from the row `first` on.
    pub fn read_range(&self, mut first: u32, mut values: &mut [u64]) {
        while !values.is_empty() {
            let (end, part) = (self.block_end(first), std::mem::take(&mut values));
            let (part, rest) = part.split_at_mut(part.len().min((end - first).max(1) as usize));
            let (min, step) = self.read_offsets(first, part);
            scale(part, min, step);
            (first, values) = (end, rest);
        }
    }

    #[inline]
    fn block_of(&self, row: u32) -> usize {
        (row >> self.block_shift) as usize
    }

    #[inline]
    fn block_end(&self, row: u32) -> u32 {
        (row | ((1 << self.block_shift) - 1)).saturating_add(1)
    }

    #[inline]
    fn place_in_block(&self, row: u32) -> usize {
        (row & ((1 << self.block_shift) - 1)) as usize
    }

    /// A row's block and its bytes. If they cannot be read, it fills `values` instead.
    #[inline(always)]
    fn block(&self, row: u32, values: &mut [u64]) -> Option<(&Block, &[u8])> {
        let block = self.blocks.get(self.block_of(row));
        // With a vector to spare, the last values are read as quickly as the others.
        let end = |it: &Block| (it.start + usize::from(it.bytes) + 16).min(self.body.len());
        let found = block.and_then(|it| Some((it, self.body.read(it.start..end(it)).ok()?)));
        if found.is_none() {
            values.fill(block.map_or(0, |block| block.min));
        }
        found
    }

    #[inline(always)]
    fn read_in_block(&self, first: u32, rows: impl Iterator<Item = u32>, values: &mut [u64]) {
        let Some((block, bytes)) = self.block(first, values) else { return };
        let (min, step) = (block.min, block.step);
        let pairs = values.iter_mut().zip(rows.map(|row| self.place_in_block(row)));
        macro_rules! fill {
            (|$row:ident| $offset:expr) => {
                for (value, $row) in pairs {
                    *value = min.wrapping_add(step.wrapping_mul($offset));
                }
            };
        }
        match block.layout {
            Layout::Packed { width } => {
                let offsets = Packed::new(bytes, 0, width);
                fill!(|row| offsets.get(row));
            }
            Layout::Linear { width, slope, intercept } => {
                let distances = Packed::new(bytes, 0, width);
                fill!(|row| line(slope, intercept, row).wrapping_add(distances.get(row)));
            }
            Layout::Groups { width } => fill!(|row| {
                let (least, distances) = group(bytes, width, row / GROUP_ROWS);
                least.wrapping_add(distances.get(row % GROUP_ROWS))
            }),
            Layout::Table { width, last } => {
                let (offsets, places) = table(bytes, width, last);
                fill!(|row| offsets.get(places.get(row) as usize));
            }
            Layout::Runs { width } => {
                let offsets = Packed::new(bytes, GROUPS * RUN_GROUP_BYTES, width);
                fill!(|row| offsets.get(run_of(bytes, row)));
            }
        }
    }

    /// Reads a run of rows in one block, and returns the `min` and `step` that make them values.
    fn read_offsets(&self, first: u32, values: &mut [u64]) -> (u64, u64) {
        let Some((block, bytes)) = self.block(first, values) else { return (0, 1) };
        let start = self.place_in_block(first);
        match block.layout {
            Layout::Packed { width } => Packed::new(bytes, 0, width).read(start, values),
            Layout::Linear { width, slope, intercept } => {
                Packed::new(bytes, 0, width).read(start, values);
                add_line(values, start, slope, intercept);
            }
            Layout::Groups { width } => {
                let (mut row, mut rest) = (start, &mut *values);
                while !rest.is_empty() {
                    let part;
                    (part, rest) = rest.split_at_mut(rest.len().min(GROUP_ROWS - row % GROUP_ROWS));
                    let (least, distances) = group(bytes, width, row / GROUP_ROWS);
                    distances.read(row % GROUP_ROWS, part);
                    scale(part, least, 1);
                    row += part.len();
                }
            }
            Layout::Table { width, last } => {
                let ((offsets, places), mut all) =
                    (table(bytes, width, last), [0; MAX_TABLE_VALUES]);
                offsets.read(0, &mut all[..=last.into()]);
                places.read(start, values);
                values.iter_mut().for_each(|value| *value = all[usize::from(*value as u8)]);
            }
            Layout::Runs { width } => read_runs(bytes, width, start, values),
        }
        (block.min, block.step)
    }
}

vectorized! {
    /// Vector instructions multiply 64 bits slowly, and the step of most columns is a power of two.
    fn scale(offsets: &mut [u64], min: u64, step: u64) {
        let values = offsets.iter_mut();
        match (min, step) {
            (0, 1) => {}
            _ if step.is_power_of_two() => {
                values.for_each(|value| *value = min.wrapping_add(*value << step.trailing_zeros()));
            }
            _ => values.for_each(|value| *value = min.wrapping_add(step.wrapping_mul(*value))),
        }
    }
}

vectorized! {
    fn add_line(distances: &mut [u64], first_row: usize, slope: i64, intercept: i64) {
        let mut rise = (first_row as i64).wrapping_mul(slope);
        for value in distances {
            *value = value.wrapping_add(line_at(rise, intercept));
            rise = rise.wrapping_add(slope);
        }
    }
}

vectorized! {
    fn read_runs(bytes: &[u8], width: u8, first_row: usize, values: &mut [u64]) {
        let offsets = Packed::new(bytes, GROUPS * RUN_GROUP_BYTES, width);
        let (mut row, mut rest) = (first_row, values);
        while !rest.is_empty() {
            let place = row % GROUP_ROWS;
            let later_starts = word_at(bytes, row / GROUP_ROWS * RUN_GROUP_BYTES) >> place >> 1;
            let length = (later_starts.trailing_zeros() as usize + 1).min(GROUP_ROWS - place);
            let run;
            (run, rest) = rest.split_at_mut(length.min(rest.len()));
            run.fill(offsets.get(run_of(bytes, row)));
            row += length;
        }
    }
}

fn widen(left: (u64, u64), right: (u64, u64)) -> (u64, u64) {
    (left.0.min(right.0), left.1.max(right.1))
}

#[inline(always)]
fn line(slope: i64, intercept: i64, row: usize) -> u64 {
    line_at((row as i64).wrapping_mul(slope), intercept)
}

#[inline(always)]
fn line_at(rise: i64, intercept: i64) -> u64 {
    intercept.wrapping_add((rise >> 32) as i32 as i64) as u64
}

/// A group's least offset, and its rows' distances from that.
#[inline(always)]
fn group(bytes: &[u8], width: u8, number: usize) -> (u64, Packed<'_>) {
    let sums = Packed::new(bytes, 0, 16);
    let before = number.checked_sub(1).map_or(0, |previous| sums.get(previous));
    let start = 2 * GROUPS + packed_len(GROUPS, width) + before as usize * GROUP_ROWS / 8;
    let distances = Packed::new(bytes, start, sums.get(number).wrapping_sub(before) as u8);
    (Packed::new(bytes, 2 * GROUPS, width).get(number), distances)
}

#[inline(always)]
fn table(bytes: &[u8], width: u8, last: u8) -> (Packed<'_>, Packed<'_>) {
    let places_start = packed_len(usize::from(last) + 1, width);
    (Packed::new(bytes, 0, width), Packed::new(bytes, places_start, width_of(last.into())))
}

#[inline(always)]
fn run_of(bytes: &[u8], row: usize) -> usize {
    let at = row / GROUP_ROWS * RUN_GROUP_BYTES;
    let starts = word_at(bytes, at) << (GROUP_ROWS - 1 - row % GROUP_ROWS);
    (usize::from(word_at(bytes, at + 8) as u16) + starts.count_ones() as usize).saturating_sub(1)
}
