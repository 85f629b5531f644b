//! Fuzzes the `query_string`, `simple_query_string`, `regexp` and `wildcard` syntaxes.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| sakuin_rest::fuzz::query_string(input));
