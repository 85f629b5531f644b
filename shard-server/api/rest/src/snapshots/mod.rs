//! `_snapshot`: repositories, and the snapshots in them.

mod listing;
mod repositories;
mod requests;
mod status;

pub(crate) use listing::{find, state_name};
pub(crate) use repositories::{open_selected, type_name};
use sakuin_dsl::Error;

use crate::frame::{Need, Routes};

/// A snapshot can hold any index, and be restored under any name, so every call takes every right.
pub(crate) fn routes(routes: &mut Routes) {
    let mut add = |methods, path: &str, endpoint| {
        routes.add(methods, &format!("/_snapshot{path}"), Need::Admin, endpoint);
    };
    add("GET", "", repositories::get);
    add("GET", "/{repository}", repositories::get);
    add("PUT POST", "/{repository}", repositories::put);
    add("DELETE", "/{repository}", repositories::delete);
    add("POST", "/{repository}/_verify", repositories::verify);
    add("POST", "/{repository}/_cleanup", repositories::clean_up);
    add("POST", "/{repository}/_analyze", |_, _| {
        Err(Error::unsupported("[_analyze] of a repository"))
    });
    add("POST", "/{repository}/_verify_integrity", |_, _| {
        Err(Error::unsupported("[_verify_integrity]"))
    });
    add("GET", "/{repository}/{snapshot}", listing::get);
    add("PUT POST", "/{repository}/{snapshot}", requests::create);
    add("DELETE", "/{repository}/{snapshot}", requests::delete);
    add("POST", "/{repository}/{snapshot}/_restore", requests::restore);
    add("GET", "/_status", status::get);
    add("GET", "/{repository}/_status", status::get);
    add("GET", "/{repository}/{snapshot}/_status", status::get);
}
