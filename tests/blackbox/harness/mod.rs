//! The test harness: starts local clusters, sends them requests, and waits for conditions.
//!
//! Most tests use [`shared`], with index names of their own. A test that kills, restarts or
//! counts things across the cluster starts a private [`Cluster`].

pub mod access_logs;
mod bulky;
mod client;
mod cluster;
mod guards;

use std::ffi::OsString;
use std::io::Write;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use flate2::Compression;
use flate2::write::GzEncoder;

pub use bulky::{bulky, bulky_fields};
pub use client::{Client, Response};
pub use cluster::Cluster;
pub use guards::{Frozen, StopOnDrop};

/// Generous, because the machine may be saturated. Only a failing test waits this long.
pub const WAIT_TIMEOUT: Duration = Duration::from_secs(90);

/// The program under test: `$SAKUIN_BIN`, or else the one built with the tests.
pub fn program() -> OsString {
    std::env::var_os("SAKUIN_BIN").unwrap_or_else(|| env!("CARGO_BIN_EXE_sakuin").into())
}

/// A number from the environment, for a longer run or another seed.
pub fn env_number(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap())
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// A three-node cluster that lives as long as the test process.
pub fn shared() -> &'static Cluster {
    static SHARED: LazyLock<Cluster> = LazyLock::new(|| Cluster::start(3));
    &SHARED
}

/// Polls until `attempt` gives a value.
#[track_caller]
pub fn wait_for<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + WAIT_TIMEOUT;
    loop {
        if let Some(value) = attempt() {
            return value;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    wait_for(what, || condition().then_some(()));
}
