//! Model-based tests: seeded random searches over any layout of shards must equal a plain filter
//! and sort in memory.

use std::cmp::Ordering;

use fastrand::Rng;
use serde_json::{Value, json};

use super::{hits, ids, scroll_through, search, walk};
use crate::harness::{Client, shared};

const FIELDS: [&str; 3] = ["few", "many", "word"];

/// A layout of random documents over two indices, with skew, ties, gaps and deletes.
struct Corpus {
    pattern: String,
    documents: Vec<Value>,
}

impl Corpus {
    fn load(node: &Client, name: &str, count: usize, random: &mut Rng) -> Self {
        let long = json!({"type": "long"});
        let fields = json!({"n": long, "few": long, "many": {"type": "double"}, "word": {"type": "keyword"}});
        for suffix in ["a", "b"] {
            node.create_index(
                &format!("{name}-{suffix}"),
                random.u32(1..7),
                random.u32(0..2),
                fields.clone(),
            );
        }
        let mut documents = Vec::new();
        for batch in (0..count).collect::<Vec<_>>().chunks(count / 3 + 1) {
            let mut lines = String::new();
            for &n in batch {
                let mut action = json!({"_index": format!("{name}-{}", ["a", "a", "b"][n % 3]), "_id": n.to_string()});
                // The largest numbers are all routed to one shard.
                if n > count / 2 {
                    action["routing"] = "crowd".into();
                }
                let document = document(n, random);
                lines += &format!("{}\n{document}\n", json!({"index": action}));
                match random.u8(..20) {
                    0 => lines += &format!("{}\n", json!({"delete": action})),
                    _ => documents.push(document),
                }
            }
            assert_eq!(node.send("POST", "/_bulk?refresh=true", &lines).ok()["errors"], false);
        }
        Self { pattern: format!("{name}-*"), documents }
    }
}

fn document(n: usize, random: &mut Rng) -> Value {
    let values = [
        json!(random.i64(-2..3)),
        json!(random.i32(-9999..9999) as f64 / 8.0),
        json!(format!("w{}", random.u8(..40))),
    ];
    let present = FIELDS.into_iter().zip(values).filter(|_| random.u8(..5) > 0);
    present.chain([("n", json!(n))]).collect()
}

struct Case {
    /// The least `n` that matches.
    least: usize,
    /// Each key's field, whether it descends, and whether documents without it come first.
    keys: Vec<(&'static str, bool, bool)>,
}

impl Case {
    /// The keys end with `n`, so that they order the documents fully.
    fn random(count: usize, random: &mut Rng) -> Self {
        let mut fields = FIELDS.to_vec();
        random.shuffle(&mut fields);
        fields.truncate(random.usize(0..3));
        let keys = fields
            .into_iter()
            .chain(["n"])
            .map(|field| (field, random.bool(), random.bool()))
            .collect();
        Self { least: random.usize(0..count / 4), keys }
    }

    fn body(&self, size: usize) -> Value {
        let key = |&(field, descends, missing_first): &(&str, bool, bool)| {
            let (order, missing) = (
                if descends { "desc" } else { "asc" },
                if missing_first { "_first" } else { "_last" },
            );
            json!({field: {"order": order, "missing": missing}})
        };
        let sort: Value = self.keys.iter().map(key).collect();
        json!({"query": {"range": {"n": {"gte": self.least}}}, "sort": sort, "size": size, "_source": false})
    }

    fn expected(&self, corpus: &Corpus) -> Vec<usize> {
        let id = |document: &Value| document["n"].as_u64().unwrap() as usize;
        let mut matches: Vec<_> =
            corpus.documents.iter().filter(|it| id(it) >= self.least).collect();
        matches.sort_by(|left, right| {
            let orders = self.keys.iter().map(|&(field, descends, missing_first)| {
                let (order, is_reversed) = match (&left[field], &right[field]) {
                    (Value::String(left), Value::String(right)) => (left.cmp(right), descends),
                    (Value::Number(left), Value::Number(right)) => {
                        (left.as_f64().partial_cmp(&right.as_f64()).unwrap(), descends)
                    }
                    (left, right) => (left.is_null().cmp(&right.is_null()), missing_first),
                };
                if is_reversed { order.reverse() } else { order }
            });
            orders.fold(Ordering::Equal, Ordering::then)
        });
        matches.into_iter().map(id).collect()
    }
}

#[test]
fn a_sorted_search_over_any_shards_equals_a_plain_filter_and_sort() {
    for seed in 0..4 {
        let random = &mut Rng::with_seed(seed);
        let corpus = Corpus::load(shared().node(0), &format!("model-sort-{seed}"), 120, random);
        for number in 0..15 {
            let (case, size) = (Case::random(120, random), random.usize(1..130));
            let found = search(shared().node(number), &corpus.pattern, case.body(size));
            let expected = case.expected(&corpus);
            assert_eq!(found["hits"]["total"]["value"], expected.len());
            assert_eq!(
                ids(&found),
                expected[..size.min(expected.len())],
                "seed {seed}: {}",
                case.body(size)
            );
        }
    }
}

#[test]
fn from_search_after_and_scroll_each_equal_one_plain_sort() {
    let (random, cluster) = (&mut Rng::with_seed(11), shared());
    let corpus = Corpus::load(cluster.node(0), "model-paging", 3000, random);
    for _ in 0..6 {
        let case = Case::random(3000, random);
        let expected = case.expected(&corpus);
        for from in [random.usize(..1000), random.usize(1000..2000), expected.len() - 7, 5000] {
            let mut body = case.body(random.usize(1..40));
            body["from"] = from.into();
            let page = expected.iter().skip(from).take(body["size"].as_u64().unwrap() as usize);
            let found = search(cluster.node(from), &corpus.pattern, body.clone());
            assert_eq!(ids(&found), page.copied().collect::<Vec<_>>(), "{body}");
        }

        let body = case.body(random.usize(200..700));
        let walked = walk(body.clone(), |body| {
            search(cluster.node(random.usize(..3)), &corpus.pattern, body.clone())
        });
        assert_eq!(walked, expected, "{body}");

        let first = cluster
            .node(0)
            .post(&format!("/{}/_search?scroll=5m", corpus.pattern), body.clone())
            .ok();
        let next = |body: &Value| {
            cluster.node(random.usize(..3)).post("/_search/scroll", body.clone()).ok()
        };
        assert_eq!(scroll_through(first, next), expected, "{body}");
    }
}

/// With ties the model cannot say which comes first, but every way of paging must agree on it.
#[test]
fn tied_values_and_scores_page_as_one_long_page_does() {
    let (random, node) = (&mut Rng::with_seed(12), shared().node(1));
    let corpus = Corpus::load(node, "model-ties", 1800, random);
    let scored = json!({"bool": {"must": {"match_all": {}}, "should": [{"term": {"word": "w1"}}, {"term": {"few": 2}}]}});
    let pit = node.post(&format!("/{}/_pit?keep_alive=5m", corpus.pattern), Value::Null).ok();
    for mut body in [json!({"sort": [{"few": "desc"}]}), json!({"query": scored})] {
        body["size"] = 500.into();
        let first = node.post(&format!("/{}/_search?scroll=5m", corpus.pattern), body.clone()).ok();
        let mut scrolled =
            scroll_through(first, |body| node.post("/_search/scroll", body.clone()).ok());
        scrolled.sort_unstable();
        assert_eq!(scrolled, Case { least: 0, keys: vec![("n", false, false)] }.expected(&corpus));

        (body["pit"], body["size"]) = (json!({"id": pit["id"]}), 2000.into());
        let whole = node.post("/_search", body.clone()).ok();
        for from in [990, 1000, 1333, 1690] {
            (body["from"], body["size"]) = (from.into(), 25.into());
            let expected = &hits(&whole)[from..hits(&whole).len().min(from + 25)];
            assert_eq!(hits(&node.post("/_search", body.clone()).ok()), expected, "{body}");
        }
    }
}
