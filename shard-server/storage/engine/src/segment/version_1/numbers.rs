//! Reads the headers of tantivy's bit-packed and blockwise linear codecs. Their blocks are two of the
//! layouts of [`Numbers`].

use std::io;

use tantivy::directory::OwnedBytes;
use tantivy_common::{BinarySerializable, VInt};

use crate::segment::bit_packing::{packed_len, width_of};
use crate::segment::checksums::CheckedBytes;
use crate::segment::invalid;
use crate::segment::numbers::{Block, Layout, Numbers};

const BIT_PACKED: u8 = 0;
const BLOCKWISE_LINEAR: u8 = 2;
const BLOCK_ROWS: usize = 512;

/// `column` holds its index, its values and the index's length.
pub(super) fn open(column: OwnedBytes) -> io::Result<Numbers> {
    let mut bytes = after_first_part(column)?;
    let codec = u8::deserialize(&mut bytes)?;
    let mut number = || VInt::deserialize_u64(&mut bytes);
    let (min, step, max_offset, rows) = (number()?, number()?, number()?, number()? as usize);
    let mut lines = match codec {
        BIT_PACKED => None,
        BLOCKWISE_LINEAR => Some(split_length(&bytes).map(|(rest, it)| &rest[rest.len() - it..])?),
        _ => return Err(invalid(format!("a column has the unknown codec {codec}"))),
    };
    let (max, mut end) = (min.wrapping_add(step.wrapping_mul(max_offset)), 0);
    let block = |first: usize| {
        let mut width = width_of(max_offset);
        let mut layout = Layout::Packed { width };
        if let Some(lines) = &mut lines {
            let slope = VInt::deserialize_u64(lines)? as i64;
            let intercept = VInt::deserialize_u64(lines)? as i64;
            width = u8::deserialize(lines)?;
            layout = Layout::Linear { width, slope, intercept };
        }
        let bytes = packed_len(BLOCK_ROWS.min(rows - first), width);
        end += bytes;
        Ok(Block { start: end - bytes, bytes: bytes as u16, min, max, step, layout })
    };
    let blocks = (0..rows).step_by(BLOCK_ROWS).map(block).collect::<io::Result<_>>()?;
    Numbers::with_loose_bounds(CheckedBytes::trusted(bytes), rows as u32, BLOCK_ROWS, blocks)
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

#[cfg(test)]
mod tests {
    use tantivy::columnar::{ColumnType, ColumnarReader, ColumnarWriter};

    use super::*;

    fn pack(values: &[u64]) -> Numbers {
        let (mut writer, mut file) = (ColumnarWriter::default(), Vec::new());
        writer.record_column_type("n", ColumnType::U64, false);
        (0..).zip(values).for_each(|(row, value)| writer.record_numerical(row, "n", *value));
        writer.serialize(values.len() as u32, None, &mut file).unwrap();
        let column = ColumnarReader::open(file).unwrap().read_columns("n").unwrap().remove(0);
        open(column.file_slice().read_bytes().unwrap()).unwrap()
    }

    #[test]
    fn both_codecs_read_back_at_every_width() {
        let mut random = fastrand::Rng::with_seed(1);
        for (bits, slope) in (0..=64u32).flat_map(|bits| [0, 90_000, -7].map(|it| (bits, it))) {
            let (step, count) = (random.u64(1..4), random.u32(1..1500));
            let value = |row: u32| {
                let noise = random.u64(..).checked_shr(64 - bits).unwrap_or(0);
                noise.wrapping_add_signed((1 << 20) + slope * i64::from(row)).wrapping_mul(step)
            };
            let values: Vec<_> = (0..count).map(value).collect();
            let (packed, first) = (pack(&values), random.u32(..count));
            let bounds = values.iter().copied().min().zip(values.iter().copied().max());
            assert_eq!(packed.tight_bounds(0..count), bounds);

            let mut read = vec![0; (count - first) as usize];
            packed.read_range(first, &mut read);
            assert_eq!(read, values[first as usize..]);
            let rows: Vec<_> = (0..count).filter(|_| random.bool()).collect();
            read.resize(rows.len(), 0);
            packed.read(&rows, &mut read);
            assert!(rows.iter().zip(read).all(|(row, value)| value == values[*row as usize]));
            assert_eq!(packed.get(first), values[first as usize]);
        }
    }
}
