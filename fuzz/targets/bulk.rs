//! Fuzzes the parser of `_bulk` request bodies.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| sakuin_rest::fuzz::bulk(input));
