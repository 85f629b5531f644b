//! What every endpoint shares: HTTP, routing, parameters and the writing of replies.

mod body;
mod filter_path;
mod gzip;
mod media;
mod observe;
mod pretty;
mod reply;
mod request;
mod routes;
mod server;
mod unsupported;
mod writer;

pub(crate) use reply::Reply;
pub(crate) use request::Request;
pub(crate) use routes::{Action, Endpoint, Routes, act};
pub use server::serve;
pub(crate) use writer::JsonWriter;
