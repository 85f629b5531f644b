//! German stemming: Caumanns's stemmer, and the preprocessing that makes Snowball 2.2's stemmer
//! agree with the version in Lucene.

use super::word::Word;

/// Letter groups that are masked as one character each, so that no suffix is cut out of them.
const GROUPS: [(&str, char); 6] =
    [("sch", '$'), ("ch", '§'), ("ei", '%'), ("ie", '&'), ("ig", '#'), ("st", '!')];
/// Stands for a letter that repeats the one before.
const REPEAT: char = '*';

pub(super) fn caumanns(text: &str, out: &mut String) {
    let lower = text.to_lowercase();
    if !lower.chars().all(char::is_alphabetic) {
        return out.push_str(&lower);
    }
    let (masked, hidden) = mask(lower);
    let mut buffer = String::new();
    let mut word = Word::append(&masked, &mut buffer);
    strip_endings(&mut word, hidden);
    if word.rewrite(&[(5, "erin*", "erin")]) {
        strip_endings(&mut word, hidden);
    }
    word.rewrite(&[(0, "z", "x")]);
    let mut stem = String::new();
    for c in buffer.chars() {
        match GROUPS.iter().find(|(_, mask)| *mask == c) {
            Some((group, _)) => stem += group,
            None if c == REPEAT => stem.extend(stem.chars().next_back()),
            None => stem.push(c),
        }
    }
    out.push_str(&if stem == "gege" { stem } else { stem.replacen("gege", "ge", 1) });
}

/// Masks letter groups and repeats, and folds umlauts. Also returns how many letters the masks
/// hide.
fn mask(mut rest: String) -> (String, usize) {
    let (mut masked, mut hidden) = (String::new(), 0);
    while let Some(c) = rest.chars().next() {
        let plain = match c {
            _ if masked.ends_with(c) => "*",
            'ä' => "a",
            'ö' => "o",
            'ü' => "u",
            'ß' => "ss",
            _ => "",
        };
        if !plain.is_empty() {
            hidden += plain.len() - 1;
            rest.replace_range(..c.len_utf8(), plain);
        }
        match GROUPS.iter().find(|(group, _)| rest.starts_with(group)) {
            Some((group, mask)) => {
                hidden += group.len() - 1;
                rest.drain(..group.len());
                masked.push(*mask);
            }
            None => masked.push(rest.remove(0)),
        }
    }
    (masked, hidden)
}

fn strip_endings(word: &mut Word, hidden: usize) {
    let longer_than = |letters: usize| letters.saturating_sub(hidden).max(3);
    let rules = [(longer_than(5), "nd", ""), (longer_than(4), "em er", ""), (3, "e s n t", "")];
    while word.rewrite(&rules) {}
}

/// Rewrites a word so that the older Snowball stemmer gives Lucene's stem for it. `ae`, `oe` and
/// `ue` become umlauts, but not after `q`, nor where the `u` is between vowels.
pub(super) fn for_snowball(text: &str) -> String {
    let (mut out, mut chars, mut is_after_vowel) = (String::new(), text.chars().peekable(), false);
    while let Some(c) = chars.next() {
        let is_vowel = |c: &char| "aeiouyäöü".contains(*c);
        let is_consonant = is_after_vowel && "uy".contains(c) && chars.peek().is_some_and(is_vowel);
        let umlaut = match c {
            'a' => Some('ä'),
            'o' => Some('ö'),
            'u' if !is_consonant && !out.ends_with('q') => Some('ü'),
            _ => None,
        };
        out.push(umlaut.filter(|_| chars.next_if_eq(&'e').is_some()).unwrap_or(c));
        is_after_vowel = is_vowel(&c) && !is_consonant;
    }
    // The stemmer removes only one ending, so an extra `s` keeps it from removing `em`.
    out.extend(out.ends_with("system").then_some('s'));
    out
}
