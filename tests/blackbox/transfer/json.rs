//! Tests of `load` with NDJSON, JSON arrays, bulk files and dumps.

use std::io::Write;

use serde_json::{Value, json};

use super::{hits, load, node, sakuin, sources};

#[test]
fn every_layout_of_json_loads_the_same_documents() {
    let documents = json!([{"n": 1, "text": "a \"]}\\"}, {"n": 2, "inner": {"list": [1, 2]}}]);
    let lines = format!("{}\r\n\r\n{}", documents[0], documents[1]);
    let mut gzipped = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    gzipped.write_all(lines.as_bytes()).unwrap();
    let forms: [Vec<u8>; 6] = [
        format!("\u{feff}{lines}").into(),
        gzipped.finish().unwrap(),
        documents.to_string().into(),
        format!("{documents:#}").into(),
        format!("{:#}\n{:#}", documents[0], documents[1]).into(),
        format!(
            "{{\"index\":{{}}}}\n{}\n{{\"create\":{{\"_id\":7}}}}\n{}",
            documents[0], documents[1]
        )
        .into(),
    ];
    for (number, form) in forms.into_iter().enumerate() {
        let index = format!("load-json-{number}");
        sakuin(&node().url, &["load", &index, "-"], &form).ok();
        assert_eq!(sources(&index), documents, "form {number}");
        node().delete(&format!("/{index}")).ok();
    }
}

#[test]
fn a_broken_document_is_named_by_line_and_the_others_are_loaded() {
    load("load-broken", "a.ndjson", "{\"n\":1}\n{\"n\":\n{\"n\":2}\n", &[])
        .fails(&["a.ndjson:2: not a JSON object"]);
    load("load-broken", "b.json", "[\n{\"n\":3},\n5,\n{\"n\":\"x\"}\n]", &[])
        .fails(&["b.json:3: ", "b.json:4: "]);
    load("load-broken", "c.json", "[{\"n\":4},\n{\"n\"", &[])
        .fails(&["c.json:2: the JSON is cut short"]);
    node().post("/load-broken/_refresh", Value::Null).ok();
    assert_eq!(sources("load-broken"), json!([{"n": 1}, {"n": 2}, {"n": 3}, {"n": 4}]));
}

#[test]
fn a_dump_loads_back_with_its_ids_and_routing() {
    node().create_index("dump-from", 3, 0, json!({}));
    node().load("dump-from", (0..1500).map(|n| json!({"n": n})));
    node().send("PUT", "/dump-from/_doc/a%20b?routing=r", "{\n\"n\": -1\n}").ok();
    let dump = sakuin(&node().url, &["dump", "dump-from"], b"").ok().output;
    assert_eq!(dump.lines().count(), 1501);

    sakuin(&node().url, &["load", "dump-to"], dump.as_bytes()).ok();
    let [from, to] = ["dump-from", "dump-to"].map(|index| {
        let hits = hits(node(), index, "n");
        hits.iter()
            .map(|hit| json!([hit["_id"], hit["_routing"], hit["_source"]]))
            .collect::<Vec<_>>()
    });
    assert_eq!(from[0], json!(["a b", "r", {"n": -1}]));
    assert_eq!(from, to);
}

#[test]
fn there_are_completions_and_examples() {
    assert!(sakuin("", &["completions", "bash"], b"").ok().output.contains("--id-field"));
    for command in ["load", "dump", "migrate"] {
        assert!(
            sakuin("", &[command, "--help"], b"")
                .ok()
                .output
                .contains(&format!("  sakuin {command} "))
        );
    }
}
