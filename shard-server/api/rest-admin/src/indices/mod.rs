//! The index APIs: indices, mappings, settings, aliases, templates, data streams and lifecycle
//! policies.

mod aliases;
mod analyze_fields;
mod create_delete;
mod data_streams;
mod disk_usage;
mod field_caps;
mod ilm;
mod maintenance;
mod mappings_settings;
mod params;
mod reload_analyzers;
mod resolve;
mod rollover;
mod segments_recovery;
mod stats;
mod templates;
mod terms_enum;

pub(crate) use data_streams::render as render_data_stream;
pub(crate) use mappings_settings::{all_settings, creation_date};
pub(crate) use params::{Level, Metrics, NameSelection, Sections};
use sakuin_rest::endpoint::Reply;
use sakuin_rest::{Privilege, Routes};
use serde_json::json;
pub(crate) use stats::{StatsView, render_sections};
pub(crate) use templates::render as render_template;

pub(crate) fn routes(routes: &mut Routes) {
    aliases::routes(routes);
    segments_recovery::routes(routes);
    mappings_settings::routes(routes);
    analyze_fields::routes(routes);
    create_delete::routes(routes);
    maintenance::routes(routes);
    ilm::routes(routes);
    data_streams::routes(routes);
    templates::routes(routes);
    reload_analyzers::routes(routes);
    routes.add_with_optional_index(
        "GET POST",
        "/_field_caps",
        Privilege::Read,
        field_caps::field_caps,
    );
    routes.add("POST", "/{index}/_disk_usage", Privilege::Manage, disk_usage::disk_usage);
    routes.add("GET POST", "/{index}/_terms_enum", Privilege::Read, terms_enum::terms_enum);
    routes.add("GET POST", "/_resolve/index/{name}", Privilege::Monitor, resolve::resolve);
    routes.add("POST", "/{index}/_rollover", Privilege::Manage, rollover::rollover);
    routes.add("POST", "/{index}/_rollover/{new_index}", Privilege::Manage, rollover::rollover);
    routes.add_with_optional_index("GET", "/_stats", Privilege::Monitor, stats::stats);
    routes.add_with_optional_index("GET", "/_stats/{metric}", Privilege::Monitor, stats::stats);
}

/// The reply to a change. It has been made either way; `false` means that some node has not seen it.
pub(crate) fn acknowledged(is_seen_everywhere: bool) -> Reply {
    Reply::json(&json!({"acknowledged": is_seen_everywhere}))
}
