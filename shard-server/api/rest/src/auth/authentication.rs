//! Authentication: checks the password or API key in an `Authorization` header, and identifies the
//! caller.

use std::collections::HashMap;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use ring::digest::{Context, SHA256};
use sakuin_dsl::{Error, Result};
use sakuin_state::Caller;

/// A secret. It does not implement `Debug`, so that it cannot be logged.
pub enum Credential {
    Password(String),
    /// The key's id is the caller's name.
    ApiKey(String),
}

/// Callers are looked up by a SHA-256 digest of their credentials, so timing reveals neither a
/// secret nor whether a name exists. A slow password hash would add nothing, since the files that
/// they come from hold the secrets in plain text.
#[derive(Default)]
pub struct Credentials(HashMap<Vec<u8>, Authenticated>);

#[derive(Clone)]
pub(crate) struct Authenticated {
    pub caller: Arc<Caller>,
    pub is_admin: bool,
}

impl Credentials {
    pub fn add(&mut self, caller: Caller, credential: &Credential) {
        let (scheme, secret) = match credential {
            Credential::Password(secret) => ("basic", secret),
            Credential::ApiKey(secret) => ("apikey", secret),
        };
        let key = digest(scheme, format!("{}:{secret}", caller.name).as_bytes());
        self.0.insert(key, Authenticated { is_admin: caller.is_admin(), caller: Arc::new(caller) });
    }

    pub(crate) fn authenticate(&self, header: &str, path: &str) -> Result<Authenticated> {
        let find = || {
            let (scheme, encoded) = header.split_once(' ')?;
            let pair = STANDARD.decode(encoded.trim()).ok()?;
            self.0.get(&digest(&scheme.to_ascii_lowercase(), &pair)).cloned()
        };
        find().ok_or_else(|| {
            let problem = match header {
                "" => "missing authentication credentials",
                _ => "unable to authenticate with the provided credentials",
            };
            Error::new(401, "security_exception", format!("{problem} for REST request [{path}]"))
        })
    }
}

fn digest(scheme: &str, pair: &[u8]) -> Vec<u8> {
    let mut context = Context::new(&SHA256);
    [scheme.as_bytes(), b" ", pair].into_iter().for_each(|part| context.update(part));
    context.finish().as_ref().into()
}
