//! Finds a deep page from samples: every g-th key of each shard, then a short slice of each.
//!
//! If `c` of a shard's samples are at or before some key, then from `c·g` to `c·g + g - 1` of that
//! shard's keys are. Summed over the shards, that bounds the rank of each sample from both sides.

use std::ops::Range;

use foldhash::HashMap;

use super::{Key, Order, Place, Ranked, cut};

/// How to sample for one page.
pub(crate) struct Sampling {
    page: Range<usize>,
    stride: usize,
}

/// The ranks of each shard that may be on the page. Every key before them is before the page.
pub(crate) struct Bracket {
    stride: usize,
    /// How many samples of each shard are surely before the page, and how many may not be past it.
    samples: HashMap<Place, (usize, usize)>,
    /// The page's positions among the merged slices.
    pub(crate) page: Range<usize>,
}

impl Sampling {
    /// Each shard sends `end / g` samples and a slice of about `2g`, which is least at this `g`.
    pub(crate) fn new(page: Range<usize>) -> Self {
        Self { stride: (page.end / 2).isqrt().max(1), page }
    }

    /// The merged samples of `lists`.
    pub(crate) fn sample<L: Ranked>(&self, order: &Order, lists: &[L]) -> Vec<Key> {
        let strided: Vec<_> = lists.iter().map(|list| Strided(list, self.stride)).collect();
        order.merge(&strided, |_| 0..usize::MAX, self.needed())
    }

    /// The sample at this position is at or past the page's end, so later ones tell nothing.
    pub(crate) fn needed(&self) -> usize {
        self.page.end.div_ceil(self.stride)
    }

    /// `samples` are merged from all of the `shards` that have hits.
    pub(crate) fn bracket(&self, samples: &[Key], shards: usize) -> Bracket {
        let unseen = shards.saturating_sub(1) * (self.stride - 1);
        let before = (self.page.start.saturating_sub(unseen) / self.stride).min(samples.len());
        let mut counts = HashMap::<_, (usize, usize)>::default();
        for (position, sample) in samples.iter().take(self.needed()).enumerate() {
            let (surely_before, not_past) = counts.entry(sample.place).or_default();
            *surely_before += usize::from(position < before);
            *not_past += 1;
        }
        let skipped = before * self.stride;
        let page = self.page.start - skipped..self.page.end - skipped;
        Bracket { stride: self.stride, samples: counts, page }
    }

    /// Both rounds at once, where every list is at hand. `place` gives each list's shard.
    pub(crate) fn page<L: Ranked>(
        &self,
        order: &Order,
        lists: &[L],
        place: impl Fn(&L) -> Place,
    ) -> Vec<Key> {
        let bracket = self.bracket(&self.sample(order, lists), lists.len());
        let ranks = |number: usize| bracket.ranks(place(&lists[number]));
        cut(order.merge(lists, ranks, bracket.page.end), bracket.page)
    }
}

impl Bracket {
    pub(crate) fn ranks(&self, place: Place) -> Range<usize> {
        let (before, not_past) = self.samples.get(&place).copied().unwrap_or_default();
        before * self.stride..(not_past + 1) * self.stride - 1
    }
}

/// The last key of every so many.
struct Strided<'a, L>(&'a L, usize);

impl<L: Ranked> Ranked for Strided<'_, L> {
    fn len(&self) -> usize {
        self.0.len() / self.1
    }

    fn key(&self, rank: usize) -> Key {
        self.0.key((rank + 1) * self.1 - 1)
    }
}
