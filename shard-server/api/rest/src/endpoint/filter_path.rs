//! `?filter_path`: keeps or drops parts of a JSON reply by dotted paths with `*` and `**`.

use indexmap::IndexMap;
use sakuin_dsl::json::matches_pattern;
use sakuin_dsl::{Error, Result};
use serde_json::value::RawValue;

/// Anything nested deeper counts as one value.
const MAX_DEPTH: usize = 64;
const MAX_SEGMENTS: usize = 1024;

type Path = Vec<String>;

pub(super) struct Filter {
    includes: Vec<Path>,
    excludes: Vec<Path>,
}

impl Filter {
    pub(super) fn parse(paths: &[String]) -> Result<Self> {
        let mut filter = Self { includes: Vec::new(), excludes: Vec::new() };
        for path in paths {
            match path.strip_prefix('-') {
                Some(excluded) => filter.excludes.push(segments(excluded)),
                None => filter.includes.push(segments(path)),
            }
        }
        if filter.includes.iter().chain(&filter.excludes).flatten().count() > MAX_SEGMENTS {
            let reason = format!("[filter_path] has more than {MAX_SEGMENTS} parts");
            return Err(Error::illegal_argument(reason));
        }
        Ok(filter)
    }

    pub(super) fn apply(&self, json: &[u8]) -> Result<Vec<u8>> {
        let selection = Selection {
            includes: (!self.includes.is_empty()).then(|| tails(&self.includes)),
            excludes: tails(&self.excludes),
        };
        let mut out = Vec::new();
        if !selection.write(serde_json::from_slice(json)?, 0, &mut out)? {
            out = if json.starts_with(b"[") { b"[]".into() } else { b"{}".into() };
        }
        Ok(out)
    }
}

/// Splits at dots, except those written `\.`.
fn segments(path: &str) -> Path {
    path.replace("\\.", "\0").split('.').map(|segment| segment.replace('\0', ".")).collect()
}

fn tails(paths: &[Path]) -> Vec<&[String]> {
    paths.iter().map(Vec::as_slice).collect()
}

/// What is left to match of each path, at some place in the reply.
struct Selection<'a> {
    /// `None` once a path has matched in full, so that everything below is included.
    includes: Option<Vec<&'a [String]>>,
    excludes: Vec<&'a [String]>,
}

impl Selection<'_> {
    /// The selection under `key`, or `None` if nothing there is wanted.
    fn enter(&self, key: &str) -> Option<Self> {
        let excludes = advance(&self.excludes, key)?;
        let includes = self.includes.as_ref().and_then(|paths| advance(paths, key));
        (!includes.as_ref().is_some_and(Vec::is_empty)).then_some(Self { includes, excludes })
    }

    /// Appends the selected parts of `value`. If there are none it returns false, and the caller
    /// must discard what was appended.
    fn write(&self, value: &RawValue, depth: usize, out: &mut Vec<u8>) -> Result<bool> {
        let text = value.get();
        let is_included = self.includes.is_none();
        let is_leaf = !text.starts_with(['{', '[']) || depth == MAX_DEPTH;
        if is_leaf || (is_included && self.excludes.is_empty()) {
            out.extend(text.as_bytes());
            return Ok(is_included);
        }
        let is_object = text.starts_with('{');
        out.push(text.as_bytes()[0]);
        let start = out.len();
        let mut append = |key: Option<&str>, selection: &Self, value| -> Result<()> {
            let before = out.len();
            if before > start {
                out.push(b',');
            }
            if let Some(key) = key {
                serde_json::to_writer(&mut *out, key)?;
                out.push(b':');
            }
            if !selection.write(value, depth + 1, out)? {
                out.truncate(before);
            }
            Ok(())
        };
        if is_object {
            for (key, value) in serde_json::from_str::<IndexMap<String, &RawValue>>(text)? {
                self.enter(&key).map_or(Ok(()), |inner| append(Some(&key), &inner, value))?;
            }
        } else {
            for item in serde_json::from_str::<Vec<&RawValue>>(text)? {
                append(None, self, item)?;
            }
        }
        let was_empty = text[1..].trim_start().len() == 1;
        let is_wanted = out.len() > start || (is_included && was_empty);
        out.push(if is_object { b'}' } else { b']' });
        Ok(is_wanted)
    }
}

/// The tails of `paths` after `key`, or `None` if one of them ends there. A key with dots in it
/// stands for as many levels.
fn advance<'a>(paths: &[&'a [String]], key: &str) -> Option<Vec<&'a [String]>> {
    let mut tails = step(paths, key)?;
    if key.contains('.') {
        tails.extend(key.split('.').try_fold(paths.to_vec(), |paths, part| step(&paths, part))?);
        deduplicate(&mut tails);
    }
    Some(tails)
}

fn step<'a>(paths: &[&'a [String]], key: &str) -> Option<Vec<&'a [String]>> {
    let mut tails = Vec::new();
    for &path in paths {
        let stars = path.iter().take_while(|segment| *segment == "**").count();
        if stars > 0 {
            tails.push(path);
        }
        match &path[stars..] {
            [] => return None,
            [last] if matches_pattern(last, key) => return None,
            [first, rest @ ..] if matches_pattern(first, key) => tails.push(rest),
            _ => {}
        }
    }
    deduplicate(&mut tails);
    Some(tails)
}

fn deduplicate(tails: &mut Vec<&[String]>) {
    tails.sort_unstable_by_key(|tail| tail.as_ptr());
    tails.dedup_by_key(|tail| tail.as_ptr());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_include_and_exclude() {
        let reply = br#"{"took":1.50,"hits":{"hits":[{"_id":"1","s":{"a.b":2,"e":[]}},{"x":3}]}}"#;
        for (paths, expected) in [
            ("took", r#"{"took":1.50}"#),
            ("hits.hits._id", r#"{"hits":{"hits":[{"_id":"1"}]}}"#),
            ("**.x,t*", r#"{"took":1.50,"hits":{"hits":[{"x":3}]}}"#),
            ("**.a.b", r#"{"hits":{"hits":[{"s":{"a.b":2}}]}}"#),
            (r"*.*.s,-**.a\.b", r#"{"hits":{"hits":[{"s":{"e":[]}}]}}"#),
            ("-hits", r#"{"took":1.50}"#),
            ("took.deeper", "{}"),
        ] {
            let paths: Vec<_> = paths.split(',').map(str::to_owned).collect();
            let filtered = Filter::parse(&paths).unwrap().apply(reply).unwrap();
            assert_eq!(String::from_utf8(filtered).unwrap(), expected, "{paths:?}");
        }
    }
}
