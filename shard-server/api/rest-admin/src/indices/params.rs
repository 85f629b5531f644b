//! Parses the parameters that select parts of a reply: lists of names and wildcards, `{metric}`
//! lists, and `level`.

use sakuin_dsl::json::{is_pattern, matches_pattern};
use sakuin_dsl::{Error, Result};
use sakuin_rest::endpoint::Request;
use serde_json::Value;

const MAX_NAMES: usize = 1024;

/// A list of names and patterns, with exclusions after the first pattern. Empty, it selects all.
pub(crate) struct NameSelection(Vec<(String, bool)>);

impl NameSelection {
    pub(crate) fn new(parts: Vec<String>) -> Result<Self> {
        if parts.len() > MAX_NAMES {
            return Err(Error::illegal_argument(format!(
                "more than {MAX_NAMES} names in one list"
            )));
        }
        let mut after_pattern = false;
        let rules = parts.into_iter().map(|part| {
            after_pattern |= part == "_all" || is_pattern(&part);
            match part.strip_prefix('-').filter(|_| after_pattern) {
                Some(excluded) => (excluded.to_owned(), false),
                None if part == "_all" => ("*".to_owned(), true),
                None => (part, true),
            }
        });
        Ok(Self(rules.collect()))
    }

    pub(crate) fn contains(&self, name: &str) -> bool {
        let last_match = self.0.iter().rev().find(|(pattern, _)| matches_pattern(pattern, name));
        last_match.map_or(self.0.is_empty(), |(_, is_included)| *is_included)
    }

    /// The names that are not wildcards, and are not excluded later.
    pub(crate) fn explicit(&self) -> impl Iterator<Item = &str> {
        let names = self.0.iter().map(|(name, _)| name.as_str());
        names.filter(|name| !is_pattern(name) && self.contains(name))
    }
}

/// The sections of a reply that a `{metric}` list leaves out.
pub(crate) struct Sections(Vec<&'static str>);

impl Sections {
    pub(crate) fn new(wanted: Vec<String>, known: &[&'static str]) -> Result<Self> {
        if wanted.is_empty() || wanted.iter().any(|metric| metric == "_all") {
            return Ok(Self(Vec::new()));
        }
        let wanted: Vec<_> =
            wanted.iter().map(|it| if it == "merge" { "merges" } else { it }).collect();
        if let Some(unknown) = wanted.iter().find(|metric| !known.contains(metric)) {
            return Err(Error::unsupported(format_args!("metric [{unknown}]")));
        }
        Ok(Self(known.iter().copied().filter(|section| !wanted.contains(section)).collect()))
    }

    pub(crate) fn filter(&self, mut reply: Value) -> Value {
        if let Value::Object(sections) = &mut reply {
            sections.retain(|name, _| !self.0.contains(&name.as_str()));
        }
        reply
    }
}

/// The `level` parameter: how much detail a reply has.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Level {
    Cluster,
    Indices,
    Shards,
}

impl Level {
    pub(crate) fn read(request: &Request, default: Self) -> Result<Self> {
        match request.param("level") {
            None => Ok(default),
            Some("cluster") => Ok(Self::Cluster),
            Some("indices") => Ok(Self::Indices),
            Some("shards") => Ok(Self::Shards),
            Some(other) => Err(Error::illegal_argument(format!(
                "level parameter must be one of [cluster] or [indices] or [shards] but was [{other}]"
            ))),
        }
    }
}
