//! The console's files, which are built into the program and hold no data.

use std::sync::Arc;

use hyper::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
};
use sakuin_dsl::{Error, Result};
use sakuin_node::Node;

use crate::frame::{Action, Reply, Request, act};

/// Nothing inline, nothing from elsewhere, and no way for a script to turn a string into markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

macro_rules! files {
    ($($media_type:literal: $($name:literal)*;)*) => {
        &[$($(($name, $media_type, include_str!(concat!("../../../console/", $name))),)*)*]
    };
}

/// Each file's name, media type and content.
const FILES: &[(&str, &str, &str)] = files! {
    "text/html; charset=utf-8": "index.html";
    "text/css; charset=utf-8": "console.css";
    "image/svg+xml": "icon.svg";
    "text/javascript; charset=utf-8":
        "api.js" "cluster.js" "dom.js" "format.js" "grid.js" "hits.js" "main.js" "plots.js"
        "rates.js" "search.js" "timeline.js";
};

pub(super) fn file(_: Arc<Node>, request: &Request) -> Result<Action> {
    let wanted = request.param("file").unwrap_or("index.html");
    let Some(&(_, media_type, content)) = FILES.iter().find(|(name, ..)| *name == wanted) else {
        let reason = format!("the console has no file [{wanted}]");
        return Err(Error::new(404, "resource_not_found_exception", reason));
    };
    let reply = Reply::text(content)
        .with_header(CONTENT_TYPE, media_type)
        .with_header(CONTENT_SECURITY_POLICY, POLICY)
        .with_header(X_CONTENT_TYPE_OPTIONS, "nosniff")
        .with_header(REFERRER_POLICY, "no-referrer")
        .with_header(CACHE_CONTROL, "no-cache");
    act(async { Ok(reply) })
}
