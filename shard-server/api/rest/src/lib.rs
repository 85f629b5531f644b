//! The HTTP server, authentication and routing, and Elasticsearch's document and search APIs.
//!
//! A request passes through `http`, `router` and `auth`, and reaches an endpoint as an
//! [`endpoint::Request`]. Each family of APIs has a module whose `routes` function lists its URLs.
//! `sakuin_rest_admin` has all other APIs, and puts the routes together.

mod auth;
pub mod documents;
pub mod endpoint;
pub mod fuzz;
mod http;
mod router;
pub mod search;

pub use auth::{Credential, Credentials, Privilege};
pub use http::{Drain, Listener, Security};
pub use router::Routes;
