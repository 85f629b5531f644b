//! Users and API keys: a file each, named for its caller, as the keys of a Secret are mounted.

use std::collections::BTreeMap;

use anyhow::{Context, bail, ensure};
use sakuin_node::{Caller, Role};
use sakuin_rest::{Credential, Credentials};
use serde::Deserialize;

use super::Options;

const ADMIN: &str = "admin";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Entry {
    password: Option<String>,
    api_key: Option<String>,
    #[serde(default)]
    roles: Vec<Role>,
}

/// What cannot be read is left out, so a failure lets nobody in who should be gone.
#[derive(PartialEq)]
pub(super) struct Files {
    admin: Option<Vec<u8>>,
    /// By name. Of several with one name, the first directory's counts.
    entries: BTreeMap<String, Vec<u8>>,
}

impl Files {
    pub fn read(options: &Options) -> Self {
        let mut entries = BTreeMap::new();
        let folders = options.users.iter().filter_map(|folder| folder.read_dir().ok());
        for file in folders.flatten().flatten() {
            let name = file.file_name().to_string_lossy().into_owned();
            if let Some(text) = std::fs::read(file.path()).ok().filter(|_| !name.starts_with('.')) {
                entries.entry(name).or_insert(text);
            }
        }
        let admin = options.admin_password_file.as_ref();
        Self { admin: admin.map(|path| std::fs::read(path).unwrap_or_default()), entries }
    }

    /// A faulty entry shuts out its own caller alone.
    pub fn credentials(&self) -> Credentials {
        let admin = self.admin.iter().map(|text| {
            let entry = password(text).map(|it| (Caller::admin(ADMIN), Credential::Password(it)));
            (ADMIN, entry)
        });
        let others = self.entries.iter().map(|(name, text)| (&**name, self.parse(name, text)));
        let mut credentials = Credentials::default();
        for (name, entry) in admin.chain(others) {
            match entry {
                Ok((caller, credential)) => credentials.add(caller, &credential),
                Err(error) => tracing::error!("the entry for [{name}] is left out: {error}"),
            }
        }
        credentials
    }

    fn parse(&self, name: &str, text: &[u8]) -> anyhow::Result<(Caller, Credential)> {
        ensure!(name != ADMIN || self.admin.is_none(), "the name is taken");
        ensure!(!name.contains(':'), "a name cannot hold a colon");
        let entry: Entry = sakuin_crds::yaml::parse_secret(text).map_err(|line| {
            anyhow::anyhow!(
                "line {line} does not fit the form {{password or apiKey: TEXT, roles: [{{indices: \
                 [PATTERN], rights: [monitor, read, write or manage]}}]}}"
            )
        })?;
        let credential = match (entry.password, entry.api_key) {
            (Some(secret), None) if !secret.is_empty() => Credential::Password(secret),
            (None, Some(secret)) if !secret.is_empty() => Credential::ApiKey(secret),
            _ => bail!("it needs either a password or an apiKey"),
        };
        Ok((Caller { name: name.into(), roles: entry.roles }, credential))
    }
}

/// Editors and `echo` end a file with a line break, which is no part of the password.
pub(super) fn password(file: &[u8]) -> anyhow::Result<String> {
    let text = str::from_utf8(file).ok().map(|text| text.trim_end_matches(['\r', '\n']));
    let text = text.filter(|text| !text.is_empty());
    Ok(text.context("the admin's password is empty, or is not UTF-8")?.into())
}
