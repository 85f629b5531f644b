//! The Elasticsearch REST API.

mod cat;
mod cluster;
mod documents;
mod frame;
pub mod fuzz;
mod indices;
mod search;
mod snapshots;
mod tasks;
mod units;
mod watch;

pub use frame::{Credential, Credentials, Drain, Listener, Need, Security};

/// Every route: its method, its path with parameters in braces, and what it needs.
pub fn route_table() -> Vec<(&'static str, String, Need)> {
    routes().list()
}

fn routes() -> frame::Routes {
    let mut routes = frame::Routes::default();
    cat::routes(&mut routes);
    cluster::routes(&mut routes);
    documents::routes(&mut routes);
    indices::routes(&mut routes);
    search::routes(&mut routes);
    snapshots::routes(&mut routes);
    tasks::routes(&mut routes);
    watch::routes(&mut routes);
    routes
}
