//! Selection from a batch of values or documents, without a branch on each.

use std::ops::Range;

use super::vectorized;

/// For each byte, the places of its set bits.
static PLACES: [[u8; 8]; 256] = {
    let (mut table, mut byte) = ([[0; 8]; 256], 0);
    while byte < 256 {
        let (mut rest, mut at) = (byte, 0);
        while rest != 0 {
            table[byte][at] = usize::trailing_zeros(rest) as u8;
            (rest, at) = (rest & (rest - 1), at + 1);
        }
        byte += 1;
    }
    table
};

/// Appends `first` plus the place of each set bit.
#[inline(always)]
pub(crate) fn push_bits(mut word: u64, first: u32, out: &mut Vec<u32>) {
    let (start, count) = (out.len(), word.count_ones() as usize);
    if count <= 4 {
        while word != 0 {
            out.push(first + word.trailing_zeros());
            word &= word - 1;
        }
        return;
    }
    out.extend_from_slice(&[0; 64]);
    let (room, mut at) = (&mut out[start..start + 64], 0);
    for (first, byte) in (first..).step_by(8).zip(word.to_le_bytes()) {
        let places = PLACES[usize::from(byte)].map(|place| first + u32::from(place));
        room[at..at + 8].copy_from_slice(&places);
        at += byte.count_ones() as usize;
    }
    out.truncate(start + count);
}

vectorized! {
    pub(crate) fn push_range(range: Range<u32>, out: &mut Vec<u32>) {
        let start = out.len();
        out.resize(start + range.len(), 0);
        out[start..].iter_mut().enumerate().for_each(|(at, slot)| *slot = range.start + at as u32);
    }
}

/// A bit for each of up to 64 values that is in `min..=min + span`.
#[inline(always)]
fn mask_of(values: &[u64], min: u64, span: u64) -> u64 {
    let bits = values.iter().enumerate();
    bits.fold(0, |mask, (at, value)| mask | u64::from(value.wrapping_sub(min) <= span) << at)
}

vectorized! {
    /// Appends `first` plus the index of each value in `min..=max`.
    pub(crate) fn push_in_range(values: &[u64], min: u64, max: u64, first: u32, out: &mut Vec<u32>) {
        let Some(span) = max.checked_sub(min) else { return };
        let ((groups, rest), mut first) = (values.as_chunks::<64>(), first);
        for group in groups {
            push_bits(mask_of(group, min, span), first, out);
            first += 64;
        }
        push_bits(mask_of(rest, min, span), first, out);
    }
}

vectorized! {
    pub(crate) fn count_in_range(values: &[u64], min: u64, max: u64) -> usize {
        let Some(span) = max.checked_sub(min) else { return 0 };
        values.iter().map(|value| usize::from(value.wrapping_sub(min) <= span)).sum()
    }
}

vectorized! {
    /// The least and the greatest value. They are the wrong way round if there are none.
    pub(crate) fn bounds(values: &[u64]) -> (u64, u64) {
        values.iter().fold((u64::MAX, 0), |(min, max), value| (min.min(*value), max.max(*value)))
    }
}

vectorized! {
    /// Whether the numbers strictly ascend.
    pub(crate) fn ascends(numbers: &[u32]) -> bool {
        let pairs = numbers.iter().zip(numbers.get(1..).unwrap_or_default());
        pairs.fold(true, |all, (left, right)| all & (left < right))
    }
}

vectorized! {
    /// How many runs of equal numbers there are.
    pub(crate) fn count_runs(numbers: &[u32]) -> usize {
        let pairs = numbers.iter().zip(numbers.get(1..).unwrap_or_default());
        let changes: u32 = pairs.map(|(left, right)| u32::from(left != right)).sum();
        changes as usize + usize::from(!numbers.is_empty())
    }
}

vectorized! {
    /// How many numbers at the start equal the first.
    fn first_run(numbers: &[u32]) -> usize {
        let Some(&first) = numbers.first() else { return 0 };
        let is_same = |group: &&[u32; 16]| group.iter().fold(0, |bits, it| bits | it ^ first) == 0;
        let whole = 16 * numbers.as_chunks().0.iter().take_while(is_same).count();
        whole + numbers[whole..].iter().take_while(|number| **number == first).count()
    }
}

/// The runs of equal numbers, if they are long enough to be worth handling as wholes.
pub(crate) fn long_runs(mut numbers: &[u32]) -> Option<impl Iterator<Item = &[u32]>> {
    (count_runs(numbers) * 12 <= numbers.len()).then(|| {
        std::iter::from_fn(move || {
            numbers.split_off(..first_run(numbers)).filter(|run| !run.is_empty())
        })
    })
}

/// Keeps the items that pass. `keeps` also gets each one's index.
#[inline(always)]
pub(crate) fn compact<T: Copy>(items: &mut Vec<T>, mut keeps: impl FnMut(usize, T) -> bool) {
    let (slice, mut kept) = (&mut items[..], 0);
    for at in 0..slice.len() {
        let item = slice[at];
        slice[kept] = item;
        kept += usize::from(keeps(at, item));
    }
    items.truncate(kept);
}

/// Keeps the items at these indexes, which strictly ascend.
#[inline]
pub(crate) fn keep_at<T: Copy>(items: &mut Vec<T>, indexes: &[u32]) {
    if indexes.len() < items.len() {
        let slice = &mut items[..];
        indexes.iter().enumerate().for_each(|(to, from)| slice[to] = slice[*from as usize]);
        items.truncate(indexes.len());
    }
}

/// The range that strictly ascending numbers fill, if they leave no gap.
#[inline]
pub(crate) fn as_range(numbers: &[u32]) -> Option<Range<u32>> {
    let (first, last) = (*numbers.first()?, *numbers.last()?);
    (last.wrapping_sub(first) as usize + 1 == numbers.len()).then(|| first..last + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn selections_agree_with_plain_filters_at_every_density() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let base = [0, 1 << 63, u64::MAX - 100][random.usize(..3)];
            let values: Vec<_> =
                (0..random.usize(..300)).map(|_| base + random.u64(..100)).collect();
            let (min, max) = (base + random.u64(..60), base + random.u64(..=100));
            let inside = (7..).zip(&values).filter(|(_, value)| (min..=max).contains(value));
            let (expected, mut found) = (Vec::from_iter(inside.map(|(at, _)| at)), vec![3]);
            push_in_range(&values, min, max, 7, &mut found);
            assert_eq!(found[1..], expected);
            assert_eq!(count_in_range(&values, min, max), expected.len());
        }
    }

    #[test]
    fn only_long_runs_are_given_as_runs() {
        let numbers = [[5; 40].as_slice(), &[6], &[5; 17]].concat();
        let lengths: Vec<_> = long_runs(&numbers).unwrap().map(<[u32]>::len).collect();
        assert_eq!(lengths, [40, 1, 17]);
        assert!(long_runs(&[1, 2].repeat(50)).is_none());
    }
}
