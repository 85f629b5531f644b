//! What the parser accepts, and what it gives the engine.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sakuin_plan::Value as Indexed;
use serde_json::{Value, json};

use super::*;

fn schema(mappings: Value) -> Schema {
    Schema::new(&Map::new(), mappings.as_object().unwrap()).unwrap()
}

fn parse(schema: &Schema, source: &str) -> Result<(IndexedDoc, Option<Box<NewFields>>)> {
    let mut doc = IndexedDoc::default();
    let new_fields = Parser::default().parse(schema, "1", None, source.as_bytes(), &mut doc)?;
    Ok((doc, new_fields))
}

/// The terms of each nested object, and last of the root.
fn terms(doc: &IndexedDoc) -> Vec<String> {
    let row = |entries: &[sakuin_plan::Entry]| {
        let terms = entries.iter().filter_map(|entry| match doc.read(entry) {
            (field, Indexed::Term(term)) => Some(format!("{field}={}", term.escape_ascii())),
            _ => None,
        });
        terms.collect::<Vec<_>>().join(" ")
    };
    doc.nested_rows().chain([doc.root_row()]).map(row).collect()
}

#[test]
fn malformed_json_is_refused_with_its_place() {
    let schema = schema(json!({"dynamic": false}));
    let deep = format!(r#"{{"a":{}{}}}"#, "[".repeat(100_000), "]".repeat(100_000));
    let wide: String = (0..40).map(|n| format!(r#""k{}":1,"#, n % 39)).collect();
    for (source, expected) in [
        ("", "must be an object"),
        ("[1]", "must be an object"),
        ("{\n\"a\": tru}", "[2:6] expected a value"),
        (r#"{"a":1,}"#, "expected a key"),
        (r#"{"a":01}"#, "expected ','"),
        (r#"{"a":1e999}"#, "invalid number"),
        (r#"{"a":"\x41"}"#, "invalid escape"),
        (r#"{"a":"b\"#, "unterminated"),
        (r#"{"a":1} {}"#, "after the document"),
        (r#"{"a":{"b":1,"\u0062":2}}"#, "Duplicate field 'b'"),
        (&format!(r#"{{{wide}"z":1}}"#), "Duplicate field 'k0'"),
        (&deep, "levels deep"),
        (r#"{"_id":"x"}"#, "[_id] is a metadata field"),
    ] {
        let error = parse(&schema, source).map(drop).unwrap_err();
        assert!(error.reason().contains(expected), "{expected}: {error}");
    }
}

#[test]
fn nested_objects_dotted_keys_and_copies_land_in_their_own_rows() {
    let schema = schema(json!({"properties": {
        "all": {"type": "keyword"},
        "n": {"type": "nested", "properties": {"k": {"type": "keyword", "copy_to": "all"}}},
        "o.k": {"type": "keyword", "ignore_above": 2, "null_value": "no"},
    }}));
    let source = r#"{"n": [{"k": "a"}, null, {"k": [1.50, true]}], "o.k": ["long", null]}"#;
    let (doc, new_fields) = parse(&schema, source).unwrap();
    assert!(new_fields.is_none());
    assert_eq!(
        terms(&doc),
        [
            "_nested_path=n n.k=a",
            "_nested_path=n n.k=1.50 n.k=true",
            "all=a all=1.50 all=true o.k=no _ignored=o.k"
        ]
    );
}

#[test]
fn new_fields_come_with_the_document_already_indexed() {
    let schema = schema(json!({"properties": {"n": {"type": "nested"}}}));
    let (doc, new_fields) =
        parse(&schema, r#"{"n": {"a.b": {"c": "x"}}, "none": [null]}"#).unwrap();
    let NewFields { update, schema: grown } = *new_fields.unwrap();
    assert_eq!(schema.merge(&update).unwrap().mappings(), grown.mappings());
    assert!(grown.field("none").is_none());
    assert!(terms(&doc)[0].ends_with("n.a.b.c.keyword=x"));
    assert!(parse(&schema, r#"{"mixed": [1, "x"]}"#).is_err());
}

#[test]
fn a_small_document_cannot_expand_without_bound() {
    let name = "n".repeat(1 << 20);
    let schema = schema(json!({"properties": {&name: {"type": "long", "ignore_malformed": true}}}));
    let error = parse(&schema, &json!({name: vec![1; 1000]}).to_string()).map(drop).unwrap_err();
    assert!(error.reason().contains("the document is too large"), "{}", error.kind());
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 3000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_reader_accepts_what_serde_json_does(at in 0..70usize, cut in 0..3usize, patch in r#"[\[\]{}",:\\ue01.\-+ \n\té]{0,2}"#) {
        let mut source = r#"{"aaaa":[-1.5e+3,0,true,null,{}],"bbbbbbbb":{"c":"0123456789\n\u00e9\"x"}}"#.to_owned();
        source.replace_range(at..at + cut, &patch);
        let mut reader = Reader::new(&source);
        let accepted = reader.skip().and_then(|_| reader.finish()).is_ok();
        prop_assert_eq!(accepted, serde_json::from_str::<Value>(&source).is_ok(), "{}", source);
    }
}
