//! The Elasticsearch REST API.

mod cat;
mod cluster;
mod documents;
mod frame;
mod indices;
mod search;
mod tasks;
mod units;
mod watch;

pub use frame::serve;

fn routes() -> frame::Routes {
    let mut routes = frame::Routes::default();
    cat::routes(&mut routes);
    cluster::routes(&mut routes);
    documents::routes(&mut routes);
    indices::routes(&mut routes);
    search::routes(&mut routes);
    tasks::routes(&mut routes);
    watch::routes(&mut routes);
    routes
}
