//! Decodes a column's values from tantivy's bit-packed and blockwise linear codecs, a batch at a
//! time.
//!
//! tantivy's own reader finds the block again for each value. A test checks that the two read
//! alike.

use std::io;

use tantivy::directory::OwnedBytes;
use tantivy_common::{BinarySerializable, VInt};

use super::invalid;

const BIT_PACKED: u8 = 0;
const BLOCKWISE_LINEAR: u8 = 2;
const LINEAR_BLOCK_ROWS: u32 = 512;

/// A value is `least + step * (line + residual)`. Residuals are packed at one width in each block.
pub(super) struct PackedValues {
    residuals: OwnedBytes,
    least: u64,
    step: u64,
    /// Whether the codec is blockwise linear. If not, one block holds every row.
    is_linear: bool,
    blocks: Vec<Block>,
}

#[derive(Clone, Copy, Default)]
struct Block {
    start: usize,
    width: usize,
    slope: u64,
    intercept: u64,
}

impl PackedValues {
    /// `column` holds its index, its values and the index's length.
    pub fn open(column: OwnedBytes) -> io::Result<Self> {
        let mut bytes = after_first_part(column)?;
        let codec = u8::deserialize(&mut bytes)?;
        let mut number = || VInt::deserialize_u64(&mut bytes);
        let (least, step, amplitude, rows) = (number()?, number()?, number()?, number()?);
        let blocks = match codec {
            BIT_PACKED => {
                let width = (u64::BITS - amplitude.leading_zeros()) as usize;
                vec![Block { width: if width > 56 { 64 } else { width }, ..Block::default() }]
            }
            BLOCKWISE_LINEAR => read_blocks(&bytes, rows.div_ceil(LINEAR_BLOCK_ROWS.into()))?,
            _ => return Err(invalid(format!("a column has the unknown codec {codec}"))),
        };
        Ok(Self { residuals: bytes, least, step, is_linear: codec == BLOCKWISE_LINEAR, blocks })
    }

    pub fn is_linear(&self) -> bool {
        self.is_linear
    }

    #[inline]
    pub fn get(&self, row: u32) -> u64 {
        let mut value = [0];
        self.read_in_block(row, [row].into_iter(), &mut value);
        value[0]
    }

    /// Reads one value for each of `rows`, which ascend.
    pub fn read(&self, mut rows: &[u32], mut values: &mut [u64]) {
        while let Some(&first) = rows.first() {
            let end = self.block_end(first);
            let (now, part);
            (now, rows) = rows.split_at(rows.partition_point(|row| *row < end));
            (part, values) = values.split_at_mut(now.len());
            self.read_in_block(first, now.iter().copied(), part);
        }
    }

    /// Fills `values` from the row `first` on.
    pub fn read_range(&self, mut first: u32, mut values: &mut [u64]) {
        while !values.is_empty() {
            let (end, part) = (self.block_end(first), std::mem::take(&mut values));
            let (part, rest) = part.split_at_mut(part.len().min((end - first) as usize));
            self.read_in_block(first, first..end, part);
            (first, values) = (end, rest);
        }
    }

    fn block_end(&self, row: u32) -> u32 {
        if self.is_linear { (row | (LINEAR_BLOCK_ROWS - 1)) + 1 } else { u32::MAX }
    }

    #[inline(always)]
    fn read_in_block(&self, first: u32, rows: impl Iterator<Item = u32>, values: &mut [u64]) {
        let number = if self.is_linear { first / LINEAR_BLOCK_ROWS } else { 0 };
        let Block { start, width, slope, intercept } = self.blocks[number as usize];
        let (bytes, least, step) = (&self.residuals[start..], self.least, self.step);
        let mask = u64::MAX.checked_shr(u64::BITS - width as u32).unwrap_or(0);
        let residual = |row: u32| {
            let bit = row as usize * width;
            word_at(bytes, bit / 8) >> (bit % 8) & mask
        };
        let pairs = values.iter_mut().zip(rows);
        if !self.is_linear {
            return pairs.for_each(|(value, row)| *value = least + step * residual(row));
        }
        let base = least.wrapping_add(step.wrapping_mul(intercept));
        for (value, row) in pairs {
            let row = row % LINEAR_BLOCK_ROWS;
            let rise = (u64::from(row).wrapping_mul(slope) >> 32) as i32 as u64;
            *value = base.wrapping_add(step.wrapping_mul(rise.wrapping_add(residual(row))));
        }
    }
}

/// tantivy joins two parts of a column, and ends them with the length of the first.
pub(super) fn after_first_part(bytes: OwnedBytes) -> io::Result<OwnedBytes> {
    let (parts, length) = split_length(&bytes)?;
    Ok(bytes.slice(length..parts.len()))
}

fn split_length(bytes: &[u8]) -> io::Result<(&[u8], usize)> {
    let split = bytes.split_last_chunk().map(|(rest, it)| (rest, u32::from_le_bytes(*it) as usize));
    split
        .filter(|(rest, length)| *length <= rest.len())
        .ok_or_else(|| invalid("a column is cut off"))
}

fn read_blocks(bytes: &[u8], count: u64) -> io::Result<Vec<Block>> {
    let (rest, length) = split_length(bytes)?;
    let (mut footer, mut end) = (&rest[rest.len() - length..], 0);
    let block = |_| {
        let slope = VInt::deserialize_u64(&mut footer)?;
        let intercept = VInt::deserialize_u64(&mut footer)?;
        let (start, width) = (end, usize::from(u8::deserialize(&mut footer)?));
        end += width * LINEAR_BLOCK_ROWS as usize / 8;
        Ok(Block { start, width, slope, intercept })
    };
    (0..count).map(block).collect()
}

#[inline(always)]
fn word_at(bytes: &[u8], at: usize) -> u64 {
    #[cold]
    fn padded(rest: &[u8]) -> u64 {
        rest.iter().rev().fold(0, |word, byte| word << 8 | u64::from(*byte))
    }
    match bytes.get(at..at + 8).and_then(|word| word.first_chunk()) {
        Some(word) => u64::from_le_bytes(*word),
        None => padded(bytes.get(at..).unwrap_or_default()),
    }
}

#[cfg(test)]
mod tests {
    use tantivy::columnar::{ColumnType, ColumnarReader, ColumnarWriter};

    use super::*;

    fn pack(values: &[u64]) -> PackedValues {
        let (mut writer, mut file) = (ColumnarWriter::default(), Vec::new());
        writer.record_column_type("n", ColumnType::U64, false);
        (0..).zip(values).for_each(|(row, value)| writer.record_numerical(row, "n", *value));
        writer.serialize(values.len() as u32, None, &mut file).unwrap();
        let column = ColumnarReader::open(file).unwrap().read_columns("n").unwrap().remove(0);
        PackedValues::open(column.file_slice().read_bytes().unwrap()).unwrap()
    }

    #[test]
    fn both_codecs_read_back_at_every_width() {
        let (mut random, mut linear) = (fastrand::Rng::with_seed(1), 0);
        for (bits, slope) in (0..=64u32).flat_map(|bits| [0, 90_000, -7].map(|it| (bits, it))) {
            let (step, count) = (random.u64(1..4), random.u32(1..1500));
            let value = |row: u32| {
                let noise = random.u64(..).checked_shr(64 - bits).unwrap_or(0);
                noise.wrapping_add_signed((1 << 20) + slope * i64::from(row)).wrapping_mul(step)
            };
            let values: Vec<_> = (0..count).map(value).collect();
            let (packed, first) = (pack(&values), random.u32(..count));
            linear += usize::from(packed.is_linear());

            let mut read = vec![0; (count - first) as usize];
            packed.read_range(first, &mut read);
            assert_eq!(read, values[first as usize..]);
            let rows: Vec<_> = (0..count).filter(|_| random.bool()).collect();
            read.resize(rows.len(), 0);
            packed.read(&rows, &mut read);
            assert!(rows.iter().zip(read).all(|(row, value)| value == values[*row as usize]));
            assert_eq!(packed.get(first), values[first as usize]);
        }
        assert!((20..170).contains(&linear), "{linear}");
    }
}
