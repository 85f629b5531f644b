//! Analyzers in an index's settings, and `_analyze`.

use serde_json::{Value, json};

use crate::field_types::Column;
use crate::harness::shared;

fn definition(analysis: Value, field: Value) -> Value {
    json!({"settings": {"analysis": analysis}, "mappings": {"properties": {"f": field}}})
}

#[test]
fn analyze_counts_offsets_in_utf16_and_runs_on_across_values() {
    let reply = shared().node(0).post("/_analyze", json!({"text": ["😀 Été", "42"]})).ok();
    let expected = json!([
        {"token": "😀", "start_offset": 0, "end_offset": 2, "type": "<EMOJI>", "position": 0},
        {"token": "été", "start_offset": 3, "end_offset": 6, "type": "<ALPHANUM>", "position": 1},
        {"token": "42", "start_offset": 7, "end_offset": 9, "type": "<NUM>", "position": 2},
    ]);
    assert_eq!(reply["tokens"], expected);
}

#[test]
fn analyze_explains_each_stage() {
    let request = json!({
        "text": "<b>Foxes</b>",
        "char_filter": ["html_strip"],
        "tokenizer": "standard",
        "filter": ["lowercase", {"type": "stemmer", "language": "english"}],
        "explain": true,
    });
    let detail = &shared().node(0).post("/_analyze", request).ok()["detail"];
    assert_eq!(detail["charfilters"][0]["filtered_text"], json!(["Foxes"]));
    let stages = [&detail["tokenizer"], &detail["tokenfilters"][0], &detail["tokenfilters"][1]];
    assert_eq!(stages.map(|stage| &stage["tokens"][0]["token"]), ["Foxes", "foxes", "fox"]);
}

#[test]
fn analyze_refuses_what_it_cannot_do() {
    let post = |request| shared().node(0).post("/_analyze", request);
    post(json!({"text": "a", "analyzer": "absent"})).fails(400, "[absent]");
    post(json!({"text": "a", "tokenizer": "standard", "filter": ["hunspell"]}))
        .fails(400, "[hunspell] is not supported");
    post(json!({"text": "a ".repeat(10_001)})).fails(400, "index.analyze.max_token_count");
    if std::env::var_os("SAKUIN_DICTIONARIES").is_none() {
        post(json!({"text": "寿司", "analyzer": "kuromoji"})).fails(400, "sakuin build-dictionary");
    }
}

#[test]
fn a_custom_analyzer_indexes_and_another_searches() {
    let analysis = json!({
        "filter": {"starts": {"type": "edge_ngram", "min_gram": 2, "max_gram": 5}},
        "analyzer": {"typing": {"char_filter": "html_strip", "tokenizer": "standard", "filter": ["lowercase", "asciifolding", "starts"]}},
    });
    let field = json!({"type": "text", "analyzer": "typing", "search_analyzer": "standard"});
    let names =
        Column::with("typing", definition(analysis, field), json!(["<em>Crème</em>", "Crab"]));
    assert_eq!(names.find(json!({"match": {"f": "CRE"}})), "0");
    assert_eq!(names.find(json!({"match": {"f": "cr"}})), "01");
    assert_eq!(names.find(json!({"match": {"f": "em"}})), "");
}

#[test]
fn cjk_bigrams_find_words_inside_japanese_text() {
    let field = json!({"type": "text", "analyzer": "cjk"});
    let pages =
        Column::with("cjk", definition(json!({}), field), json!(["東京都のｶﾞｲﾄﾞ", "京都と東京"]));
    assert_eq!(pages.find(json!({"match_phrase": {"f": "東京都"}})), "0");
    assert_eq!(pages.find(json!({"match_phrase": {"f": "ガイド"}})), "0");
    assert_eq!(pages.find(json!({"match": {"f": "東京"}})), "01");
}

#[test]
fn updateable_synonyms_change_while_the_index_is_open() {
    let analysis = json!({
        "filter": {"same": {"type": "synonym_graph", "updateable": true, "synonyms": ["NY, New York"]}},
        "analyzer": {"wide": {"tokenizer": "standard", "filter": ["lowercase", "same"]}},
    });
    let node = shared().node(0);
    let indexing = definition(analysis.clone(), json!({"type": "text", "analyzer": "wide"}));
    node.put("/column-synonyms", indexing).fails(400, "not allowed to run in index time mode");

    let field = json!({"type": "text", "search_analyzer": "wide"});
    let places = Column::with(
        "synonyms",
        definition(analysis, field),
        json!(["new york", "york is new", "big apple"]),
    );
    assert_eq!(places.find(json!({"match": {"f": "ny"}})), "0");
    let put = |key: &str, value: Value| node.put("/column-synonyms/_settings", json!({key: value}));
    put("analysis.filter.same.synonyms", json!(["ny, big apple"])).ok();
    assert_eq!(places.find(json!({"match": {"f": "ny"}})), "2");
    put("analysis.filter.same.synonyms", json!(["a => b => c"])).fails(400, "line 1");
    put("analysis.analyzer.wide.tokenizer", json!("keyword")).fails(400, "non dynamic settings");
}
