//! Tests of `load` with CSV and TSV files, in the dialects that spreadsheets write.

use serde_json::json;

use super::{load, node, sakuin, sources};

const CLEAN: &str =
    "n,code,name,price,day\n1,007,\"Bond, J\",1234.5,2024-03-05\n2,120,Zoë,8,2024-12-31\n";

#[test]
fn every_csv_dialect_loads_like_a_clean_file() {
    let utf16: Vec<u8> =
        format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let forms: [Vec<u8>; 10] = [
        CLEAN.into(),
        format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")).into(),
        utf16,
        CLEAN.replace("1234.5", "１２３４．５").replace("2024-03-05", "２０２４年３月５日").into(),
        CLEAN.replace('\n', "\n\n,,,,\n").into(),
        format!("Agents on file\nAs of:,2024-12-31\n\n{CLEAN}").into(),
        "Agents;;;;\n;;;;\nn;code;name;price;day\n1;007;Bond, J;1.234,5;5.3.2024\n2;120;Zoë;8;31.12.2024".into(),
        "n\tcode\tname\tprice\tday\n1\t007\tBond, J\t1,234.5\t3/5/2024\n2\t120\tZoë\t8\t12/31/2024\n".into(),
        CLEAN.replace("2024-03-05", "05/03/24").replace("2024-12-31", "31/12/24").into(),
        CLEAN.replace("2024-03-05", "5 Mar 2024").replace("2024-12-31", "\"December 31, 2024\"").into(),
    ];
    let expected = json!([
        {"n": 1, "code": "007", "name": "Bond, J", "price": 1234.5, "day": "2024-03-05"},
        {"n": 2, "code": "120", "name": "Zoë", "price": 8, "day": "2024-12-31"},
    ]);
    for (number, form) in forms.into_iter().enumerate() {
        let index = format!("load-form-{number}");
        load(&index, "agents.csv", form, &[]).ok();
        assert_eq!(sources(&index), expected, "form {number}");
        let mapping = node().get(&format!("/{index}/_mapping")).ok();
        let types = ["n", "code", "price", "day"]
            .map(|f| mapping[&index]["mappings"]["properties"][f]["type"].clone());
        assert_eq!(types, ["long", "text", "double", "date"]);
        node().delete(&format!("/{index}")).ok();
    }
}

#[test]
fn what_is_ambiguous_stores_nothing_and_names_the_flag_that_settles_it() {
    let cases: [(&[u8], &str, &[&str], _); 4] = [
        (
            b"n,v\n1,01/02/2024\n",
            "t.csv:2: [01/02/2024]",
            &["--date-order", "dmy"],
            json!("2024-02-01"),
        ),
        (b"n;v\n1;1.234\n", "t.csv:2: [1.234]", &["--decimal", "comma"], json!(1234)),
        (
            b"n,v\n1,\x93\xfa\x96\x7b\n",
            "t.csv:2: not UTF-8",
            &["--encoding", "Shift_JIS"],
            json!("日本"),
        ),
        (b"1,x\n", "[1] looks like data", &["--columns", "n,v"], json!("x")),
    ];
    for (number, (content, cause, flags, value)) in cases.into_iter().enumerate() {
        let index = format!("load-doubt-{number}");
        load(&index, "t.csv", content, &[]).fails(&[cause, flags[0]]);
        node().get(&format!("/{index}")).fails(404, "index_not_found_exception");
        load(&index, "t.csv", content, flags).ok();
        assert_eq!(sources(&index), json!([{"n": 1, "v": value}]));
    }
}

#[test]
fn a_code_far_down_a_column_keeps_all_of_it_text() {
    let rows: String = (1..3000).map(|n| format!("{n},{n}\n")).collect();
    sakuin(&node().url, &["load", "load-late"], format!("n,zip\n{rows}3000,01234\n").as_bytes())
        .ok();
    let loaded = sources("load-late");
    assert_eq!([&loaded[0]["zip"], &loaded[2999]["zip"]], ["1", "01234"]);
}

#[test]
fn rejected_rows_are_named_by_line_and_the_rest_are_stored() {
    node().create_index("load-rejects", 1, 0, json!({"n": {"type": "byte"}}));
    let run = load(
        "load-rejects",
        "t.csv",
        "n,v\r\n1,\"two\r\nlines\"\r\n\r\n2,b,extra\r\n300,c\r\n4,\r\n",
        &[],
    );
    run.fails(&["t.csv:5: 3 cells, but the header has 2", "t.csv:6: ", "2 rejected"]);
    assert_eq!(sources("load-rejects"), json!([{"n": 1, "v": "two\nlines"}, {"n": 4}]));
}

#[test]
fn a_quote_left_open_is_an_error_and_swallows_no_rows() {
    load("load-quote", "t.csv", "n,v\n1,a\n2,\"b\n3,c\n", &[])
        .fails(&["t.csv:3: a quote is opened"]);
}

#[test]
fn with_an_id_column_the_last_row_wins_and_loading_again_adds_nothing() {
    for _ in 0..2 {
        load("load-ids", "t.tsv", "n\tv\n1\told\n2\t\"big\" one\n1\tnew\n", &["--id-field", "n"])
            .ok();
        assert_eq!(
            sources("load-ids"),
            json!([{"n": 1, "v": "new"}, {"n": 2, "v": "\"big\" one"}])
        );
    }
}

#[test]
fn a_cell_that_keeps_a_column_of_numbers_as_text_is_named() {
    let table =
        "n,price,cost,zip,rate\n1,5,$1.50,12,1.5\n2,about 7,$2,007,#DIV/0!\n3,9,$3,13,(2.50)\n";
    let messages = load("load-strays", "t.csv", table, &[]).ok().messages;
    assert!(messages.contains("t.csv:3: [about 7] keeps the column [price] as text"), "{messages}");
    assert!(messages.contains("t.csv:2: [$1.50] keeps the column [cost] as text"), "{messages}");
    assert_eq!(messages.lines().count(), 3, "{messages}");
    let loaded = sources("load-strays");
    assert_eq!(loaded[1], json!({"n": 2, "price": "about 7", "cost": "$2", "zip": "007"}));
    assert_eq!(loaded[2]["rate"], -2.5);

    let told = load("load-strays-told", "t.csv", table, &["--text", "price,cost"]).ok();
    assert_eq!(told.messages.lines().count(), 1, "{}", told.messages);
}

#[test]
fn a_column_with_no_values_is_left_for_the_next_file_to_decide() {
    load("load-empty", "t.csv", "n,v,name\n", &[]).ok();
    load("load-empty", "t.csv", "n,v,name\n1,2.5,padded\0\n", &[]).ok();
    assert_eq!(sources("load-empty"), json!([{"n": 1, "v": 2.5, "name": "padded\0"}]));
}
