//! Loads users and API keys from directories with one file for each, as Kubernetes mounts the keys
//! of a Secret.

use std::collections::BTreeMap;

use anyhow::Context;
use sakuin_check::users::{self, ADMIN, Secret};
use sakuin_rest::{Credential, Credentials};
use sakuin_state::Caller;

use super::Options;

/// The contents of the credential files. An unreadable one is skipped, so that a read error cannot
/// keep a revoked credential valid.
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

    /// An invalid entry locks out only its own user or key.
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
        let entry = users::parse(name, text, self.admin.is_some());
        let (secret, roles) = entry.map_err(anyhow::Error::msg)?;
        let credential = match secret {
            Secret::Password(secret) => Credential::Password(secret),
            Secret::ApiKey(secret) => Credential::ApiKey(secret),
        };
        Ok((Caller { name: name.into(), roles }, credential))
    }
}

/// Editors and `echo` end a file with a line break, which is no part of the password.
pub(super) fn password(file: &[u8]) -> anyhow::Result<String> {
    let text = str::from_utf8(file).ok().map(|text| text.trim_end_matches(['\r', '\n']));
    let text = text.filter(|text| !text.is_empty());
    Ok(text.context("the admin's password is empty, or is not UTF-8")?.into())
}
