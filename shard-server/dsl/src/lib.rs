//! Mappings, documents, queries, aggregations and dates: typed, with no I/O.

mod error;
pub mod json;

pub use error::{Detail, Error, Result};
