//! Fuzzes the reading of a damaged write-ahead log.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| sakuin_rest::fuzz::log(input));
