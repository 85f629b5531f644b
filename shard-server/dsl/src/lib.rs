//! Mappings, documents, queries, aggregations and dates: typed, with no I/O.
