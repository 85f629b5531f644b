//! Tests of what only large segments have: indexes of columns, and trigrams of dictionaries.

use fastrand::Rng;
use sakuin_plan::number::encode_i64;
use sakuin_plan::{DocId, IndexedDoc, Plan};

use super::{corpus_of, pattern, random_plan};
use crate::search::{SearchControl, Searcher};
use crate::segment::View;
use crate::segment::tests::build;

fn matches(view: &View, plan: &Plan, ord: usize) -> Vec<DocId> {
    let control = SearchControl::default();
    let rows = Searcher::new(view, &control, None).matches(plan, ord).unwrap();
    rows.iter().map(|row| view.base(ord) + row).collect()
}

#[test]
fn filters_match_the_same_through_a_columns_index() {
    let random = &mut Rng::with_seed(5);
    let (view, docs) = corpus_of(random, &[(17_000, 2, 0), (6_000, 99, 0)]);
    for ord in 0..2 {
        let column = view.segment(ord).numbers("size").unwrap().unwrap();
        let groups = column.groups(&[(encode_i64(77), encode_i64(77))], 100).unwrap();
        assert!(groups.is_some_and(|groups| groups.count() < 15));
    }
    for _ in 0..60 {
        let size = std::iter::repeat_with(|| random_plan(random, 0))
            .find(|it| format!("{it:?}").contains("size"));
        let plan = Plan::all(
            size.into_iter().chain(random.bool().then(|| random_plan(random, 1))).collect(),
        );
        let found =
            (0..2).flat_map(|ord| matches(&view, &plan, ord)).filter(|row| docs.contains_key(row));
        let expected = docs.iter().filter(|(_, doc)| doc.matches(&plan)).map(|(row, _)| *row);
        assert!(found.eq(expected), "{plan:?}");
    }
}

#[test]
fn patterns_match_the_same_through_trigrams_and_for_few_candidates() {
    let random = &mut Rng::with_seed(6);
    let mut word = |length| -> String {
        (0..length)
            .map(|_| random.choice("abcdefgHé".chars().collect::<Vec<_>>()).unwrap())
            .collect()
    };
    let paths: Vec<_> = (0..4000).map(|at| word(at % 9)).collect();
    let indexed = |(at, path): (usize, &String)| {
        let mut doc = IndexedDoc::default();
        doc.term("path", path.as_bytes());
        doc.bytes("path", path.as_bytes());
        doc.term("part", &[(at % 200) as u8]);
        doc
    };
    let view = View::new(vec![build(&Vec::from_iter(paths.iter().enumerate().map(indexed)), 0)]);
    let mut found = 0;
    for round in 0..90 {
        let (first, second) = (word(round % 5), word(round % 2));
        let regex = [
            format!(".*{first}.*{second}"),
            format!("(?i:.?{first}.*)"),
            format!("{second}.*{first}"),
        ];
        let (matcher, is_narrow) = (pattern(&regex[round % 3]), round % 4 == 0);
        let is_wanted =
            |at: &usize| matcher.matches(paths[*at].as_bytes()) && (!is_narrow || at % 200 == 7);
        let expected: Vec<_> = (0..paths.len()).filter(is_wanted).map(|at| at as DocId).collect();
        let part = is_narrow.then(|| Plan::Term { field: "part".into(), term: vec![7] });
        let plan = Plan::all(
            [Plan::Terms { field: "path".into(), matcher }].into_iter().chain(part).collect(),
        );
        assert_eq!(matches(&view, &plan, 0), expected, "{}", regex[round % 3]);
        found += usize::from(!expected.is_empty());
    }
    assert!(found > 40, "{found}");
}
