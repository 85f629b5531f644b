//! The Elasticsearch REST API.
