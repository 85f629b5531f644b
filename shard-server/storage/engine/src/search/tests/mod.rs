//! Randomized search tests: runs random plans over random segments, and compares the hits with a
//! naive filter and sort.

mod filters;
mod scoring;

use std::collections::BTreeMap;
use std::ops::Bound;

use fastrand::Rng;
use sakuin_plan::automaton::BuildLimits;
use sakuin_plan::number::encode_i64;
use sakuin_plan::{
    Automaton, Bool, Cast, DocId, Effort, Hit, IndexedDoc, Nested, NestedScore, NumberFormat,
    Phrase, PhraseSlot, Plan, SearchAfter, ShardQuery, SortKey, SortSource, SortValue, TermMatcher,
};

use super::{Collector, SearchControl, Searcher};
use crate::segment::View;
use crate::segment::tests::{add_text, build, random_text};

struct Doc {
    words: Vec<String>,
    numbers: Vec<i64>,
    time: i64,
    /// Scattered, so that a large segment indexes it.
    size: i64,
    tag: Option<String>,
    children: Vec<i64>,
}

impl Doc {
    fn random(random: &mut Rng, max_words: usize, time: i64) -> Self {
        let text = if random.u8(..10) > 0 { random_text(random, max_words) } else { String::new() };
        Self {
            words: text.split_whitespace().map(String::from).collect(),
            numbers: (0..random.usize(..3)).map(|_| random.i64(-50..50)).collect(),
            time: time + random.i64(0..40),
            size: random.i64(1..5000),
            tag: (random.u8(..8) > 0).then(|| format!("t{}", random.u16(..max_words as u16 * 9))),
            children: (0..random.usize(..(max_words / 20 + 1)))
                .map(|_| random.i64(0..100))
                .collect(),
        }
    }

    fn indexed(&self) -> IndexedDoc {
        let mut doc = IndexedDoc::default();
        add_text(&mut doc, "body", &self.words.join(" "));
        self.numbers.iter().for_each(|number| doc.number("n", encode_i64(*number)));
        doc.number("time", encode_i64(self.time));
        doc.number("size", encode_i64(self.size));
        if let Some(tag) = &self.tag {
            doc.term("tag", tag.as_bytes());
            doc.bytes("tag", tag.as_bytes());
        }
        for child in &self.children {
            doc.begin_nested("child");
            doc.number("child.n", encode_i64(*child));
            doc.end_nested();
        }
        doc
    }

    fn matches(&self, plan: &Plan) -> bool {
        let count = |plans: &[Plan]| plans.iter().filter(|plan| self.matches(plan)).count();
        let in_range = |values: &[i64], plan: &Plan| {
            let Plan::NumberRange { min, max, .. } = plan else { unreachable!() };
            values.iter().any(|value| (*min..=*max).contains(&encode_i64(*value)))
        };
        match plan {
            Plan::MatchAll => true,
            Plan::Term { term, .. } => self.words.iter().any(|word| word.as_bytes() == term),
            Plan::Phrase(phrase) => self.words.windows(2).any(|pair| {
                pair.iter().zip(&phrase.slots).all(|(word, slot)| word.as_bytes() == slot.terms[0])
            }),
            Plan::NumberRange { field, .. } if field == "time" => in_range(&[self.time], plan),
            Plan::NumberRange { field, .. } if field == "size" => in_range(&[self.size], plan),
            Plan::NumberRange { .. } => in_range(&self.numbers, plan),
            Plan::NumberSet { values, .. } => values.contains(&encode_i64(self.size)),
            Plan::DistanceFeature { .. } => true,
            Plan::FunctionScore(scored) => self.matches(&scored.plan),
            Plan::Boosting { positive, .. } => self.matches(positive),
            Plan::Nested(nested) => in_range(&self.children, &nested.plan),
            Plan::Terms { matcher, .. } | Plan::ByteValues { matcher, .. } => {
                self.tag.as_ref().is_some_and(|tag| matcher.matches(tag.as_bytes()))
            }
            Plan::Boost { plan, .. } | Plan::ConstantScore(plan) => self.matches(plan),
            Plan::DisMax { plans, .. } => count(plans) > 0,
            Plan::Bool(Bool { must, filter, should, must_not, minimum_should_match }) => {
                let least = u32::from(must.len() + filter.len() == 0 && !should.is_empty());
                count(must) + count(filter) == must.len() + filter.len()
                    && count(must_not) == 0
                    && count(should) as u32 >= least.max(*minimum_should_match)
            }
            other => unreachable!("{other:?} is not generated"),
        }
    }

    fn sort_value(&self, key: &SortKey) -> SortValue {
        let integer = |value: &i64| SortValue::Integer((*value).into());
        let value = match &key.source {
            SortSource::Number { field, .. } if field == "time" => Some(integer(&self.time)),
            SortSource::Number { .. } if key.descending => self.numbers.iter().max().map(integer),
            SortSource::Number { .. } => self.numbers.iter().min().map(integer),
            _ => self.tag.clone().map(|tag| SortValue::Bytes(tag.into_bytes())),
        };
        value.unwrap_or_else(|| key.missing.clone())
    }
}

/// Segments of different sizes and field lengths, some with deletes and nested objects.
fn corpus(random: &mut Rng) -> (View, BTreeMap<DocId, Doc>) {
    corpus_of(random, &[(2600, 6, 0), (700, 50, 5), (3, 6, 0), (1200, 15, 20)])
}

fn corpus_of(random: &mut Rng, shapes: &[(i64, usize, u32)]) -> (View, BTreeMap<DocId, Doc>) {
    let (mut segments, mut docs, mut base) = (Vec::new(), BTreeMap::new(), 0);
    for &(count, max_words, deleted_one_in) in shapes {
        let made: Vec<_> =
            (0..count).map(|at| Doc::random(random, max_words, base as i64 + at)).collect();
        let mut segment = build(&made.iter().map(Doc::indexed).collect::<Vec<_>>(), 0);
        let mut row = 0;
        for doc in made {
            row += doc.children.len() as DocId + 1;
            if deleted_one_in > 0 && random.u32(..deleted_one_in) == 0 {
                segment.live.delete(segment.segment.block(row - 1));
            } else {
                docs.insert(base + row - 1, doc);
            }
        }
        base += row;
        segments.push(segment);
    }
    (View::new(segments), docs)
}

fn random_matcher(random: &mut Rng) -> TermMatcher {
    let tag = |random: &mut Rng| format!("t{}", random.u16(..140)).into_bytes();
    match random.u8(..4) {
        0 => TermMatcher::Prefix(format!("t{}", random.u8(..10)).into_bytes()),
        1 => TermMatcher::AnyOf((0..random.usize(..40)).map(|_| tag(random)).collect()),
        2 => TermMatcher::Range {
            lower: Bound::Excluded(tag(random)),
            upper: Bound::Included(tag(random)),
        },
        _ => pattern(&format!(".*{}.?", random.u8(..30))),
    }
}

fn pattern(regex: &str) -> TermMatcher {
    let limits = &mut BuildLimits { max_states: 1000, effort: &mut Effort::new(usize::MAX) };
    TermMatcher::Automaton(Automaton::from_regex(regex, limits).unwrap())
}

fn random_plan(random: &mut Rng, depth: u32) -> Plan {
    let word = |random: &mut Rng| random_text(random, 1).trim().as_bytes().to_vec();
    let range = |random: &mut Rng, field: &str, most: i64| {
        let min = random.i64(-most / 2..most);
        let max = encode_i64(min + random.i64(0..most));
        Plan::NumberRange { field: field.into(), min: encode_i64(min), max }
    };
    let some = |random: &mut Rng, most: usize| -> Vec<Plan> {
        (0..random.usize(..=most)).map(|_| random_plan(random, depth - 1)).collect()
    };
    let matcher = random_matcher(random);
    match random.u32(..if depth == 0 { 15 } else { 34 }) {
        0..5 => Plan::Term { field: "body".into(), term: word(random) },
        5 => {
            let slots = (0..2).map(|position| PhraseSlot { position, terms: vec![word(random)] });
            Plan::Phrase(Phrase {
                field: "body".into(),
                slots: slots.collect(),
                slop: 0,
                max_expansions: None,
                indexed_prefix: false,
            })
        }
        6 => range(random, "n", 60),
        7 => range(random, "time", 4000),
        8 => Plan::Terms { field: "tag".into(), matcher },
        9 => Plan::ByteValues { field: "tag".into(), matcher },
        10 => Plan::MatchAll,
        11 => {
            let plan = range(random, "child.n", 100);
            Plan::Nested(Box::new(Nested {
                path: "child".into(),
                parent: None,
                plan,
                score: NestedScore::Sum,
            }))
        }
        12 => {
            let min = encode_i64(random.i64(0..5000));
            Plan::NumberRange {
                field: "size".into(),
                min,
                max: min + [0, 0, 9, 900][random.usize(..4)],
            }
        }
        13 => {
            let values = (0..random.usize(..12))
                .map(|_| encode_i64(random.i64(0..5000) << (20 * (random.u8(..30) / 29))));
            Plan::NumberSet { field: "size".into(), values: values.collect() }
        }
        14 => Plan::DistanceFeature { distance: scoring::random_distance(random), pivot: 100.0 },
        15 => random_plan(random, depth - 1).boosted(random.f32() * 3.0),
        16 => Plan::ConstantScore(Box::new(random_plan(random, depth - 1))),
        17..19 => {
            Plan::DisMax { plans: some(random, 3), tie_breaker: [0.0, 0.3][random.usize(..2)] }
        }
        19 => Plan::Boosting {
            positive: random_plan(random, depth - 1).into(),
            negative: random_plan(random, 0).into(),
            factor: random.f32() * 2.0,
        },
        20..23 => scoring::random_function_score(random, depth - 1),
        23..28 => Plan::any(some(random, 5)),
        _ => Plan::Bool(Bool {
            must: some(random, 2),
            filter: some(random, 1),
            should: some(random, 3),
            must_not: if random.bool() { Vec::new() } else { some(random, 1) },
            minimum_should_match: random.u32(..6).saturating_sub(3),
        }),
    }
}

fn random_key(random: &mut Rng) -> SortKey {
    let number = |field: &str| SortSource::Number {
        field: field.into(),
        format: NumberFormat::Signed,
        cast: Cast::None,
    };
    let numbers = [i64::MIN, 7, i64::MAX].map(|value| SortValue::Integer(value.into()));
    let strings = [SortValue::Lowest, SortValue::Bytes(b"t33".to_vec()), SortValue::Highest];
    let (source, missing) = match random.u8(..3) {
        0 => (number("n"), numbers),
        1 => (number("time"), numbers),
        _ => (SortSource::Bytes { field: "tag".into() }, strings),
    };
    SortKey { missing: missing[random.usize(..3)].clone(), ..SortKey::new(source, random.bool()) }
}

/// Counts what aggregations would see.
struct Counter(usize);

impl Collector<'_> for Counter {
    fn needs_scores(&self) -> bool {
        false
    }

    fn enter_segment(&mut self, _: &Searcher, _: usize) -> super::Result<()> {
        Ok(())
    }

    fn collect(&mut self, docs: &[DocId], _: &[f32]) -> super::Result<()> {
        self.0 += docs.len();
        Ok(())
    }
}

/// Checks the total, the first page, and the page after a random hit.
fn check_pages(
    random: &mut Rng,
    view: &View,
    mut query: ShardQuery,
    mut expected: Vec<Hit>,
    docs: &BTreeMap<DocId, Doc>,
) {
    let count = expected.len();
    query.collapse = (random.u8(..4) == 0)
        .then(|| SortKey::new(SortSource::Bytes { field: "tag".into() }, false));
    if let Some(key) = &query.collapse {
        let mut seen = std::collections::BTreeSet::new();
        expected.iter_mut().for_each(|hit| hit.group = Some(docs[&hit.doc].sort_value(key)));
        expected.retain(|hit| seen.insert(hit.group.clone()));
    }
    query.count_up_to = [0, 100, u64::MAX][random.usize(..3)];
    let skipped = if query.collapse.is_some() { 0 } else { random.usize(..=expected.len()) };
    for start in [0, skipped] {
        query.after = start.checked_sub(1).map(|last| {
            let Hit { doc, score, sort, .. } = &expected[last];
            let by_score =
                score.map(|score| [SortValue::Float(score.into())].into_iter().collect());
            SearchAfter { values: by_score.unwrap_or_else(|| sort.clone()), ties_from: doc + 1 }
        });
        let (control, mut counter) =
            (SearchControl::default(), (random.u8(..4) == 0).then_some(Counter(0)));
        let searcher = Searcher::new(view, &control, None).with_filter_cache(random.bool());
        let found = searcher.query(&query, counter.as_mut().map(|it| it as _)).unwrap();
        assert!(query.post_filter.is_some() || counter.is_none_or(|it| it.0 == count), "{query:?}");
        let page = &expected[start..expected.len().min(start + query.limit)];
        assert_eq!(found.hits().collect::<Vec<_>>(), page, "{query:?}");
        let (total, count) = (found.total, count as u64);
        if total.is_lower_bound {
            assert!(
                total.count <= count && (query.count_up_to == 0 || total.count > query.count_up_to)
            );
        } else {
            assert_eq!(total.count, count, "{query:?}");
        }
    }
}

#[test]
fn pruning_by_score_changes_no_hit_and_no_score() {
    let random = &mut Rng::with_seed(1);
    let ((view, docs), control) = (corpus(random), SearchControl::default());
    let all: Vec<_> = docs.keys().copied().collect();
    for _ in 0..400 {
        let plan = random_plan(random, 2);
        let mut expected = Searcher::new(&view, &control, None).evaluate(&plan, &[], &all).unwrap();
        let matching = all.iter().filter(|doc| docs[doc].matches(&plan));
        assert!(expected.iter().map(|hit| &hit.doc).eq(matching), "{plan:?}");
        expected.sort_by(|a, b| b.score.partial_cmp(&a.score).unwrap());
        let query = ShardQuery::new(plan, [1, 10, 300][random.usize(..3)]);
        check_pages(random, &view, query, expected, &docs);
    }
}

#[test]
fn a_sort_by_fields_equals_a_plain_filter_and_sort() {
    let random = &mut Rng::with_seed(2);
    let (view, docs) = corpus(random);
    for _ in 0..200 {
        let mut query =
            ShardQuery::new(random_plan(random, 1), [0, 1, 10, 1500][random.usize(..4)]);
        query.sort = (0..random.usize(1..=3)).map(|_| random_key(random)).collect();
        query.post_filter = (random.u8(..5) == 0).then(|| random_plan(random, 0));
        let plans = || query.post_filter.iter().chain([&query.plan]);
        let hit = |(doc, values): (&DocId, &Doc)| {
            let sort = query.sort.iter().map(|key| values.sort_value(key)).collect();
            Hit { doc: *doc, score: None, sort, group: None }
        };
        let matching = docs.iter().filter(|(_, doc)| plans().all(|plan| doc.matches(plan)));
        let mut expected: Vec<_> = matching.map(hit).collect();
        expected.sort_by(|a, b| SortKey::compare(&query.sort, &a.sort, &b.sort));
        check_pages(random, &view, query, expected, &docs);
    }
}

#[test]
fn shards_that_share_a_control_still_find_the_best_hits_between_them() {
    let random = &mut Rng::with_seed(3);
    let views = [corpus(random).0, corpus(random).0];
    for _ in 0..60 {
        let query = ShardQuery { count_up_to: 50, ..ShardQuery::new(random_plan(random, 1), 10) };
        let best_under = |controls: [&SearchControl; 2]| {
            let mut hits = Vec::new();
            for (shard, (view, control)) in views.iter().zip(controls).enumerate().rev() {
                let found = Searcher::new(view, control, None).query(&query, None).unwrap();
                hits.extend(found.hits().map(|hit| (-hit.score.unwrap(), shard, hit.doc)));
            }
            hits.sort_by(|a, b| a.partial_cmp(b).unwrap());
            hits.truncate(10);
            hits
        };
        let [shared, first, second] = [(); 3].map(|()| SearchControl::default().sharing(10));
        assert_eq!(best_under([&shared, &shared]), best_under([&first, &second]));
    }
}

#[test]
fn a_cancelled_search_stops() {
    let (view, control) = (corpus(&mut Rng::with_seed(4)).0, SearchControl::default());
    control.cancel();
    let result =
        Searcher::new(&view, &control, None).query(&ShardQuery::new(Plan::MatchAll, 1), None);
    assert!(matches!(result, Err(super::SearchError::Cancelled)));
}
