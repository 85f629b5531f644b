//! Deep paging by sampling: finds a page at a large `from` in two rounds, without sending every key
//! before it. Each shard first sends every g-th key, and then only the short range of its keys that
//! may be on the page.
//!
//! If `c` of a shard's samples are at or before some key, then from `c·g` to `c·g + g - 1` of that
//! shard's keys are. Summed over the shards, that bounds the rank of each sample from both sides.

use std::ops::Range;

use foldhash::HashMap;

use super::{HitKey, HitOrder, RankedHits, ShardOrdinal, take_range};

/// How to sample for one page.
pub(crate) struct Sampling {
    page: Range<usize>,
    stride: usize,
}

/// The ranks of each shard that may be on the page. Every key before them is before the page.
pub(crate) struct PageBounds {
    stride: usize,
    /// How many samples of each shard are surely before the page, and how many may not be past it.
    samples: HashMap<ShardOrdinal, (usize, usize)>,
    /// The page's position within the merged ranges.
    pub(crate) page: Range<usize>,
}

impl Sampling {
    /// Each shard sends `end / g` samples and then about `2g` keys. This stride `g` minimizes the
    /// sum.
    pub(crate) fn new(page: Range<usize>) -> Self {
        Self { stride: (page.end / 2).isqrt().max(1), page }
    }

    /// The merged samples of `lists`.
    pub(crate) fn sample<L: RankedHits>(&self, order: &HitOrder, lists: &[L]) -> Vec<HitKey> {
        let strided: Vec<_> = lists.iter().map(|list| Strided(list, self.stride)).collect();
        order.merge(&strided, |_| 0..usize::MAX, self.needed())
    }

    /// The sample at this position is at or past the page's end, so later ones tell nothing.
    pub(crate) fn needed(&self) -> usize {
        self.page.end.div_ceil(self.stride)
    }

    /// `samples` are merged from all of the `shards` that have hits.
    pub(crate) fn page_bounds(&self, samples: &[HitKey], shards: usize) -> PageBounds {
        let unseen = shards.saturating_sub(1) * (self.stride - 1);
        let before = (self.page.start.saturating_sub(unseen) / self.stride).min(samples.len());
        let mut counts = HashMap::<_, (usize, usize)>::default();
        for (position, sample) in samples.iter().take(self.needed()).enumerate() {
            let (surely_before, not_past) = counts.entry(sample.ordinal).or_default();
            *surely_before += usize::from(position < before);
            *not_past += 1;
        }
        let skipped = before * self.stride;
        let page = self.page.start - skipped..self.page.end - skipped;
        PageBounds { stride: self.stride, samples: counts, page }
    }

    /// Runs both rounds locally, when one node has every list. `ordinal` gives each list's shard.
    pub(crate) fn page<L: RankedHits>(
        &self,
        order: &HitOrder,
        lists: &[L],
        ordinal: impl Fn(&L) -> ShardOrdinal,
    ) -> Vec<HitKey> {
        let page_bounds = self.page_bounds(&self.sample(order, lists), lists.len());
        let ranks = |number: usize| page_bounds.ranks(ordinal(&lists[number]));
        take_range(order.merge(lists, ranks, page_bounds.page.end), page_bounds.page)
    }
}

impl PageBounds {
    pub(crate) fn ranks(&self, ordinal: ShardOrdinal) -> Range<usize> {
        let (before, not_past) = self.samples.get(&ordinal).copied().unwrap_or_default();
        before * self.stride..(not_past + 1) * self.stride - 1
    }
}

/// A view of a list that has only every n-th key.
struct Strided<'a, L>(&'a L, usize);

impl<L: RankedHits> RankedHits for Strided<'_, L> {
    fn len(&self) -> usize {
        self.0.len() / self.1
    }

    fn key(&self, rank: usize) -> HitKey {
        self.0.key((rank + 1) * self.1 - 1)
    }
}
