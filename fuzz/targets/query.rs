//! Fuzzes the parsing and planning of search requests, with their aggregations.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| sakuin_rest::fuzz::query(input));
