//! Translates wildcards and Lucene's regular expressions to the syntax of the `regex` crate.

use std::fmt::Write;
use std::iter::Peekable;
use std::str::Chars;

const MAX_GROUP_DEPTH: usize = 50;
const ANY_CHAR: &str = "(?s:.)";
pub const ANY_STRING: &str = "(?s:.*)";
const NOTHING: &str = "[a&&b]";

/// The optional operators of a regular expression that are switched on.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Operators(u8);

impl Operators {
    const SYMBOLS: [char; 5] = ['&', '~', '#', '@', '<'];
    pub const ALL: Self = Self(u8::MAX);

    /// Parses a `flags` parameter such as `INTERVAL|ANYSTRING`.
    pub fn parse(flags: &str) -> Result<Self, String> {
        const NAMES: [&str; 5] = ["INTERSECTION", "COMPLEMENT", "EMPTY", "ANYSTRING", "INTERVAL"];
        let mut enabled = if flags.is_empty() { u8::MAX } else { 0 };
        for flag in flags.split('|').filter(|flag| !flag.is_empty()) {
            enabled |= match NAMES.iter().position(|name| name.eq_ignore_ascii_case(flag)) {
                Some(bit) => 1 << bit,
                None if flag.eq_ignore_ascii_case("ALL") => u8::MAX,
                None if flag.eq_ignore_ascii_case("NONE") => 0,
                None => return Err(format!("Unknown regexp flag [{flag}]")),
            };
        }
        Ok(Self(enabled))
    }

    /// From Lucene's own bit mask, in which bit 3 is `ANYSTRING` and bit 5 `INTERVAL`.
    pub fn from_bits(bits: u32) -> Self {
        Self((bits & 0b1111 | (bits >> 1) & 0b1_0000) as u8)
    }

    fn has(self, symbol: char) -> bool {
        Self::SYMBOLS.iter().position(|&s| s == symbol).is_some_and(|bit| self.0 & (1 << bit) != 0)
    }
}

/// Matches exactly `text`.
pub fn literal(text: &str, ignore_case: bool) -> String {
    let mut out = String::new();
    text.chars().for_each(|c| push_literal(&mut out, c, ignore_case));
    out
}

/// `*` is any string, `?` any character, and a backslash escapes the next character.
pub fn wildcard(pattern: &str, ignore_case: bool) -> String {
    let mut out = String::new();
    let mut chars = pattern.chars();
    while let Some(c) = chars.next() {
        match c {
            '*' if out.ends_with(ANY_STRING) => {}
            '*' => out.push_str(ANY_STRING),
            '?' => out.push_str(ANY_CHAR),
            '\\' => push_literal(&mut out, chars.next().unwrap_or('\\'), ignore_case),
            _ => push_literal(&mut out, c, ignore_case),
        }
    }
    out
}

pub fn regexp(pattern: &str, operators: Operators, ignore_case: bool) -> Result<String, String> {
    let chars = pattern.chars().peekable();
    let mut translator = Translator { chars, operators, ignore_case };
    if pattern.is_empty() {
        return Ok(String::new());
    }
    let translated = translator.union(0)?;
    match translator.chars.next() {
        Some(c) => Err(format!("end-of-string expected, found '{c}'")),
        None => Ok(translated),
    }
}

/// Case is ignored for ASCII letters only, as in Elasticsearch.
fn push_literal(out: &mut String, c: char, ignore_case: bool) {
    if ignore_case && c.is_ascii_alphabetic() {
        out.extend(['[', c.to_ascii_lowercase(), c.to_ascii_uppercase(), ']']);
    } else if c.is_alphanumeric() {
        out.push(c);
    } else {
        let _ = write!(out, "\\x{{{:x}}}", u32::from(c));
    }
}

struct Translator<'a> {
    chars: Peekable<Chars<'a>>,
    operators: Operators,
    ignore_case: bool,
}

impl Translator<'_> {
    fn eat(&mut self, expected: char) -> bool {
        self.chars.next_if_eq(&expected).is_some()
    }

    fn next(&mut self) -> Result<char, String> {
        self.chars.next().ok_or_else(|| "unexpected end-of-string".to_owned())
    }

    fn until(&mut self, end: char) -> Result<String, String> {
        let text = std::iter::from_fn(|| self.chars.next_if(|&c| c != end)).collect();
        if self.eat(end) { Ok(text) } else { Err(format!("expected '{end}'")) }
    }

    fn union(&mut self, depth: usize) -> Result<String, String> {
        if depth > MAX_GROUP_DEPTH {
            return Err(format!("groups are nested more than {MAX_GROUP_DEPTH} deep"));
        }
        let mut out = self.repeated(depth)?;
        while self.chars.peek().is_some_and(|&c| c != ')') {
            if self.eat('|') {
                out.push('|');
            }
            out += &self.repeated(depth)?;
        }
        Ok(out)
    }

    fn repeated(&mut self, depth: usize) -> Result<String, String> {
        let mut out = self.atom(depth)?;
        while let Some(operator) = self.chars.next_if(|c| "?*+{".contains(*c)) {
            out = match operator {
                '{' => format!("(?:{out}){{{}}}", self.repeat_counts()?),
                _ => format!("(?:{out}){operator}"),
            };
        }
        Ok(out)
    }

    fn repeat_counts(&mut self) -> Result<String, String> {
        let counts = self.until('}')?;
        let (min, max) = counts.split_once(',').unwrap_or((&counts, ""));
        let count = |text: &str| text.parse::<u32>().map_err(|_| "integer expected".to_owned());
        if count(min)? > if max.is_empty() { u32::MAX } else { count(max)? } {
            return Err(format!("invalid repetition range(out of order): {min}..{max}"));
        }
        Ok(counts)
    }

    fn atom(&mut self, depth: usize) -> Result<String, String> {
        let c = self.next()?;
        Ok(match (c, self.operators.has(c)) {
            ('.', _) => ANY_CHAR.to_owned(),
            ('[', _) => self.class()?,
            ('"', _) => literal(&self.until('"')?, self.ignore_case),
            ('(', _) if self.eat(')') => "(?:)".to_owned(),
            ('(', _) => {
                let inner = self.union(depth + 1)?;
                self.until(')')?;
                format!("(?:{inner})")
            }
            ('#', true) => NOTHING.to_owned(),
            ('@', true) => ANY_STRING.to_owned(),
            ('<', true) => interval(&self.until('>')?)?,
            ('&' | '~', true) => {
                return Err(format!("the [{c}] operator is not supported; escape it to match it"));
            }
            ('\\', _) => {
                let escaped = self.next()?;
                named_class(escaped).map_or_else(|| self.single(escaped), str::to_owned)
            }
            _ => self.single(c),
        })
    }

    fn single(&self, c: char) -> String {
        literal(c.encode_utf8(&mut [0; 4]), self.ignore_case)
    }

    fn class(&mut self) -> Result<String, String> {
        let mut out = String::from(if self.eat('^') { "[^" } else { "[" });
        loop {
            let escaped = self.eat('\\');
            let first = self.next()?;
            if let Some(class) = named_class(first).filter(|_| escaped) {
                out.push_str(class);
            } else if self.eat('-') {
                self.eat('\\');
                let last = self.next()?;
                if first > last {
                    return Err(format!("invalid range: from ({first}) cannot be > to ({last})"));
                }
                push_literal(&mut out, first, false);
                out.push('-');
                push_literal(&mut out, last, false);
            } else {
                push_literal(&mut out, first, self.ignore_case);
            }
            if self.eat(']') {
                return Ok(out + "]");
            }
        }
    }
}

fn named_class(letter: char) -> Option<&'static str> {
    Some(match letter {
        'd' => "[0-9]",
        'D' => "[^0-9]",
        's' => r"[ \t\n\r]",
        'S' => r"[^ \t\n\r]",
        'w' => "[a-zA-Z0-9_]",
        'W' => "[^a-zA-Z0-9_]",
        _ => return None,
    })
}

/// `<1-100>`: bounds of equal width fix the width, and otherwise any leading zeros match.
fn interval(range: &str) -> Result<String, String> {
    let invalid = || "interval syntax error".to_owned();
    let (first, second) = range.split_once('-').ok_or_else(invalid)?;
    let number = |text: &str| text.parse::<u32>().map(u64::from).map_err(|_| invalid());
    let (a, b) = (number(first)?, number(second)?);
    let (mut low, high) = (a.min(b), a.max(b));
    let width = if first.len() == second.len() { first.len() } else { 0 };

    // Cover the interval with aligned blocks of a power of ten: a prefix, then any digits.
    let mut blocks = Vec::new();
    while low <= high {
        let fits = |&digits: &u32| {
            let size = 10u64.pow(digits);
            low > 0 && low % size == 0 && low + size - 1 <= high
        };
        let free = (1..10).take_while(fits).last().unwrap_or(0);
        let fixed = width.saturating_sub(free as usize);
        blocks.push(format!("{:0fixed$}[0-9]{{{free}}}", low / 10u64.pow(free)));
        low += 10u64.pow(free);
    }
    Ok(format!("(?:{}(?:{}))", if width == 0 { "0*" } else { "" }, blocks.join("|")))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn accepts(translated: &str, term: &str) -> bool {
        regex::Regex::new(&format!("^(?:{translated})$")).unwrap().is_match(term)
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
        ] {
            let translated = regexp(pattern, Operators::ALL, false).unwrap();
            assert!(accepts(&translated, yes) && !accepts(&translated, no), "{pattern}");
        }
    }

    #[test]
    fn intervals_match_exactly_their_numbers() {
        let (free, fixed) = (interval("7-1203").unwrap(), interval("007-120").unwrap());
        for n in [0, 6, 7, 10, 99, 100, 120, 121, 1199, 1203, 1204] {
            assert_eq!(accepts(&free, &format!("0{n}")), (7..=1203).contains(&n), "{n}");
            assert_eq!(accepts(&fixed, &format!("{n:03}")), (7..=120).contains(&n), "{n}");
        }
        assert!(!accepts(&fixed, "7"));
    }

    #[test]
    fn malformed_and_unsupported_expressions_are_refused() {
        for pattern in ["(a", "a)", "[a", "a{2", "a{3,1}", "a|", "a&b", "~a", &"(".repeat(999)] {
            assert!(regexp(pattern, Operators::ALL, false).is_err(), "{pattern}");
        }
        assert!(accepts(&regexp("a&b", Operators::parse("NONE").unwrap(), false).unwrap(), "a&b"));
    }

    #[test]
    fn wildcards_treat_everything_else_as_text() {
        assert!(accepts(&wildcard("a.\\*?**", true), "A.*bcd"));
        assert!(!accepts(&wildcard("a.*", false), "ab"));
    }
}
