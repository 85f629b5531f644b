//! T-digest: estimates quantiles, for `percentiles` and related aggregations. It is exact while the
//! values are few.

use serde::{Deserialize, Serialize};

/// Values are kept as they are until there are this many times `compression`.
const BUFFER_FACTOR: f64 = 20.0;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TDigest {
    compression: f64,
    /// Sorted only by [`Self::sort_centroids`].
    centroids: Vec<Centroid>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Centroid {
    mean: f64,
    weight: f64,
}

impl TDigest {
    pub fn new(compression: f64) -> Self {
        Self { compression: compression.max(10.0), centroids: Vec::new() }
    }

    /// Returns how many bytes the digest grew by.
    #[inline]
    pub fn add(&mut self, value: f64) -> usize {
        let before = self.centroids.capacity();
        self.centroids.push(Centroid { mean: value, weight: 1.0 });
        if self.is_full() {
            self.sort_centroids();
        }
        (self.centroids.capacity() - before) * size_of::<Centroid>()
    }

    /// How many values [`Self::add_sorted`] needs, since fewer must be kept exactly.
    pub fn batch_len(&self) -> usize {
        (self.compression * BUFFER_FACTOR) as usize + 1
    }

    /// Adds ascending values, in centroids as large as a digest of them alone would have. Returns how
    /// many bytes the digest grew by.
    pub fn add_sorted(&mut self, values: &[f64]) -> usize {
        let (before, total, mut start) = (self.centroids.capacity(), values.len() as f64, 0);
        let room = |at: usize| {
            let fraction = at as f64 / total;
            (total * (fraction * (1.0 - fraction)).max(0.0).sqrt() / self.compression) as usize
        };
        while start < values.len() {
            let weight = room(start).min(room(start + room(start))).max(1);
            let (first, run) = (values[start], &values[start..start + weight]);
            let above = run[1..].iter().map(|value| value - first).sum::<f64>() / weight as f64;
            let mean = if above.is_finite() { first + above } else { first };
            self.centroids.push(Centroid { mean, weight: weight as f64 });
            start += weight;
        }
        if self.is_full() {
            self.sort_centroids();
        }
        (self.centroids.capacity() - before) * size_of::<Centroid>()
    }

    /// Sorts the centroids, and compresses them if the buffer is full. Call it before reading.
    pub fn sort_centroids(&mut self) {
        self.centroids.sort_unstable_by(|left, right| left.mean.total_cmp(&right.mean));
        if self.is_full() {
            self.compress();
        }
    }

    pub(super) fn heap_bytes(&self) -> usize {
        self.centroids.capacity() * size_of::<Centroid>()
    }

    pub(super) fn merge(&mut self, other: Self) {
        self.centroids.extend(other.centroids);
        self.sort_centroids();
    }

    fn is_full(&self) -> bool {
        self.centroids.len() as f64 > self.compression * BUFFER_FACTOR
    }

    fn total(&self) -> f64 {
        self.centroids.iter().map(|centroid| centroid.weight).sum()
    }

    /// Merges adjacent centroids, fewer of them towards the tails. The minimum and maximum stay
    /// exact.
    fn compress(&mut self) {
        let total = self.total();
        let mut before = 0.0;
        let compression = self.compression;
        self.centroids.dedup_by(|next, kept| {
            let weight = kept.weight + next.weight;
            let (start, end) = (before / total, (before + weight) / total);
            let spread = (start * (1.0 - start)).min(end * (1.0 - end));
            let fits = weight <= total * spread.sqrt() / compression;
            if fits {
                kept.mean += (next.mean - kept.mean) * (next.weight / weight);
                kept.weight = weight;
            } else {
                before += kept.weight;
            }
            fits
        });
    }

    /// Each centroid's mean, and the rank of its middle among all values, counted from 0.
    fn middles(&self) -> impl Iterator<Item = (f64, f64)> {
        self.centroids.iter().scan(0.0, |before, centroid| {
            let middle = *before + (centroid.weight - 1.0) / 2.0;
            *before += centroid.weight;
            Some((centroid.mean, middle))
        })
    }

    pub(super) fn quantile(&self, fraction: f64) -> f64 {
        let rank = fraction * (self.total() - 1.0);
        let mut lower = (f64::NAN, 0.0);
        for (mean, middle) in self.middles() {
            if middle > rank && !lower.0.is_nan() {
                return lower.0 + (rank - lower.1) / (middle - lower.1) * (mean - lower.0);
            }
            lower = (mean, middle);
        }
        lower.0
    }

    /// The fraction of values below `value`, with half of those equal to it.
    pub(super) fn rank(&self, value: f64) -> f64 {
        let weight = |part: &[Centroid]| part.iter().map(|centroid| centroid.weight).sum::<f64>();
        let (lower, rest) =
            self.centroids.split_at(self.centroids.partition_point(|it| it.mean < value));
        let equal = &rest[..rest.partition_point(|it| it.mean <= value)];
        let below = match (lower.last(), rest.first()) {
            (Some(left), Some(right)) if equal.is_empty() => {
                let across = (value - left.mean) / (right.mean - left.mean);
                weight(lower) + (across * (left.weight + right.weight) - left.weight) / 2.0
            }
            _ => weight(lower) + weight(equal) / 2.0,
        };
        (below / self.total()).abs()
    }

    /// The outermost value, on one side, within 1.5 interquartile ranges of the quartiles.
    pub(super) fn whisker(&self, is_upper: bool) -> f64 {
        let (first, third) = (self.quantile(0.25), self.quantile(0.75));
        let reach = 1.5 * (third - first);
        let means = self.centroids.iter().map(|centroid| centroid.mean);
        let mut inside = means.filter(|mean| (first - reach..=third + reach).contains(mean));
        if is_upper { inside.next_back() } else { inside.next() }.unwrap_or(f64::NAN)
    }

    /// The median distance from the median.
    pub(super) fn median_deviation(&self) -> f64 {
        let median = self.quantile(0.5);
        let mut distances = self.clone();
        distances.centroids.iter_mut().for_each(|it| it.mean = (it.mean - median).abs());
        distances.sort_centroids();
        distances.quantile(0.5)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn digest(values: impl IntoIterator<Item = f64>) -> TDigest {
        let mut digest = TDigest::new(100.0);
        for value in values {
            digest.add(value);
        }
        digest.sort_centroids();
        digest
    }

    #[test]
    fn few_values_are_interpolated_exactly() {
        let digest = digest([151.0, 1.0, 101.0, 51.0]);
        let quantiles = [0.0, 0.25, 0.5, 0.75, 1.0].map(|q| digest.quantile(q));
        assert_eq!(quantiles, [1.0, 38.5, 76.0, 113.5, 151.0]);
        assert_eq!([0.0, 51.0, 76.0, 200.0].map(|v| digest.rank(v)), [0.0, 0.375, 0.5, 1.0]);
        assert_eq!(digest.median_deviation(), 50.0);
    }

    #[test]
    fn many_values_stay_small_and_close() {
        let shuffled =
            |part: u64| (0..50_000u64).map(move |n| (n * 7919 % 50_000 * 2 + part) as f64);
        let mut merged = digest(shuffled(0));
        merged.merge(digest(shuffled(1)));
        assert!(merged.centroids.len() <= 2000);
        assert_eq!((merged.quantile(0.0), merged.quantile(1.0)), (0.0, 99_999.0));
        for fraction in [0.001, 0.25, 0.5, 0.99] {
            assert!((merged.quantile(fraction) - fraction * 1e5).abs() < 500.0);
            assert!((merged.rank(fraction * 1e5) - fraction).abs() < 0.005);
        }
    }
}
