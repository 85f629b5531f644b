//! Writes a sequence of numbers, and chooses the layout of each block.

use std::io::{self, Write};

use super::{
    BLOCK_ROWS, BlockHeader, GROUP_ROWS, GROUPS, Header, Layout, MAX_TABLE_VALUES, RUN_GROUP_BYTES,
    line,
};
use crate::segment::bit_packing::{pack, packed_len, width_of};
use crate::segment::{Form, invalid};

pub(in crate::segment) struct NumbersWriter {
    form: Form,
    header: Header,
    previous_min: u64,
    block: Vec<u64>,
    bytes: Vec<u8>,
}

impl NumbersWriter {
    pub fn new(form: Form) -> Self {
        let header = Header { rows: 0, blocks: Vec::new() };
        Self { form, header, previous_min: 0, block: Vec::new(), bytes: Vec::new() }
    }

    #[inline]
    pub fn push(&mut self, value: u64, body: &mut impl Write) -> io::Result<()> {
        self.block.push(value);
        if self.block.len() == BLOCK_ROWS { self.end_block(body) } else { Ok(()) }
    }

    /// Returns the section's index.
    pub fn finish(mut self, body: &mut impl Write) -> io::Result<Vec<u8>> {
        self.end_block(body)?;
        postcard::to_stdvec(&self.header).map_err(invalid)
    }

    fn end_block(&mut self, body: &mut dyn Write) -> io::Result<()> {
        let Some((min, max)) = bounds(&self.block) else { return Ok(()) };
        let rows = self.header.rows.checked_add(self.block.len() as u32);
        self.header.rows = rows.ok_or_else(|| invalid("a column has too many values"))?;
        let offsets = &mut self.block[..];
        offsets.iter_mut().for_each(|value| *value -= min);
        let step = common_divisor(offsets);
        if step > 1 {
            offsets.iter_mut().for_each(|offset| *offset /= step);
        }
        let max_offset = (max - min) / step;
        self.bytes.clear();
        let layout = encode(offsets, width_of(max_offset), self.form, &mut self.bytes);
        let min_change = min.wrapping_sub(std::mem::replace(&mut self.previous_min, min)) as i64;
        let bytes = self.bytes.len() as u16;
        self.header.blocks.push(BlockHeader { min_change, step, max_offset, bytes, layout });
        self.block.clear();
        body.write_all(&self.bytes)
    }
}

fn bounds(values: &[u64]) -> Option<(u64, u64)> {
    let first = *values.first()?;
    Some(values.iter().fold((first, first), |(min, max), it| (min.min(*it), max.max(*it))))
}

fn common_divisor(offsets: &[u64]) -> u64 {
    let mut divisor = 0;
    for mut offset in offsets.iter().copied().filter(|offset| *offset > 0) {
        while divisor > 0 && offset % divisor > 0 {
            (offset, divisor) = (divisor, offset % divisor);
        }
        divisor = if divisor == 0 { offset } else { divisor };
        if divisor == 1 {
            break;
        }
    }
    divisor.max(1)
}

/// Writes the offsets in the layout that costs least.
fn encode(offsets: &[u64], width: u8, form: Form, out: &mut Vec<u8>) -> Layout {
    let rows = offsets.len();
    // In the fast form, a layout must save this many bits a row to be worth its slower reads.
    let cost =
        |bytes: usize, bits| bytes + if form == Form::Fast { packed_len(rows, bits) } else { 0 };
    let (mut layout, mut least) = (Layout::Packed { width }, packed_len(rows, width));
    let mut table = Vec::new();
    let mut consider = |at_least: usize, estimate: &mut dyn FnMut() -> Option<(Layout, usize)>| {
        if at_least < least
            && let Some(better) = estimate().filter(|(_, cost)| *cost < least)
        {
            (layout, least) = better;
        }
    };
    consider(cost(LINE_BYTES, 1), &mut || {
        let (width, slope, intercept) = fit_line(offsets);
        let bytes = LINE_BYTES + packed_len(rows, width);
        Some((Layout::Linear { width, slope, intercept }, cost(bytes, 1)))
    });
    let groups_bytes = 2 * GROUPS + packed_len(GROUPS, width);
    consider(cost(groups_bytes, 2), &mut || {
        let distances = groups(offsets).map(|(group, _, width)| packed_len(group.len(), width));
        Some((Layout::Groups { width }, cost(groups_bytes + distances.sum::<usize>(), 2)))
    });
    consider(cost(GROUPS * RUN_GROUP_BYTES, 3), &mut || {
        let runs = offsets.chunk_by(u64::eq).count();
        Some((Layout::Runs { width }, cost(GROUPS * RUN_GROUP_BYTES + packed_len(runs, width), 3)))
    });
    consider(cost(packed_len(rows, 1), 2), &mut || {
        let places = tabulate(offsets, &mut table)?;
        let last = (table.len() - 1) as u8;
        let bytes = packed_len(table.len(), width) + packed_len(rows, width_of(last.into()));
        table.extend(places);
        Some((Layout::Table { width, last }, cost(bytes, 2)))
    });
    write(layout, offsets, &table, out);
    layout
}

/// `table` has the distinct offsets and then each row's place, if the layout needs them.
fn write(layout: Layout, offsets: &[u64], table: &[u64], out: &mut Vec<u8>) {
    match layout {
        Layout::Packed { width } => pack(offsets.iter().copied(), width, out),
        Layout::Linear { width, slope, intercept } => {
            let distance = |(row, it): (_, &u64)| it.wrapping_sub(line(slope, intercept, row));
            pack(offsets.iter().enumerate().map(distance), width, out);
        }
        Layout::Groups { width } => {
            let (mut sums, mut leasts, mut sum) = ([0; GROUPS], [0; GROUPS], 0);
            for (number, (_, least, width)) in groups(offsets).enumerate() {
                sum += u64::from(width);
                (sums[number], leasts[number]) = (sum, least);
            }
            pack(sums.into_iter(), 16, out);
            pack(leasts.into_iter(), width, out);
            for (group, least, width) in groups(offsets) {
                pack(group.iter().map(|offset| offset - least), width, out);
            }
        }
        Layout::Table { width, last } => {
            let (distinct, places) = table.split_at(usize::from(last) + 1);
            pack(distinct.iter().copied(), width, out);
            pack(places.iter().copied(), width_of(last.into()), out);
        }
        Layout::Runs { width } => {
            let (mut masks, mut row, mut before) = ([0u64; GROUPS], 0, 0u16);
            for run in offsets.chunk_by(u64::eq) {
                masks[row / GROUP_ROWS] |= 1 << (row % GROUP_ROWS);
                row += run.len();
            }
            for mask in masks {
                out.extend(mask.to_le_bytes().into_iter().chain(before.to_le_bytes()));
                before += mask.count_ones() as u16;
            }
            pack(offsets.chunk_by(u64::eq).map(|run| run[0]), width, out);
        }
    }
}

/// About what a line's slope and intercept add to the index.
const LINE_BYTES: usize = 8;

/// The width of the distances above a line through the first and last offsets, and that line.
fn fit_line(offsets: &[u64]) -> (u8, i64, i64) {
    let rise = offsets[offsets.len() - 1].wrapping_sub(offsets[0]) as i64;
    let slope = (rise << 32).wrapping_div((offsets.len() as i64 - 1).max(1));
    let distances = (0..).zip(offsets).map(|(row, it)| it.wrapping_sub(line(slope, 0, row)) as i64);
    let (min, max) =
        distances.fold((i64::MAX, i64::MIN), |(min, max), it| (min.min(it), max.max(it)));
    (width_of(max.abs_diff(min)), slope, min)
}

/// Each group, its least offset, and the width of the distances from that.
fn groups(offsets: &[u64]) -> impl Iterator<Item = (&[u64], u64, u8)> {
    offsets.chunks(GROUP_ROWS).map(|group| {
        let (min, max) = bounds(group).unwrap_or_default();
        (group, min, width_of(max - min))
    })
}

/// Fills `distinct`, and returns each offset's place in it. `None` if there are too many.
fn tabulate(offsets: &[u64], distinct: &mut Vec<u64>) -> Option<Vec<u64>> {
    const SLOTS: usize = 4 * MAX_TABLE_VALUES;
    let (mut slots, mut places) = ([u16::MAX; SLOTS], Vec::with_capacity(offsets.len()));
    for &offset in offsets {
        let mut slot =
            (offset.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - SLOTS.ilog2())) as usize;
        while distinct.get(usize::from(slots[slot])).is_some_and(|other| *other != offset) {
            slot = (slot + 1) % SLOTS;
        }
        if slots[slot] == u16::MAX {
            if distinct.len() == MAX_TABLE_VALUES {
                return None;
            }
            slots[slot] = distinct.len() as u16;
            distinct.push(offset);
        }
        places.push(slots[slot].into());
    }
    Some(places)
}
