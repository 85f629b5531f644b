//! Property tests of the layouts of numbers.

use std::collections::HashSet;
use std::mem::discriminant;

use super::*;

fn write(values: &[u64], form: Form) -> Numbers {
    let (mut writer, mut body) = (NumbersWriter::new(form), Vec::new());
    values.iter().for_each(|value| writer.push(*value, &mut body).unwrap());
    let index = writer.finish(&mut body).unwrap();
    Numbers::open(Section::in_memory(body, index)).unwrap()
}

fn draw(random: &mut fastrand::Rng) -> Vec<u64> {
    let max = u64::MAX.checked_shr(random.u32(0..=64)).unwrap_or(0);
    let (shape, step, base) = (random.u8(..6), random.u64(1..4), random.u64(..) >> random.u8(..64));
    let pool: Vec<_> = (0..random.usize(1..300)).map(|_| random.u64(..=max)).collect();
    let (slope, mut last) = (random.i64(-90_000..90_000), 0u64);
    let count = random.i64(1..2500);
    let value = |row: i64| {
        last = match shape {
            0 => random.u64(..=max),
            1 => random.u64(..=max.min(50)).wrapping_add_signed(slope * (row - 2500)),
            2 => last.wrapping_add(random.u64(..=if row % 200 == 0 { max } else { 3 })),
            3 => pool[random.usize(..pool.len())],
            4 if random.u8(..5) > 0 => last,
            4 => random.u64(..=max),
            _ => [0, 1, u64::MAX, 1 << 63][random.usize(..4)],
        };
        last.wrapping_mul(step).wrapping_add(base)
    };
    (0..count).map(value).collect()
}

#[test]
fn every_layout_reads_back_by_row_by_range_and_by_list() {
    let (mut random, mut layouts) = (fastrand::Rng::with_seed(1), HashSet::new());
    for form in [Form::Fast, Form::Dense].repeat(300) {
        let values = draw(&mut random);
        let (numbers, count) = (write(&values, form), values.len() as u32);
        layouts.extend(numbers.blocks.iter().map(|block| discriminant(&block.layout)));

        let first = random.u32(..count);
        let mut read = vec![0; (count - first) as usize];
        numbers.read_range(first, &mut read);
        assert_eq!(read, values[first as usize..]);
        let (min, max) = numbers.bounds(first..count).unwrap();
        assert!(read.iter().all(|value| (min..=max).contains(value)));
        let rows: Vec<_> = (0..count).filter(|_| random.bool()).collect();
        read.resize(rows.len(), 0);
        numbers.read(&rows, &mut read);
        assert!(rows.iter().zip(read).all(|(row, value)| value == values[*row as usize]));
        assert_eq!(numbers.get(first), values[first as usize]);
    }
    assert_eq!(layouts.len(), 5);
}

#[test]
fn ascending_values_are_counted() {
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..100 {
        let mut values = draw(&mut random);
        values.sort_unstable();
        let numbers = write(&values, Form::Fast);
        for wanted in [0, values[random.usize(..values.len())], random.u64(..), u64::MAX] {
            let expected = values.partition_point(|value| *value <= wanted);
            assert_eq!(numbers.count_through(wanted) as usize, expected);
        }
    }
}

#[test]
fn constant_and_evenly_spaced_values_take_no_bytes_outside_the_index() {
    for step in [0, 1, 1000] {
        let values: Vec<_> = (0..4096).map(|row| (1 << 63) + row * step).collect();
        assert_eq!(write(&values, Form::Fast).body.len(), 0);
    }
}
