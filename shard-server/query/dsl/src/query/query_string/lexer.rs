//! The lexer for `query_string`: splits Lucene's query syntax into tokens. Escapes are left in the
//! text.

use std::ops::Bound;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Token<'a> {
    And,
    Or,
    Not,
    Plus,
    Open,
    Close,
    Colon,
    Boost(f32),
    /// `~` and what follows it: an edit distance or a phrase's slop.
    Tilde(&'a str),
    Term(&'a str),
    /// A term whose only wildcard is a trailing `*`, which is left out.
    Prefix(&'a str),
    Wildcard(&'a str),
    Quoted(&'a str),
    Regexp(&'a str),
    Range(Bound<&'a str>, Bound<&'a str>),
}

pub fn tokenize(text: &str) -> Result<Vec<Token<'_>>, String> {
    let mut tokens = Vec::new();
    let mut rest = text.trim_start_matches(is_space);
    while let Some(first) = rest.chars().next() {
        let (token, after) = token(first, rest)?;
        tokens.push(token);
        rest = after.trim_start_matches(is_space);
    }
    Ok(tokens)
}

/// Removes backslashes, and decodes `\uXXXX`.
pub fn unescape(text: &str) -> Result<String, String> {
    let mut out = String::with_capacity(text.len());
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        out.push(match (c == '\\').then(|| chars.next()) {
            None => c,
            Some(None) => return Err("Term can not end with escape character.".to_owned()),
            Some(Some('u')) => {
                let digits: String = chars.by_ref().take(4).collect();
                let code = u32::from_str_radix(&digits, 16).ok().filter(|_| digits.len() == 4);
                code.and_then(char::from_u32).ok_or("Invalid unicode escape sequence.")?
            }
            Some(Some(escaped)) => escaped,
        });
    }
    Ok(out)
}

fn is_space(c: char) -> bool {
    matches!(c, ' ' | '\t' | '\n' | '\r' | '\u{3000}')
}

fn ends_term(c: char) -> bool {
    is_space(c) || "!():^[]\"{}~/".contains(c)
}

/// Splits before the first unescaped character that `stop` accepts.
fn split_unescaped(text: &str, stop: impl Fn(char) -> bool) -> (&str, &str) {
    let mut escaped = false;
    let end = text.find(|c| {
        let found = !escaped && stop(c);
        escaped = !escaped && c == '\\';
        found
    });
    text.split_at(end.unwrap_or(text.len()))
}

fn delimited(text: &str, end: char) -> Result<(&str, &str), String> {
    let (inside, rest) = split_unescaped(text, |c| c == end);
    Ok((inside, rest.strip_prefix(end).ok_or_else(|| format!("a closing {end} is missing"))?))
}

fn token(first: char, text: &str) -> Result<(Token<'_>, &str), String> {
    let rest = &text[first.len_utf8()..];
    match first {
        '+' | '-' | '!' if rest.starts_with(is_space) => Ok((Token::Term(&text[..1]), rest)),
        '+' => Ok((Token::Plus, rest)),
        '-' | '!' => Ok((Token::Not, rest)),
        '(' => Ok((Token::Open, rest)),
        ')' => Ok((Token::Close, rest)),
        ':' => Ok((Token::Colon, rest)),
        '"' => delimited(rest, '"').map(|(inside, rest)| (Token::Quoted(inside), rest)),
        '/' => delimited(rest, '/').map(|(inside, rest)| (Token::Regexp(inside), rest)),
        '[' | '{' => range(first == '[', rest),
        ']' | '}' => Err(format!("unexpected {first}")),
        '^' => {
            let (number, rest) = split_unescaped(rest, |c| !c.is_ascii_digit() && c != '.');
            Ok((Token::Boost(number.parse().map_err(|_| "a number must follow ^")?), rest))
        }
        '~' => {
            let (amount, rest) = split_unescaped(rest, ends_term);
            Ok((Token::Tilde(amount), rest))
        }
        _ => {
            let (text, rest) = split_unescaped(text, ends_term);
            Ok((word(text), rest))
        }
    }
}

fn word(text: &str) -> Token<'_> {
    match (text, split_unescaped(text, |c| c == '*' || c == '?')) {
        ("AND" | "&&", _) => Token::And,
        ("OR" | "||", _) => Token::Or,
        ("NOT", _) => Token::Not,
        (_, (_, "")) => Token::Term(text),
        (_, (prefix, "*")) if !prefix.is_empty() => Token::Prefix(prefix),
        _ => Token::Wildcard(text),
    }
}

fn range(includes_lower: bool, text: &str) -> Result<(Token<'_>, &str), String> {
    let (lower, rest) = range_end(text)?;
    let (Some("TO"), rest) = range_end(rest)? else {
        return Err("TO is missing from a range".to_owned());
    };
    let (upper, rest) = range_end(rest)?;
    let closing = rest.trim_start_matches(is_space);
    let rest = closing.strip_prefix([']', '}']).ok_or("a range is not closed")?;
    let bound = |value, included| match value {
        None => Bound::Unbounded,
        Some(value) if included => Bound::Included(value),
        Some(value) => Bound::Excluded(value),
    };
    Ok((Token::Range(bound(lower, includes_lower), bound(upper, closing.starts_with(']'))), rest))
}

/// One end of a range; `None` for an open one.
fn range_end(text: &str) -> Result<(Option<&str>, &str), String> {
    let text = text.trim_start_matches(is_space);
    if let Some(quoted) = text.strip_prefix('"') {
        return delimited(quoted, '"').map(|(inside, rest)| (Some(inside), rest));
    }
    match text.split_at(text.find([' ', ']', '}']).unwrap_or(text.len())) {
        ("", _) => Err("a range lacks a bound".to_owned()),
        ("*", rest) => Ok((None, rest)),
        (value, rest) => Ok((Some(value), rest)),
    }
}

/// Escapes every special character.
pub fn escape(text: &str) -> String {
    let escaped =
        |c: char| "\\+-!():^[]\"{}~*?|&/".contains(c).then_some('\\').into_iter().chain([c]);
    text.chars().flat_map(escaped).collect()
}
