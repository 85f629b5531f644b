//! The analysis version in an index's settings. It pins the behaviour of the index's analyzers
//! across releases.

use std::collections::BTreeSet;

use sakuin_analysis::Version;
use sakuin_cluster::internal_settings;
use serde_json::Value;

use crate::json::Map;
use crate::{Error, Result};

pub(crate) fn analysis_version(settings: &Map) -> Result<Version> {
    let number = internal_settings::number(settings, internal_settings::ANALYSIS)
        .unwrap_or(Version::V1 as u32);
    Version::of(number).ok_or_else(|| {
        let latest = Version::default() as u32;
        Error::illegal_argument(format!(
            "the index has analysis version {number}, and this release has version {latest}"
        ))
    })
}

/// Sets the latest analysis version. Only for an index that starts empty.
pub fn use_latest_analysis(settings: &mut Map) {
    internal_settings::set(settings, internal_settings::ANALYSIS, Version::default() as u32);
}

/// The analyzers and components that the index uses, and whose output differs in the latest
/// analysis version.
pub fn outdated_analysis<'a>(settings: &'a Map, mappings: &'a Map) -> BTreeSet<&'a str> {
    let mut names = BTreeSet::new();
    let version = analysis_version(settings).unwrap_or_default();
    if version == Version::default() {
        return names;
    }
    let configured = settings.iter().filter(|(key, _)| key.starts_with("index.analysis."));
    // Version 1 reads only the first digit of `$10`.
    let has_long_reference = |(key, value): (&String, &Value)| {
        let text = value.as_str().filter(|_| key.ends_with(".replacement")).unwrap_or_default();
        text.as_bytes().windows(3).any(|it| matches!(it, [b'$', b'0'..=b'9', b'0'..=b'9']))
    };
    names.extend(configured.clone().any(has_long_reference).then_some("pattern_replace"));
    let mut pending: Vec<_> = configured.map(|(_, value)| (true, value)).collect();
    pending.extend(mappings.values().map(|value| (false, value)));
    while let Some((is_name, value)) = pending.pop() {
        match value {
            Value::String(name) if is_name && version.is_outdated_for(name) => {
                _ = names.insert(&**name)
            }
            Value::Array(items) => pending.extend(items.iter().map(|item| (is_name, item))),
            Value::Object(members) => {
                pending.extend(members.iter().map(|(key, it)| (key.ends_with("analyzer"), it)))
            }
            _ => {}
        }
    }
    names
}
