//! Property tests: merging and deep paging select the same page as one sort of all the hits.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sakuin_plan::{SortSource, SortValue};

use super::*;

struct List(ShardOrdinal, Vec<HitKey>);

impl RankedHits for List {
    fn len(&self) -> usize {
        self.1.len()
    }

    fn key(&self, rank: usize) -> HitKey {
        self.1[rank].clone()
    }
}

fn order(descending: bool, collapses: bool) -> HitOrder {
    HitOrder::new(&[SortKey::new(SortSource::Constant, descending)], collapses)
}

/// Each shard's best `limit` keys, as the engine gives them.
fn lists(order: &HitOrder, shards: &[Vec<i64>], limit: usize) -> Vec<List> {
    let list = |(ordinal, values): (ShardOrdinal, &Vec<i64>)| {
        let keys = (0..).zip(values).map(|(doc, &value)| {
            let sort = [SortValue::Integer(value.into())].into_iter().collect();
            let group = Some(SortValue::Integer((doc % 17).into()));
            HitKey { ordinal, hit: Hit { doc, score: None, sort, group } }
        });
        let mut keys: Vec<_> = keys.collect();
        keys.sort_by(|left, right| order.compare(left, right));
        let mut best = Vec::new();
        order.merge_into(&mut best, keys, limit);
        List(ordinal, best)
    };
    (0..).zip(shards).map(list).collect()
}

fn plain_sort(shards: &[Vec<i64>], descending: bool) -> Vec<DocRef> {
    let mut all = Vec::new();
    for (ordinal, values) in (0..).zip(shards) {
        let signed = |value: i64| if descending { -value } else { value };
        all.extend((0..).zip(values).map(|(doc, &value)| (signed(value), ordinal, doc)));
    }
    all.sort_unstable();
    all.into_iter().map(|(_, ordinal, doc)| (ordinal, doc)).collect()
}

/// Both rounds between `pods`: the page, and how many keys reached the coordinator.
fn two_rounds(order: &HitOrder, pods: &[&[List]], page: Range<usize>) -> (Vec<HitKey>, usize) {
    let sampling = Sampling::new(page);
    let (mut samples, mut slices, mut received) = (Vec::new(), Vec::new(), 0);
    for lists in pods {
        let sent = sampling.sample(order, lists);
        received += sent.len();
        order.merge_into(&mut samples, sent, sampling.needed());
    }
    let page_bounds = sampling.page_bounds(&samples, pods.iter().map(|lists| lists.len()).sum());
    for lists in pods {
        let ranks = |number: usize| page_bounds.ranks(lists[number].0);
        let sent = order.merge(lists, ranks, page_bounds.page.end);
        received += sent.len();
        order.merge_into(&mut slices, sent, page_bounds.page.end);
    }
    (take_range(slices, page_bounds.page), received)
}

/// Shards of very different sizes, whose values overlap or lie apart, with few or many ties.
fn shards() -> impl Strategy<Value = Vec<Vec<i64>>> {
    let shard =
        (-2..3_i64, prop_oneof![Just(2_i64), Just(1000)], prop_oneof![0..4_usize, 0..300_usize]);
    let values = shard.prop_flat_map(|(band, spread, len)| {
        prop::collection::vec(band * 500..band * 500 + spread, len)
    });
    prop::collection::vec(values, 1..9)
}

fn doc_refs(keys: &[HitKey]) -> Vec<DocRef> {
    keys.iter().map(HitKey::doc_ref).collect()
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(5),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_sampled_page_equals_a_plain_sort(
        shards in shards(),
        descending: bool,
        from in 0..900_usize,
        size in 1..40_usize,
        per_pod in 1..5_usize,
    ) {
        let order = order(descending, false);
        let lists = lists(&order, &shards, from + size);
        let expected: Vec<_> = plain_sort(&shards, descending).into_iter().skip(from).take(size).collect();

        let pods: Vec<_> = lists.chunks(per_pod).collect();
        prop_assert_eq!(&doc_refs(&two_rounds(&order, &pods, from..from + size).0), &expected);
        let on_one_pod = Sampling::new(from..from + size).page(&order, &lists, |list| list.0);
        prop_assert_eq!(&doc_refs(&on_one_pod), &expected);
    }

    #[test]
    fn merging_on_pods_first_changes_nothing(
        shards in shards(),
        collapses: bool,
        limit in 0..40_usize,
        per_pod in 1..5_usize,
    ) {
        let order = order(false, collapses);
        let mut best = Vec::new();
        for pod in lists(&order, &shards, limit).chunks(per_pod) {
            order.merge_into(&mut best, order.merge(pod, |_| 0..limit, limit), limit);
        }
        let mut groups = BTreeSet::new();
        let all = plain_sort(&shards, false).into_iter();
        let expected = all.filter(|(_, doc)| !collapses || groups.insert(doc % 17)).take(limit);
        prop_assert_eq!(doc_refs(&best), expected.collect::<Vec<_>>());
    }
}

#[test]
fn the_keys_sent_grow_with_the_root_of_the_depth() {
    let mut random = fastrand::Rng::with_seed(7);
    let shard = |_| (0..20_000).map(|_| random.i64(0..1_000_000)).collect();
    let shards: Vec<Vec<i64>> = (0..6).map(shard).collect();
    let order = order(false, false);
    let lists = lists(&order, &shards, usize::MAX);
    let pods: Vec<_> = lists.chunks(2).collect();
    for from in [1_000, 10_000, 100_000] {
        let (page, received) = two_rounds(&order, &pods, from..from + 10);
        assert_eq!(page.len(), 10);
        assert!(received < 15 * from.isqrt(), "{received} keys from {from}");
    }
}
