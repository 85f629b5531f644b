//! Lazy, zero-copy reading of a stored `_source`: iterates over its JSON one level at a time, and
//! indexes its values by path.

use std::borrow::Cow;

use foldhash::HashMap;
use sakuin_limits::Tracker;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::{Error, Result};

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
        Self::of_text(value.get())
    }

    fn of_text(text: &'a str) -> Self {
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
        let unquoted = key.get().strip_prefix('"').and_then(|it| it.strip_suffix('"'));
        if let Some(plain) = unquoted.filter(|it| !it.contains('\\')) {
            return Some(Ok((plain.into(), value)));
        }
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
        paths.add(&mut path.to_owned(), Node::of(object), 0, &|_| true, tracker)?;
        Ok(paths)
    }

    /// Indexes just these paths of a stored source, in one pass over it.
    pub fn only(wanted: &[String], source: &'a [u8], tracker: &Tracker) -> Result<Self> {
        let leads_to_one = |path: &str| wanted.iter().any(|it| it.starts_with(path));
        let source = str::from_utf8(source).map_err(|error| Error::internal(error.to_string()))?;
        let mut paths = Self::default();
        paths.add(
            &mut String::new(),
            Node::of_text(source.trim_start()),
            0,
            &leads_to_one,
            tracker,
        )?;
        Ok(paths)
    }

    fn add(
        &mut self,
        path: &mut String,
        node: Node<'a>,
        depth: usize,
        is_wanted: &impl Fn(&str) -> bool,
        tracker: &Tracker,
    ) -> Result<()> {
        match node {
            Node::Object(members) if depth < MAX_DEPTH => {
                let parent = path.len();
                for member in members {
                    let (key, value) = member?;
                    push_key(path, &key);
                    tracker.step(value.get().len() + path.len())?;
                    if !is_wanted(path) {
                        path.truncate(parent);
                        continue;
                    }
                    tracker.take(VALUE_BYTES)?;
                    match self.0.get_mut(path.as_str()) {
                        Some(values) => values.push(value),
                        None => {
                            tracker.take(PATH_BYTES + path.len())?;
                            self.0.insert(path.clone(), vec![value]);
                        }
                    }
                    self.add(path, Node::of(value), depth + 1, is_wanted, tracker)?;
                    path.truncate(parent);
                }
                Ok(())
            }
            Node::Array(mut items) if depth < MAX_DEPTH && items.0.contains('{') => items
                .try_for_each(|item| {
                    tracker.step(item.get().len() + path.len())?;
                    self.add(path, Node::of(item), depth + 1, is_wanted, tracker)
                }),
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
        let paths = SourcePaths::only(&["a.b".into()], source, &Tracker::default()).unwrap();
        assert_eq!((paths.items("a.b").count(), paths.items("c").count()), (1, 0));
    }
}
