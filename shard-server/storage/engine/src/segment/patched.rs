//! Patched frame of reference, the codec of a block of postings: the values' low bits at one width,
//! and the high bits of the few that do not fit. The terms of logs come in bursts, so most gaps are
//! tiny and a few are huge.
//!
//! A block is its width, its number of exceptions if it has any, the low bits, and each exception's
//! place and high bits.

use bitpacking::{BitPacker, BitPacker4x};

use super::Form;
use super::bit_packing::{Packed, pack, packed_len, read_varint, write_varint};

pub(super) const BLOCK_VALUES: usize = BitPacker4x::BLOCK_LEN;
/// Set in the width's byte.
const HAS_EXCEPTIONS: u8 = 0x80;

pub(super) fn write(values: &[u32], form: Form, out: &mut Vec<u8>) {
    let (width, exceptions) = choose_width(values, form);
    out.push(width | if exceptions > 0 { HAS_EXCEPTIONS } else { 0 });
    out.extend((exceptions > 0).then_some(exceptions));
    let low = |value: &u32| u64::from(*value) & ((1 << width) - 1);
    if values.len() == BLOCK_VALUES {
        let (start, lows): (_, [_; BLOCK_VALUES]) =
            (out.len(), std::array::from_fn(|at| low(&values[at]) as u32));
        out.resize(start + packed_len(BLOCK_VALUES, width), 0);
        BitPacker4x::new().compress(&lows, &mut out[start..], width);
    } else {
        pack(values.iter().map(low), width, out);
    }
    let highs = (0..).zip(values).map(|(at, value)| (at, u64::from(*value) >> width));
    for (at, high) in highs.filter(|(_, high)| *high > 0).take(exceptions.into()) {
        out.push(at);
        write_varint(out, high);
    }
}

/// The width that costs least, and how many values exceed it.
fn choose_width(values: &[u32], form: Form) -> (u8, u8) {
    let mut counts = [0u8; 33];
    values.iter().for_each(|value| counts[(u32::BITS - value.leading_zeros()) as usize] += 1);
    let widest = counts.iter().rposition(|count| *count > 0).unwrap_or(0);
    // Besides its place, in the fast form an exception is charged a byte for the time that it takes.
    let overhead = if form == Form::Fast { 2 } else { 1 };
    let (mut best, mut least) = ((widest as u8, 0), packed_len(values.len(), widest as u8));
    let (mut wider, mut exception_bytes) = ([0; 33 + 7], [0; 33 + 7]);
    for width in (0..widest).rev() {
        wider[width] = wider[width + 1] + usize::from(counts[width + 1]);
        // A varint takes another byte for each seven bits.
        exception_bytes[width] = wider[width] + exception_bytes[width + 7];
        let cost = packed_len(values.len(), width as u8)
            + overhead * (1 + wider[width])
            + exception_bytes[width];
        if cost < least {
            (best, least) = ((width as u8, wider[width] as u8), cost);
        }
    }
    best
}

/// The width, the number of exceptions, and the low bits. `None` if the block is cut off.
#[inline]
fn read_start<'a>(data: &mut &'a [u8], count: usize) -> Option<(u8, u8, &'a [u8])> {
    let first = *data.split_off_first()?;
    let exceptions = if first & HAS_EXCEPTIONS == 0 { 0 } else { *data.split_off_first()? };
    let width = Some(first & !HAS_EXCEPTIONS).filter(|width| *width <= 32)?;
    // What follows the low bits stays in, so that the last of them are read as whole words.
    let lows = *data;
    data.split_off(..packed_len(count, width))?;
    Some((width, exceptions, lows))
}

#[inline]
fn read_exception(data: &mut &[u8], width: u8) -> (usize, u32) {
    let at = data.split_off_first().copied().unwrap_or(0);
    (at.into(), (read_varint(data) << width) as u32)
}

#[inline]
pub(super) fn read(data: &mut &[u8], values: &mut [u32]) {
    let Some((width, exceptions, lows)) = read_start(data, values.len()) else { return };
    if values.len() == BLOCK_VALUES {
        BitPacker4x::new().decompress(lows, values, width);
    } else {
        let lows = Packed::new(lows, 0, width);
        values.iter_mut().enumerate().for_each(|(at, value)| *value = lows.get(at) as u32);
    }
    for _ in 0..exceptions {
        let (at, high) = read_exception(data, width);
        values.get_mut(at).into_iter().for_each(|value| *value |= high);
    }
}

/// Reads gaps, each one less than the distance from the value before, as the values themselves.
#[inline]
pub(super) fn read_ascending(data: &mut &[u8], previous: Option<u32>, values: &mut [u32]) {
    if values.len() < BLOCK_VALUES {
        read(data, values);
        let mut next = previous.map_or(0, |previous| previous.wrapping_add(1));
        for value in values {
            *value = next.wrapping_add(*value);
            next = value.wrapping_add(1);
        }
        return;
    }
    let Some((width, exceptions, lows)) = read_start(data, BLOCK_VALUES) else { return };
    BitPacker4x::new().decompress_strictly_sorted(previous, lows, values, width);
    if exceptions == 0 {
        return;
    }
    // Each exception moves its value and all those after it.
    let (mut highs, mut sum) = ([0; BLOCK_VALUES], 0u32);
    for _ in 0..exceptions {
        let (at, high) = read_exception(data, width);
        highs[at % BLOCK_VALUES] = high;
    }
    for (value, high) in values.iter_mut().zip(highs) {
        sum = sum.wrapping_add(high);
        *value = value.wrapping_add(sum);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_read_back_and_are_never_larger_than_at_one_width() {
        let (mut random, mut patched) = (fastrand::Rng::with_seed(1), 0);
        for form in [Form::Fast, Form::Dense].repeat(2000) {
            let count = if random.bool() { BLOCK_VALUES } else { random.usize(1..BLOCK_VALUES) };
            let (usual, rare, rarity) = (random.u32(..=32), random.u32(..=32), random.u8(1..50));
            let value = |_| {
                let bits = if random.u8(..rarity) == 0 { rare } else { usual };
                random.u32(..).checked_shr(32 - bits).unwrap_or(0)
            };
            let (values, mut bytes) = (Vec::from_iter((0..count).map(value)), Vec::new());
            write(&values, form, &mut bytes);
            patched += usize::from(bytes[0] & HAS_EXCEPTIONS > 0);
            assert!(bytes.len() <= 1 + packed_len(count, usual.max(rare) as u8));

            let (mut rest, mut found) = (&bytes[..], vec![7; count]);
            read(&mut rest, &mut found);
            assert!(found == values && rest.is_empty());
            let previous = random.bool().then(|| random.u32(..1000));
            read_ascending(&mut &bytes[..], previous, &mut found);
            let before = [previous.unwrap_or(u32::MAX)].into_iter().chain(found.iter().copied());
            let gaps = found
                .iter()
                .zip(before)
                .map(|(it, before)| it.wrapping_sub(before).wrapping_sub(1));
            assert_eq!(Vec::from_iter(gaps), values);
        }
        assert!(patched > 1000, "{patched}");
    }
}
