//! Scripts that filter, score, sort and add fields, and `_execute`.

use serde_json::{Value, json};

use super::{SHOP, of_hits, search, shop, try_search};
use crate::harness::shared;

fn count(query: Value) -> Value {
    search(json!({"query": query, "size": 0}))["hits"]["total"]["value"].take()
}

fn script_score(query: Value, source: &str) -> Value {
    json!({"script_score": {"query": query, "script": source}})
}

#[test]
fn a_script_filters_on_columns_and_on_the_source() {
    let matches = |source: &str| {
        count(json!({"script": {"script": {"source": source, "params": {"f": "n", "most": 2.50}}}}))
    };
    assert_eq!(matches("doc[params.f].value % 10 == 3"), 4);
    assert_eq!(matches("!doc['price'].empty && doc['price'].value <= params.most"), 4);
    assert_eq!(
        matches("doc.tags.contains('red') && doc['day'].value.dayOfWeekEnum == DayOfWeek.MONDAY"),
        3
    );
    assert_eq!(matches("params._source.title.endsWith('7')"), 4);
    assert_eq!(matches("doc['place'].arcDistance(0, 0) < 250000"), 3);
    assert_eq!(
        matches("for (f in ['n', 'no']) { if (!doc.containsKey(f)) return $('price', 0) == 0 }"),
        10
    );
    let script = "Math.min(params.num_terms, 1 + doc['n'].value / 30)";
    let enough = json!({"terms": ["red", "all"], "minimum_should_match_script": script});
    assert_eq!(count(json!({"terms_set": {"tags": enough}})), 35);
    let sizes = json!({"script": {"script": "doc['parts.size'].value > 97"}});
    assert_eq!(count(json!({"nested": {"path": "parts", "query": sizes}})), 3);
}

#[test]
fn a_script_scores_with_the_querys_score_boost_and_least_score() {
    let query = json!({"script_score": {
        "query": {"match_all": {"boost": 3}}, "script": "_score * doc['n'].value", "boost": 2, "min_score": 225,
    }});
    assert_eq!(of_hits(&search(json!({"query": query})), "/_score"), json!([234.0, 228.0]));

    let source = "saturation(doc['n'].value, 39) + decayDateLinear('2024-01-12T12:00:00Z', '2d', '0', 0.5, doc['day'].value)";
    let best = search(json!({"query": script_score(json!({"match_all": {}}), source), "size": 1}));
    assert_eq!((of_hits(&best, "/_id"), of_hits(&best, "/_score")), (json!(["39"]), json!([1.5])));

    let functions = json!([
        {"filter": {"term": {"tags": "red"}}, "script_score": {"script": "doc['n'].value"}, "weight": 2},
        {"script_score": {"script": "0.5"}},
    ]);
    let query = json!({"function_score": {"functions": functions, "score_mode": "sum"}});
    assert_eq!(
        of_hits(&search(json!({"query": query, "size": 2})), "/_score"),
        json!([76.5, 72.5])
    );
}

#[test]
fn a_script_fails_only_for_documents_that_the_search_could_return() {
    let (price, has_price) = ("doc['price'].value", json!({"exists": {"field": "price"}}));
    let scored = script_score(json!({"match_all": {}}), price);
    try_search(json!({"query": scored})).fails(400, "A document doesn't have a value for a field");
    let by_value = json!({"function_score": {"field_value_factor": {"field": "price"}}});
    for query in [scored, by_value] {
        let guarded =
            search(json!({"query": {"bool": {"must": query, "filter": has_price}}, "size": 1}));
        assert_eq!(of_hits(&guarded, "/_score"), json!([19.5]));
    }
    let cheap = json!({"script": {"script": "doc['price'].value < 2"}});
    assert_eq!(count(json!({"bool": {"must_not": cheap, "filter": has_price}})), 27);
    try_search(json!({"query": {"bool": {"must_not": cheap}}})).fails(400, "script_exception");

    let client = shared().node(0);
    client.create_index("scripts-deleted", 1, 0, json!({"price": {"type": "double"}}));
    client.load("scripts-deleted", (0..40).map(|n| json!({"price": (n > 0).then_some(n)})));
    client.delete("/scripts-deleted/_doc/0?refresh").ok();
    let query = script_score(json!({"match_all": {}}), price);
    assert_eq!(
        client.post("/scripts-deleted/_search", json!({"query": query})).ok()["hits"]["max_score"],
        39.0
    );
}

#[test]
fn a_script_sorts_by_numbers_and_by_strings() {
    let by = |kind, source, order| json!([{"_script": {"type": kind, "script": source, "order": order}}, "n"]);
    let sort = by("number", "doc['n'].value % 20 * _score", "desc");
    assert_eq!(
        of_hits(&search(json!({"sort": sort, "size": 3})), "/sort"),
        json!([[19.0, 19], [19.0, 39], [18.0, 18]])
    );

    let sort = by("string", "'' + doc['n'].value", "asc");
    let page = search(json!({"sort": sort, "size": 3, "search_after": ["19", 19]}));
    assert_eq!(of_hits(&page, "/_id"), json!(["2", "20", "21"]));

    let nested = json!({"type": "number", "script": "doc['parts.size'].value", "mode": "max", "nested": {"path": "parts"}});
    assert_eq!(
        of_hits(&search(json!({"sort": {"_script": nested}, "size": 1})), "/sort"),
        json!([[61.0]])
    );

    let partial = json!({"type": "number", "script": "if (doc['n'].value > 0) return -1;"});
    let page = search(json!({"sort": {"_script": partial}, "from": 38}));
    assert_eq!(of_hits(&page, "/sort"), json!([[-1.0], [0.0]]));

    for order in ["asc", "desc"] {
        let mut of_none = nested.clone();
        of_none["nested"]["filter"] = json!({"match_none": {}});
        of_none["order"] = order.into();
        let page = search(json!({"sort": {"_script": of_none}, "size": 1}));
        assert_eq!(of_hits(&page, "/sort"), json!([[f64::MAX]]));
    }
}

#[test]
fn script_fields_give_any_json_and_replace_the_source() {
    let fields = json!({
        "sum": {"script": "doc['n'].value + doc['price'].value"},
        "tags": {"script": "doc['tags']"},
        "next": {"script": "doc['day'].value.plusDays(1)"},
        "parts": {"script": "['sizes': params._source.parts.collect(p -> p.size)]"},
        "fails": {"script": "1 / 0 * doc['n'].value", "ignore_failure": true},
    });
    let hit =
        &search(json!({"query": {"term": {"n": 1}}, "script_fields": fields}))["hits"]["hits"][0];
    let expected = json!({
        "sum": [1.5], "tags": ["all", "green"], "next": ["2024-01-03T12:00:00.000Z"], "parts": [{"sizes": [1, 99]}],
    });
    assert_eq!((&hit["fields"], &hit["_source"]), (&expected, &Value::Null));
}

#[test]
fn a_script_sees_only_what_the_mapping_shows_of_the_source() {
    let client = shared().node(0);
    client.put("/scripts-hidden", json!({"mappings": {"_source": {"excludes": ["secret"]}}})).ok();
    client.load("scripts-hidden", [json!({"secret": 1, "open": 2})]);
    let body = json!({"script_fields": {"all": {"script": "params._source"}}});
    assert_eq!(
        of_hits(&client.post("/scripts-hidden/_search", body).ok(), "/fields/all"),
        json!([[{"open": 2}]])
    );
}

#[test]
fn a_stored_script_is_compiled_when_it_is_stored_and_runs_by_its_id() {
    let store =
        |path, source| shop().put(path, json!({"script": {"lang": "painless", "source": source}}));
    store("/_scripts/scripts-above", "doc['n'].value > params.least").ok();
    assert_eq!(
        count(json!({"script": {"script": {"id": "scripts-above", "params": {"least": 36}}}})),
        3
    );
    store("/_scripts/scripts-wrong", "doc['n'].value +").fails(400, "compile error");
    store("/_scripts/scripts-wrong/score", "ctx._source.n++")
        .fails(400, "cannot resolve symbol [ctx]");
    try_search(json!({"query": {"script": {"script": {"id": "scripts-absent"}}}}))
        .fails(400, "scripts-absent");
}

#[test]
fn execute_runs_a_script_alone_or_on_a_document() {
    let execute = |body| shop().post("/_scripts/painless/_execute", body);
    let script = json!({"source": "params.a / params.b", "params": {"a": 1.0, "b": 4}});
    assert_eq!(execute(json!({"script": script})).ok(), json!({"result": "0.25"}));
    let setup = json!({"index": &SHOP[1..], "document": {"n": 4}});
    let on = |context, source| {
        execute(json!({"script": source, "context": context, "context_setup": setup})).ok()
    };
    assert_eq!(on("score", "doc['n'].value / 5.0"), json!({"result": 0.8}));
    assert_eq!(on("filter", "doc['n'].value > 4"), json!({"result": false}));

    let error = execute(json!({"script": "int a = 1;\nreturn a + b;"})).json()["error"].take();
    assert_eq!((&error["position"]["line"], &error["position"]["column"]), (&json!(2), &json!(12)));
    assert_eq!(error["script_stack"], json!(["return a + b;", "           ^---- HERE"]));
    execute(json!({"script": "new BigDecimal('1')"}))
        .fails(400, "class [BigDecimal] is not supported by sakuin");
}

#[test]
fn a_script_with_state_or_randomness_runs_for_every_document() {
    let node = shared().node(0);
    node.create_index("scripts-state", 1, 0, json!({"k": {"type": "keyword"}}));
    node.load("scripts-state", (0..30).map(|n| json!({"k": format!("k{}", n % 3)})));
    let source = "def k = doc['k'].value; !params.seen.contains(k) && params.seen.add(k)";
    let first_of_each = json!({"script": {"script": {"source": source, "params": {"seen": []}}}});
    let random = json!({"cardinality": {"script": "Optional.empty().orElseGet(Math::random)"}});
    let search = |body| node.post("/scripts-state/_search", body).ok();
    assert_eq!(search(json!({"query": first_of_each, "size": 0}))["hits"]["total"]["value"], 3);
    assert_eq!(search(json!({"aggs": {"it": random}}))["aggregations"]["it"]["value"], 30);
}

#[test]
fn a_loop_over_a_fields_values_sees_each_documents_own() {
    let node = shared().node(0);
    let values = |n: i64| Vec::from_iter((0..n % 5).map(|nth| n + 7 * nth));
    node.create_index("scripts-loop", 1, 0, json!({"m": {"type": "long"}}));
    node.load("scripts-loop", (0..60).map(|n| json!({"m": values(n)})));
    let script =
        "long sum = 1; for (def it : doc['m']) { if (it > 50) { return -sum } sum += it } sum";
    let expected = |n| {
        let sum = 1 + values(n).iter().filter(|it| **it <= 50).sum::<i64>();
        if values(n).iter().any(|it| *it > 50) { -sum } else { sum }
    };
    let found =
        node.post("/scripts-loop/_search", json!({"aggs": {"it": {"sum": {"script": script}}}}));
    assert_eq!(
        found.ok()["aggregations"]["it"]["value"],
        (0..60).map(expected).sum::<i64>() as f64
    );
}
