//! Reads one level of a JSON object, leaving its values as they were written.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use sakuin_dsl::Error;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;

/// No memory is reserved for the tree of an option, so it must be small.
const MAX_OPTION_BYTES: usize = 64 << 10;

/// The value of a member that says how to write a document.
pub(super) fn option(key: &str, raw: &RawValue) -> sakuin_dsl::Result<Value> {
    if raw.get().len() > MAX_OPTION_BYTES {
        let reason = format!("[{key}] is longer than the limit of [{MAX_OPTION_BYTES}] bytes");
        return Err(Error::illegal_argument(reason));
    }
    Ok(serde_json::from_str(raw.get())?)
}

/// The members of an object, in order.
pub(super) struct Members<'a, V>(pub Vec<(Text<'a>, V)>);

/// A JSON string, copied only if it has escapes.
#[derive(Deserialize)]
pub(super) struct Text<'a>(#[serde(borrow)] pub Cow<'a, str>);

impl<'de, V: Deserialize<'de>> Deserialize<'de> for Members<'de, V> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Collector(PhantomData))
    }
}

struct Collector<V>(PhantomData<V>);

impl<'de, V: Deserialize<'de>> Visitor<'de> for Collector<V> {
    type Value = Members<'de, V>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        /// No object that is read this way has so many keys of its own.
        const MAX_MEMBERS: usize = 64;
        let mut members: Vec<(Text, V)> = Vec::new();
        while let Some((key, value)) = map.next_entry::<Text, V>()? {
            if members.iter().any(|(known, _)| known.0 == key.0) {
                return Err(serde::de::Error::custom(format_args!("Duplicate field '{}'", key.0)));
            }
            if members.len() == MAX_MEMBERS {
                return Err(serde::de::Error::custom("too many fields"));
            }
            members.push((key, value));
        }
        Ok(Members(members))
    }
}
