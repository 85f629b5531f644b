//! Tests of matches against Java's, and of the bound on effort.

use crate::{Effort, Flags, Pattern, TooMuchEffort};

/// Each match, replaced by `template`.
fn replace(pattern: &str, text: &str, template: &str) -> Result<String, TooMuchEffort> {
    replace_with(Flags::default(), pattern, text, template)
}

fn replace_with(
    flags: Flags,
    pattern: &str,
    text: &str,
    template: &str,
) -> Result<String, TooMuchEffort> {
    let pattern = Pattern::new(pattern, flags).unwrap();
    let (mut search, mut effort) = (pattern.search(text), Effort::for_text(text.len()));
    let (mut out, mut consumed) = (String::new(), 0);
    while let Some(found) = search.find_next(&mut effort)? {
        out.push_str(&text[consumed..found.start]);
        search.expand(template, &mut out);
        consumed = found.end;
    }
    Ok(out + &text[consumed..])
}

#[test]
fn matches_as_java_does() {
    for (pattern, text, template, expected) in [
        (r"(?<=\p{Ll})(?=\p{Lu})", "fooBarÉté", " ", "foo Bar Été"),
        (r"(?<!\d)0+(?=\d)", "007 100 0", "", "7 100 0"),
        (r"(?<=a{1,3}b|cd)x", "aabx cdx bx", "_", "aab_ cd_ bx"),
        (r"(?i)(?<letter>\w)\k<letter>+", "aAab", "${letter}", "ab"),
        (r"(?>a+)ab|(b)", "aab", "[${1}]", "aa[b]"),
        (r"a*+a", "aaa", "x", "aaa"),
        (r"(?U)\w+", "été a", "x", "x x"),
        (r"(.*)", "ab", "[${1}]", "[ab][]"),
        (r"(?=(a*)*b)a", "aab a", "-", "--b a"),
        (r"\Qa.b\E\h\uD83D\uDE00\0101\Z", "a.b 😀A\n", "!", "!\n"),
        (r"[+--]|[--/]{2}", "a-b,c./~", "", "abc~"),
        (r"[^[:alnum:]]", "hal 9!:", "", "al:"),
        (r"[]a~~][\w-.][a-c&&[^b]]", "]-a ~.c a.b", "x", "x x a.b"),
        (r"[\ud800-\udfff]|\ud83c", "a🍕", "", "a🍕"),
        (r"[\uD83C-\uDBFF\uDC00-\uDFFF]+", "a🍕-é", "", "aé"),
        (r"\p{LD}{2,64}\v", "é1\n a\n", "x", "x a\n"),
        (r"^\p{Z}*(.{0,8191}).*$", " ab", "${1}", "ab"),
        (r"\p{InCombiningDiacriticalMarks}|\P{Alnum}", "e\u{301} 1", "", "e1"),
    ] {
        assert_eq!(replace(pattern, text, template).unwrap(), expected, "{pattern}");
    }
}

#[test]
fn the_first_release_matched_as_the_regex_crate_does() {
    let flags = Flags { as_in_first_release: true, ..Flags::default() };
    for pattern in
        ["a*", "", r"\b", "(a)|(é)", "a*?", "$", "a*+a", "(?U)a+", r"\P{Alpha}", "[[:alpha:]--a]"]
    {
        let regex = regex::Regex::new(pattern).unwrap();
        for text in ["", "aéaa b", "éa"] {
            let expected = regex.replace_all(text, "<${1}>");
            assert_eq!(
                replace_with(flags, pattern, text, "<${1}>").unwrap(),
                expected,
                "{pattern} in {text}"
            );
        }
    }
}

#[test]
fn effort_is_bounded_over_the_whole_text() {
    assert_eq!(replace(r"(a+)+\1b", &"a".repeat(50), ""), Err(TooMuchEffort));
    assert_eq!(replace(r"(?=.*b)", &("a".repeat(10_000) + "b"), ""), Err(TooMuchEffort));
    let long = "a".repeat(1_500_000);
    assert_eq!(replace(r"(?<=a)(?=B)", &(long.clone() + "B"), " "), Ok(long + " B"));
}

#[test]
fn bad_patterns_are_errors() {
    let nested = "(?=".repeat(1000) + &")".repeat(1000);
    for pattern in ["(", r"(?=a)\2", "(?=a)(?:(?:b{999}){999}){999}", r"\Ga", &nested] {
        assert!(Pattern::new(pattern, Flags::default()).is_err(), "{pattern}");
    }
}
