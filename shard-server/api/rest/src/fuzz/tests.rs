//! Runs the fuzz targets as ordinary tests, on past findings, the seed inputs, and deterministic
//! mutations of the seeds.

use std::panic::catch_unwind;
use std::path::Path;

use fastrand::Rng;

/// Values at the edges of the types that parsers read into.
const EDGES: [&str; 8] =
    ["-1", "0", "2147483648", "9223372036854775807", "-9223372036854775808", "1e308", "\"", "索"];

/// Undoes the escapes that `fuzz/run` leaves to printf.
fn unescape(line: &str) -> Vec<u8> {
    let mut parts = line.split('\\');
    let mut bytes = Vec::from(parts.next().unwrap());
    for part in parts {
        let (byte, rest) = match part.split_at(1) {
            ("n", rest) => (b'\n', rest),
            ("r", rest) => (b'\r', rest),
            (_, rest) => (u8::from_str_radix(&rest[..2], 16).unwrap(), &rest[2..]),
        };
        bytes.push(byte);
        bytes.extend(rest.bytes());
    }
    bytes
}

fn mutate(seed: &[u8], random: &mut Rng) -> Vec<u8> {
    let mut input = seed.to_vec();
    for _ in 0..random.usize(1..3) {
        let at = random.usize(..=input.len());
        let digit = (at..input.len()).find(|at| input[*at].is_ascii_digit()).unwrap_or(at);
        let (start, with) = match random.u8(..4) {
            0 => (at, vec![random.u8(..)]),
            1 => (at, seed.iter().copied().skip(random.usize(..seed.len())).take(8).collect()),
            2 => (at, Vec::new()),
            _ => (digit, random.choice(EDGES).unwrap().into()),
        };
        input.splice(start..input.len().min(start + 1), with);
    }
    input
}

fn run_target(name: &str, target: fn(&[u8]), rounds: usize) {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../fuzz");
    let seeds = std::fs::read_to_string(root.join(format!("seeds/{name}.txt"))).unwrap();
    let seeds: Vec<_> = seeds.lines().map(unescape).collect();
    let finds = root.join("finds").join(name).read_dir().into_iter().flatten();
    let finds = finds.map(|file| std::fs::read(file.unwrap().path()).unwrap());
    let mut random = Rng::with_seed(1);
    let mutations = seeds.iter().cycle().take(rounds).map(|seed| mutate(seed, &mut random));
    for input in finds.chain(seeds.iter().cloned()).chain(mutations) {
        assert!(catch_unwind(|| target(&input)).is_ok(), "{}", input.escape_ascii());
    }
}

macro_rules! targets {
    ($($name:ident: $rounds:literal,)*) => {$(
        #[test]
        fn $name() {
            run_target(stringify!($name), super::$name, $rounds);
        }
    )*};
}

targets! {
    query: 3000,
    query_string: 200,
    date: 3000,
    mapping: 500,
    script: 3000,
    bulk: 2000,
    cursor_id: 2000,
    log: 30,
    peer_message: 500,
    segment: 3000,
}
