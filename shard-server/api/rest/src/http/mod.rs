//! The HTTP server: connections, TLS, timeouts, graceful shutdown, admission control and bodies.

mod access_log;
mod admission;
mod body;
mod content_type;
mod drain;
mod gzip;
mod listener;
mod malformed;
mod server;
mod timeouts;
mod url_escape;

pub(crate) use content_type::{Accept, header};
pub use drain::Drain;
pub use listener::Listener;
pub use server::Security;
