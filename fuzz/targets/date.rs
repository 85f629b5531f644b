//! Fuzzes date formats, date math and time zones.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| sakuin_rest::fuzz::date(input));
