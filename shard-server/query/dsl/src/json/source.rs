//! Parses JSON values from a document's source, replacing unpaired UTF-16 surrogate escapes with
//! U+FFFD.
//!
//! JavaScript writes such an escape when a string is cut in the middle of an emoji.

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::exact::parse_document;

pub(crate) fn from_source<T: DeserializeOwned>(text: &str) -> serde_json::Result<T> {
    serde_json::from_str(text).or_else(|_| serde_json::from_str(&replace_unpaired_surrogates(text)))
}

/// Like `from_source`, but a number that a `Value` would print differently is returned as a string.
pub fn exact_from_source(text: &str) -> serde_json::Result<Value> {
    parse_document(text).or_else(|_| parse_document(&replace_unpaired_surrogates(text)))
}

fn replace_unpaired_surrogates(text: &str) -> String {
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let (mut out, mut rest) = (String::with_capacity(text.len()), text);
    while let Some(at) = rest.find('\\') {
        let (before, escape) = rest.split_at(at);
        let (length, replacement) = match (unit(escape), escape.get(6..).and_then(unit)) {
            (Some(0xD800..0xDC00), Some(0xDC00..0xE000)) => (12, None),
            (Some(0xD800..0xE000), _) => (6, Some("\u{FFFD}")),
            _ => (escape.ceil_char_boundary(2), None),
        };
        out.extend([before, replacement.unwrap_or(&escape[..length])]);
        rest = &escape[length..];
    }
    out + rest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_unpaired_surrogates_are_replaced() {
        let text: String = from_source(r#""\ud83d\ud83d\ude00\\ud83d \ude00""#).unwrap();
        assert_eq!(text, "\u{FFFD}😀\\ud83d \u{FFFD}");
        assert!(from_source::<String>(r#""\ud8""#).is_err());
    }
}
