//! Lazy, zero-copy reading of a stored `_source`: iterates over its JSON one level at a time, and
//! indexes its values by path.

use std::borrow::Cow;

use foldhash::HashMap;
use sakuin_limits::Tracker;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::Result;

/// More than the deepest nesting that an indexed document can have.
pub const MAX_DEPTH: usize = 128;
/// The memory overhead in [`SourcePaths`] of each path, and of each value.
const PATH_BYTES: usize = 160;
const VALUE_BYTES: usize = 32;

/// A JSON value whose children are parsed on demand, so that a long array takes no memory.
pub enum Node<'a> {
    Object(Members<'a>),
    Array(Items<'a>),
    Scalar,
}

impl<'a> Node<'a> {
    pub fn of(value: &'a RawValue) -> Self {
        let text = value.get();
        match text.as_bytes().first() {
            Some(b'{') => Self::Object(Members(Items(&text[1..]))),
            Some(b'[') => Self::Array(Items(&text[1..])),
            _ => Self::Scalar,
        }
    }
}

/// An iterator over the unread text of a valid JSON array or object.
#[derive(Clone)]
pub struct Items<'a>(&'a str);

impl<'a> Iterator for Items<'a> {
    type Item = &'a RawValue;

    fn next(&mut self) -> Option<&'a RawValue> {
        let is_between = |c: char| c == ',' || c == ':' || c.is_ascii_whitespace();
        let rest =
            Some(self.0.trim_start_matches(is_between)).filter(|it| !it.starts_with([']', '}']))?;
        let item = <&RawValue>::deserialize(&mut serde_json::Deserializer::from_str(rest)).ok()?;
        self.0 = &rest[item.get().len()..];
        Some(item)
    }
}

pub struct Members<'a>(Items<'a>);

impl<'a> Iterator for Members<'a> {
    type Item = Result<(Cow<'a, str>, &'a RawValue)>;

    fn next(&mut self) -> Option<Self::Item> {
        #[derive(Deserialize)]
        struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

        let (key, value) = (self.0.next()?, self.0.next()?);
        Some(serde_json::from_str(key.get()).map(|Key(key)| (key, value)).map_err(Into::into))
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

/// A document's values by dotted path, objects included, in source order.
#[derive(Default)]
pub struct SourcePaths<'a>(HashMap<String, Vec<&'a RawValue>>);

impl<'a> SourcePaths<'a> {
    /// Indexes `object`, which is at `path` in its document.
    pub fn of(path: &str, object: &'a RawValue, tracker: &Tracker) -> Result<Self> {
        let mut paths = Self::default();
        paths.add(&mut path.to_owned(), object, 0, tracker)?;
        Ok(paths)
    }

    fn add(
        &mut self,
        path: &mut String,
        value: &'a RawValue,
        depth: usize,
        tracker: &Tracker,
    ) -> Result<()> {
        tracker.step(value.get().len() + path.len())?;
        match Node::of(value) {
            Node::Object(members) if depth < MAX_DEPTH => {
                let parent = path.len();
                for member in members {
                    let (key, value) = member?;
                    push_key(path, &key);
                    tracker.take(VALUE_BYTES)?;
                    match self.0.get_mut(path.as_str()) {
                        Some(values) => values.push(value),
                        None => {
                            tracker.take(PATH_BYTES + path.len())?;
                            self.0.insert(path.clone(), vec![value]);
                        }
                    }
                    self.add(path, value, depth + 1, tracker)?;
                    path.truncate(parent);
                }
                Ok(())
            }
            Node::Array(mut items) if depth < MAX_DEPTH && value.get().contains('{') => {
                items.try_for_each(|item| self.add(path, item, depth + 1, tracker))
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

    /// The values at `path`, with arrays flattened.
    pub fn items(&self, path: &str) -> impl Iterator<Item = &'a RawValue> + use<'a, '_> {
        let (mut written, mut open) = (self.written(path).iter().copied(), Vec::<Items>::new());
        std::iter::from_fn(move || {
            loop {
                let next = match open.last_mut() {
                    Some(items) => items.next(),
                    None => Some(written.next()?),
                };
                match next.map(|value| (value, Node::of(value))) {
                    Some((_, Node::Array(items))) => open.push(items),
                    Some((value, _)) => return Some(value),
                    None => drop(open.pop()),
                }
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_are_found_whatever_the_spacing() {
        let source = br#" { "a" : [ 1.50 ,[ ] ,["]" , -2e3],{"b":null}] ,"\u0061":true,"c":{} }"#;
        let paths = SourcePaths::of("", parse(source).unwrap(), &Tracker::default()).unwrap();
        let items = |path| paths.items(path).map(RawValue::get).collect::<Vec<_>>();
        assert_eq!(items("a"), ["1.50", r#""]""#, "-2e3", r#"{"b":null}"#, "true"]);
        assert_eq!((items("a.b"), items("c")), (vec!["null"], vec!["{}"]));
    }
}
