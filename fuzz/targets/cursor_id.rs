//! Fuzzes the decoding of scroll and point-in-time ids.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| sakuin_rest::fuzz::cursor_id(input));
