//! The snapshot and restore APIs under `_snapshot`: repositories, and the snapshots in them.

mod create_restore;
mod listing;
mod repositories;
mod status;

pub(crate) use listing::{find, state_name};
pub(crate) use repositories::{open_selected, type_name};
use sakuin_dsl::Error;
use sakuin_rest::{Privilege, Routes};

/// A snapshot can hold any index, and be restored under any name, so every route requires `Admin`.
pub(crate) fn routes(routes: &mut Routes) {
    let mut add = |methods, path: &str, endpoint| {
        routes.add(methods, &format!("/_snapshot{path}"), Privilege::Admin, endpoint);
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
    add("PUT POST", "/{repository}/{snapshot}", create_restore::create);
    add("DELETE", "/{repository}/{snapshot}", create_restore::delete);
    add("POST", "/{repository}/{snapshot}/_restore", create_restore::restore);
    add("GET", "/_status", status::get);
    add("GET", "/{repository}/_status", status::get);
    add("GET", "/{repository}/{snapshot}/_status", status::get);
}
