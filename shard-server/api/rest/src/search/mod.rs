//! Searching: `_search` and its relatives, scrolls and points in time.

mod explain;
mod multi;
mod params;
mod point_in_time;
mod response;
mod scroll;
mod shards;
mod single;

pub(crate) use params::{options, selection};

use crate::frame::{Need, Routes};

pub(crate) fn routes(routes: &mut Routes) {
    routes.add_with_optional_index("GET POST", "/_search", Need::Read, single::search);
    routes.add_with_optional_index("GET POST", "/_count", Need::Read, single::count);
    routes.add_with_optional_index("GET POST", "/_msearch", Need::Read, multi::search);
    routes.add_with_optional_index(
        "GET POST",
        "/_search_shards",
        Need::Read,
        shards::search_shards,
    );
    routes.add_with_optional_index("GET POST", "/_validate/query", Need::Read, explain::validate);
    routes.add("GET POST", "/{index}/_explain/{id}", Need::Read, explain::explain);
    for path in ["/_search/scroll", "/_search/scroll/{scroll_id}"] {
        routes.add("GET POST", path, Need::Read, scroll::next_page);
        routes.add("DELETE", path, Need::Read, scroll::clear);
    }
    point_in_time::routes(routes);
}
