//! Tests of wildcard and regexp patterns: what they match, and which are rejected.

use super::*;

fn regexp(text: &str) -> Result<Automaton> {
    AutomatonCache::default().automaton(Pattern::new(Syntax::Regexp(Operators::ALL)), text)
}

#[test]
fn regular_expressions_have_lucene_meanings() {
    for (pattern, yes, no) in [
        ("ab.*", "ab\nc", "cab"),
        ("^a$", "^a$", "a"),
        ("a+?", "", "b"),
        ("\"a.b\"c", "a.bc", "axbc"),
        ("[^a-c\\d]x{2,3}", "dxx", "1xx"),
        ("(ab|c)+|#", "abc", ""),
        ("a@", "abc", "b"),
        ("\\.", ".", "a"),
        ("aaa.+&.+bbb", "aaabbb", "aaab"),
        ("a~bc", "aéc", "abc"),
        ("@&~(abc.+)", "abc", "abcd"),
        ("(.&~a)+x", "bcx", "bax"),
        ("(.&~a){1,2}|z{3}", "zzz", "bbb"),
    ] {
        let automaton = regexp(pattern).unwrap();
        assert_eq!(
            [yes, no].map(|it| automaton.matches(it.as_bytes())),
            [true, false],
            "{pattern}"
        );
    }
}

#[test]
fn intervals_match_exactly_their_numbers() {
    let (free, fixed) = (regexp("<7-1203>").unwrap(), regexp("<007-120>").unwrap());
    for n in 0..1300 {
        assert_eq!(free.matches(format!("0{n}").as_bytes()), (7..=1203).contains(&n), "{n}");
        assert_eq!(fixed.matches(format!("{n:03}").as_bytes()), (7..=120).contains(&n), "{n}");
    }
    assert!(!fixed.matches(b"7"));
}

#[test]
fn malformed_and_oversized_expressions_are_refused() {
    for pattern in
        ["(a", "a)", "[a", "a{2", "a{3,1}", "a|", "(~a){99}", &"(".repeat(999), &"~".repeat(999)]
    {
        assert!(regexp(pattern).is_err(), "{pattern}");
    }
}

#[test]
fn operators_that_are_switched_off_and_wildcards_leave_the_rest_as_text() {
    let plain = Pattern::new(Syntax::Regexp(Operators::parse("NONE").unwrap()));
    assert!(AutomatonCache::default().automaton(plain, "~a&b").unwrap().matches(b"~a&b"));
    let wildcard = Pattern { ignore_case: true, ..Pattern::new(Syntax::Wildcard) };
    let automaton = AutomatonCache::default().automaton(wildcard, "a.\\*?**").unwrap();
    assert_eq!([&b"A.*bcd"[..], b"ab*c"].map(|it| automaton.matches(it)), [true, false]);
}

#[test]
fn the_most_wildcards_fit_the_effort_and_a_huge_one_is_refused_unread() {
    let (patterns, wildcard) = (AutomatonCache::default(), Pattern::new(Syntax::Wildcard));
    let compile = |n| patterns.automaton(wildcard, &format!("*host-{n}.example.com*"));
    assert!((0..1024).all(|n| compile(n).is_ok()));
    assert!(compile(1024).unwrap_err().reason().contains("at most [1024]"));
    let huge = AutomatonCache::default().automaton(wildcard, &"?".repeat(1 << 20));
    assert!(huge.unwrap_err().reason().contains("too much effort"));
}
