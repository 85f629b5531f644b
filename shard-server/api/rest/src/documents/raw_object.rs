//! Parses one level of a JSON object, leaving the values as raw text. Used for bulk action lines
//! and update bodies.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use sakuin_dsl::Error;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;

/// An option is parsed without a memory reservation, so it must be small.
const MAX_OPTION_BYTES: usize = 64 << 10;

/// Parses the value of a write option, such as `version` or `_source`.
pub(super) fn option(key: &str, raw: &RawValue) -> sakuin_dsl::Result<Value> {
    if raw.get().len() > MAX_OPTION_BYTES {
        let reason = format!("[{key}] is longer than the limit of [{MAX_OPTION_BYTES}] bytes");
        return Err(Error::illegal_argument(reason));
    }
    Ok(serde_json::from_str(raw.get())?)
}

/// The members of an object, in order.
pub(super) struct Members<'a, V>(pub Vec<(JsonStr<'a>, V)>);

/// A JSON string, copied only if it has escapes.
#[derive(Deserialize)]
pub(super) struct JsonStr<'a>(#[serde(borrow)] pub Cow<'a, str>);

impl<'de, V: Deserialize<'de>> Deserialize<'de> for Members<'de, V> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(MembersVisitor(PhantomData))
    }
}

struct MembersVisitor<V>(PhantomData<V>);

impl<'de, V: Deserialize<'de>> Visitor<'de> for MembersVisitor<V> {
    type Value = Members<'de, V>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        /// More than any valid action line or update body has.
        const MAX_MEMBERS: usize = 64;
        let mut members: Vec<(JsonStr, V)> = Vec::new();
        while let Some((key, value)) = map.next_entry::<JsonStr, V>()? {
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
