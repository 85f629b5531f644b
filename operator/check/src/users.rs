//! Parses an entry of a users Secret: one user or API key. No error quotes the entry's text.

use sakuin_cluster::Role;
use serde::Deserialize;

pub const ADMIN: &str = "admin";

/// It has no `Debug`, so that it cannot be logged.
pub enum Secret {
    Password(String),
    ApiKey(String),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Entry {
    password: Option<String>,
    api_key: Option<String>,
    #[serde(default)]
    roles: Vec<Role>,
}

pub fn parse(name: &str, text: &[u8], has_admin: bool) -> Result<(Secret, Vec<Role>), String> {
    if name == ADMIN && has_admin {
        return Err("the name is taken".into());
    }
    if name.contains(':') {
        return Err("a name cannot hold a colon".into());
    }
    let entry: Entry = sakuin_crds::yaml::parse_secret(text).map_err(|line| {
        format!(
            "line {line} does not fit the form {{password or apiKey: TEXT, roles: [{{indices: \
             [PATTERN], rights: [monitor, read, write or manage]}}]}}"
        )
    })?;
    match (entry.password, entry.api_key) {
        (Some(secret), None) if !secret.is_empty() => Ok((Secret::Password(secret), entry.roles)),
        (None, Some(secret)) if !secret.is_empty() => Ok((Secret::ApiKey(secret), entry.roles)),
        _ => Err("it needs either a password or an apiKey".into()),
    }
}
