//! A search cluster that speaks the Elasticsearch API.

fn main() {}
