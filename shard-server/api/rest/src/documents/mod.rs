//! The endpoints that write and read documents by id.

mod bulk;
mod bulk_lines;
mod get;
mod members;
mod mget;
mod options;
mod outcome;
mod update_body;
mod write;

pub(crate) use bulk_lines::check_bulk;
pub(crate) use options::{check_pipeline, write_options};

use crate::frame::{Need, Routes};

pub(crate) fn routes(routes: &mut Routes) {
    routes.add("POST", "/{index}/_doc", Need::Write, write::index);
    routes.add("PUT POST", "/{index}/_doc/{id}", Need::Write, write::index);
    routes.add("PUT POST", "/{index}/_create/{id}", Need::Write, write::create);
    routes.add("POST", "/{index}/_update/{id}", Need::Write, write::update);
    routes.add("DELETE", "/{index}/_doc/{id}", Need::Write, write::delete);
    routes.add_with_optional_index("POST PUT", "/_bulk", Need::Write, bulk::bulk);
    routes.add("GET HEAD", "/{index}/_doc/{id}", Need::Read, get::document);
    routes.add("GET HEAD", "/{index}/_source/{id}", Need::Read, get::source);
    routes.add_with_optional_index("GET POST", "/_mget", Need::Read, mget::mget);
}
