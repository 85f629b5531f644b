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

use crate::frame::Routes;

pub(crate) fn routes(routes: &mut Routes) {
    routes.add_with_optional_index("GET POST", "/_search", single::search);
    routes.add_with_optional_index("GET POST", "/_count", single::count);
    routes.add_with_optional_index("GET POST", "/_msearch", multi::search);
    routes.add_with_optional_index("GET POST", "/_search_shards", shards::search_shards);
    routes.add_with_optional_index("GET POST", "/_validate/query", explain::validate);
    routes.add("GET POST", "/{index}/_explain/{id}", explain::explain);
    for path in ["/_search/scroll", "/_search/scroll/{scroll_id}"] {
        routes.add("GET POST", path, scroll::next_page);
        routes.add("DELETE", path, scroll::clear);
    }
    point_in_time::routes(routes);
}
