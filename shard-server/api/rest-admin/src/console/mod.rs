//! `/_ui`: serves the web console. Its static files are compiled into the program and hold no
//! cluster data.

mod health_reasons;
mod overview;

use std::sync::Arc;

use hyper::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
};
use sakuin_dsl::{Error, Result};
use sakuin_node::Node;
use sakuin_rest::endpoint::{PendingReply, Reply, Request, defer};
use sakuin_rest::{Privilege, Routes};

/// The content security policy: nothing inline, nothing from another origin, and no way for a
/// script to turn a string into markup.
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

pub(crate) fn routes(routes: &mut Routes) {
    routes.add("GET", "/_ui", Privilege::Authenticated, file);
    routes.add("GET", "/_ui/{file}", Privilege::Authenticated, file);
    routes.add("GET", "/_ui/overview", Privilege::MonitorCluster, overview::overview);
}

fn file(_: Arc<Node>, request: &Request) -> Result<PendingReply> {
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
    defer(async { Ok(reply) })
}
