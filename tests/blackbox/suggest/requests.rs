//! What suggesters may see, and the ways to ask for them.

use serde_json::{Value, json};

use super::{completion, suggested};
use crate::harness::{Client, shared};

fn create(node: &Client, index: &str, words: &[(&str, &str)]) {
    let word = json!({"type": "text", "fields": {"complete": {"type": "completion"}}});
    node.create_index(index, 2, 1, json!({"word": word, "owner": {"type": "keyword"}}));
    node.load(index, words.iter().map(|(word, owner)| json!({"word": word, "owner": owner})));
}

#[test]
fn deleted_documents_and_those_that_an_alias_hides_are_never_suggested() {
    let (node, index) = (shared().node(0), "suggest-hidden");
    let words =
        [("planet", "a"), ("planet", "b"), ("planes", "b"), ("planed", "a"), ("plant", "a")];
    create(node, index, &words);
    let alias = json!({"filter": {"term": {"owner": "a"}}});
    node.put(&format!("/{index}/_alias/suggest-owner"), alias).ok();
    let check = |target: &str, expected: &[&str]| {
        let mut complete = completion("word.complete", "pla");
        complete["completion"]["skip_duplicates"] = true.into();
        let spelling =
            ["term", "phrase"].map(|it| json!({"text": "planex", it: {"field": "word"}}));
        for suggester in spelling.iter().chain([&complete]) {
            let mut found = suggested(shared().node(1), target, suggester);
            found.sort();
            assert_eq!(found, expected, "{target} {suggester}");
        }
    };
    check(index, &["planed", "planes", "planet", "plant"]);
    check("suggest-owner", &["planed", "planet", "plant"]);
    let found = node.get("/suggest-owner/_search?suggest_field=word&suggest_text=planett").ok();
    let best = &found["suggest"]["word"][0]["options"][0];
    assert_eq!((&best["text"], &best["freq"]), (&json!("planet"), &json!(1)));
    let collate = json!({"query": {"source": {"term": {"owner": "b"}}}});
    let collated = json!({"text": "planex", "phrase": {"field": "word", "collate": collate}});
    assert!(suggested(node, "suggest-owner", &collated).is_empty());
    assert!(!suggested(node, index, &collated).is_empty());

    node.delete(&format!("/{index}/_doc/3?refresh")).ok();
    node.put(&format!("/{index}/_doc/4?refresh"), json!({"word": "moon", "owner": "a"})).ok();
    check(index, &["planes", "planet"]);
    check("suggest-owner", &["planet"]);
}

#[test]
fn suggestions_come_with_every_kind_of_search() {
    let (node, index) = (shared().node(0), "suggest-kinds");
    create(node, index, &[("river", "a"), ("rivet", "b")]);
    let suggest = json!({"text": "rive", "t": {"term": {"field": "word"}},
        "p": {"phrase": {"field": "word"}}, "c": {"completion": {"field": "word.complete"}}});
    let search = |params: &str, body| node.post(&format!("/{index}/_search?{params}"), body).ok();

    let alone = search("", json!({"suggest": suggest, "profile": true}));
    assert_eq!(alone["hits"]["total"], json!({"value": 0, "relation": "eq"}));
    let phases = alone["profile"]["coordinator"]["phases"].as_array().unwrap();
    assert_eq!(phases.iter().map(|it| &it["name"]).collect::<Vec<_>>(), ["prepare", "suggest"]);
    let expected = &alone["suggest"];
    assert_eq!(expected["c"][0]["options"][1]["_source"], json!({"word": "rivet", "owner": "b"}));

    let with_query = json!({"suggest": suggest, "query": {"term": {"owner": "a"}}});
    for params in ["", "scroll=1m", "search_type=dfs_query_then_fetch"] {
        let found = search(params, with_query.clone());
        assert_eq!((&found["suggest"], &found["hits"]["total"]["value"]), (expected, &json!(1)));
    }
    let typed = search("typed_keys", json!({"suggest": suggest}));
    let names: Vec<_> = typed["suggest"].as_object().unwrap().keys().collect();
    assert_eq!(names, ["completion#c", "phrase#p", "term#t"]);
    let lines = format!("{{}}\n{with_query}\n");
    let many = node.send("POST", &format!("/{index}/_msearch"), &lines).ok();
    assert_eq!(&many["responses"][0]["suggest"], expected);
    let by_url = search("suggest_field=word&suggest_text=rive&suggest_size=1", Value::Null);
    assert_eq!(by_url["suggest"]["word"][0]["options"], json!([expected["t"][0]["options"][0]]));

    let source =
        json!({"bool": {"must": [{"term": {"word": "{{suggestion}}"}}, {"term": {"owner": "b"}}]}});
    node.put(
        "/_scripts/suggest-collate",
        json!({"script": {"lang": "mustache", "source": source}}),
    )
    .ok();
    let phrase = json!({"field": "word", "collate": {"query": {"id": "suggest-collate"}}});
    assert_eq!(suggested(node, index, &json!({"text": "rive", "phrase": phrase})), ["rivet"]);

    let idle = json!({"suggest": {}, "ext": {}, "knn": [], "sub_searches": [], "query": {"match_all": {}}});
    assert_eq!(search("include_named_queries_score", idle)["hits"]["total"]["value"], 2);
    for key in ["retriever", "rank", "knn", "ext"] {
        let body = json!({key: {"a": {}}});
        node.post(&format!("/{index}/_search"), body).fails(400, "not supported by sakuin");
    }
}

#[test]
fn a_long_word_has_the_same_edits_wherever_they_are() {
    let (node, word) =
        (crate::harness::shared().node(0), "abcdefghij".repeat(5) + &"語".repeat(500));
    node.create_index("suggest-long", 1, 0, json!({"k": {"type": "keyword"}}));
    let changed = |places: &[usize]| {
        let mut letters: Vec<_> = word.chars().collect();
        places.iter().for_each(|at| letters.swap(*at, at + 1));
        String::from_iter(letters)
    };
    let words = [changed(&[31]), changed(&[5, 49]), changed(&[5, 31, 40]), word.clone() + "xyz"];
    node.load("suggest-long", words.iter().map(|it| json!({"k": it})));
    let suggest = json!({"it": {"text": word, "term": {"field": "k"}}});
    let query = json!({"fuzzy": {"k": {"value": word, "fuzziness": 2}}});
    let found =
        node.post("/suggest-long/_search", json!({"query": query, "suggest": suggest})).ok();
    let all = |list: &Value, name: &str| {
        Value::from_iter(list.as_array().unwrap().iter().map(|it| it[name].clone()))
    };
    assert_eq!(all(&found["hits"]["hits"], "_id"), json!(["0", "1"]));
    assert_eq!(all(&found["suggest"]["it"][0]["options"], "text"), json!(words[..2]));
}
