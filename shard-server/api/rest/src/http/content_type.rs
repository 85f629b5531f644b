//! Content negotiation: checks a request's `Content-Type`, and reads `Accept` and
//! `Accept-Encoding`.

use hyper::HeaderMap;
use hyper::header::{ACCEPT, ACCEPT_ENCODING, CONTENT_TYPE, HeaderName};
use sakuin_dsl::{Error, Result};

const JSON: &str = "application/json";
const VENDOR_PREFIX: &str = "application/vnd.elasticsearch+";

/// What a client asked to be answered with.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Accept {
    /// The `Content-Type` for a JSON reply. Official clients ask for a vendor type, and expect it
    /// back.
    pub(crate) json_type: &'static str,
    /// JSON is the first choice, which matters where text is the default.
    pub(crate) prefers_json: bool,
    pub(crate) gzip: bool,
}

impl Accept {
    pub(crate) fn from_headers(headers: &HeaderMap) -> Self {
        let first = header(headers, &ACCEPT).split(',').next().unwrap_or_default().trim();
        let is_vendor = first.starts_with(VENDOR_PREFIX);
        let json_type = match first.rsplit_once("compatible-with=") {
            Some((_, "8")) if is_vendor => "application/vnd.elasticsearch+json;compatible-with=8",
            Some((_, "9")) if is_vendor => "application/vnd.elasticsearch+json;compatible-with=9",
            _ => JSON,
        };
        let gzip = header(headers, &ACCEPT_ENCODING).split(',').any(|coding| {
            let (name, weight) = coding.split_once(";q=").unwrap_or((coding, "1"));
            name.trim() == "gzip" && weight.trim().parse() != Ok(0.0)
        });
        Self { json_type, prefers_json: is_vendor || first.starts_with(JSON), gzip }
    }
}

/// Requires a JSON `Content-Type`. This blocks cross-site request forgery, since a web page can
/// send form and text bodies to any server without a CORS preflight.
pub(crate) fn require_json(headers: &HeaderMap) -> Result<()> {
    let label = header(headers, &CONTENT_TYPE);
    let essence = label.split(';').next().unwrap_or_default().trim();
    let subtype = [VENDOR_PREFIX, "application/vnd.opensearch+"]
        .iter()
        .find_map(|prefix| essence.strip_prefix(prefix))
        .or_else(|| Some(essence.split_once('/')?.1));
    let is_json = |name: &str| ["json", "x-ndjson"].iter().any(|it| it.eq_ignore_ascii_case(name));
    if subtype.is_some_and(is_json) {
        return Ok(());
    }
    let reason = format!("Content-Type header [{label}] is not supported; send [{JSON}]");
    Err(Error::new(406, "media_type_header_exception", reason))
}

pub(crate) fn header<'a>(headers: &'a HeaderMap, name: &HeaderName) -> &'a str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}
