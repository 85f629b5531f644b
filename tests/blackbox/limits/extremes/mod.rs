//! Tests with documents that are legal but extreme: no request takes a node past its memory limit,
//! and work stops when the client disconnects.

mod cases;
mod documents;
mod generated;
mod requests;

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use serde_json::Value;

use super::anonymous_memory;
use crate::harness::{Client, Cluster, wait_until};

/// One node, whose peak memory use is recorded.
struct MeteredNode {
    cluster: Cluster,
    limit: u64,
    peak: Arc<AtomicU64>,
}

impl MeteredNode {
    fn start(mebibytes: u64) -> Self {
        let cluster = super::start(1, &[&format!("node.memory_limit={mebibytes}mb")]);
        let (pid, peak) = (cluster.pid(0).as_raw_nonzero().get(), Arc::new(AtomicU64::new(0)));
        let recorded = Arc::downgrade(&peak);
        std::thread::spawn(move || {
            while let Some(peak) = recorded.upgrade() {
                peak.fetch_max(anonymous_memory(pid), Relaxed);
                std::thread::sleep(Duration::from_millis(2));
            }
        });
        Self { cluster, limit: mebibytes << 20, peak }
    }

    fn node(&self) -> &Client {
        self.cluster.node(0)
    }

    /// Returns the peak since the last call.
    #[track_caller]
    fn check_memory(&self, what: &str) -> u64 {
        let peak = self.peak.swap(0, Relaxed);
        assert!(peak < self.limit, "{} MiB for {what}", peak >> 20);
        peak
    }

    fn stats(&self) -> Value {
        let mut reply = self.node().get("/_nodes/stats/process,thread_pool").ok();
        reply["nodes"].as_object_mut().unwrap().values_mut().next().unwrap().take()
    }

    fn reserved(&self) -> u64 {
        let metrics = self.node().get("/_metrics").text();
        let line = metrics.lines().find(|it| it.starts_with("sakuin_memory_reserved_bytes"));
        line.unwrap().rsplit(' ').next().unwrap().parse::<f64>().unwrap() as u64
    }

    /// The CPU time that the node takes from now until no search runs. Unlike the time on the
    /// clock, it does not depend on what else the machine is doing.
    fn cpu_until_idle(&self) -> Duration {
        let cpu = |stats: &Value| stats["process"]["cpu"]["total_in_millis"].as_u64().unwrap();
        let before = cpu(&self.stats());
        wait_until("the searches to stop", || {
            let stats = self.stats();
            let mut pools = stats["thread_pool"].as_object().unwrap().iter();
            pools.all(|(name, it)| {
                !name.contains("search") || (it["active"] == 0 && it["queue"] == 0)
            })
        });
        Duration::from_millis(cpu(&self.stats()) - before)
    }

    /// Sends a request, and hangs up unless the reply begins in time. Returns the reply.
    fn send_or_hang_up(&self, path: &str, body: &Value, timeout: Duration) -> Option<String> {
        let mut stream = TcpStream::connect(self.node().url.trim_start_matches("http://")).unwrap();
        let body = body.to_string();
        let head = format!("content-type: application/json\r\ncontent-length: {}", body.len());
        let request = format!("POST {path} HTTP/1.1\r\nconnection: close\r\n{head}\r\n\r\n{body}");
        stream.write_all(request.as_bytes()).unwrap();
        stream.set_read_timeout(Some(timeout)).unwrap();
        stream.peek(&mut [0]).ok()?;
        let mut start = Vec::new();
        let _ = stream.take(2_000).read_to_end(&mut start);
        Some(String::from_utf8_lossy(&start).into())
    }
}
