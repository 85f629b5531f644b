//! Protects against cross-site request forgery and DNS rebinding, by which another site's page
//! could use a browser's network access or its saved password.

use std::net::IpAddr;

use hyper::Method;
use hyper::header::{HOST, HeaderName, ORIGIN};
use hyper::http::request::Parts;
use sakuin_dsl::{Error, Result};

use crate::http::header;

const FETCH_SITE: HeaderName = HeaderName::from_static("sec-fetch-site");
const FETCH_DESTINATION: HeaderName = HeaderName::from_static("sec-fetch-dest");

/// Rejects cross-origin requests. Only browsers send these headers, and pages cannot forge them.
pub(crate) fn refuse_other_origins(Parts { method, headers, .. }: &Parts) -> Result<()> {
    let is_own = match header(headers, &FETCH_SITE) {
        "same-origin" | "none" => true,
        "" => {
            let origin = header(headers, &ORIGIN).split_once("://").map(|(_, host)| host);
            !headers.contains_key(ORIGIN) || origin == Some(header(headers, &HOST))
        }
        // The user followed a link. The linking page cannot read the reply.
        _ => method == Method::GET && header(headers, &FETCH_DESTINATION) == "document",
    };
    if is_own {
        Ok(())
    } else {
        Err(forbidden("requests from pages of another origin are refused"))
    }
}

/// Rejects any `Host` but `localhost` or an IP address. A site could otherwise point its own DNS
/// name at 127.0.0.1, and its pages would count as the same origin.
pub(crate) fn refuse_dns_rebinding(head: &Parts) -> Result<()> {
    let Some(host) = head.headers.get(HOST) else { return Ok(()) };
    let host = host.to_str().unwrap_or_default().to_ascii_lowercase();
    let name = host.rsplit_once(':').filter(|_| !host.ends_with(']')).map_or(&*host, |it| it.0);
    let is_address = name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok();
    if is_address || name == "localhost" || name.ends_with(".localhost") {
        return Ok(());
    }
    Err(forbidden(
        "without credentials, this node answers only to [localhost] and to IP addresses; start it \
         with --admin-password-file or --insecure to use another name",
    ))
}

fn forbidden(reason: &str) -> Error {
    Error::new(403, "security_exception", reason)
}
