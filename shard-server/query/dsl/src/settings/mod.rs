//! Index settings: validates, flattens and updates them. They are stored flat, as
//! `"index.refresh_interval": "1s"`, and every value is a string or an array of strings.

mod analysis;
mod catalog;
mod codec;
mod ignored;
mod index_sort;
mod setting;
mod similarity;
mod slow_log;
#[cfg(test)]
mod tests;
mod typed;

use std::ops::RangeInclusive;

use serde_json::Value;

pub(crate) use analysis::analysis_version;
pub use analysis::{outdated_analysis, use_latest_analysis};
pub(crate) use catalog::MAX_DEPTH;
pub use codec::asks_for_dense_form;
pub use index_sort::index_sort;
use setting::Mutability;
pub(crate) use similarity::{NamedSimilarities, NamedSimilarity};
pub use slow_log::{SearchPhase, SlowLog, SlowLogLevel};
pub use typed::{Blocks, MappingLimits, Settings};

use crate::json::{self, Map};
use crate::{Error, Result};

const MAX_KEY_PARTS: usize = 16;

/// Checks settings as a user writes them, nested or dotted, and flattens them. Nulls are kept.
pub fn flatten(settings: &Map) -> Result<Map> {
    let (mut flat, mut unprefixed) = (Map::new(), Map::new());
    for (key, value) in settings {
        let is_prefixed = key == "index" || key.starts_with("index.");
        flatten_into(if is_prefixed { &mut flat } else { &mut unprefixed }, key.clone(), value)?;
    }
    // As in Elasticsearch, a key may be given both with and without its prefix.
    flat.extend(unprefixed);
    flat.sort_keys();
    Ok(flat)
}

/// Like [`flatten`], for settings that may come from a Kubernetes manifest. Server-side apply
/// stores an emptied group, such as `index: {}`, as null, so such nulls are dropped.
pub fn flatten_declared(settings: &Map) -> Result<Map> {
    flatten(&without_null_groups("", settings))
}

fn without_null_groups(prefix: &str, members: &Map) -> Map {
    let kept = members.iter().filter_map(|(name, value)| {
        let group = format!("{prefix}{name}.");
        let value = match value {
            Value::Null if catalog::is_group(&group) => return None,
            Value::Object(inner) => without_null_groups(&group, inner).into(),
            _ => value.clone(),
        };
        Some((name.clone(), value))
    });
    kept.collect()
}

fn flatten_into(flat: &mut Map, key: String, value: &Value) -> Result<()> {
    let value = match value {
        Value::Object(members) => {
            let mut members = members.iter();
            return members
                .try_for_each(|(name, it)| flatten_into(flat, format!("{key}.{name}"), it));
        }
        Value::Null => Value::Null,
        Value::Array(_) => json::strings(&key, value)?.into(),
        _ => json::display(value).into(),
    };
    let key = if key.starts_with("index.") { key } else { format!("index.{key}") };
    if key.split('.').count() > MAX_KEY_PARTS {
        return Err(Error::illegal_argument(format!("unknown setting [{key}]")));
    }
    match &value {
        Value::Null if json::is_pattern(&key) => {}
        Value::Null => drop(catalog::find(&key)?),
        value => catalog::find(&key)?.check(&key, value)?,
    }
    match flat.insert(key.clone(), value) {
        Some(_) => Err(Error::illegal_argument(format!("duplicate settings key [{key}]"))),
        None => Ok(()),
    }
}

/// Applies flat `changes` to an existing index's settings. A null resets the keys that it matches.
///
/// Build a [`crate::Schema`] from the result to check the analyzers and limits.
pub fn update(current: &Map, changes: &Map, closed: bool) -> Result<Map> {
    let mut updated = current.clone();
    let mut touched: Vec<&String> = Vec::new();
    for (pattern, _) in changes.iter().filter(|(_, value)| value.is_null()) {
        touched.extend(current.keys().filter(|key| json::matches_pattern(pattern, key)));
        updated.retain(|key, _| !json::matches_pattern(pattern, key));
    }
    for (key, value) in changes.iter().filter(|(_, value)| !value.is_null()) {
        touched.push(key);
        updated.insert(key.clone(), value.clone());
    }
    for key in touched.into_iter().filter(|key| current.get(*key) != updated.get(*key)) {
        let mutability = catalog::find(key)?.mutability;
        if mutability != Mutability::Dynamic && !closed && !is_updateable_filter(current, key) {
            let reason = format!("Can't update non dynamic settings [[{key}]] for open indices");
            return Err(Error::illegal_argument(reason));
        }
        if mutability == Mutability::Final {
            return Err(Error::illegal_argument(format!("final setting [{key}], not updateable")));
        }
    }
    updated.sort_keys();
    Ok(updated)
}

/// The rules of a synonym filter marked `updateable` can change while the index is open.
fn is_updateable_filter(current: &Map, key: &str) -> bool {
    let filter =
        key.strip_suffix(".synonyms").filter(|it| it.starts_with("index.analysis.filter."));
    filter.and_then(|it| current.get(&format!("{it}.updateable"))).is_some_and(|it| it == "true")
}

/// Converts flat settings to nested objects. If a key is also a prefix of other keys, those stay
/// dotted.
pub fn nest(flat: &Map) -> Map {
    let mut nested = Map::new();
    for (key, value) in flat {
        insert_nested(&mut nested, key, value);
    }
    nested
}

fn insert_nested(parent: &mut Map, key: &str, value: &Value) {
    if let Some((first, rest)) = key.split_once('.')
        && let Value::Object(child) = parent.entry(first).or_insert_with(|| Map::new().into())
    {
        return insert_nested(child, rest, value);
    }
    parent.insert(key.to_owned(), value.clone());
}

/// The bounds that `index.auto_expand_replicas` gives, unless it is off.
pub fn auto_expand_replicas(settings: &Map) -> Option<RangeInclusive<u32>> {
    replica_range(settings.get("index.auto_expand_replicas")?.as_str()?)
}

fn replica_range(text: &str) -> Option<RangeInclusive<u32>> {
    const MOST: u32 = 999;
    let (least, most) = text.split_once('-')?;
    let most = if most == "all" { MOST } else { most.parse::<u32>().ok()?.min(MOST) };
    Some(least.parse().ok()?..=most).filter(|range| !range.is_empty())
}

/// The default of every setting, flat.
pub fn defaults() -> Map {
    let entries =
        catalog::with_defaults().map(|it| (format!("index.{}", it.name), it.default.into()));
    let mut defaults: Map = entries.collect();
    defaults.sort_keys();
    defaults
}

/// What to tell a user about `settings`, nested or flat, that are accepted but have no effect.
pub fn warnings(settings: &Map) -> Vec<String> {
    let flat = flatten(settings).unwrap_or_default();
    let is_ignored = |key: &str, value: &Value| {
        let name = key.strip_prefix("index.").unwrap_or(key);
        // These two values say what sakuin does anyway.
        let is_true_here =
            ["request", "stored"].iter().any(|it| json::display(value).eq_ignore_ascii_case(it));
        !value.is_null() && !is_true_here && ignored::all().any(|it| setting::covers(it.name, name))
    };
    let ignored = flat.iter().filter(|(key, value)| is_ignored(key, value));
    let keys: Vec<_> = ignored.map(|(key, _)| key.as_str()).collect();
    let mut warnings = Vec::new();
    if !keys.is_empty() {
        warnings.push(format!("these settings have no effect in sakuin: [{}]", keys.join("], [")));
    }
    let depth = flat.get("index.mapping.depth.limit").and_then(|it| it.as_str()?.parse().ok());
    if depth.is_some_and(|depth: usize| depth > MAX_DEPTH) {
        warnings.push(format!(
            "[index.mapping.depth.limit] acts as [{MAX_DEPTH}], its maximum in sakuin"
        ));
    }
    warnings
}
