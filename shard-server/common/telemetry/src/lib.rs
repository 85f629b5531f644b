//! Logs and Prometheus metrics, for nodes and the operator alike.

mod histogram;
mod logging;
mod scrape;

pub use histogram::{BOUNDS_MICROS, Distribution, Histogram};
pub use logging::{LogFormat, UnknownLogFormat, start_logging};
pub use scrape::{Family, Scrape};
