//! Fuzzes the reading of a damaged segment, and each of its codecs.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| sakuin_rest::fuzz::segment(input));
