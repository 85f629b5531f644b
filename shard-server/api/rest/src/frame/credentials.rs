//! From an `Authorization` header to a caller.

use std::collections::HashMap;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use ring::digest::{Context, SHA256};
use sakuin_dsl::{Error, Result};
use sakuin_state::Caller;

/// It has no `Debug`, so that it cannot be logged.
pub enum Credential {
    Password(String),
    /// Its id is the caller's name.
    ApiKey(String),
}

/// Callers are found by a digest of what they send, so the time that takes reveals nothing of a
/// secret, nor whether a name exists. A slow hash would protect nothing that the files do not hold.
#[derive(Default)]
pub struct Credentials(HashMap<Vec<u8>, Known>);

#[derive(Clone)]
pub(super) struct Known {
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
        self.0.insert(key, Known { is_admin: caller.is_admin(), caller: Arc::new(caller) });
    }

    pub(super) fn authenticate(&self, header: &str, path: &str) -> Result<Known> {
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
