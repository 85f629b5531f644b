//! The two integer encodings that the segment's codecs build on: varints, and values packed at one
//! width. Reading past the end of the bytes gives zeros.

pub(super) fn write_varint(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

#[inline]
pub(super) fn read_varint(data: &mut &[u8]) -> u64 {
    let (mut value, mut shift) = (0, 0u32);
    while let Some(byte) = data.split_off_first() {
        value |= u64::from(byte & 0x7f).wrapping_shl(shift);
        if byte & 0x80 == 0 {
            break;
        }
        shift = shift.wrapping_add(7);
    }
    value
}

/// The bits that values up to `max` are packed in. One unaligned word must hold a whole value.
pub(super) fn width_of(max: u64) -> u8 {
    match u64::BITS - max.leading_zeros() {
        width @ ..=56 => width as u8,
        _ => 64,
    }
}

#[inline]
pub(super) fn packed_len(count: usize, width: u8) -> usize {
    (count * usize::from(width)).div_ceil(8)
}

pub(super) fn pack(values: impl Iterator<Item = u64>, width: u8, out: &mut Vec<u8>) {
    let (mut word, mut bits) = (0u64, 0);
    for value in values {
        word |= value << bits;
        bits += u32::from(width);
        if bits >= u64::BITS {
            out.extend_from_slice(&word.to_le_bytes());
            bits -= u64::BITS;
            word = value.checked_shr(u32::from(width) - bits).unwrap_or(0);
        }
    }
    out.extend_from_slice(&word.to_le_bytes()[..bits.div_ceil(8) as usize]);
}

#[derive(Clone, Copy)]
pub(super) struct Packed<'a> {
    bytes: &'a [u8],
    width: usize,
    mask: u64,
}

impl<'a> Packed<'a> {
    /// The values from the byte `start` on.
    #[inline(always)]
    pub fn new(bytes: &'a [u8], start: usize, width: u8) -> Self {
        let mask = !u64::MAX.checked_shl(width.into()).unwrap_or(0);
        Self { bytes: bytes.get(start..).unwrap_or_default(), width: width.into(), mask }
    }

    #[inline(always)]
    pub fn get(self, index: usize) -> u64 {
        let bit = index * self.width;
        word_at(self.bytes, bit / 8) >> (bit % 8) & self.mask
    }

    /// Fills `values` from the index `first` on.
    pub fn read(self, first: usize, values: &mut [u64]) {
        let (head, rest) = values.split_at_mut((first.wrapping_neg() % 8).min(values.len()));
        self.read_each(first, head);
        let first = first + head.len();
        let bytes = self.bytes.get(first / 8 * self.width..).unwrap_or_default();
        #[cfg(target_arch = "x86_64")]
        if let done @ 1.. = crate::simd::unpack::octets(bytes, self.width, rest) {
            return self.read_each(first + done, &mut rest[done..]);
        }
        macro_rules! by_width {
            ($($width:literal)*) => {
                match self.width {
                    0 => return rest.fill(0),
                    $($width => read_octets::<$width>(bytes, rest),)*
                    _ => 0,
                }
            };
        }
        let done = by_width!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32);
        self.read_each(first + done, &mut rest[done..]);
    }

    #[inline]
    fn read_each(self, first: usize, values: &mut [u64]) {
        (first..).zip(values).for_each(|(index, value)| *value = self.get(index));
    }
}

/// Eight values start on a byte, so with a constant width every shift is a constant too. Returns how
/// many values it read.
fn read_octets<const WIDTH: usize>(bytes: &[u8], values: &mut [u64]) -> usize {
    let mut done = 0;
    for (octet, bytes) in
        values.as_chunks_mut::<8>().0.iter_mut().zip(bytes.windows(WIDTH + 8).step_by(WIDTH))
    {
        for (index, value) in octet.iter_mut().enumerate() {
            *value = word_at(bytes, index * WIDTH / 8) >> (index * WIDTH % 8) & ((1 << WIDTH) - 1);
        }
        done += 8;
    }
    done
}

#[inline(always)]
pub(super) fn word_at(bytes: &[u8], at: usize) -> u64 {
    #[cold]
    fn padded(rest: &[u8]) -> u64 {
        rest.iter().rev().fold(0, |word, byte| word << 8 | u64::from(*byte))
    }
    match bytes.get(at..at.wrapping_add(8)).and_then(|word| word.first_chunk()) {
        Some(word) => u64::from_le_bytes(*word),
        None => padded(bytes.get(at..).unwrap_or_default()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_of_every_width_read_back() {
        let mut random = fastrand::Rng::with_seed(1);
        for bits in (0..=64).cycle().take(650) {
            let max = u64::MAX.checked_shr(64 - bits).unwrap_or(0);
            let values: Vec<_> = (0..random.usize(1..100)).map(|_| random.u64(..=max)).collect();
            let (width, mut bytes) = (width_of(max), vec![0xff]);
            pack(values.iter().copied(), width, &mut bytes);
            assert_eq!(bytes.len(), 1 + packed_len(values.len(), width));
            let first = random.usize(..values.len());
            let mut read = vec![1; values.len() - first];
            Packed::new(&bytes, 1, width).read(first, &mut read);
            assert_eq!(read, values[first..]);

            bytes.clear();
            values.iter().for_each(|value| write_varint(&mut bytes, *value));
            let mut rest = &bytes[..];
            assert!(values.iter().all(|value| read_varint(&mut rest) == *value) && rest.is_empty());
        }
    }
}
