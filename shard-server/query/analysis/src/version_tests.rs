//! Tests that the latest analysis version gives Lucene's tokens, and that version 1 still gives
//! those of release 0.1.

use serde_json::json;

use crate::{Analysis, Analyzer, Version};

/// An analyzer, a text, what Lucene 10.3 makes of it, and what release 0.1 did.
#[rustfmt::skip]
const LANGUAGES: [(&str, &str, &str, &str); 21] = [
    ("arabic", "والكتاب في المدارس الكبيرة", "كتاب مدارس كبير", "والكتاب مدارس كبيره"),
    ("basque", "etxeetako liburu berriak eta zaharrak", "etxe liburu berri zaharr", "etxe liburu berri zaharr"),
    ("bengali", "এই শিক্ষার্থীদের বইগুলো", "সিক্সার্থি বই", "শিক্ষার্থী বই"),
    ("brazilian", "as famílias compravam botões", "famil compr boto", "famíl compr botõ"),
    ("catalan", "l'habitació dels nens petits", "hab nen pet", "hab nen pet"),
    ("danish", "URL'en til de nye bøger", "url' nye bøg", "url nye bøg"),
    ("dutch", "het kind fietste naar de fiets", "kinder fietst fiets", "kind fietst fiet"),
    ("finnish", "sinun kirjasi Pythonin luokan", "kirj python luoka", "kirj python luoka"),
    ("french", "Télévision avec barre de son", "television bare son", "télévis barr"),
    ("german", "Die Häuser waren wieder geöffnet", "haus geoffnet", "haus geoffnet"),
    ("greek", "Οι άνθρωποι αγαπούσαν τα βιβλία", "ανθρωπ αγαπ βιβλ", "ανθρωπ αγαπ βιβλ"),
    ("hungarian", "a könyvek és megjegyzéseinek", "könyv megjegyzés", "könyv megjegyzés"),
    ("indonesian", "mereka menyapu halaman perumahan", "sapu halam umah", "sapu halam umah"),
    ("italian", "stesso l'amicizia dei ragazzi", "stess amiciz ragazz", "stess amiciz ragazz"),
    ("norwegian", "bøkene til de gamle lærerne", "bøk gaml lærern", "bøk gaml lærern"),
    ("portuguese", "as televisões eram antigas", "televisa antig", "televisõ antig"),
    ("romanian", "ştiinţele şi cărţile noi", "științ cărț", "științ cărț"),
    ("russian", "эти книги были прочитаны", "книг прочита", "книг прочита"),
    ("spanish", "las luces fueron felices", "luz feliz", "luz feliz"),
    ("swedish", "huset och de nya böckerna", "huset nya böck", "hus nya böck"),
    ("turkish", "İstanbul'daki kitapları ve evleri", "istanbul kitap ev", "istanbul kitap ev"),
];

fn terms(analyzer: &Analyzer, text: &str) -> String {
    analyzer.tokens(text).unwrap().iter().map(|(term, _)| term).collect::<Vec<_>>().join(" ")
}

#[test]
fn language_analyzers() {
    for (language, text, latest, first) in LANGUAGES {
        for (version, expected) in [(Version::default(), latest), (Version::V1, first)] {
            let analyzer = Analysis::built_in(version).analyzer(language).unwrap();
            assert_eq!(terms(&analyzer, text), expected, "{language} in {version:?}");
        }
        assert!(Version::V1.is_outdated_for(language) && !Version::V2.is_outdated_for(language));
    }
}

#[test]
fn other_stages() {
    for (recipe, text, latest, first) in [
        (
            json!({"tokenizer": "whitespace", "filter": ["word_delimiter_graph"]}),
            "pizza 🍕 m² a𝟏",
            "pizza 🍕 m a𝟏",
            "pizza m ² a 𝟏",
        ),
        (
            json!({"tokenizer": "uax_url_email"}),
            "see example.de/a or 10.0.0.1, mailto:a@b.fr, not notes.txt",
            "see example.de/a or 10.0.0.1 mailto a@b.fr not notes.txt",
            "see example.de a or 10.0.0.1 mailto a@b.fr not notes.txt",
        ),
        (
            json!({"tokenizer": "whitespace", "char_filter": ["html_strip"]}),
            "a&AMP;b &#55356;&#57173; <script>x</style>y</script>",
            "a&b 🍕",
            "a&AMP;b &#55356;&#57173; y",
        ),
        (
            json!({"tokenizer": "keyword", "filter": [{"type": "pattern_replace",
                "pattern": "(?<x>a)(b)(c)(d)(e)(f)(g)(h)(i)(j)", "replacement": "$10-$11-$100-${x}\\$"}]}),
            "abcdefghij",
            "j-a1-j0-a$",
            "a0-a1-a00-a$",
        ),
        (
            json!({"tokenizer": "standard", "filter": ["elision"]}),
            "l'été d'Arc",
            "été Arc",
            "été d'Arc",
        ),
        (
            json!({"tokenizer": {"type": "simple_pattern", "pattern": "[0-9]+|[0-9]+\\.[0-9]+$?"}}),
            "é1.5$ 2",
            "1.5$ 2",
            "1 5 2",
        ),
        (
            json!({"tokenizer": {"type": "simple_pattern_split", "pattern": "-|--é"}}),
            "a--éb-c",
            "a b c",
            "a éb c",
        ),
        (
            json!({"tokenizer": "keyword", "filter": [{"type": "pattern_capture",
                "patterns": ["([a-z]+)"], "preserve_original": false, "flags": "CASE_INSENSITIVE"}]}),
            "Abc",
            "bc",
            "Abc",
        ),
        (json!({"tokenizer": "standard"}), "ինչ֊որ", "ինչ որ", "ինչ֊որ"),
        (
            json!({"tokenizer": "whitespace", "filter": ["snowball"]}),
            "internal organized",
            "intern organ",
            "internal organiz",
        ),
        (
            json!({"tokenizer": "whitespace", "filter": [{"type": "snowball", "language": "German"}]}),
            "bedeutet haeuser system quellen",
            "bedeutet haus system quell",
            "bedeut haus system quell",
        ),
        (
            json!({"tokenizer": "whitespace", "filter": [{"type": "stemmer", "language": "czech"}]}),
            "odkazům knihách",
            "odkah knih",
            "odkaz knih",
        ),
        (
            json!({"tokenizer": "whitespace", "filter": ["german_stem"]}),
            "amerikaner lehrerinnen matrizen",
            "amerika lehreri matrix",
            "amerikan lehr matriz",
        ),
        (
            json!({"tokenizer": "whitespace", "filter": [{"type": "truncate", "length": 2}]}),
            "👍ab",
            "👍",
            "👍a",
        ),
    ] {
        for (version, expected) in [(Version::default(), latest), (Version::V1, first)] {
            let analyzer = Analysis::built_in(version).custom("test", &recipe).unwrap();
            assert_eq!(terms(&analyzer, text), expected, "{recipe} in {version:?}");
        }
    }
}

#[test]
fn no_word_makes_a_stemmer_or_a_normalizer_panic() {
    let stemmers = "arabic bengali brazilian czech danish estonian finnish french german greek hindi \
        indonesian italian light_french light_portuguese lithuanian minimal_french norwegian persian \
        porter2 spanish swedish turkish";
    let named = "german_stem bengali_normalization indic_normalization".split(' ').map(Into::into);
    let filters =
        stemmers.split(' ').map(|it| json!({"type": "stemmer", "language": it})).chain(named);
    let letters: String = LANGUAGES.iter().map(|(_, text, ..)| *text).collect();
    let letters: Vec<char> = letters.chars().chain("'-ß🍕্্্যবঃ".chars()).collect();
    let mut rng = fastrand::Rng::with_seed(3);
    for filter in filters {
        let recipe = json!({"tokenizer": "keyword", "filter": [filter]});
        let analyzer = Analysis::default().custom("test", &recipe).unwrap();
        for _ in 0..1_500 {
            // Mostly of one script.
            let near = &letters[rng.usize(..letters.len())..];
            let word: String =
                (0..rng.usize(..12)).map(|_| near[rng.usize(..near.len().min(25))]).collect();
            assert_eq!(analyzer.tokens(&word).unwrap().len(), 1, "{recipe} {word}");
        }
    }
}
