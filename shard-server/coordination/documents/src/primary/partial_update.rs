//! Partial updates: merges an update's `doc` into a document's source. Values are copied as
//! written, so numbers keep their precision.

use indexmap::IndexMap;
use sakuin_dsl::{Error, Result, json};
use serde::de::{MapAccess, Visitor};
use serde::{Deserializer, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

const MAX_DEPTH: usize = 128;

/// The members of an object. A key that is there twice is an error, as it is in a document.
struct Members;

impl<'de> Visitor<'de> for Members {
    type Value = IndexMap<String, &'de RawValue>;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut members = IndexMap::new();
        while let Some((key, value)) = map.next_entry::<String, &RawValue>()? {
            if members.contains_key(&key) {
                return Err(serde::de::Error::custom(format_args!("Duplicate field '{key}'")));
            }
            members.insert(key, value);
        }
        Ok(members)
    }
}

#[derive(Serialize)]
#[serde(untagged)]
enum Merged<'a> {
    Raw(&'a RawValue),
    Object(IndexMap<String, Merged<'a>>),
}

/// The merged source, or `None` if it would say the same as `source`. Objects are merged key by
/// key; any other value, arrays included, is replaced.
pub(super) fn merge(source: &[u8], partial: &[u8]) -> Result<Option<Vec<u8>>> {
    let (source, partial) = (serde_json::from_slice(source)?, serde_json::from_slice(partial)?);
    Ok(merge_value(source, partial, 0)?.map(|merged| serde_json::to_vec(&merged)).transpose()?)
}

fn merge_value<'a>(
    old: &'a RawValue,
    new: &'a RawValue,
    depth: usize,
) -> Result<Option<Merged<'a>>> {
    if !(old.get().starts_with('{') && new.get().starts_with('{')) {
        return Ok((!is_same(old, new)).then_some(Merged::Raw(new)));
    }
    if depth > MAX_DEPTH {
        return Err(Error::illegal_argument("the partial document is nested too deeply"));
    }
    let members = |object: &'a RawValue| {
        serde_json::Deserializer::from_str(object.get()).deserialize_map(Members)
    };
    let old = members(old)?;
    let mut changes = Vec::new();
    for (key, new) in members(new)? {
        let change = match old.get(&key) {
            Some(old) => merge_value(old, new, depth + 1)?,
            None => Some(Merged::Raw(new)),
        };
        changes.extend(change.map(|change| (key, change)));
    }
    let kept = old.into_iter().map(|(key, value)| (key, Merged::Raw(value)));
    Ok((!changes.is_empty()).then(|| Merged::Object(kept.chain(changes).collect())))
}

/// Spacing, escapes and the order of keys make no difference.
fn is_same(old: &RawValue, new: &RawValue) -> bool {
    let parse = |raw: &RawValue| serde_json::from_str::<Value>(raw.get()).ok();
    // Parsing forgets how a number was written, which in a keyword is its value.
    let written = |raw: &RawValue| json::exact_from_source(raw.get()).ok();
    old.get() == new.get()
        || (parse(old).is_some_and(|old| Some(old) == parse(new)) && written(old) == written(new))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn merged(source: &str, partial: &str) -> Option<String> {
        let merged = merge(source.as_bytes(), partial.as_bytes()).unwrap();
        merged.map(|bytes| String::from_utf8(bytes).unwrap())
    }

    #[test]
    fn objects_merge_and_everything_else_is_replaced_in_place() {
        let source = r#"{"z":1.10,"o":{"a":1,"b":[1,2]},"s":{"x":1},"n":5}"#;
        assert_eq!(
            merged(source, r#"{"new":1e3,"n":null,"s":7,"o":{"b":[3],"c":{}}}"#).unwrap(),
            r#"{"z":1.10,"o":{"a":1,"b":[3],"c":{}},"s":7,"n":null,"new":1e3}"#
        );
    }

    #[test]
    fn only_a_real_change_counts() {
        let source = r#"{"a":[{"x":1,"y":"é"}],"o":{"k":1},"big":123456789012345678901234567890}"#;
        for same in ["{}", r#"{"o":{}}"#, r#"{"a":[ {"y":"\u00e9", "x":1} ]}"#] {
            assert_eq!(merged(source, same), None, "{same}");
        }
        for other in [r#"{"o":{"k":1.0}}"#, r#"{"big":123456789012345678901234567891}"#] {
            assert!(merged(source, other).is_some(), "{other}");
        }
    }

    #[test]
    fn a_repeated_key_is_refused() {
        assert!(merge(br#"{"o":{}}"#, br#"{"o":{"a":1,"a":2}}"#).is_err());
    }

    #[test]
    fn depth_is_bounded() {
        let deep = format!("{}1{}", r#"{"a":"#.repeat(200), "}".repeat(200));
        assert!(merge(deep.as_bytes(), deep.as_bytes()).is_err());
    }
}
