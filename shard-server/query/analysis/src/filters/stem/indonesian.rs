//! Tala's stemmer for Indonesian. Each affix is a syllable, and a stem keeps at least two.

use super::word::Word;

/// A prefix, its replacement, a test of the rest of the word, and the suffixes that cannot occur
/// with it.
type Prefix = (&'static str, &'static str, fn(&str) -> bool, &'static [&'static str]);

const OUTER: &[Prefix] = &[
    ("meng", "", anything, &["an"]),
    ("meny", "s", starts_with_vowel, &["an"]),
    ("men", "", anything, &["an"]),
    ("mem", "", anything, &["an"]),
    ("me", "", anything, &["an"]),
    ("peng", "", anything, &["kan", "i"]),
    ("peny", "s", starts_with_vowel, &["kan", "i"]),
    ("peny", "", anything, &["kan", "i"]),
    ("pen", "t", starts_with_vowel, &["kan", "i"]),
    ("pen", "", anything, &["kan", "i"]),
    ("pem", "", anything, &["kan", "i"]),
    ("di", "", anything, &["an"]),
    ("ter", "", anything, &["an"]),
    ("ke", "", anything, &["kan", "i"]),
];
const INNER: &[Prefix] = &[
    ("ber", "", anything, &["i"]),
    ("bel", "", |rest| rest == "ajar", &["i"]),
    ("be", "", |rest| !starts_with_vowel(rest) && rest.get(1..3) == Some("er"), &["i"]),
    ("per", "", anything, &[]),
    ("pel", "", |rest| rest == "ajar", &[]),
    ("pe", "", anything, &["kan"]),
];

pub(super) fn stem(text: &str, out: &mut String) {
    let word = &mut Word::append(text, out);
    for suffixes in ["kah lah pun", "ku mu nya"] {
        let _ = is_long(word) && word.strip(suffixes, 0);
    }
    match strip_prefix(word, OUTER) {
        Some(excluded) if strip_suffix(word, excluded) => drop(strip_prefix(word, INNER)),
        Some(_) => {}
        None => {
            let excluded = strip_prefix(word, INNER);
            strip_suffix(word, excluded.unwrap_or_default());
        }
    }
}

fn strip_prefix(word: &mut Word, prefixes: &[Prefix]) -> Option<&'static [&'static str]> {
    let fits =
        |(prefix, _, accepts, _): &&Prefix| word.text().strip_prefix(prefix).is_some_and(accepts);
    let (prefix, replacement, _, excluded) =
        prefixes.iter().find(fits).filter(|_| is_long(word))?;
    word.replace_start(prefix.len(), replacement);
    Some(excluded)
}

fn strip_suffix(word: &mut Word, excluded: &[&str]) -> bool {
    let mut suffixes = ["kan", "an", "i"].into_iter().filter(|it| !excluded.contains(it));
    is_long(word) && !word.text().ends_with("si") && suffixes.any(|suffix| word.strip(suffix, 0))
}

const VOWELS: [char; 5] = ['a', 'e', 'i', 'o', 'u'];

fn is_long(word: &Word) -> bool {
    word.text().matches(VOWELS).count() > 2
}

fn starts_with_vowel(text: &str) -> bool {
    text.starts_with(VOWELS)
}

fn anything(_: &str) -> bool {
    true
}
