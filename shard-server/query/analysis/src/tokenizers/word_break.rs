//! The Unicode word-break class (UAX #29) of each character, for the `standard` tokenizer. Follows
//! Unicode 12.1, as Lucene does.

use std::sync::LazyLock;

use super::char_set::ranges;
use crate::Version;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Class {
    Other,
    Letter,
    Hebrew,
    Hangul,
    Digit,
    Katakana,
    /// Joins anything: `_`.
    Connector,
    MidLetter,
    MidDigit,
    /// Joins two letters or two digits: `.`.
    MidEither,
    SingleQuote,
    DoubleQuote,
    /// Belongs to the character before it: a combining mark, a format character or a joiner.
    Extend,
    Han,
    Hiragana,
    /// Written without spaces: Thai, Lao, Myanmar, Khmer.
    SoutheastAsian,
    /// Such a script's combining mark, which can also start a token.
    SoutheastAsianMark,
    Pictograph,
    /// A letter that is also an emoji.
    PictographLetter,
    SkinTone,
    Flag,
}

const SOUTHEAST_ASIAN: &str =
    r"[\p{Thai}\p{Lao}\p{Myanmar}\p{Khmer}\p{Tai_Le}\p{New_Tai_Lue}\p{Tai_Tham}\p{Tai_Viet}]";

pub(crate) const ASCII: [Class; 128] = {
    let mut table = [Class::Other; 128];
    let mut byte = 0u8;
    while byte < 128 {
        table[byte as usize] = match byte {
            b'a'..=b'z' | b'A'..=b'Z' => Class::Letter,
            b'0'..=b'9' => Class::Digit,
            b'_' => Class::Connector,
            b':' => Class::MidLetter,
            b',' | b';' => Class::MidDigit,
            b'.' => Class::MidEither,
            b'\'' => Class::SingleQuote,
            b'"' => Class::DoubleQuote,
            _ => Class::Other,
        };
        byte += 1;
    }
    table
};

/// The characters whose class in Unicode 12.1 differs from what current Unicode properties give.
const CORRECTIONS: [(&str, Class); 5] = [
    (r"[\x{2E5}-\x{2EB}\x{55A}\x{55F}\x{58A}\x{A708}-\x{A716}\x{16FE2}]", Class::Other),
    (
        r"[\x{109E}\x{109F}\x{19DA}\x{19DE}\x{19DF}\x{1AA0}-\x{1AAD}\x{AA77}-\x{AA79}\x{AADE}\x{AADF}\x{11700}-\x{1171A}\x{1173A}\x{1173B}\x{1173F}]",
        Class::SoutheastAsian,
    ),
    (r"[\x{1171D}-\x{1172B}]", Class::SoutheastAsianMark),
    (r"[\x{1A7F}\x{200D}]", Class::Extend),
    (r"[\x{1FB00}-\x{1FBFF}]", Class::Pictograph),
];

static TABLE: LazyLock<Box<[Class]>> = LazyLock::new(|| table(&CORRECTIONS));
static TABLE_V1: LazyLock<Box<[Class]>> = LazyLock::new(|| table(&[]));

/// Builds the table of classes for the first two Unicode planes. Later rows override earlier ones.
fn table(corrections: &[(&str, Class)]) -> Box<[Class]> {
    let mut table = vec![Class::Other; 0x2_0000];
    let assigned = |set: &str| format!(r"[{set}&&\p{{Age=12.1}}]");
    let rows = [
        (r"\p{Extended_Pictographic}".to_owned(), Class::Pictograph),
        (assigned(r"\p{Script=Han}"), Class::Han),
        (assigned(r"\p{Script=Hiragana}"), Class::Hiragana),
        (assigned(r"\p{WB=ALetter}"), Class::Letter),
        (r"[\p{WB=ALetter}&&\p{Extended_Pictographic}]".to_owned(), Class::PictographLetter),
        (assigned(r"\p{WB=ALetter}&&\p{Script=Hangul}"), Class::Hangul),
        (assigned(r"\p{WB=Hebrew_Letter}"), Class::Hebrew),
        (assigned(r"\p{WB=Numeric}"), Class::Digit),
        (assigned(r"\p{WB=Katakana}"), Class::Katakana),
        (assigned(r"\p{WB=ExtendNumLet}"), Class::Connector),
        (assigned(r"\p{WB=MidLetter}"), Class::MidLetter),
        (assigned(r"[\p{WB=MidNum}\x{FE10}\x{FE14}]"), Class::MidDigit),
        (assigned(r"\p{WB=MidNumLet}"), Class::MidEither),
        (assigned(r"[\p{WB=Extend}\p{WB=Format}\p{WB=ZWJ}\p{Cf}--\x{200B}]"), Class::Extend),
        (assigned(&format!(r"{SOUTHEAST_ASIAN}&&\p{{L}}")), Class::SoutheastAsian),
        (assigned(&format!(r"{SOUTHEAST_ASIAN}&&\p{{M}}")), Class::SoutheastAsianMark),
        (r"\p{Emoji_Modifier}".to_owned(), Class::SkinTone),
        (r"\p{WB=Regional_Indicator}".to_owned(), Class::Flag),
    ];
    for (set, class) in
        rows.iter().map(|(set, class)| (&**set, *class)).chain(corrections.iter().copied())
    {
        for code in ranges(set).into_iter().flat_map(|(first, last)| first..=last) {
            if let Some(slot) = table.get_mut(code as usize) {
                *slot = class;
            }
        }
    }
    table.into()
}

#[inline]
pub(crate) fn class_of(c: char, version: Version) -> Class {
    match c as usize {
        code @ ..0x2_0000 if version == Version::V1 => TABLE_V1[code],
        code @ ..0x2_0000 => TABLE[code],
        0x2_0000..=0x2_FA1D => Class::Han,
        0xE_0001..=0xE_01EF => Class::Extend,
        _ => Class::Other,
    }
}
