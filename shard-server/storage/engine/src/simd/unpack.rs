//! Unpacks bit-packed values with AVX2. The compiler does not find the byte shuffle by itself.

use std::arch::x86_64::*;

use super::{Level, level};

/// Reads whole groups of eight values, of at most 56 bits, for as long as 16 more bytes follow.
/// Returns how many values it read.
#[inline]
#[allow(unsafe_code)]
pub(crate) fn octets(bytes: &[u8], width: usize, values: &mut [u64]) -> usize {
    if level() == Level::Baseline || !(1..=56).contains(&width) {
        return 0;
    }
    // SAFETY: `level` has found AVX2 in the processor.
    unsafe { with_avx2(bytes, width, values) }
}

/// Each half of a vector loads the 16 bytes that hold two values, and moves each value's bytes to a
/// word of its own.
#[target_feature(enable = "avx2")]
#[allow(unsafe_code)]
fn with_avx2(bytes: &[u8], width: usize, values: &mut [u64]) -> usize {
    let starts = [0, 2, 4, 6].map(|index| index * width / 8);
    let vectors = |lane: &dyn Fn(usize) -> usize| {
        let lane = |index| lane(index) as i64;
        [0, 4].map(|at| _mm256_setr_epi64x(lane(at), lane(at + 1), lane(at + 2), lane(at + 3)))
    };
    let shuffles = vectors(&|index| {
        0x0706_0504_0302_0100 + 0x0101_0101_0101_0101 * (index * width / 8 - starts[index / 2])
    });
    let shifts = vectors(&|index| index * width % 8);
    let mask = _mm256_set1_epi64x((1 << width) - 1);
    let (mut rest, mut done) = (bytes, 0);
    for octet in values.as_chunks_mut::<8>().0 {
        if rest.len() < width + 16 {
            break;
        }
        for (half, four) in octet.as_chunks_mut::<4>().0.iter_mut().enumerate() {
            let [low, high] =
                [0, 1].map(|pair| rest.as_ptr().wrapping_add(starts[2 * half + pair]));
            // SAFETY: no start is above `width`, so `rest` has 16 bytes from each.
            let loaded = unsafe { _mm256_loadu2_m128i(high.cast(), low.cast()) };
            let words =
                _mm256_srlv_epi64(_mm256_shuffle_epi8(loaded, shuffles[half]), shifts[half]);
            // SAFETY: `four` is as large as a vector.
            unsafe { _mm256_storeu_si256(four.as_mut_ptr().cast(), _mm256_and_si256(words, mask)) };
        }
        (rest, done) = (&rest[width..], done + 8);
    }
    done
}
