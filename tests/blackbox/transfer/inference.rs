//! Tests of how `load` infers types and formats. It never changes a value or drops a row when the
//! input is ambiguous.

use serde_json::{Value, json};

use super::{hits, load, node, sakuin, sources};

fn field_type(index: &str, path: &str) -> Value {
    let mapping = &node().get(&format!("/{index}/_mapping")).ok()[index]["mappings"];
    path.split('.').fold(mapping, |object, name| &object["properties"][name])["type"].clone()
}

#[test]
fn a_json_field_gets_a_type_that_holds_all_its_values() {
    let rows = r#"[{"n":1,"price":2,"code":7,"day":"2024-03-05","id":1,"at":{"x":[1]}},
        {"n":2,"price":2.75,"code":"A7","day":"soon","id":18446744073709551615,"at":{"x":[0.5]}},
        {"n":3,"price":0.5}]"#;
    load("guess-json", "rows.json", rows, &[]).ok();
    let types = ["price", "code", "day", "id", "at.x"].map(|path| field_type("guess-json", path));
    assert_eq!(types, ["double", "text", "text", "unsigned_long", "double"]);
    let sum = json!({"aggs": {"sum": {"sum": {"field": "price"}}}});
    assert_eq!(node().post("/guess-json/_search", sum).ok()["aggregations"]["sum"]["value"], 5.25);
    load("guess-json", "more.json", r#"{"n":4.5}"#, &[])
        .fails(&["more.json:1: [4.5] has a fraction"]);
}

#[test]
fn two_digit_years_need_a_flag() {
    let table = "n,born\n1,6/17/47\n2,3/25/85\n3,12/30/68\n";
    load("guess-years", "a.csv", table, &[]).fails(&["a.csv:2: [6/17/47]", "--years-from"]);
    load("guess-years", "a.csv", table, &["--years-from", "1930"]).ok();
    assert_eq!(sources("guess-years")[0]["born"], "1947-06-17");
}

#[test]
fn date_and_number_formats_are_inferred_for_each_file_alone() {
    let directory = tempfile::tempdir().unwrap();
    let run = |index: &str, tables: [&str; 2], flags: &[&str]| {
        let paths =
            ["a.csv", "b.csv"].map(|name| directory.path().join(name).display().to_string());
        paths.iter().zip(tables).for_each(|(path, table)| std::fs::write(path, table).unwrap());
        sakuin(&node().url, &[&["load", index, &paths[0], &paths[1]], flags].concat(), b"")
    };
    let days = ["n,day\n1,03/04/2024\n", "n,day\n2,25/12/2024\n"];
    run("guess-files", days, &[]).fails(&["a.csv:2: [03/04/2024]", "--date-order"]);
    run("guess-files", ["n,v\n1,1.234\n", "n;v\n2;1,5\n"], &[]).fails(&["a.csv:2: [1.234]"]);
    run("guess-files", days, &["--date-order", "dmy"]).ok();
    assert_eq!(sources("guess-files")[0]["day"], "2024-04-03");

    let run = load("guess-order", "a.csv", "from,to\n03/04/2024,25/12/2024\n", &[]).ok();
    assert!(run.messages.contains("[from] are read with the day first"), "{}", run.messages);
}

#[test]
fn ditto_marks_swallow_no_rows() {
    let table = "n,item,note\n1,bolt,\"\n2,nut,ok\n3,screw,\"\n4,pin,ok\n";
    for (index, table) in [("guess-ditto", table.into()), ("guess-tabs", table.replace(',', "\t"))]
    {
        load(index, "a.csv", &table, &[]).fails(&["a.csv:2: ", "--quotes false"]);
        load(index, "a.csv", &table, &["--quotes", "false"]).ok();
        assert_eq!(sources(index)[2], json!({"n": 3, "item": "screw", "note": "\""}));
    }
    load("guess-lines", "a.tsv", "n\tnote\n1\t\"two\nlines\"\n2\tone\n", &[]).ok();
    assert_eq!(sources("guess-lines")[0]["note"], "two\nlines");
}

#[test]
fn lists_and_versions_stay_text() {
    let table = "n,weight,aisles,version\n1,1.5,\"3,4\",1.10\n2,2.25,7,1.1\n3,0.5,\"1,12\",2.20\n";
    load("guess-codes", "a.csv", table, &[]).ok();
    let expected = json!([
        {"n": 1, "weight": 1.5, "aisles": "3,4", "version": "1.10"},
        {"n": 2, "weight": 2.25, "aisles": "7", "version": "1.1"},
        {"n": 3, "weight": 0.5, "aisles": "1,12", "version": "2.20"},
    ]);
    assert_eq!(sources("guess-codes"), expected);
}

#[test]
fn a_header_that_is_sparse_repeats_itself_or_ends_in_a_dot_loses_nothing() {
    load("guess-sparse", "a.csv", "name,,,\nAda,Leeds,red,x\nBo,Graz,blue,y\n", &[]).ok();
    let rows = hits(node(), "guess-sparse", "name.keyword");
    assert_eq!(
        rows.iter().map(|it| it["_source"].as_object().unwrap().len()).collect::<Vec<_>>(),
        [4, 4]
    );

    let run = load("guess-names", "a.csv", "n,note,note,Qty.\n1,a,b,4\n", &[]).ok();
    assert_eq!(sources("guess-names"), json!([{"n": 1, "note": "a", "note_2": "b", "Qty": 4}]));
    assert!(
        run.messages.contains("[note_2]") && run.messages.contains("[Qty]"),
        "{}",
        run.messages
    );
}

#[test]
fn columns_replace_a_header_line_in_any_name_of_an_encoding() {
    let table = b"title\n\n\x94\xd4\x8d\x86,\x96\xbc\n1,\x8e\x52\n";
    let flags = ["--encoding", "cp932", "--header-line", "3", "--columns", "n,name"];
    load("guess-columns", "a.csv", table, &flags).ok();
    assert_eq!(sources("guess-columns"), json!([{"n": 1, "name": "山"}]));
}

#[test]
fn geojson_bulk_actions_and_ids_are_recognized() {
    let feature = |n: u8| json!({"type": "Feature", "properties": {"n": n}, "geometry": {"type": "Point", "coordinates": [n, 60]}});
    let places = json!({"type": "FeatureCollection", "features": [feature(1), feature(2)]});
    load("guess-places", "a.geojson", places.to_string(), &[]).ok();
    assert_eq!(hits(node(), "guess-places", "properties.n").len(), 2);
    assert_eq!(field_type("guess-places", "geometry"), "geo_point");

    let bulk = r#"{"index":{"_id":"1"}}
        {"n":1}
        {"index":{"_id":"2"}}
        {"n":1}
        {"delete":{"_id":"2"}}
        {"update":{"_id":"1"}}
        {"doc":{"n":2}}"#;
    load("guess-bulk", "a.ndjson", bulk, &[]).ok();
    assert_eq!(sources("guess-bulk"), json!([{"n": 2}]));

    load("guess-ids", "a.jsonl", "{\"_id\":\"a1\",\"n\":1}\n{\"_id\":2,\"n\":2}\n", &[]).ok();
    let ids: Vec<_> = hits(node(), "guess-ids", "n").iter().map(|hit| hit["_id"].clone()).collect();
    assert_eq!(ids, ["a1", "2"]);
}
