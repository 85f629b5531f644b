//! What this process uses of its machine.

use std::path::Path;

use serde::{Deserialize, Serialize};

/// The kernel reports CPU time in hundredths of a second, on every architecture.
const MILLIS_PER_TICK: u64 = 10;

/// A figure that the operating system does not give is `None`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ProcessStats {
    pub id: u32,
    pub cores: usize,
    pub cpu_millis: Option<u64>,
    pub resident_bytes: Option<u64>,
    /// The part of `resident_bytes` that is not mapped from files.
    pub anonymous_bytes: Option<u64>,
    pub disk: Option<Disk>,
}

/// The volume that holds the node's data.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Disk {
    pub total_bytes: u64,
    pub available_bytes: u64,
}

impl ProcessStats {
    pub(super) fn measure(data_dir: &Path) -> Self {
        let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
        let memory = |label| {
            let line = status.lines().find_map(|line| line.strip_prefix(label))?;
            Some(line.split_whitespace().next()?.parse::<u64>().ok()? * 1024)
        };
        let disk = rustix::fs::statvfs(data_dir).ok().map(|volume| Disk {
            total_bytes: volume.f_blocks * volume.f_frsize,
            available_bytes: volume.f_bavail * volume.f_frsize,
        });
        Self {
            id: std::process::id(),
            cores: crate::node::cores(),
            cpu_millis: cpu_millis(),
            resident_bytes: memory("VmRSS:"),
            anonymous_bytes: memory("RssAnon:"),
            disk,
        }
    }
}

fn cpu_millis() -> Option<u64> {
    let stat = std::fs::read_to_string("/proc/self/stat").ok()?;
    // User and system time are the 12th and 13th fields after the command, which may hold spaces.
    let ticks = stat.rsplit_once(')')?.1.split_whitespace().skip(11).take(2);
    ticks.map(|ticks| Some(ticks.parse::<u64>().ok()? * MILLIS_PER_TICK)).sum()
}
