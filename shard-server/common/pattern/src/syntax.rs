//! Translates the escapes and classes of Java's patterns into those of the `regex` crate.

use crate::Flags;

const POSIX: [&str; 11] = [
    "Lower", "Upper", "Alpha", "Digit", "Alnum", "Punct", "Blank", "Space", "XDigit", "Graph",
    "Print",
];

/// Java's own classes, and the Unicode blocks that patterns commonly name.
const CLASSES: [(&str, &str); 25] = [
    ("javaLowerCase", r"\p{Lowercase}"),
    ("javaUpperCase", r"\p{Uppercase}"),
    ("javaAlphabetic", r"\p{Alphabetic}"),
    ("javaDigit", r"\p{Nd}"),
    ("javaLetter", r"\p{L}"),
    ("javaLetterOrDigit", r"\p{L}\p{Nd}"),
    ("javaSpaceChar", r"\p{Z}"),
    ("javaWhitespace", r"\s\x1C-\x1F&&[^\x85\xA0\x{2007}\x{202F}]"),
    ("LD", r"\p{L}\p{Nd}"),
    ("L1", r"\x00-\xFF"),
    ("InBasicLatin", r"\x00-\x7F"),
    ("InLatin-1Supplement", r"\x80-\xFF"),
    ("InCombiningDiacriticalMarks", r"\x{300}-\x{36F}"),
    ("InGreek", r"\x{370}-\x{3FF}"),
    ("InCyrillic", r"\x{400}-\x{4FF}"),
    ("InHebrew", r"\x{590}-\x{5FF}"),
    ("InArabic", r"\x{600}-\x{6FF}"),
    ("InThai", r"\x{E00}-\x{E7F}"),
    ("InGeneralPunctuation", r"\x{2000}-\x{206F}"),
    ("InCJKSymbolsAndPunctuation", r"\x{3000}-\x{303F}"),
    ("InHiragana", r"\x{3040}-\x{309F}"),
    ("InKatakana", r"\x{30A0}-\x{30FF}"),
    ("InCJKUnifiedIdeographs", r"\x{4E00}-\x{9FFF}"),
    ("InHangulSyllables", r"\x{AC00}-\x{D7AF}"),
    ("InHalfwidthAndFullwidthForms", r"\x{FF00}-\x{FFEF}"),
];

const LONGEST_NAME: usize = 40;
const NOTHING: &str = r"\P{any}";

/// One character or escape of a pattern, translated.
struct Atom {
    text: String,
    kind: Kind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Char,
    /// Half of a surrogate pair, which no text has. It can still bound a range.
    Surrogate,
    Set,
}

pub(crate) fn from_java(pattern: &str, flags: Flags) -> String {
    let (mut out, mut rest, mut open_classes) = (String::new(), pattern, 0usize);
    let mut has_just_opened = false;
    while !rest.is_empty() {
        // A class that has just opened takes `]` as a character.
        let may_close = open_classes > 0 && !std::mem::take(&mut has_just_opened);
        let structure = match rest.as_bytes() {
            _ if flags.as_in_first_release => 0,
            [b'[', b'^', ..] => 2,
            [b'[', ..] => 1,
            [b']', ..] if may_close => 1,
            [b'&', b'&', ..] if may_close => 2,
            _ => 0,
        };
        if structure > 0 {
            has_just_opened = rest.starts_with('[');
            open_classes += usize::from(has_just_opened);
            open_classes -= usize::from(rest.starts_with(']'));
            out.push_str(&rest[..structure]);
            rest = &rest[structure..];
            continue;
        }
        let first = atom(&mut rest, open_classes > 0, flags);
        let range_end = rest.strip_prefix('-').filter(|after| {
            open_classes > 0
                && first.kind != Kind::Set
                && !(after.is_empty() || after.starts_with(['[', ']']))
        });
        let Some(after) = range_end else {
            out.push_str(if first.kind == Kind::Surrogate { NOTHING } else { &first.text });
            continue;
        };
        rest = after;
        let last = atom(&mut rest, true, flags);
        out.push_str(&match (first.kind, last.kind) {
            (Kind::Surrogate, Kind::Surrogate) => NOTHING.to_owned(),
            (Kind::Surrogate, _) => format!(r"\x{{E000}}-{}", last.text),
            (_, Kind::Surrogate) => format!(r"{}-\x{{D7FF}}", first.text),
            _ => format!("{}-{}", first.text, last.text),
        });
    }
    out
}

/// Takes an atom from the start of `rest`.
fn atom(rest: &mut &str, is_in_class: bool, flags: Flags) -> Atom {
    let mut chars = rest.chars();
    let (first, letter) = (chars.next(), chars.clone().next());
    let Some(letter) = letter.filter(|_| first == Some('\\')) else {
        *rest = chars.as_str();
        // The `regex` crate has operators and POSIX names in classes, and Java has not.
        let text = match first {
            Some(c @ (':' | '-' | '~' | '[' | ']' | '^')) if is_in_class => hex(c.into()),
            other => other.into_iter().collect(),
        };
        return Atom { text, kind: Kind::Char };
    };
    chars.next();
    let after = chars.as_str();
    let (text, after) = escape(letter, after, flags).unwrap_or_else(|| {
        let length = match letter {
            _ if flags.as_in_first_release => 0,
            'p' | 'P' | 'x' if after.starts_with('{') => {
                after.bytes().take(LONGEST_NAME).position(|it| it == b'}').map_or(0, |at| at + 1)
            }
            'p' | 'P' => 1,
            'x' => 2,
            'u' => 4,
            _ => 0,
        };
        let (argument, after) = after.split_at_checked(length).unwrap_or(("", after));
        (format!(r"\{letter}{argument}"), after)
    });
    *rest = after;
    let unit = text.strip_prefix(r"\u").and_then(|digits| u16::from_str_radix(digits, 16).ok());
    let kind = match unit {
        Some(0xD800..=0xDFFF) => Kind::Surrogate,
        _ if "dhpsvw".contains(letter.to_ascii_lowercase()) => Kind::Set,
        _ => Kind::Char,
    };
    Atom { text, kind }
}

fn hex(code: u32) -> String {
    format!(r"\x{{{code:X}}}")
}

/// Lets each `$` of a translated pattern match before a final line break too. `None` if it has none.
pub(crate) fn with_final_line_break(pattern: &str) -> Option<String> {
    let (mut out, mut open_classes, mut chars) = (String::new(), 0usize, pattern.chars());
    while let Some(c) = chars.next() {
        match c {
            '\\' => out.extend([c].into_iter().chain(chars.next())),
            '$' if open_classes == 0 => out.push_str(r"(?:$|(?=\r\n?\z)|(?<!\r)(?=\n\z))"),
            _ => {
                open_classes =
                    (open_classes + usize::from(c == '[')).saturating_sub((c == ']').into());
                out.push(c);
            }
        }
    }
    (out.len() > pattern.len()).then_some(out)
}

/// The translation of an escape, if it needs one, and what follows it.
fn escape(letter: char, after: &str, flags: Flags) -> Option<(String, &str)> {
    let unicode = flags.unicode_classes;
    let not = if letter.is_uppercase() { "^" } else { "" };
    let text = match letter {
        'w' | 'W' if !unicode => format!("[[:{not}word:]]"),
        'd' | 'D' if !unicode => format!("[[:{not}digit:]]"),
        's' | 'S' if !unicode => format!("[[:{not}space:]]"),
        'h' | 'H' => format!(r"[{not}\t\p{{Zs}}\x{{180E}}]"),
        'v' if !flags.as_in_first_release => r"[\n-\r\x85\x{2028}\x{2029}]".into(),
        'V' => r"[^\n-\r\x85\x{2028}\x{2029}]".into(),
        'R' => r"(?:\r\n|[\n-\r\x85\x{2028}\x{2029}])".into(),
        'Z' => r"(?=(?:\r\n|[\n\r\x85\x{2028}\x{2029}])?\z)".into(),
        'e' => hex(0x1B),
        '<' | '>' => letter.into(),
        'Q' => {
            let (quoted, after) = after.split_once(r"\E").unwrap_or((after, ""));
            return Some((quoted.chars().map(|c| hex(c.into())).collect(), after));
        }
        'c' => {
            let control = after.bytes().next().filter(u8::is_ascii)?;
            return Some((hex((control ^ 0x40).into()), &after[1..]));
        }
        '0' => {
            let most = if after.starts_with(['0', '1', '2', '3']) { 3 } else { 2 };
            let digits = after.bytes().take(most).take_while(|it| (b'0'..b'8').contains(it));
            let (digits, after) = after.split_at(digits.count());
            return Some((hex(u32::from_str_radix(digits, 8).ok()?), after));
        }
        'u' if after.get(4..6) == Some(r"\u") => {
            let unit = |at: usize| u16::from_str_radix(after.get(at..at + 4)?, 16).ok();
            let pair = char::decode_utf16([unit(0)?, unit(6)?]).next()?.ok()?;
            return (pair.len_utf16() == 2).then(|| (hex(pair.into()), &after[10..]));
        }
        'p' | 'P' => return named_class(not, after, flags),
        _ => return None,
    };
    Some((text, after))
}

fn named_class<'a>(not: &str, after: &'a str, flags: Flags) -> Option<(String, &'a str)> {
    let braced = after.strip_prefix('{')?;
    let length = braced.bytes().take(LONGEST_NAME).position(|byte| byte == b'}')?;
    let (name, after) = (&braced[..length], &braced[length + 1..]);
    let is_known = || regex_syntax::parse(&format!(r"\p{{{name}}}")).is_ok();
    let keeps_unicode = match flags.as_in_first_release {
        true => !not.is_empty(),
        false => flags.unicode_classes,
    };
    if POSIX.contains(&name) && !(keeps_unicode && is_known()) {
        return Some((format!("[[:{not}{}:]]", name.to_lowercase()), after));
    }
    let name = name.replace(['_', ' '], "");
    let (_, class) = CLASSES.iter().find(|(it, _)| it.eq_ignore_ascii_case(&name))?;
    Some((format!("[{not}{class}]"), after))
}
