//! Microbenchmarks of what one shard spends its time on, over seeded log lines.

#![expect(clippy::unwrap_used, reason = "a failure should end the benchmark")]

use std::ops::Range;
use std::sync::{Arc, LazyLock};

use divan::Bencher;
use divan::counter::ItemsCount;
use sakuin_dsl::Schema;
use sakuin_dsl::document::Parser;
use sakuin_dsl::query::AutomatonCache;
use sakuin_dsl::search::{SearchRequest, TargetIndex};
use sakuin_engine::aggs::AggCollector;
use sakuin_engine::search::{Collector, SearchControl, Searcher};
use sakuin_engine::segment::{
    self, LiveSegment, OwnedBytes, Segment, SegmentBuilder, StoredDoc, Versioning, View,
};
use sakuin_plan::IndexedDoc;
use serde_json::{Value, json};

const SEGMENT_DOCS: usize = 20_000;
const SEGMENTS: usize = 5;

static SCHEMA: LazyLock<Schema> = LazyLock::new(|| {
    let mappings = json!({"properties": {
        "at": {"type": "date"}, "bytes": {"type": "long"},
        "host": {"type": "keyword"}, "message": {"type": "text"},
    }});
    Schema::new(&Default::default(), mappings.as_object().unwrap()).unwrap()
});

static SOURCES: LazyLock<Vec<String>> = LazyLock::new(|| {
    let mut random = fastrand::Rng::with_seed(1);
    let mut skewed = |count: f32| count.powf(random.f32()) as u32;
    let line = |number: usize| {
        let message: String = (0..20).map(|_| format!("w{} ", skewed(50_000.0))).collect();
        let (host, bytes) = (format!("web-{}", skewed(40.0)), skewed(1e6));
        json!({"at": number * 5_000, "bytes": bytes, "host": host, "message": message}).to_string()
    };
    (0..SEGMENTS * SEGMENT_DOCS).map(line).collect()
});

static VIEW: LazyLock<View> = LazyLock::new(|| {
    let open = |number| {
        let file = build_segment(number * SEGMENT_DOCS..(number + 1) * SEGMENT_DOCS);
        LiveSegment::new(Arc::new(Segment::open(OwnedBytes::new(file)).unwrap()))
    };
    View::new((0..SEGMENTS).map(open).collect())
});

fn main() {
    LazyLock::force(&VIEW);
    divan::main();
}

fn build_segment(numbers: Range<usize>) -> Vec<u8> {
    let (mut parser, mut doc) = (Parser::default(), IndexedDoc::default());
    let (mut builder, mut file) = (SegmentBuilder::default(), Vec::new());
    for number in numbers {
        let (id, source) = (&number.to_string(), SOURCES[number].as_bytes());
        parser.parse(&SCHEMA, id, None, source, &mut doc).unwrap();
        builder.add(&StoredDoc { id, routing: None, source }, Versioning::default(), &doc).unwrap();
    }
    builder.finish(&mut file).unwrap();
    file
}

#[divan::bench(counter = ItemsCount::new(SEGMENT_DOCS), sample_count = 20)]
fn parse() {
    let (mut parser, mut doc) = (Parser::default(), IndexedDoc::default());
    for source in &SOURCES[..SEGMENT_DOCS] {
        parser.parse(&SCHEMA, "1", None, source.as_bytes(), &mut doc).unwrap();
    }
}

#[divan::bench(counter = ItemsCount::new(SEGMENT_DOCS), sample_count = 10)]
fn parse_and_build_segment() -> Vec<u8> {
    build_segment(0..SEGMENT_DOCS)
}

#[divan::bench(counter = ItemsCount::new(SEGMENTS * SEGMENT_DOCS), sample_count = 5)]
fn merge() {
    segment::merge(VIEW.segments(), Default::default(), &mut std::io::sink()).unwrap();
}

#[divan::bench]
fn find_id(bencher: Bencher) {
    let id = || rand::random_range(..2 * SOURCES.len()).to_string();
    bencher.with_inputs(id).bench_refs(|id| VIEW.find(id).unwrap());
}

#[divan::bench]
fn read_source(bencher: Bencher) {
    let doc = || rand::random_range(..SOURCES.len() as u32);
    bencher.with_inputs(doc).bench_values(|doc| VIEW.stored(doc).unwrap());
}

fn request(name: &str) -> Value {
    let hours = json!({"field": "at", "fixed_interval": "1h"});
    match name {
        "union" => json!({"query": {"match": {"message": "w2 w40 w900"}}}),
        "intersection" => {
            json!({"query": {"match": {"message": {"query": "w2 w40", "operator": "and"}}}})
        }
        "phrase" => json!({"query": {"match_phrase": {"message": "w1 w5"}}}),
        "sort" => json!({"sort": [{"bytes": "desc"}, {"at": "asc"}]}),
        "deep_sort" => json!({"sort": [{"at": "desc"}], "from": 50_000}),
        "terms" => json!({"size": 0, "aggs": {"a": {"terms": {"field": "host"}}}}),
        _ => json!({"size": 0, "aggs": {"a": {
            "date_histogram": hours, "aggs": {"b": {"sum": {"field": "bytes"}}},
        }}}),
    }
}

#[divan::bench(args = ["union", "intersection", "phrase", "sort", "deep_sort", "terms", "hours"])]
fn query_phase(bencher: Bencher, name: &str) {
    let request = SearchRequest::from_json(request(name).as_object().unwrap()).unwrap();
    let patterns = &AutomatonCache::default();
    let target = TargetIndex {
        name: "logs",
        names: None,
        schema: &SCHEMA,
        filter: None,
        boost: 1.0,
        patterns,
    };
    let bound = request.bind(&[target], 0).unwrap().remove(0).unwrap();
    let aggs = request.aggs.as_ref().map(|aggs| aggs.bind(&target, &bound, 0).unwrap());
    bencher.bench_local(|| {
        let control = SearchControl::new(None);
        let searcher = Searcher::new(&VIEW, &control, None);
        let mut collector = aggs.as_ref().map(|aggs| AggCollector::new(&aggs.plan));
        let as_collector = collector.as_mut().map(|it| it as &mut dyn Collector);
        let hits = searcher.query(&bound.query, as_collector).unwrap();
        (hits, collector.map(|collector| collector.finish(&searcher).unwrap()))
    });
}
