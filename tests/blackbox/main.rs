//! Tests of real `sakuin local` processes, through their REST API alone.

// A test's helpers should fail as loudly as the test itself.
#![allow(clippy::unwrap_used)]

mod access;
mod aggregations;
mod aliases;
mod analysis;
mod backups;
mod check;
mod cluster;
mod destructive;
mod documents;
mod exclusions;
mod faults;
mod field_types;
mod formats;
mod growth;
mod harness;
mod http;
mod indices;
mod limits;
mod local;
mod mappings;
mod operations;
mod queries;
mod raw_requests;
mod search;
mod series;
mod stopping;
mod storage;
mod swaps;
mod templates;
mod transfer;
mod watching;
