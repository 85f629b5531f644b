//! Fuzzes the decoding of messages between nodes.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| sakuin_rest::fuzz::peer_message(input));
