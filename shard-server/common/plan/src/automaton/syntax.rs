//! Translates wildcard patterns and Lucene's regular expressions to Rust's regex syntax, or to
//! automata where that lacks an operator.

use std::fmt::Write;
use std::iter::Peekable;
use std::str::Chars;

use super::language::{ANY_STRING, Compiler, Language};

const MAX_GROUP_DEPTH: usize = 50;
const ANY_CHAR: &str = "(?s:.)";
const NOTHING: &str = "[a&&b]";

/// The optional regexp operators that the `flags` parameter enables.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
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

pub fn regexp(
    pattern: &str,
    operators: Operators,
    ignore_case: bool,
    compiler: &mut Compiler,
) -> Result<Language, String> {
    if pattern.is_empty() {
        return Ok(Language::Regex(String::new()));
    }
    let mut translator =
        Translator { chars: pattern.chars().peekable(), operators, ignore_case, compiler };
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

struct Translator<'a, 'b> {
    chars: Peekable<Chars<'a>>,
    operators: Operators,
    ignore_case: bool,
    compiler: &'a mut Compiler<'b>,
}

impl Translator<'_, '_> {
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

    fn eat_operator(&mut self, operator: char) -> bool {
        self.operators.has(operator) && self.eat(operator)
    }

    fn union(&mut self, depth: usize) -> Result<Language, String> {
        let mut union = self.intersection(depth)?;
        while self.eat('|') {
            let next = self.intersection(depth)?;
            union = self.compiler.union_of(union, next)?;
        }
        Ok(union)
    }

    fn intersection(&mut self, depth: usize) -> Result<Language, String> {
        let mut intersection = self.sequence(depth)?;
        while self.eat_operator('&') {
            let next = self.sequence(depth)?;
            intersection = self.compiler.intersection_of(intersection, next)?;
        }
        Ok(intersection)
    }

    fn sequence(&mut self, depth: usize) -> Result<Language, String> {
        let ends = if self.operators.has('&') { ")|&" } else { ")|" };
        let mut parts = vec![self.repeated(depth)?];
        while self.chars.peek().is_some_and(|&c| !ends.contains(c)) {
            parts.push(self.repeated(depth)?);
        }
        self.compiler.sequence(parts)
    }

    fn repeated(&mut self, depth: usize) -> Result<Language, String> {
        let mut repeated = self.operand(depth)?;
        while let Some(operator) = self.chars.next_if(|c| "?*+{".contains(*c)) {
            let (min, max) = match operator {
                '?' => (0, Some(1)),
                '*' => (0, None),
                '+' => (1, None),
                _ => self.repeat_counts()?,
            };
            repeated = self.compiler.repeat(repeated, min, max)?;
        }
        Ok(repeated)
    }

    fn repeat_counts(&mut self) -> Result<(u32, Option<u32>), String> {
        let counts = self.until('}')?;
        let (min, max) = counts.split_once(',').unwrap_or((&counts, &counts));
        let count = |text: &str| text.parse::<u32>().map_err(|_| "integer expected".to_owned());
        match (count(min)?, (!max.is_empty()).then(|| count(max)).transpose()?) {
            (min, Some(max)) if min > max => {
                Err(format!("invalid repetition range(out of order): {min}..{max}"))
            }
            counts => Ok(counts),
        }
    }

    fn operand(&mut self, depth: usize) -> Result<Language, String> {
        if depth > MAX_GROUP_DEPTH {
            return Err(format!("groups are nested more than {MAX_GROUP_DEPTH} deep"));
        }
        if self.eat_operator('~') {
            let operand = self.operand(depth + 1)?;
            return self.compiler.complement_of(operand);
        }
        if !self.eat('(') {
            return self.atom().map(Language::Regex);
        }
        let is_empty = self.chars.peek() == Some(&')');
        let inner = if is_empty { Language::Regex(String::new()) } else { self.union(depth + 1)? };
        self.until(')')?;
        Ok(match inner {
            Language::Regex(inner) => Language::Regex(format!("(?:{inner})")),
            built => built,
        })
    }

    fn atom(&mut self) -> Result<String, String> {
        let c = self.next()?;
        Ok(match (c, self.operators.has(c)) {
            ('.', _) => ANY_CHAR.to_owned(),
            ('[', _) => self.class()?,
            ('"', _) => literal(&self.until('"')?, self.ignore_case),
            ('#', true) => NOTHING.to_owned(),
            ('@', true) => ANY_STRING.to_owned(),
            ('<', true) => interval(&self.until('>')?)?,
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

/// A numeric interval such as `<1-100>`. If both bounds have the same number of digits, a match
/// must too. Otherwise any leading zeros match.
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
