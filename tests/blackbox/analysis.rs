//! Tests of custom analyzers in an index's settings, and of `_analyze`.

mod components;

use serde_json::{Value, json};

use crate::field_types::OneFieldIndex;
use crate::formats::copy_fixture;
use crate::harness::{Cluster, shared, wait_until};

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
    let names = OneFieldIndex::with(
        "typing",
        definition(analysis, field),
        json!(["<em>Crème</em>", "Crab"]),
    );
    assert_eq!(names.find(json!({"match": {"f": "CRE"}})), "0");
    assert_eq!(names.find(json!({"match": {"f": "cr"}})), "01");
    assert_eq!(names.find(json!({"match": {"f": "em"}})), "");
}

#[test]
fn cjk_bigrams_find_words_inside_japanese_text() {
    let field = json!({"type": "text", "analyzer": "cjk"});
    let pages = OneFieldIndex::with(
        "cjk",
        definition(json!({}), field),
        json!(["東京都のｶﾞｲﾄﾞ", "京都と東京"]),
    );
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
    let places = OneFieldIndex::with(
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

#[test]
fn shingles_and_bigrams_beside_unigrams_are_no_graph() {
    let bigrams = json!({"type": "cjk_bigram", "output_unigrams": true});
    let analysis = json!({
        "filter": {"bigrams": bigrams},
        "analyzer": {
            "shingles": {"tokenizer": "standard", "filter": ["shingle"]},
            "bigrams": {"tokenizer": "standard", "filter": ["bigrams"]},
        },
    });
    let column = |name: &str, values| {
        let field = json!({"type": "text", "analyzer": name});
        OneFieldIndex::with(name, definition(analysis.clone(), field), values)
    };
    let boats = column("shingles", json!(["red boat", "boat red", "red"]));
    assert_eq!(boats.find(json!({"match": {"f": "red boat"}})), "012");
    assert_eq!(boats.find(json!({"match": {"f": {"query": "red boat", "operator": "and"}}})), "01");
    assert_eq!(boats.find(json!({"match_phrase": {"f": "red boat"}})), "0");
    // Lucene counts the phrase once for "red" and once for the shingle at the same position.
    let phrase = json!({"query": {"match_phrase": {"f": "red boat"}}, "explain": true});
    let explained = boats.hits(phrase)[0]["_explanation"].to_string();
    assert!(explained.contains(r#""value":2.0,"description":"freq"#), "{explained}");
    let long = "a b c d e f g h i j k l m n o p q r s t u v boat";
    assert_eq!(boats.find(json!({"match": {"f": long}})), "01");
    assert_eq!(boats.find(json!({"match_phrase": {"f": long}})), "");
    let cities = column("bigrams", json!(["東京", "京都"]));
    assert_eq!(cities.find(json!({"match": {"f": "東京"}})), "01");
}

#[test]
fn french_folds_accents_and_keeps_words_that_are_also_nouns() {
    let field = json!({"type": "text", "analyzer": "french"});
    let shop = OneFieldIndex::with(
        "french",
        definition(json!({}), field),
        json!(["Télévision avec barre de son"]),
    );
    assert_eq!(shop.find(json!({"match": {"f": "television"}})), "0");
    assert_eq!(shop.find(json!({"match": {"f": "son"}})), "0");
    let request =
        json!({"tokenizer": "whitespace", "filter": ["word_delimiter_graph"], "text": "pizza 🍕"});
    assert_eq!(shared().node(0).post("/_analyze", request).ok()["tokens"][1]["token"], "🍕");
}

#[test]
fn the_plain_highlighter_joins_the_matched_parts_of_one_word() {
    let (node, index) = (shared().node(0), "analysis-parts");
    let parts = json!({"type": "word_delimiter_graph", "preserve_original": true});
    let analyzer = json!({"tokenizer": "standard", "filter": ["parts", "lowercase"]});
    let analysis = json!({"filter": {"parts": parts}, "analyzer": {"default": analyzer}});
    node.put(&format!("/{index}"), definition(analysis, json!({"type": "text"}))).ok();
    node.load(index, [json!({"f": "WiFi wi fi HiFi"})]);
    let highlight = json!({"type": "plain", "fields": {"f": {}}});
    let search = json!({"query": {"match": {"f": "wi fi"}}, "highlight": highlight});
    let reply = node.post(&format!("/{index}/_search"), search).ok();
    let expected = "<em>WiFi</em> <em>wi</em> <em>fi</em> Hi<em>Fi</em>";
    assert_eq!(reply["hits"]["hits"][0]["highlight"]["f"][0], expected);
}

#[test]
fn index_prefixes_match_every_term_with_the_prefix() {
    let (node, index) = (shared().node(0), "analysis-prefixes");
    node.create_index(
        index,
        1,
        0,
        json!({"f": {"type": "text", "index_prefixes": {"max_chars": 3}}}),
    );
    node.load(index, (0..9_000).map(|n| json!({"f": format!("red item{n}")})));
    let count = |query: Value| {
        let body = json!({"query": {"match_phrase_prefix": {"f": query}}});
        node.post(&format!("/{index}/_count"), body).ok()["count"].take()
    };
    assert_eq!([count("it".into()), count("red ite".into())], [9_000, 9_000]);
    assert_eq!([count("red i".into()), count("red item".into())], [50, 50]);
    assert_eq!(count(json!({"query": "red ite", "slop": 1})), 50);
}

/// `tests/fixtures/analysis-1` is release 0.1's snapshot `one` of the indices `plain` and `shop`.
/// The latter has "Télévisions anciennes" in its `french` field `name`.
#[test]
fn an_index_that_release_0_1_made_keeps_its_analysis() {
    let allowed = tempfile::tempdir().unwrap();
    copy_fixture("analysis-1", &allowed.path().join("old"));
    let mut cluster =
        Cluster::start_with(1, &["--repository-path", allowed.path().to_str().unwrap()]);
    let node = cluster.node(0);
    node.put("/_snapshot/old", json!({"type": "fs", "settings": {"location": "old"}})).ok();
    node.post("/_snapshot/old/one/_restore?wait_for_completion", Value::Null).ok();
    node.put("/shop/_doc/2?refresh", json!({"name": "Une télévision"})).ok();
    let mappings = node.get("/shop/_mapping").ok()["shop"].take();
    node.put("/shop-2", mappings).ok();
    let reindex = json!({"source": {"index": "shop"}, "dest": {"index": "shop-2"}});
    node.post("/_reindex?refresh", reindex).ok();
    node.put("/_snapshot/old/two?wait_for_completion", Value::Null).ok();
    let renamed = json!({"rename_pattern": "^", "rename_replacement": "back-", "indices": "shop*"});
    node.post("/_snapshot/old/two/_restore?wait_for_completion", renamed).ok();
    node.set_shards("shop", 2);
    node.wait_for_shards("shop", 2);

    cluster.crash_and_restart();
    let node = cluster.node(0);
    node.get("/_cluster/health?wait_for_status=yellow&timeout=80s").ok();
    for (index, unaccented) in [("shop", 0), ("back-shop", 0), ("shop-2", 2), ("back-shop-2", 2)] {
        let count = |word: &str| {
            let query = json!({"query": {"match": {"name": word}}});
            node.post(&format!("/{index}/_count"), query).ok()["count"].take()
        };
        assert_eq!([count("télévision"), count("television")], [2, unaccented], "{index}");
    }
    wait_until("the advice", || {
        let advice = node.get("/_advice").ok()["advice"].take();
        let old = advice.as_array().unwrap().iter().filter(|it| it["kind"] == "OldAnalysis");
        let named = old.filter(|it| it["reason"].as_str().unwrap().contains("french"));
        let mut indices: Vec<_> = named.map(|it| it["index"].as_str().unwrap()).collect();
        indices.sort_unstable();
        indices == ["back-shop", "shop"]
    });
}
