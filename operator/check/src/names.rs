//! Kubernetes' syntax rules for object names, labels and annotation keys.

use sakuin_crds::names::is_valid_object_name;
use serde_json::Value;

use crate::finding::{Findings, member};

const MAX_LABEL: usize = 63;

pub(crate) const NOT_A_LABEL: &str =
    "must be a DNS label: at most 63 lower-case letters, digits and inner hyphens";

pub(crate) fn is_label(name: &str) -> bool {
    is_valid_object_name(name) && !name.contains('.') && name.len() <= MAX_LABEL
}

pub(crate) fn check_object(name: &str, path: &str, found: &mut Findings) {
    if !is_valid_object_name(name) {
        let rule = "lower-case letters, digits, and inner hyphens and dots";
        found.error(path, format!("{name:?} is not a name that Kubernetes allows: {rule}"));
    }
}

/// The keys of labels or annotations.
pub(crate) fn check_keys(map: &Value, path: &str, found: &mut Findings) {
    for key in map.as_object().into_iter().flat_map(|it| it.keys()).filter(|it| !is_key(it)) {
        let rule = "a name of at most 63 characters, with an optional DNS prefix and a slash";
        found.error(&member(path, key), format!("a key must be {rule}"));
    }
}

pub(crate) fn check_labels(labels: &Value, path: &str, found: &mut Findings) {
    check_keys(labels, path, found);
    for (key, value) in labels.as_object().into_iter().flatten() {
        if value.as_str().is_some_and(|it| !it.is_empty() && !is_word(it)) {
            let rule = "at most 63 letters, digits, and inner '-', '_' and '.'";
            found.error(&member(path, key), format!("{value} is not the value of a label: {rule}"));
        }
    }
}

pub(crate) fn is_key(key: &str) -> bool {
    key.split_once('/')
        .map_or(is_word(key), |(prefix, name)| is_valid_object_name(prefix) && is_word(name))
}

fn is_word(text: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric();
    text.len() <= MAX_LABEL
        && text.starts_with(is_plain)
        && text.ends_with(is_plain)
        && text.chars().all(|c| is_plain(c) || "-_.".contains(c))
}
