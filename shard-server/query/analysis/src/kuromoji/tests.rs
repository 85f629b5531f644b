//! Tests of the Japanese tokenizer and filters, with a dictionary of a few made-up entries.

use std::fs;

use serde_json::{Value, json};

use super::dictionary::{Dictionary, LOADED};
use super::*;
use crate::Analysis;

const WORDS: &str = "\
関西,1,1,3000,名詞,固有名詞,*,*,*,*,関西,カンサイ
国際,1,1,3000,名詞,一般,*,*,*,*,国際,コクサイ
空港,1,1,3000,名詞,一般,*,*,*,*,空港,クウコウ
関西国際空港,1,1,4000,名詞,固有名詞,*,*,*,*,関西国際空港,カンサイコクサイクウコウ
で,2,2,100,助詞,格助詞,一般,*,*,*,で,デ
飲み,3,3,2000,動詞,自立,*,*,五段,連用形,飲む,ノミ
飲み,1,1,1900,名詞,一般,*,*,*,*,飲み,ノミ
ます,4,4,100,助動詞,*,*,*,特殊,基本形,ます,マス
";
const CLASSES: &str = "DEFAULT 0 1 0\nKANJI 0 0 2\nKATAKANA 1 1 2 # runs\n\
                       0x4E00..0x9FA5 KANJI\n0x30A1..0x30FF KATAKANA\n";
const UNKNOWN: &str = "DEFAULT,1,1,9000,名詞\nKANJI,1,1,9000,名詞\nKATAKANA,1,1,9000,名詞\n";
/// A verb is cheap before an auxiliary.
const MATRIX: &str = "6 6\n3 4 -500\n";

fn built() -> tempfile::TempDir {
    let directory = tempfile::tempdir().unwrap();
    for (name, text) in
        [("a.csv", WORDS), ("char.def", CLASSES), ("unk.def", UNKNOWN), ("matrix.def", MATRIX)]
    {
        fs::write(directory.path().join(name), text).unwrap();
    }
    assert_eq!(build_dictionary(directory.path(), directory.path()).unwrap(), 8);
    directory
}

fn analysis() -> Analysis {
    LOADED.get_or_init(|| Dictionary::read(built().path()).unwrap());
    Analysis::default()
}

fn terms(recipe: Value, text: &str) -> String {
    let tokens = analysis().custom("test", &recipe).unwrap().tokens(text).unwrap();
    tokens.iter().map(|(term, it)| format!("{term}@{}", it.position)).collect::<Vec<_>>().join(" ")
}

#[test]
fn the_analyzer_folds_width_splits_compounds_and_finds_base_forms() {
    let text = "関西国際空港でｻｰﾊﾞｰ飲みます。ＡＢ";
    let tokens = analysis().analyzer("kuromoji").unwrap().tokens(text).unwrap();
    let found: Vec<_> =
        tokens.iter().map(|(term, it)| (term, &text[it.start as usize..it.end as usize])).collect();
    let same = |word| (word, word);
    assert_eq!(
        found,
        [
            same("関西"),
            same("国際"),
            same("空港"),
            ("サーバ", "ｻｰﾊﾞｰ"),
            ("飲む", "飲み"),
            ("ab", "ＡＢ")
        ]
    );
}

#[test]
fn modes_choose_what_becomes_of_compounds_and_unknown_words() {
    let mode = |mode| json!({"tokenizer": {"type": "kuromoji_tokenizer", "mode": mode}});
    assert_eq!(terms(mode("normal"), "関西国際空港バス"), "関西国際空港@0 バス@1");
    assert_eq!(
        terms(mode("search"), "関西国際空港バス"),
        "関西@0 関西国際空港@0 国際@1 空港@2 バス@3"
    );
    assert_eq!(terms(mode("extended"), "空港バス"), "空港@0 バ@1 ス@2");
}

#[test]
fn a_user_dictionary_wins_and_gives_readings() {
    let tokenizer = |rule| json!({"type": "kuromoji_tokenizer", "user_dictionary_rules": [rule]});
    let recipe = json!({
        "tokenizer": tokenizer("関西国際空港,関 西国際空港,セキ ニシ,名前"),
        "filter": ["kuromoji_readingform"],
    });
    assert_eq!(terms(recipe, "関西国際空港で"), "セキ@0 ニシ@1 デ@2");
    let mismatched = json!({"tokenizer": tokenizer("関西,関 東,セキ ヒガシ,名前")});
    assert!(analysis().custom("test", &mismatched).unwrap_err().to_string().contains("関西"));
}

#[test]
fn a_long_text_is_segmented_in_chunks() {
    let tokens =
        analysis().analyzer("kuromoji").unwrap().tokens(&"空港で飲みます。".repeat(2000)).unwrap();
    assert_eq!(tokens.len(), 4000);
}

#[test]
fn damaged_files_are_named() {
    let directory = built();
    let compiled = directory.path().join("ipadic");
    let mut bytes = fs::read(&compiled).unwrap();
    bytes[40] ^= 1;
    fs::write(&compiled, bytes).unwrap();
    assert!(matches!(Dictionary::read(directory.path()), Err(DictionaryError::Format(_))));
    fs::write(directory.path().join("b.csv"), "語,1,1,0\n語,one\n").unwrap();
    let error = build_dictionary(directory.path(), directory.path()).unwrap_err();
    assert!(error.to_string().contains("b.csv:2"), "{error}");
}
