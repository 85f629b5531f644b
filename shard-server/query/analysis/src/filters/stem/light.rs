//! Light stemmers, which strip inflections only: Harman's for English, Savoy's for German, Italian
//! and Spanish, Dolamic and Savoy's for Czech and Persian, Larkey's for Arabic, Ramanathan and Rao's
//! for Hindi, and that of Mahmud and others for Bengali.

use super::word::{Rule, Word};
use crate::Version;

/// Longest first.
const BENGALI_SUFFIXES: &str = "\
    িয়াছিলাম িতেছিলাম িতেছিলেন ইতেছিলেন িয়াছিলেন ইয়াছিলেন \
    িতেছিলি িতেছিলে িয়াছিলা িয়াছিলে িতেছিলা িয়াছিলি য়েদেরকে \
    িতেছিস িতেছেন িয়াছিস িয়াছেন েছিলাম েছিলেন েদেরকে \
    িতেছি িতেছা িতেছে ছিলাম ছিলেন িয়াছি িয়াছা িয়াছে েছিলে েছিলা য়েদের দেরকে \
    িলাম িলেন িতাম িতেন িবেন ছিলি ছিলে ছিলা তেছে িতেছ খানা খানি গুলো গুলি য়েরা েদের \
    লাম িলি ইলি িলে ইলে লেন িলা ইলা তাম িতি ইতি িতে ইতে তেন িতা িবা ইবা িবি ইবি \
    বেন িবে ইবে ছেন য়োন য়ের েরা দের \
    িস েন লি লে লা তি তে তা বি বে বা ছি ছা ছে ুন ুক টা টি নি ের রা কে \
    ি ী া ো ে ব ত";

pub(super) fn bengali(word: &str, out: &mut String) {
    let mut stems = BENGALI_SUFFIXES.split(' ').filter_map(|suffix| word.strip_suffix(suffix));
    out.push_str(stems.find(|stem| stem.chars().nth(1).is_some()).unwrap_or(word));
}

const HINDI_SUFFIXES: &str = "\
    ाएंगी ाएंगे ाऊंगी ाऊंगा ाइयाँ ाइयों ाइयां \
    ाएगी ाएगा ाओगी ाओगे एंगी ेंगी एंगे ेंगे ूंगी ूंगा ातीं नाओं नाएं ताओं ताएं ियाँ ियों ियां \
    ाकर ाइए ाईं ाया ेगी ेगा ोगी ोगे ाने ाना ाते ाती ाता तीं ाओं ाएं ुओं ुएं ुआं \
    कर ाओ िए ाई ाए ने नी ना ते ीं ती ता ाँ ां ों ें ो े ू ु ी ि ा";

pub(super) fn hindi(word: &str, out: &mut String) {
    Word::append(word, out).strip(HINDI_SUFFIXES, 2);
}

pub(super) fn arabic(word: &str, out: &mut String) {
    let stem =
        |(prefix, shortest)| word.strip_prefix(prefix).filter(|it| it.chars().count() >= shortest);
    let articles = "ال وال بال كال فال لل".split(' ').map(|prefix| (prefix, 2));
    let word = articles.chain([("و", 3)]).find_map(stem).unwrap_or(word);
    strip_in_turn(word, "ها ان ات ون ين يه ية ه ة ي", out);
}

pub(super) fn persian(word: &str, out: &mut String) {
    strip_in_turn(word, "ات ان ترين تر يي ي ها \u{200C}", out);
}

fn strip_in_turn(word: &str, suffixes: &str, out: &mut String) {
    let mut word = Word::append(word, out);
    for suffix in suffixes.split(' ') {
        word.strip(suffix, 2);
    }
}

const CZECH_CASES: &str = "\
    atech ětem etem atům ech ich ích ého ěmi emi ému ěte ete ěti eti ího iho ími ímu imu ách ata aty \
    ých ama ami ové ovi ými em es ém ím ům at ám os us ým mi ou a e i o u ů y á é í ý ě";
const CZECH_CONSONANTS: &[Rule] =
    &[(0, "čt", "ck"), (0, "št", "sk"), (0, "c č", "k"), (0, "z ž", "h")];

pub(super) fn czech(word: &str, out: &mut String) {
    let mut word = Word::append(word, out);
    word.strip(CZECH_CASES, 3);
    word.strip("ov in ův", 4);
    if !word.rewrite(CZECH_CONSONANTS)
        && let Some(last) = word.text().chars().next_back()
    {
        word.pop();
        word.rewrite(&[(0, "e", ""), (1, "ů", "o")]);
        word.replace(0, last.encode_utf8(&mut [0; 4]));
    }
}

pub(super) fn possessive(word: &str, out: &mut String) {
    let stem = word.strip_suffix(['s', 'S']).and_then(|it| it.strip_suffix(['\'', '’', '＇']));
    out.push_str(stem.unwrap_or(word));
}

pub(super) fn english_plural(word: &str, out: &mut String) {
    match word.as_bytes() {
        [.., b'u' | b's', b's'] | [] | [_] | [_, _] => out.push_str(word),
        [.., before, b'i', b'e', b's'] if !b"ae".contains(before) => {
            out.extend([&word[..word.len() - 3], "y"])
        }
        [.., b'i' | b'a' | b'o' | b'e', b'e', b's'] => out.push_str(word),
        _ => out.push_str(word.strip_suffix('s').unwrap_or(word)),
    }
}

pub(super) fn german(word: &str, out: &mut String, version: Version) {
    let start = out.len();
    let is_kept = |c: char| version > Version::V1 && "èéêë".contains(c);
    out.extend(word.chars().map(|c| if c.is_ascii() || is_kept(c) { c } else { unaccented(c) }));
    let takes_s = |c: &u8| b"bdfghklmnt".contains(c);
    let length = word.chars().count();
    let first = match &out.as_bytes()[start..] {
        [.., b'e', b'r', b'n'] if length > 5 => 3,
        [.., b'e', b'm' | b'n' | b'r' | b's'] if length > 4 => 2,
        [.., b'e'] if length > 3 => 1,
        [.., before, b's'] if length > 3 && takes_s(before) => 1,
        _ => 0,
    };
    let length = length - first;
    let second = match &out.as_bytes()[start..out.len() - first] {
        [.., b'e', b's', b't'] if length > 5 => 3,
        [.., b'e', b'r' | b'n'] if length > 4 => 2,
        [.., before, b's', b't'] if length > 4 && takes_s(before) => 2,
        _ => 0,
    };
    out.truncate(out.len() - first - second);
}

pub(super) fn italian(word: &str, out: &mut String) {
    if word.chars().count() < 6 {
        return out.push_str(word);
    }
    out.extend(word.chars().map(unaccented));
    let suffix = match out.as_bytes() {
        [.., b'i' | b'h', b'e' | b'i'] | [.., b'i', b'a' | b'o'] => 2,
        [.., b'a' | b'e' | b'i' | b'o'] => 1,
        _ => 0,
    };
    out.truncate(out.len() - suffix);
}

pub(super) fn spanish(word: &str, out: &mut String) {
    if word.chars().count() < 5 {
        return out.push_str(word);
    }
    out.extend(word.chars().map(unaccented));
    let (suffix, replacement) = match out.as_bytes() {
        [.., b'a' | b'e' | b'o'] => (1, ""),
        [.., b'c', b'e', b's'] => (3, "z"),
        [.., b'a' | b'e' | b'o', b's'] => (2, ""),
        _ => (0, ""),
    };
    out.truncate(out.len() - suffix);
    out.push_str(replacement);
}

pub(super) fn unaccented(c: char) -> char {
    match c {
        'à' | 'á' | 'â' | 'ä' => 'a',
        'è' | 'é' | 'ê' | 'ë' => 'e',
        'ì' | 'í' | 'î' | 'ï' => 'i',
        'ò' | 'ó' | 'ô' | 'ö' => 'o',
        'ù' | 'ú' | 'û' | 'ü' => 'u',
        other => other,
    }
}
