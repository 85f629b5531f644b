//! Mappings, documents, queries, aggregations and dates: typed, with no I/O.

pub mod aggs;
pub mod date;
pub mod document;
mod error;
pub mod fetch;
pub mod inspect;
pub mod json;
pub mod mapping;
pub mod names;
pub mod query;
pub mod search;
pub mod settings;

pub use error::{Detail, Error, Result};
pub use mapping::Schema;
