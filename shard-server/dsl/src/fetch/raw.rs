//! Reads a stored `_source` one level at a time, borrowing its text, and writes JSON keys.

use std::borrow::Cow;
use std::fmt;

use foldhash::HashMap;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;

use crate::Result;

/// Deeper than indexing lets a document be.
pub const MAX_DEPTH: usize = 128;

pub enum Node<'a> {
    Object(Vec<(Cow<'a, str>, &'a RawValue)>),
    Array(Vec<&'a RawValue>),
    Scalar,
}

impl<'a> Node<'a> {
    pub fn of(value: &'a RawValue) -> Result<Self> {
        let text = value.get();
        Ok(match text.as_bytes().first() {
            Some(b'{') => {
                Self::Object(serde_json::Deserializer::from_str(text).deserialize_map(Members)?)
            }
            Some(b'[') => Self::Array(serde_json::from_str(text)?),
            _ => Self::Scalar,
        })
    }
}

struct Members;

impl<'a> Visitor<'a> for Members {
    type Value = Vec<(Cow<'a, str>, &'a RawValue)>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        #[derive(Deserialize)]
        struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

        let mut members = Vec::new();
        while let Some((Key(key), value)) = map.next_entry()? {
            members.push((key, value));
        }
        Ok(members)
    }
}

pub fn parse(source: &[u8]) -> Result<&RawValue> {
    Ok(serde_json::from_slice(source)?)
}

pub fn push_key(path: &mut String, key: &str) {
    if !path.is_empty() {
        path.push('.');
    }
    path.push_str(key);
}

pub fn write(out: &mut Vec<u8>, value: &(impl Serialize + ?Sized)) {
    // Writing strings, numbers and JSON values to memory cannot fail.
    let _ = serde_json::to_writer(out, value);
}

pub fn write_key(out: &mut Vec<u8>, key: &str) {
    write(out, key);
    out.push(b':');
}

/// Writes a member that follows another. `key` needs no escaping.
pub fn write_member(out: &mut Vec<u8>, key: &str, value: &(impl Serialize + ?Sized)) {
    start_member(out, key);
    write(out, value);
}

pub fn start_member(out: &mut Vec<u8>, key: &str) {
    out.extend_from_slice(b",\"");
    out.extend_from_slice(key.as_bytes());
    out.extend_from_slice(b"\":");
}

/// What a document holds at each path, objects included, in the order written.
#[derive(Default)]
pub struct Paths<'a>(HashMap<String, Vec<&'a RawValue>>);

impl<'a> Paths<'a> {
    /// `object` lies at `path` in its document.
    pub fn of(path: &str, object: &'a RawValue) -> Result<Self> {
        let mut paths = Self::default();
        paths.add(&mut path.to_owned(), object, 0)?;
        Ok(paths)
    }

    fn add(&mut self, path: &mut String, value: &'a RawValue, depth: usize) -> Result<()> {
        match Node::of(value)? {
            Node::Object(members) if depth < MAX_DEPTH => {
                let parent = path.len();
                for (key, value) in members {
                    push_key(path, &key);
                    self.0.entry(path.clone()).or_default().push(value);
                    self.add(path, value, depth + 1)?;
                    path.truncate(parent);
                }
                Ok(())
            }
            Node::Array(items) if depth < MAX_DEPTH => {
                items.into_iter().try_for_each(|item| self.add(path, item, depth + 1))
            }
            _ => Ok(()),
        }
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// The values at `path` as written: an array is one value.
    pub fn written(&self, path: &str) -> &[&'a RawValue] {
        self.0.get(path).map_or(&[], Vec::as_slice)
    }

    /// The values at `path`, with arrays taken apart.
    pub fn items(&self, path: &str) -> Result<Vec<&'a RawValue>> {
        let mut pending: Vec<_> = self.written(path).iter().rev().copied().collect();
        let mut items = Vec::new();
        while let Some(value) = pending.pop() {
            if value.get().starts_with('[') {
                let inner: Vec<&RawValue> = serde_json::from_str(value.get())?;
                pending.extend(inner.into_iter().rev());
            } else {
                items.push(value);
            }
        }
        Ok(items)
    }
}
