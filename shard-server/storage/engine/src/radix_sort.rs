//! A least-significant-digit radix sort, for the long lists of numbers where it beats comparisons.

/// Each pass sorts by at most this many bits, so that its counts stay in the fastest cache.
const MAX_DIGIT_BITS: u32 = 11;

/// A stable sort. It passes only over the bits in which the keys differ.
pub(crate) fn sort_by_key<T: Copy>(items: &mut Vec<T>, key: impl Fn(&T) -> u64) {
    let Some(least) = items.iter().map(&key).min() else { return };
    let differing = items.iter().fold(0, |bits, item| bits | (key(item) - least));
    if differing == 0 {
        return;
    }
    let bits = differing.trailing_zeros()..u64::BITS - differing.leading_zeros();
    let digit_bits = bits.len().div_ceil(bits.len().div_ceil(MAX_DIGIT_BITS as usize));
    let mut sorted = items.clone();
    for shift in bits.step_by(digit_bits) {
        let digit = |item: &T| ((key(item) - least) >> shift) as usize & ((1 << digit_bits) - 1);
        let (mut starts, mut sum) = (vec![0u32; 1 << digit_bits], 0);
        items.iter().for_each(|item| starts[digit(item)] += 1);
        for start in &mut starts {
            sum += std::mem::replace(start, sum);
        }
        for item in items.iter() {
            let next = &mut starts[digit(item)];
            sorted[*next as usize] = *item;
            *next += 1;
        }
        std::mem::swap(items, &mut sorted);
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn it_agrees_with_a_stable_comparison_sort() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let (base, mask) = (random.u64(..), u64::MAX >> random.u32(..64) << random.u32(..40));
            let key = |at| (base.wrapping_add(random.u64(..) & mask), at);
            let mut items: Vec<_> = (0..base % 300).map(key).collect();
            let mut expected = items.clone();
            expected.sort_by_key(|(key, _)| *key);
            super::sort_by_key(&mut items, |(key, _)| *key);
            assert_eq!(items, expected);
        }
    }
}
