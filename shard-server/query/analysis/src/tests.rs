//! Tests of tokenizers and filters against Lucene's output, and of invariants under random chains.

use serde_json::{Value, json};

use crate::{Analysis, Error, Limits, Tokens, Version};

/// Each token as `term@position`, with `+n` if it spans n positions.
fn show(tokens: &Tokens) -> String {
    let each = tokens.iter().map(|(term, token)| match token.position_length {
        1 => format!("{term}@{}", token.position),
        length => format!("{term}@{}+{length}", token.position),
    });
    each.collect::<Vec<_>>().join(" ")
}

fn builtin(name: &str, text: &str) -> String {
    let tokens = Analysis::default().analyzer(name).unwrap().tokens(text).unwrap();
    tokens.iter().map(|(term, _)| term).collect::<Vec<_>>().join(" ")
}

fn custom(recipe: Value, text: &str) -> String {
    show(&Analysis::default().custom("test", &recipe).unwrap().tokens(text).unwrap())
}

#[test]
fn standard_follows_unicode_word_boundaries() {
    for (text, expected) in [
        ("The 2 QUICK Brown-Foxes, dog's bone.", "the 2 quick brown foxes dog's bone"),
        ("3.14 1,000 a.b a.1 x:y _a_ __ U.S.A.", "3.14 1,000 a.b a 1 x:y _a_ u.s.a"),
        ("İSTANBUL ΟΔΟΣ Straße m² ½", "istanbul οδοσ straße m"),
        ("東京タワーへ 한국어 ภาษาไทย", "東 京 タワー へ 한국어 ภาษาไทย"),
        ("a👍🏽b 👩‍👧 🇯🇵 #️⃣ #", "a 👍🏽 b 👩‍👧 🇯🇵 #️⃣"),
    ] {
        assert_eq!(builtin("standard", text), expected);
    }
    assert_eq!(builtin("standard", &"é".repeat(256)), "é".repeat(255) + " é");
}

#[test]
fn built_in_analyzers() {
    for (name, text, expected) in [
        ("simple", "Don't 4get", "don t get"),
        ("stop", "The end", "end"),
        ("pattern", "Café_1-b", "caf _1 b"),
        ("classic", "The I.B.M. man's x-1", "ibm man x-1"),
        ("fingerprint", "b Ä a b", "a b"),
        ("cjk", "東京都 ｶﾞｲﾄﾞ the Ａb 日", "東京 京都 ガイ イド ab 日"),
        ("english", "John's possibly is hopping analogies skies", "john possibl hop analog ski"),
        ("german", "Die Häuser und Straßen", "haus strass"),
        ("spanish", "Las luces felices", "luz feliz"),
        ("italian", "L'amicizia dei ragazzi", "amiciz ragazz"),
        ("dutch", "de bruine vossen", "bruin voss"),
    ] {
        assert_eq!(builtin(name, text), expected, "{name}");
    }
}

#[test]
fn tokenizers() {
    for (tokenizer, text, expected) in [
        (json!("ngram"), "aéb", "a@0 aé@1 é@2 éb@3 b@4"),
        (json!({"type": "edge_ngram", "token_chars": ["letter"]}), "abc-d", "a@0 ab@1 d@2"),
        (
            json!({"type": "char_group", "tokenize_on_chars": ["-", "digit"]}),
            "a-b1c",
            "a@0 b@1 c@2",
        ),
        (json!({"type": "pattern", "pattern": "<(\\w+)>", "group": 1}), "<a> b <c>", "a@0 c@1"),
        (
            json!({"type": "edge_ngram", "token_chars": ["lowercase_letter", "currency_symbol"]}),
            "a€Bc",
            "a@0 a€@1 c@2",
        ),
        (json!("path_hierarchy"), "/a/b", "/a@0 /a/b@1"),
        (json!({"type": "path_hierarchy", "reverse": true}), "a/b", "a/b@0 b@1"),
        (
            json!("uax_url_email"),
            "see http://a.org/b?c me@x.jp",
            "see@0 http://a.org/b?c@1 me@x.jp@2",
        ),
    ] {
        assert_eq!(custom(json!({"tokenizer": tokenizer}), text), expected);
    }
}

#[test]
fn filters() {
    let synonyms = |kind| json!({"type": kind, "synonyms": ["ny, new york", "tv => telly"]});
    let joining = json!({"type": "word_delimiter_graph", "catenate_words": true});
    for (filters, text, expected) in [
        (json!(["stop", "shingle"]), "x of y", "x@0 x _@0+2 _ y@1+2 y@2"),
        (json!(["asciifolding"]), "Ærøskøbing ß й", "AEroskobing@0 ss@1 й@2"),
        (json!(["edge_ngram"]), "ab cd", "a@0 c@1"),
        (
            json!(["keyword_repeat", "porter_stem", "remove_duplicates"]),
            "cats eat",
            "cats@0 cat@0 eat@1",
        ),
        (json!(["decimal_digit"]), "４٢", "42@0"),
        (json!([joining]), "Wi-Fi5 O'Neil's", "WiFi@0+2 Wi@0 Fi@1 5@2 ONeil@3+2 O@3 Neil@4"),
        (json!([synonyms("synonym_graph")]), "in ny tv", "in@0 new@1 ny@1+2 york@2 telly@3"),
        (json!([synonyms("synonym")]), "new york tv", "new@0 ny@0+2 york@1 telly@2"),
        (json!([synonyms("synonym_graph"), "flatten_graph"]), "ny x", "new@0 ny@0+2 york@1 x@2"),
    ] {
        assert_eq!(custom(json!({"tokenizer": "whitespace", "filter": filters}), text), expected);
    }
}

#[test]
fn offsets_point_into_the_text_before_char_filters() {
    let mapping = json!({"type": "mapping", "mappings": ["ß => ss", "- =>"]});
    let recipe = json!({"char_filter": ["html_strip", mapping], "tokenizer": "standard"});
    let text = "<p>Fu&szlig;-ball</p><!-- no --><script>no</script>it&apos;s";
    let tokens = Analysis::default().custom("test", &recipe).unwrap().tokens(text).unwrap();
    let found: Vec<_> =
        tokens.iter().map(|(term, it)| (term, &text[it.start as usize..it.end as usize])).collect();
    assert_eq!(found, [("Fussball", "Fu&szlig;-ball"), ("it's", "it&apos;s")]);
}

#[test]
fn filters_give_lucenes_offsets() {
    let split = json!({"type": "word_delimiter_graph", "preserve_original": true});
    let synonyms = json!({"type": "synonym_graph", "synonyms": ["big query, bq x y"]});
    for (filters, text, expected) in [
        (json!(["asciifolding", split]), "café-noir", "café-noir|café|noir"),
        (json!(["asciifolding", split]), "æ-b", "æ-b|æ-b|æ-b"),
        (json!([split]), "é-ü x-y", "é-ü|é|ü|x-y|x|y"),
        (json!([split, "flatten_graph"]), "Men's (foo)", "Men|Men|foo|foo"),
        (json!([synonyms, "flatten_graph"]), "big query", "big|big|query|query|query"),
    ] {
        let recipe = json!({"tokenizer": "whitespace", "filter": filters});
        let tokens = Analysis::default().custom("test", &recipe).unwrap().tokens(text).unwrap();
        let found: Vec<_> =
            tokens.iter().map(|(_, it)| &text[it.start as usize..it.end as usize]).collect();
        assert_eq!(found.join("|"), expected);
    }
}

#[test]
fn bad_configurations_are_named() {
    let replace = |by| json!({"filter": {"f": {"type": "pattern_replace", "pattern": "(a)", "replacement": by}}});
    for (config, expected) in [
        (replace("$2"), "Illegal group reference"),
        (replace("${x}"), "Illegal group reference"),
        (replace("5$"), "Illegal group reference"),
        (json!({"analyzer": {"a": {"tokenizer": "nope"}}}), "[nope]"),
        (json!({"filter": {"f": {"type": "ngram", "max_gram": 9}}}), "index.max_ngram_diff"),
        (
            json!({"filter": {"f": {"type": "stop", "stopwords_path": "x"}}}),
            "stopwords_path: the word list [x]",
        ),
        (
            json!({"filter": {"f": {"type": "synonym", "synonyms": ["a, b", "c => d => e"]}}}),
            "line 2",
        ),
        (json!({"normalizer": {"n": {"filter": ["stop"]}}}), "may not use filter [stop]"),
        (json!({"filters": {}}), "index.analysis.filters"),
    ] {
        let error = Analysis::new(
            config.as_object().unwrap().clone(),
            Limits::default(),
            Version::default(),
        )
        .unwrap_err();
        assert!(error.to_string().contains(expected), "{error}");
    }
}

#[test]
fn a_chain_that_multiplies_its_input_stops_at_the_limit() {
    let grow = json!({"type": "mapping", "mappings": [format!("a => {}", "a".repeat(1 << 20))]});
    let recipe = json!({"char_filter": [grow], "tokenizer": "keyword"});
    let analyzer = Analysis::default().custom("test", &recipe).unwrap();
    assert_eq!(analyzer.tokens(&"a".repeat(1000)).unwrap_err(), Error::TooLarge);
    let recipe = json!({"tokenizer": {"type": "edge_ngram", "max_gram": 100_000}});
    let analyzer = Analysis::default().custom("test", &recipe).unwrap();
    assert_eq!(analyzer.tokens(&"a".repeat(100_000)).unwrap_err(), Error::TooLarge);
}

#[test]
fn any_chain_gives_ordered_positions_and_offsets_that_slice_the_text() {
    let tokenizers = [
        "standard",
        "whitespace",
        "keyword",
        "ngram",
        "path_hierarchy",
        "letter",
        "classic",
        "thai",
        "icu_tokenizer",
    ];
    let names = "lowercase stop cjk_bigram cjk_width asciifolding shingle ngram word_delimiter \
                 word_delimiter_graph flatten_graph unique porter_stem snowball trim reverse \
                 elision fingerprint keyword_repeat german_normalization apostrophe kstem classic \
                 icu_folding icu_normalizer kuromoji_number galician_stem latvian_stem";
    let mut filters: Vec<Value> = names.split(' ').map(Into::into).collect();
    for kind in ["synonym", "synonym_graph"] {
        filters
            .push(json!({"type": kind, "lenient": true, "synonyms": ["x, y z", "z x => x y z"]}));
    }
    filters.extend([
        json!({"type": "multiplexer", "filters": ["stop, shingle", "word_delimiter_graph"]}),
        json!({"type": "common_grams", "common_words": ["x", "a"], "query_mode": true}),
        json!({"type": "dictionary_decompounder", "word_list": ["é", "ing"], "min_word_size": 0, "min_subword_size": 0}),
        json!({"type": "min_hash", "bucket_count": 3}),
    ]);
    let char_filters = ["html_strip", "icu_normalizer", "kuromoji_iteration_mark", "cjk_width"];
    let pieces: Vec<_> =
        "x|y|z|a|Ab|é|İ|ß|1|'s|-|/| | |東|ｶﾞ|👍|\u{200D}|<b>|&amp;|ing|々|十|ไทย|ั|한|:"
            .split('|')
            .collect();
    let mut rng = fastrand::Rng::with_seed(7);
    for _ in 0..400 {
        let recipe = json!({
            "char_filter": &char_filters[rng.usize(..=4)..],
            "tokenizer": rng.choice(tokenizers),
            "filter": (0..rng.usize(..4)).map(|_| rng.choice(&filters)).collect::<Vec<_>>(),
        });
        let analyzer = Analysis::default().custom("test", &recipe).unwrap();
        for _ in 0..10 {
            let text: String =
                (0..rng.usize(..12)).map(|_| *rng.choice(&pieces).unwrap()).collect();
            let tokens = analyzer.tokens(&text).unwrap();
            assert!(tokens.iter().is_sorted_by_key(|(_, it)| it.position), "{recipe} {text:?}");
            let slices =
                |token: &crate::Token| text.get(token.start as usize..token.end as usize).is_some();
            assert!(tokens.iter().all(|(_, token)| slices(token)), "{recipe} {text:?}");
        }
    }
}
