//! Tests of the document parser: what JSON it accepts, what it indexes, and dynamic mapping.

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

/// The terms of each nested document, and then those of the root.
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
fn malformed_json_is_refused_with_its_line_and_column() {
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
    let grown = schema.merge(&new_fields.unwrap().update).unwrap();
    assert!(grown.field("none").is_none());
    assert!(terms(&doc)[0].ends_with("n.a.b.c.keyword=x"));
    assert!(parse(&schema, r#"{"mixed": [1, "x"]}"#).is_err());
}

#[test]
fn a_plain_new_field_is_compiled_without_the_rest_of_the_mapping() {
    let schema = schema(json!({"properties": {"o": {"properties": {"a": {"type": "long"}}}}}));
    let new_fields = parse(&schema, r#"{"o": {"a": 1, "b.c": "x"}, "d": 2}"#).unwrap().1.unwrap();
    assert!(new_fields.schema.is_none());
    assert_eq!(schema.merge_dynamic(&new_fields.update).unwrap().fields().count(), 4);
}

/// The expected results come from adding each document's new fields, and recompiling the whole
/// mapping, before parsing the next.
#[test]
fn documents_parse_after_new_fields_as_they_do_once_those_are_accepted() {
    let templates = json!([
        {"n": {"match": "n*", "match_mapping_type": "object", "mapping": {"type": "nested"}}},
        {"c": {"match": "c", "match_mapping_type": "string", "mapping": {"type": "keyword", "copy_to": "all"}}},
        {"k": {"match": "k", "match_mapping_type": "string", "mapping": {"type": "constant_keyword"}}},
        {"s": {"match": "s", "match_mapping_type": "object", "mapping": {"dynamic": "strict"}}},
    ]);
    let mappings =
        json!({"dynamic_templates": templates, "properties": {"n0": {"type": "nested"}}});
    let limits =
        json!({"index.mapping.total_fields.limit": "14", "index.mapping.depth.limit": "3"});
    let start = || Schema::new(limits.as_object().unwrap(), mappings.as_object().unwrap()).unwrap();
    let keys = ["a", "b", "a.b", "n0", "n1", "c", "k", "s", "all", "d", "e"];
    fn document(rng: &mut fastrand::Rng, keys: &[&str], depth: u32) -> Value {
        let members = (0..rng.u32(1..3)).map(|_| {
            let value = match rng.u32(..if depth < 3 { 5 } else { 3 }) {
                0 => json!(7),
                1 => json!("x"),
                2 => json!([true]),
                _ => document(rng, keys, depth + 1),
            };
            (keys[rng.usize(..keys.len())], value)
        });
        members.collect()
    }
    for seed in 0..150 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (base, mut accepted, mut pending) = (start(), start(), NewFields::default());
        for _ in 0..8 {
            let (source, mut doc) =
                (document(&mut rng, &keys, 0).to_string(), IndexedDoc::default());
            let outcome = Parser::default().parse_after(
                &base,
                &pending,
                "1",
                None,
                source.as_bytes(),
                &mut doc,
            );
            let expected = parse(&accepted, &source);
            assert_eq!(outcome.is_ok(), expected.is_ok(), "seed {seed}: {source}");
            let Ok(Some(new_fields)) = outcome else { continue };
            accepted = accepted.merge_dynamic(&new_fields.update).unwrap();
            pending.append(*new_fields);
            let (expected, more) = parse(&accepted, &source).unwrap();
            assert!(more.is_none(), "seed {seed}: {source}");
            assert_eq!(terms(&doc), terms(&expected), "seed {seed}: {source}");
        }
        assert_eq!(base.merge_dynamic(&pending.update).unwrap().mappings(), accepted.mappings());
    }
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
