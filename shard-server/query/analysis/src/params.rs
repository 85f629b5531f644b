//! Reads the parameters of a tokenizer or filter, including regular expressions in Java's syntax.
//! Values are strings in index settings, and any JSON type in `_analyze` requests.

use std::borrow::Cow;

use sakuin_pattern::{Flags, Pattern};
use serde_json::{Map, Value};

use crate::error::invalid;
use crate::{Analysis, Analyzer, Error, Limits, Result, Version};

#[derive(Clone, Copy)]
pub(crate) struct Params<'a> {
    pub name: &'a str,
    pub values: &'a Map<String, Value>,
    pub limits: Limits,
    pub version: Version,
    /// For a token filter, the chain that comes before it.
    pub preceding: Option<&'a Analyzer>,
    /// Where a filter that is made of other filters finds them.
    pub analysis: &'a Analysis,
    /// Whether it is part of such a filter.
    pub is_nested: bool,
}

impl<'a> Params<'a> {
    pub fn get(&self, key: &str) -> Option<&'a Value> {
        self.values.get(key).filter(|value| !value.is_null())
    }

    /// Whether the component was used by name, with no definition. Some components then have
    /// different defaults.
    pub fn has_no_parameters(&self) -> bool {
        self.values.is_empty()
    }

    pub fn text(&self, key: &str) -> Option<Cow<'a, str>> {
        self.get(key).map(text)
    }

    pub fn text_or(&self, key: &str, default: &str) -> String {
        self.text(key).map_or_else(|| default.to_owned(), Cow::into_owned)
    }

    pub fn required(&self, key: &str) -> Result<Cow<'a, str>> {
        self.text(key).ok_or_else(|| self.missing(key))
    }

    pub fn missing(&self, key: &str) -> Error {
        invalid!("[{key}] is missing for [{}]", self.name)
    }

    pub fn flag(&self, key: &str, default: bool) -> Result<bool> {
        self.text(key).map_or(Ok(default), |text| {
            text.parse().map_err(|_| {
                invalid!("Failed to parse value [{text}] as only [true] or [false] are allowed.")
            })
        })
    }

    pub fn count(&self, key: &str, default: usize) -> Result<usize> {
        self.text(key).map_or(Ok(default), |text| match text.parse::<u32>() {
            Ok(count) => Ok(count as usize),
            Err(_) => Err(invalid!("Failed to parse int setting [{key}] with value [{text}]")),
        })
    }

    pub fn positive(&self, key: &str, default: usize) -> Result<usize> {
        match self.count(key, default)? {
            0 => Err(invalid!("[{key}] of [{}] must be greater than zero", self.name)),
            count => Ok(count),
        }
    }

    /// Reads an array, or a comma-separated string.
    pub fn list(&self, key: &str) -> Option<Vec<String>> {
        Some(match self.get(key)? {
            Value::Array(items) => items.iter().map(|item| text(item).into_owned()).collect(),
            one => {
                let one = text(one);
                one.split(',').map(str::trim).filter(|it| !it.is_empty()).map(Into::into).collect()
            }
        })
    }

    /// Reads an array of rules, or a string with one rule on each line. A rule may contain commas.
    pub fn rules(&self, key: &str) -> Option<Vec<String>> {
        match self.get(key)? {
            Value::Array(_) => self.list(key),
            one => Some(text(one).lines().map(Into::into).collect()),
        }
    }

    /// Compiles a pattern in Java's dialect, with the component's `flags`.
    pub fn pattern(&self, source: &str) -> Result<Pattern> {
        self.pattern_with(source, &self.text_or("flags", ""))
    }

    pub fn pattern_with(&self, source: &str, flag_names: &str) -> Result<Pattern> {
        let mut flags =
            Flags { as_in_first_release: self.version == Version::V1, ..Flags::default() };
        for flag in flag_names.to_uppercase().split('|').map(str::trim) {
            match flag {
                "CASE_INSENSITIVE" => flags.case_insensitive = true,
                "MULTILINE" => flags.multiline = true,
                "DOTALL" => flags.dot_all = true,
                "COMMENTS" => flags.comments = true,
                "LITERAL" => flags.literal = true,
                "UNICODE_CHAR_CLASS" | "UNICODE_CHARACTER_CLASS" => flags.unicode_classes = true,
                "" | "UNIX_LINES" | "UNICODE_CASE" => {}
                "CANON_EQ" => return Err(Error::Unsupported(format!("the regex flag [{flag}]"))),
                _ => return Err(invalid!("Unknown regex flag [{flag}]")),
            }
        }
        Pattern::new(source, flags)
            .map_err(|error| invalid!("Invalid pattern in [{}]: {error}", self.name))
    }

    /// Rejects the named parameters, which sakuin does not support.
    pub fn refuse(&self, keys: &[&str]) -> Result<()> {
        let refused = |key: &&String| keys.contains(&key.as_str());
        match self.values.keys().find(refused) {
            Some(key) => Err(Error::Unsupported(format!("[{key}] in [{}]", self.name))),
            None => Ok(()),
        }
    }
}

fn text(value: &Value) -> Cow<'_, str> {
    value.as_str().map_or_else(|| value.to_string().into(), Cow::Borrowed)
}

/// The two sides of `from => to`, with escapes such as `\n` and `\u0020` resolved.
pub(crate) fn split_rule(rule: &str) -> Result<(String, String)> {
    let sides = rule.rsplit_once("=>").and_then(|(from, to)| unescape(from).zip(unescape(to)));
    sides
        .filter(|(from, _)| !from.is_empty())
        .ok_or_else(|| invalid!("Invalid mapping rule : [{rule}]"))
}

pub(crate) fn unescape(text: &str) -> Option<String> {
    let (mut units, mut chars) = (Vec::new(), text.trim_ascii().chars());
    while let Some(c) = chars.next() {
        let c = match (c, (c == '\\').then(|| chars.next())) {
            (plain, None) => plain,
            (_, Some(Some('u'))) => {
                units.push(
                    u16::from_str_radix(&chars.by_ref().take(4).collect::<String>(), 16).ok()?,
                );
                continue;
            }
            (_, Some(escape)) => match escape? {
                'n' => '\n',
                't' => '\t',
                'r' => '\r',
                'b' => '\u{8}',
                'f' => '\u{C}',
                other => other,
            },
        };
        units.extend_from_slice(c.encode_utf16(&mut [0; 2]));
    }
    String::from_utf16(&units).ok()
}
