//! What every endpoint shares: HTTP, routing, parameters and the writing of replies.

mod admission;
mod body;
mod connections;
mod credentials;
mod drain;
mod filter_path;
mod gzip;
mod malformed;
mod media;
mod need;
mod observe;
mod origin;
mod patience;
mod pretty;
mod reply;
mod request;
mod routes;
mod server;
mod target;
mod unsupported;
mod writer;

pub use connections::Listener;
pub use credentials::{Credential, Credentials};
pub use drain::Drain;
pub use need::Need;
pub(crate) use reply::Reply;
pub(crate) use request::Request;
pub(crate) use routes::{Action, Endpoint, Routes, act};
pub use server::Security;
pub(crate) use writer::JsonWriter;
