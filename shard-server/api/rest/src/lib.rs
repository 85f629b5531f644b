//! The Elasticsearch REST API: the HTTP server, authentication, routing, and every endpoint.
//!
//! A request passes through `http`, `router` and `auth`, and reaches an endpoint as an
//! `endpoint::Request`. Each family of APIs has a module whose `routes` function lists its URLs.

mod auth;
mod cat;
mod cluster;
mod console;
mod documents;
mod endpoint;
pub mod fuzz;
mod http;
mod indices;
mod metrics;
mod router;
mod search;
mod snapshots;
mod tasks;
mod units;

pub use auth::{Credential, Credentials, Privilege};
pub use http::{Drain, Listener, Security};

/// Every route: its method, its path with parameters in braces, and the privilege that it requires.
pub fn route_table() -> Vec<(&'static str, String, Privilege)> {
    routes().list()
}

fn routes() -> router::Routes {
    let mut routes = router::Routes::default();
    cat::routes(&mut routes);
    cluster::routes(&mut routes);
    documents::routes(&mut routes);
    indices::routes(&mut routes);
    search::routes(&mut routes);
    snapshots::routes(&mut routes);
    tasks::routes(&mut routes);
    metrics::routes(&mut routes);
    console::routes(&mut routes);
    routes
}
