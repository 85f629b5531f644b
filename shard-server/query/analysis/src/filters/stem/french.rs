//! Savoy's light and minimal stemmers for French.

use super::word::{Rule, Word};

const ADVERBS_AND_AGENTS: &[Rule] = &[
    (9, "issement", "ir"),
    (8, "issant", "ir"),
    (7, "ivement", "if"),
    (6, "ement", "e"),
    (11, "ficatrice", "fier"),
    (10, "ficateur", "fier"),
    (9, "catrice", "quer"),
    (8, "cateur", "quer"),
    (8, "atrice", "er"),
    (7, "ateur", "er"),
];
const FEMININES: &[Rule] = &[
    (7, "trice", "ter"),
    (6, "trice", "teur"),
    (6, "teur", "ter"),
    (5, "ième", ""),
    (7, "teuse", "ter"),
    (5, "euse", "eu"),
    (8, "ère", "er"),
    (7, "ive", "if"),
    (4, "folle", "fou"),
    (4, "molle", "mou"),
    (9, "nnelle nnel", "n"),
];
const NOUNS: &[Rule] = &[
    (8, "esse", "e"),
    (7, "inage", "in"),
    (12, "ualisation", "uel"),
    (9, "isation isateur", ""),
    (8, "ation ition", ""),
];

pub(super) fn light(text: &str, out: &mut String) {
    let mut word = Word::append(text, out);
    word.rewrite(&[(5, "eaux", "eau"), (5, "aux", "al"), (5, "x", "")]);
    word.strip("x", 3);
    word.strip("s", 3);
    if !word.rewrite(ADVERBS_AND_AGENTS) && !word.rewrite(FEMININES) {
        word.rewrite(&[(4, "ète", "et"), (8, "ique", "")]);
        word.rewrite(NOUNS);
    }
    if word.length() > 4 {
        word.map(|previous, c| {
            Some(unaccented(c)).filter(|c| previous != Some(*c) || !c.is_alphabetic())
        });
    }
    word.strip("ie", 3);
    if word.length() > 4 {
        strip_in_turn(&mut word, &["r", "e", "e"]);
    }
}

pub(super) fn minimal(text: &str, out: &mut String) {
    let mut word = Word::append(text, out);
    if word.length() > 5 && !word.rewrite(&[(0, "aux", "al"), (0, "x", "")]) {
        strip_in_turn(&mut word, &["s", "r", "e", "é"]);
    }
}

fn strip_in_turn(word: &mut Word, letters: &[&str]) {
    for letter in letters {
        word.strip(letter, 0);
    }
    if word.ends_in_double_letter() {
        word.pop();
    }
}

fn unaccented(c: char) -> char {
    match c {
        'à' | 'á' | 'â' => 'a',
        'è' | 'é' | 'ê' => 'e',
        'î' => 'i',
        'ô' => 'o',
        'ù' | 'û' => 'u',
        'ç' => 'c',
        other => other,
    }
}
