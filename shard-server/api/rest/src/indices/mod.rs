//! Endpoints that manage indices, aliases, templates and data streams.

mod aliases;
mod copies;
mod definition;
mod inspect;
mod lifecycle;
mod maintenance;
mod policies;
mod resolve;
mod rollover;
mod selection;
mod stats;
mod streams;
mod templates;

pub(crate) use definition::creation_date;
pub(crate) use selection::{Level, NameSelection, Sections};
use serde_json::json;
pub(crate) use stats::StatsView;

use crate::frame::{Need, Reply, Routes};

pub(crate) fn routes(routes: &mut Routes) {
    aliases::routes(routes);
    copies::routes(routes);
    definition::routes(routes);
    inspect::routes(routes);
    lifecycle::routes(routes);
    maintenance::routes(routes);
    policies::routes(routes);
    streams::routes(routes);
    templates::routes(routes);
    routes.add("GET", "/_resolve/index/{name}", Need::Monitor, resolve::resolve);
    routes.add("POST", "/{index}/_rollover", Need::Manage, rollover::rollover);
    routes.add("POST", "/{index}/_rollover/{new_index}", Need::Manage, rollover::rollover);
    routes.add_with_optional_index("GET", "/_stats", Need::Monitor, stats::stats);
    routes.add_with_optional_index("GET", "/_stats/{metric}", Need::Monitor, stats::stats);
}

/// The reply to a change. It has been made either way; `false` means that some node has not seen it.
pub(crate) fn acknowledged(is_seen_everywhere: bool) -> Reply {
    Reply::json(&json!({"acknowledged": is_seen_everywhere}))
}
