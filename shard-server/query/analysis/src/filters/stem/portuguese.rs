//! Savoy's light stemmer for Portuguese, and Lucene's variant of Snowball's for Brazil.

use super::light::unaccented;
use super::word::{Rule, Word};

const PLURALS: &[Rule] = &[
    (4, "res", "r"),
    (4, "ses", "s"),
    (4, "les", "l"),
    (4, "zes", "z"),
    (3, "ns", "m"),
    (4, "eis éis", "el"),
    (4, "ais", "al"),
    (4, "óis", "ol"),
    (4, "is", "il"),
    (3, "ões ães", "ão"),
    (6, "mente", ""),
    (3, "s", ""),
];

pub(super) fn light(text: &str, out: &mut String) {
    let mut word = Word::append(text, out);
    if word.length() < 4 {
        return;
    }
    word.rewrite(PLURALS);
    word.rewrite(&[(6, "ona", "ão")]);
    word.strip("e a o", 4);
    word.map(|_, c| {
        Some(match c {
            'ã' => 'a',
            'õ' => 'o',
            'ç' => 'c',
            other => unaccented(other),
        })
    });
}

/// The part of a word in which a suffix must lie, as Snowball defines them.
#[derive(Clone, Copy)]
enum Region {
    R1,
    R2,
    Rv,
}

/// The first suffix that fits is replaced.
const DERIVATIONS: [(Region, &str, &str); 10] = [
    (Region::R2, "uciones ucion", "u"),
    (Region::R2, "logias", "logias"),
    (Region::R2, "logia", "log"),
    (Region::R2, "encias encia", "ente"),
    (Region::R1, "amente", ""),
    (Region::R2, "imentos amentos adores adoras idades acoes imento amento adora ismos istas", ""),
    (
        Region::R2,
        "mente idade acao ezas icos icas ismo avel ivel ista osos osas ador ivas ivos",
        "",
    ),
    (Region::R2, "eza ico ica oso osa iva ivo", ""),
    (Region::Rv, "iras", "ir"),
    (Region::Rv, "ira", "ir"),
];
const VERBS: &str = "\
    issemos essemos assemos ariamos eriamos iriamos iremos eremos aremos avamos iramos eramos \
    aramos asseis esseis isseis arieis erieis irieis irmos iamos armos ermos areis ereis ireis \
    asses esses isses astes assem essem issem ardes erdes irdes ariam eriam iriam arias erias \
    irias estes istes aveis aria eria iria asse esse isse aste este iste arei erei irei aram eram \
    iram avam arem erem irem ando endo indo arao erao irao adas idas aras eras iras avas ares eres \
    ires ados idos amos emos imos ieis ada ida ara era iam ado ido ias ais eis ear ia ei am em ar \
    er ir as es is eu iu ou";

pub(super) fn brazilian(text: &str, out: &mut String) {
    let folded = fold(text);
    let letters: Vec<char> = folded.chars().collect();
    if !(3..30).contains(&letters.len()) {
        return out.push_str(text);
    }
    let mut word = Word::append(&folded, out);
    if !letters.iter().all(|c| c.is_alphabetic()) {
        return;
    }
    let (r1, rv) = (first_region(&letters), verb_region(&letters));
    let sizes = [r1.len(), first_region(r1).len(), rv.len()];
    // The regions stay those of the whole word.
    let find = |region: Region, suffixes: &'static str| {
        suffixes.split(' ').find(|it| it.len() <= sizes[region as usize] && folded.ends_with(it))
    };
    let derivation = DERIVATIONS.iter().find_map(|&(region, suffixes, replacement)| {
        let suffix = find(region, suffixes)?;
        let fits = !matches!(region, Region::Rv) || word.before(suffix)?.ends_with('e');
        fits.then_some((suffix, replacement))
    });
    let verb = || match find(Region::Rv, "ira") {
        Some(kept) => Some((kept, kept)),
        None => Some((find(Region::Rv, VERBS)?, "")),
    };
    match derivation.or_else(verb) {
        Some((suffix, replacement)) => word.replace(suffix.len(), replacement),
        None => word.replace(find(Region::Rv, "os a i o").map_or(0, str::len), ""),
    }
    if let Some(ending) = find(Region::Rv, "gue cie e") {
        word.strip("e", 0);
        word.strip(ending.get(1..2).unwrap_or_default(), 0);
    }
}

/// Lower case, with no accents, and with no punctuation mark at either end.
fn fold(text: &str) -> String {
    let is_mark = |c: char| "\"'-,;.?!".contains(c);
    let lower = text.to_lowercase();
    let inner = lower.strip_prefix(is_mark).unwrap_or(&lower);
    let inner = inner.strip_suffix(is_mark).unwrap_or(inner);
    let plain = |c: char| match c {
        'á' | 'â' | 'ã' => 'a',
        'é' | 'ê' => 'e',
        'í' => 'i',
        'ó' | 'ô' | 'õ' => 'o',
        'ú' | 'ü' => 'u',
        'ç' => 'c',
        'ñ' => 'n',
        other => other,
    };
    inner.chars().map(plain).collect()
}

fn is_vowel(c: char) -> bool {
    "aeiou".contains(c)
}

/// What follows the first vowel, or the first other letter, if anything does.
fn after(letters: &[char], vowel: bool) -> Option<&[char]> {
    let at = letters.iter().position(|c| is_vowel(*c) == vowel)?;
    Some(&letters[at + 1..]).filter(|rest| !rest.is_empty())
}

fn first_region(letters: &[char]) -> &[char] {
    after(letters, true).and_then(|rest| after(rest, false)).unwrap_or_default()
}

fn verb_region(letters: &[char]) -> &[char] {
    let found = match (is_vowel(letters[0]), is_vowel(letters[1])) {
        (_, false) => after(&letters[2..], true),
        (true, true) => after(&letters[2..], false),
        (false, true) => None,
    };
    found.unwrap_or(&letters[3..])
}
