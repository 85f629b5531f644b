//! The document APIs: index, create, update, delete, get, `_bulk` and `_mget`.

mod bulk;
mod bulk_lines;
mod get;
mod mget;
mod options;
mod raw_object;
mod update_body;
mod write;
mod write_response;

pub(crate) use bulk_lines::check_bulk;
pub use options::{check_pipeline, write_options};

use crate::auth::Privilege;
use crate::router::Routes;

pub fn routes(routes: &mut Routes) {
    routes.add("POST", "/{index}/_doc", Privilege::Write, write::index);
    routes.add("PUT POST", "/{index}/_doc/{id}", Privilege::Write, write::index);
    routes.add("PUT POST", "/{index}/_create/{id}", Privilege::Write, write::create);
    routes.add("POST", "/{index}/_update/{id}", Privilege::Write, write::update);
    routes.add("DELETE", "/{index}/_doc/{id}", Privilege::Write, write::delete);
    routes.add_with_optional_index("POST PUT", "/_bulk", Privilege::Write, bulk::bulk);
    routes.add("GET HEAD", "/{index}/_doc/{id}", Privilege::Read, get::document);
    routes.add("GET HEAD", "/{index}/_source/{id}", Privilege::Read, get::source);
    routes.add_with_optional_index("GET POST", "/_mget", Privilege::Read, mget::mget);
}
