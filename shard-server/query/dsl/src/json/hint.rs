//! "Did you mean" suggestions for misspelt names in error messages.

/// Returns ` did you mean [name]?` if one of `known` is one edit away from `given`, and otherwise
/// an empty string.
pub fn did_you_mean<'a>(given: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let meant = known.into_iter().find(|it| is_one_edit_away(it.as_bytes(), given.as_bytes()));
    meant.map(|name| format!(" did you mean [{name}]?")).unwrap_or_default()
}

fn is_one_edit_away(a: &[u8], b: &[u8]) -> bool {
    let prefix = a.iter().zip(b).take_while(|(a, b)| a == b).count();
    let (a, b) = (&a[prefix..], &b[prefix..]);
    let suffix = a.iter().rev().zip(b.iter().rev()).take_while(|(a, b)| a == b).count();
    a.len().max(b.len()) - suffix <= 1
}
