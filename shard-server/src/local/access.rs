//! Security setup of `sakuin local`: refuses an unprotected public address, and generates a missing
//! password or certificate.

use std::fs::OpenOptions;
use std::io::Write;
use std::net::IpAddr;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::UNIX_EPOCH;

use anyhow::{Context, ensure};
use sakuin_pki::Authority;

use super::Options;
use crate::security;

/// The longest that Apple's systems accept.
const CERTIFICATE_SECONDS: i64 = 820 * 86_400;

/// Refuses an open cluster on a public address, and makes the files that are named but absent.
pub(super) fn prepare(Options { host, node, example, .. }: &Options) -> anyhow::Result<()> {
    let security = &node.security;
    ensure!(
        host.is_loopback() || security.has_credentials() || security.insecure,
        "others could reach {host}: give --admin-password-file or --users, or else --insecure"
    );
    ensure!(
        !example || security.users.is_empty() || security.admin_password_file.is_some(),
        "--example loads its documents as admin, so with --users it needs --admin-password-file"
    );
    for folder in &security.users {
        folder.read_dir().with_context(|| format!("reading {}", folder.display()))?;
    }
    if let Some(path) = security.admin_password_file.as_ref().filter(|path| !path.exists()) {
        create_private(path, &sakuin_pki::password()?)?;
    }
    for folder in security.tls.iter().chain(&security.peer_tls) {
        if !folder.join("tls.crt").exists() {
            make_certificate(folder, *host, &security.peer_name)?;
        }
    }
    Ok(())
}

/// The authority's key is not kept, so trusting it trusts this one certificate.
fn make_certificate(folder: &Path, host: IpAddr, peer_name: &str) -> anyhow::Result<()> {
    let now = UNIX_EPOCH.elapsed()?.as_secs().cast_signed();
    let mut names = ["localhost", "127.0.0.1", "::1", peer_name].map(String::from).to_vec();
    names.extend((!host.is_unspecified()).then(|| host.to_string()));
    names.sort();
    names.dedup();
    let authority = Authority::new(now, CERTIFICATE_SECONDS)?;
    let identity = authority.issue(&names, now, authority.expires_at)?;
    identity.files().into_iter().try_for_each(|(name, pem)| create_private(&folder.join(name), pem))
}

fn create_private(path: &Path, text: &str) -> anyhow::Result<()> {
    let create = || {
        path.parent().map(std::fs::create_dir_all).transpose()?;
        let mut file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(path)?;
        file.write_all(text.as_bytes())
    };
    create().with_context(|| format!("creating {}", path.display()))
}

/// A `curl` command with the flags that this cluster needs, to which a URL can be added.
pub(super) fn curl(security: &security::Options) -> String {
    let quoted = |path: &Path| format!("'{}'", path.display().to_string().replace('\'', r"'\''"));
    let mut command = "curl".to_owned();
    if let Some(authority) = security.authority() {
        command += &format!(" --cacert {}", quoted(&authority));
    }
    match &security.admin_password_file {
        Some(path) => command + &format!(r#" -u "admin:$(cat {})""#, quoted(path)),
        None if security.has_credentials() => command + " -u USER",
        None => command,
    }
}
