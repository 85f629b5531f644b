//! Generates random searches over the fields of the extreme documents.

use fastrand::Rng;
use serde_json::{Value, json};

const NUMBERS: [&str; 3] = ["longs", "doubles", "dates"];
const COLUMNS: [&str; 8] = ["tags", "tags", "keys", "longs", "doubles", "dates", "text", "flat"];

pub struct Requests(pub Rng);

impl Requests {
    /// A path and a body to post.
    pub fn next(&mut self, documents: usize) -> (String, Value) {
        let id = self.0.usize(..documents);
        let (path, mut body) = match self.0.u8(..12) {
            0 => return (format!("/it/_explain/{id}"), json!({"query": self.query(2)})),
            1 => {
                let filter = self.pick(["true", "*", "opaque.*,parts.name"]);
                return (format!("/it/_mget?_source={filter}"), json!({"ids": vec![id; 200]}));
            }
            2 => ("/it/_search?scroll=1s", self.fetch()),
            3..=6 => ("/it/_search", self.fetch()),
            _ => ("/it/_search?request_cache=false", json!({"size": 0, "aggs": self.aggs(3)})),
        };
        if body["size"] != 0 || self.0.bool() {
            body["query"] = self.query(2);
        }
        (path.into(), body)
    }

    fn pick<T, const N: usize>(&mut self, choices: [T; N]) -> T {
        self.0.choice(choices).unwrap()
    }

    fn query(&mut self, depth: u8) -> Value {
        let count = self.pick([2, 20, 500]);
        let (text, words) = (self.pick(["text", "lines"]), "word ".repeat(count));
        match self.0.u8(..if depth == 0 { 11 } else { 14 }) {
            0 => json!({"match_all": {}}),
            1 => json!({"match": {text: "a word"}}),
            2 => {
                json!({"match_phrase": {text: {"query": words, "slop": self.pick([0, 3, 1_000])}}})
            }
            3 => {
                json!({"match_phrase_prefix": {text: {"query": "word w", "max_expansions": count * 10}}})
            }
            4 => json!({"match": {text: {"query": "wort w123 w4567", "fuzziness": 2}}}),
            5 => json!({"wildcard": {self.pick(["text", "keys"]): self.pick(["*", "*1*k", "w*"])}}),
            6 => json!({"range": {self.pick(NUMBERS): {"gte": 29_000}}}),
            7 => {
                json!({"terms": {"keys": {"index": "it", "id": self.pick(["2", "9"]), "path": self.pick(["keys", "opaque.zeros"])}}})
            }
            8 => json!({"geo_distance": {"distance": "1km", "points": [-10, -10]}}),
            9 => json!({"query_string": {"query": "word OR tag-1 OR 7", "lenient": true}}),
            10 => {
                let mut inner_hits = self.fetch();
                inner_hits["name"] = self.0.u32(..).to_string().into();
                inner_hits["sort"] = json!([{"parts.sizes": "desc"}]);
                let query = json!({"match": {"parts.note": "word"}});
                json!({"nested": {"path": "parts", "query": query, "inner_hits": inner_hits}})
            }
            11 => {
                let decay = json!({"gauss": {"points": {"origin": [0, 0], "scale": "9km"}}});
                let functions = vec![decay; count];
                json!({"function_score": {"query": self.query(depth - 1), "functions": functions}})
            }
            _ => {
                let should: Value = (0..count.min(20)).map(|_| self.query(0)).collect();
                json!({"bool": {"should": should}})
            }
        }
    }

    fn fetch(&mut self) -> Value {
        let mut options = json!({"size": self.pick([3, 100])});
        for _ in 0..self.0.u8(1..4) {
            let (name, value) = match self.0.u8(..7) {
                0 => {
                    ("_source", self.pick([json!(false), json!(["*s"]), json!({"excludes": "*1"})]))
                }
                1 => ("fields", json!([{"field": "*", "include_unmapped": self.0.bool()}])),
                2 => ("docvalue_fields", json!(["keys", "longs", "dates", "points", "text"])),
                3 => ("explain", true.into()),
                4 => {
                    let sorted =
                        json!({self.pick(NUMBERS): {"mode": self.pick(["max", "median", "avg"])}});
                    (
                        "sort",
                        json!([sorted, {"keys": "desc"}, {"_geo_distance": {"points": [0, 0]}}]),
                    )
                }
                _ => ("highlight", self.highlight()),
            };
            options[name] = value;
        }
        options
    }

    fn highlight(&mut self) -> Value {
        let kind = self.pick(["unified", "unified", "plain", "fvh"]);
        let fields = if kind == "fvh" { json!({"text": {}}) } else { json!({"*": {}}) };
        let mut highlight = json!({
            "type": kind,
            "fields": fields,
            "require_field_match": self.0.bool(),
            "number_of_fragments": self.pick([0, 5, 1_000_000]),
            "fragment_size": self.pick([20, 100, 1_000_000]),
            "pre_tags": ["<".repeat(self.pick([3, 3, 1_000]))],
            "post_tags": [">"],
        });
        if kind == "plain" {
            highlight["max_analyzed_offset"] = 999_999.into();
        }
        highlight
    }

    fn aggs(&mut self, depth: u8) -> Value {
        (0..self.0.u8(1..3)).map(|n| (format!("a{n}"), self.aggregation(depth))).collect()
    }

    fn aggregation(&mut self, depth: u8) -> Value {
        let (column, number) = (self.pick(COLUMNS), self.pick(NUMBERS));
        let size = self.pick([5, 1_000, 60_000]);
        if depth == 0 || self.0.u8(..4) == 0 {
            return match self.0.u8(..6) {
                0 => json!({"cardinality": {"field": column, "precision_threshold": 40_000}}),
                1 => {
                    let percents: Value =
                        (0..self.pick([7, 500])).map(|n| f64::from(n) / 5.0).collect();
                    json!({"percentiles": {"field": number, "percents": percents}})
                }
                2 => {
                    json!({"percentiles": {"field": number, "hdr": {"number_of_significant_value_digits": 4}}})
                }
                3 => json!({"top_hits": self.fetch()}),
                _ => {
                    json!({self.pick(["sum", "extended_stats", "value_count"]): {"field": number}})
                }
            };
        }
        let ranges: Value = (0..200).map(|n| json!({"from": n})).collect();
        let sources =
            json!([{"x": {"terms": {"field": column}}}, {"y": {"terms": {"field": number}}}]);
        let mut buckets = match self.0.u8(..11) {
            0 => {
                json!({"multi_terms": {"terms": [{"field": "tags"}, {"field": number}], "size": size}})
            }
            1 => json!({"histogram": {"field": number, "interval": self.pick([1, 1_000])}}),
            2 => json!({"date_histogram": {"field": "dates", "calendar_interval": "day"}}),
            3 => json!({"auto_date_histogram": {"field": "dates", "buckets": 100}}),
            4 => json!({"range": {"field": number, "ranges": ranges}}),
            5 => json!({"geo_distance": {"field": "points", "origin": [0, 0], "ranges": ranges}}),
            6 if depth == 3 => json!({"composite": {"sources": sources, "size": size}}),
            7 => {
                let back = json!({"back": {"reverse_nested": {}, "aggs": self.aggs(depth - 1)}});
                let names = json!({"terms": {"field": "parts.name", "size": size}, "aggs": back});
                return json!({"nested": {"path": "parts"}, "aggs": {"names": names}});
            }
            _ => json!({"terms": {"field": column, "size": size}}),
        };
        buckets["aggs"] = self.aggs(depth - 1);
        match self.0.u8(..6) {
            0 => buckets["aggs"]["page"] = json!({"bucket_sort": {"from": 1}}),
            1 => buckets["meta"] = json!({"note": "n".repeat(10_000)}),
            _ => {}
        }
        buckets
    }
}
