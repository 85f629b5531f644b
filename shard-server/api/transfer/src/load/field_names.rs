//! Renames CSV columns and JSON keys whose names are not valid field names, for `sakuin load`.

use std::collections::HashSet;

use sakuin_dsl::mapping::METADATA_FIELDS;

/// Dots separate the names of nested objects, and none of those may be blank.
pub(super) fn has_blank_part(name: &str) -> bool {
    name.split('.').any(|part| part.trim().is_empty())
}

/// Whether a top-level field can have this name.
pub(super) fn is_allowed(name: &str) -> bool {
    !has_blank_part(name) && !METADATA_FIELDS.contains(&name.split('.').next().unwrap_or(name))
}

/// The closest valid name that is not `taken`.
pub(super) fn substitute(name: &str, taken: &HashSet<String>) -> String {
    let parts: Vec<_> = name.split('.').map(str::trim).filter(|part| !part.is_empty()).collect();
    let stem = match parts.join("_") {
        stem if stem.is_empty() => "unnamed".into(),
        stem if is_allowed(&stem) => stem,
        reserved => reserved.trim_start_matches('_').into(),
    };
    let numbered = (2..).map(|number| format!("{stem}_{number}"));
    let mut names = std::iter::once(stem.clone()).chain(numbered);
    names.find(|name| !taken.contains(name)).unwrap_or_default()
}

/// A unique field name for each column. `keeps_id` leaves the first `_id` as it is.
pub(super) fn for_columns(headings: &[String], keeps_id: bool) -> Vec<String> {
    let mut taken: HashSet<_> = headings.iter().cloned().collect();
    let (mut names, mut seen) = (Vec::new(), HashSet::new());
    let mut rename = |name: &str| {
        let name = substitute(name, &taken);
        taken.insert(name.clone());
        name
    };
    for heading in headings {
        let is_kept = seen.insert(heading) && (is_allowed(heading) || keeps_id && heading == "_id");
        names.push(if is_kept { heading.clone() } else { rename(heading) });
    }
    // `price.usd` would make `price` an object, so the two cannot both be columns.
    let leaves: HashSet<_> = names.iter().cloned().collect();
    for name in &mut names {
        if name.match_indices('.').any(|(dot, _)| leaves.contains(&name[..dot])) {
            *name = rename(name);
        }
    }
    names
}
