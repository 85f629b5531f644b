//! The `indic_normalization` and `bengali_normalization` token filters.

use std::sync::LazyLock;

use foldhash::HashMap;

/// The initials of the scripts, in the order of their blocks. `P` is Gurmukhi and `E` is Telugu.
const SCRIPTS: &str = "DBPGOTEKM";
const FIRST_BLOCK: u32 = 0x900;
const BLOCK: u32 = 0x80;
const VIRAMA: char = '\u{9CD}';

/// Sequences that compose to one character. Each entry has the scripts, a colon, and hexadecimal
/// offsets into a script's block: the parts, and last the composed character. `FF` is the
/// zero-width joiner.
const COMPOSITIONS: &str = "\
    DG:053E4511 D:053E4612 DG:053E4713 DG:053E4814 DBPGO:053E06 D:054572 G:05450D D:054604 G:05470F \
    PG:054810 DG:054911 D:054A12 DG:054B13 DPG:054C14 DG:064511 D:064612 DG:064713 DG:064814 \
    M:075708 D:09410A TM:09570A M:0E4610 D:0F450D D:0F460E D:0F4710 O:0F5710 M:123E13 EK:124C14 \
    E:125513 TM:125714 O:135714 D:153C58 DP:163C59 DP:173C5A DP:1C3C5B DBO:213C5C DBO:223C5D \
    M:234DFF7A B:244DFF4E D:283C29 M:284DFF7B DP:2B3C5E DB:2F3C5F E:2C41410B D:303C31 M:304DFF7C \
    M:324DFF7D D:333C34 M:334DFF7E DG:3E4549 D:3E464A DG:3E474B DG:3E484C K:3F5540 P:414142 \
    TM:463E4A K:4642554B K:46424A M:464648 EK:465547 EK:465648 TM:46574C BOTM:473E4B BO:47574C \
    K:4A554B P:723F07 P:724008 P:72470F P:734109 P:73420A P:734B13";

static COMPOSED: LazyLock<HashMap<String, char>> = LazyLock::new(|| {
    let mut composed = HashMap::default();
    for (scripts, offsets) in COMPOSITIONS.split(' ').filter_map(|it| it.split_once(':')) {
        for block in scripts.chars().filter_map(|script| SCRIPTS.find(script)) {
            let at = |at: usize| match u32::from_str_radix(&offsets[at..at + 2], 16).ok()? {
                0xFF => Some('\u{200D}'),
                offset => char::from_u32(FIRST_BLOCK + BLOCK * block as u32 + offset),
            };
            let mut parts: String = (0..offsets.len()).step_by(2).filter_map(at).collect();
            let whole = parts.pop();
            composed.extend(whole.map(|whole| (parts, whole)));
        }
    }
    composed
});

pub(super) fn compose(mut term: &str, out: &mut String) {
    while let Some(first) = term.chars().next() {
        let of = |count: usize| {
            let (at, last) = term.char_indices().nth(count - 1)?;
            let (parts, rest) = term.split_at(at + last.len_utf8());
            Some((*COMPOSED.get(parts)?, rest))
        };
        let next;
        (next, term) = of(3).or_else(|| of(2)).unwrap_or((first, &term[first.len_utf8()..]));
        out.push(next);
    }
}

/// Normalizes letters that sound alike, following UzZaman and Khan.
pub(super) fn bengali(term: &str, out: &mut String) {
    let (mut rest, mut word) = (term.chars(), Vec::new());
    while let Some(c) = rest.next() {
        let (at, is_joined) = (word.len(), word.last() == Some(&VIRAMA));
        match c {
            '\u{981}' => {}
            'ক' if rest.as_str().starts_with("\u{9CD}\u{9BF}") => {
                rest.nth(1);
                word.extend((at > 0).then_some(c).into_iter().chain(['খ']));
            }
            'য' if is_joined && at == 2 => {
                word[1] = '\u{9C7}';
                rest = rest.as_str().strip_prefix('\u{9BE}').map_or(rest, str::chars);
            }
            'য' if is_joined => word.truncate(at - 1),
            'ব' if is_joined && (at == 2 || (at >= 5 && word[at - 3] == VIRAMA)) => {
                word.truncate(at - 1)
            }
            'ব' if is_joined && at > 2 => word[at - 1] = word[at - 2],
            '\u{983}' => word.extend(rest.clone().next().or((at < 3).then_some('হ'))),
            '\u{9C0}' => word.push('\u{9BF}'),
            '\u{9C2}' => word.push('\u{9C1}'),
            'ঙ' => word.push('\u{982}'),
            'শ' | 'ষ' => word.push('স'),
            'ণ' => word.push('ন'),
            '\u{9DC}' | '\u{9DD}' => word.push('র'),
            'ৎ' => word.push('ত'),
            other => word.push(other),
        }
    }
    out.extend(word);
}
