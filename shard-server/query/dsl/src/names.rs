//! Validation of index and alias names, by Elasticsearch's rules.

use crate::{Error, Result};

const MAX_NAME_BYTES: usize = 255;
const FORBIDDEN: [char; 12] = ['\\', '/', '*', '?', '"', '<', '>', '|', ' ', ',', '#', ':'];

pub fn check_index_name(name: &str) -> Result<()> {
    let upper_case = || (name.to_lowercase() != name).then(|| "must be lowercase".to_owned());
    problem(name)
        .or_else(upper_case)
        .map_or(Ok(()), |problem| Err(invalid_index_name(name, &problem)))
}

pub fn check_alias_name(name: &str) -> Result<()> {
    problem(name).map_or(Ok(()), |problem| Err(invalid_alias_name(name, &problem)))
}

pub fn invalid_index_name(name: &str, problem: &str) -> Error {
    let reason = format!("Invalid index name [{name}], {problem}");
    Error::new(400, "invalid_index_name_exception", reason).with_index(name, "_na_")
}

pub fn invalid_alias_name(name: &str, problem: &str) -> Error {
    Error::new(
        400,
        "invalid_alias_name_exception",
        format!("Invalid alias name [{name}]: {problem}"),
    )
}

fn problem(name: &str) -> Option<String> {
    Some(if name.is_empty() {
        "must not be empty".into()
    } else if name.contains(FORBIDDEN) {
        format!("must not contain the following characters {FORBIDDEN:?}")
    } else if name.contains(char::is_control) {
        "must not contain control characters".into()
    } else if name.starts_with(['_', '-', '+']) {
        "must not start with '_', '-', or '+'".into()
    } else if name == "." || name == ".." {
        "must not be '.' or '..'".into()
    } else if name.len() > MAX_NAME_BYTES {
        format!("index name is too long, ({} > {MAX_NAME_BYTES})", name.len())
    } else {
        return None;
    })
}
