//! Fuzzes index settings and mappings, and the parsing of a document under them.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| sakuin_rest::fuzz::mapping(input));
