//! Tests of graceful shutdown: after SIGTERM, a node closes no connection with a request in flight.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use rustix::process::{Signal, kill_process};
use serde_json::json;

use crate::harness::{Client, Cluster, WAIT_TIMEOUT, wait_until};

const INFO: &str = "GET / HTTP/1.1\r\n\r\n";

/// One kept-alive connection, which is never checked and never replaced.
struct Connection(BufReader<TcpStream>);

impl Connection {
    fn open(node: &Client) -> Self {
        let stream = TcpStream::connect(node.url.trim_start_matches("http://")).unwrap();
        stream.set_read_timeout(Some(WAIT_TIMEOUT)).unwrap();
        Self(BufReader::new(stream))
    }

    fn used(node: &Client) -> Self {
        let mut connection = Self::open(node);
        assert_eq!(connection.send(INFO).reply(), (200, false));
        connection
    }

    fn send(&mut self, text: &str) -> &mut Self {
        self.0.get_mut().write_all(text.as_bytes()).unwrap();
        self
    }

    /// The status, and whether the reply says that it is the last.
    fn reply(&mut self) -> (u16, bool) {
        let lines = (&mut self.0).lines().map(Result::unwrap);
        let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        let status = head.first().expect("the connection was closed")[9..12].parse().unwrap();
        let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
        self.0.read_exact(&mut vec![0; length.parse().unwrap()]).unwrap();
        (status, head.iter().any(|line| line == "connection: close"))
    }

    fn wait_for_close(mut self) {
        assert_eq!(self.0.read(&mut [0]).unwrap(), 0);
    }
}

/// A request that ends with a 408 after `timeout`.
fn slow(timeout: &str) -> String {
    format!("GET /_cluster/health?wait_for_nodes=9&timeout={timeout} HTTP/1.1\r\n\r\n")
}

#[test]
fn after_sigterm_each_connection_is_ended_by_a_reply_unless_it_stays_idle() {
    let cluster = Cluster::start(1);
    let (node, pid) = (cluster.node(0), cluster.pid(0));
    let mut unused = Connection::open(node);
    let [mut busy, mut pausing, mut long, mut in_head, mut in_body, idle] =
        [(); 6].map(|()| Connection::used(node));
    long.send(&slow("7s"));
    in_head.send("GET / HT");
    in_body
        .send("POST /_search HTTP/1.1\r\ncontent-type: application/json\r\n")
        .send("content-length: 2\r\n\r\n{");

    kill_process(pid, Signal::TERM).unwrap();
    wait_until("the last reply", || busy.send(INFO).reply() == (200, true));
    busy.wait_for_close();
    std::thread::sleep(Duration::from_secs(1));
    assert_eq!(pausing.send(INFO).reply(), (200, true));
    assert_eq!(unused.send(INFO).reply(), (200, true));

    idle.wait_for_close();
    assert_eq!(in_head.send("TP/1.1\r\n\r\n").reply(), (200, true));
    assert_eq!(in_body.send("}").reply(), (200, true));
    assert_eq!(long.reply(), (408, true));
    wait_until("the node to be restarted", || cluster.pid(0) != pid);
}

#[test]
fn busy_writers_over_tls_get_connection_close_and_lose_no_write() {
    let folder = tempfile::tempdir().unwrap();
    let cluster = Cluster::start_with(2, &["--tls", folder.path().join("tls").to_str().unwrap()]);
    cluster.node(0).create_index("kept", 2, 1, json!({}));
    let (pid, started) = (cluster.pid(0), std::sync::Barrier::new(5));
    let write_until_told = || {
        let client = Client::new(cluster.node(0).url.clone());
        let is_last = || {
            let reply = client.post("/kept/_doc", json!({}));
            assert_eq!(reply.status, 201);
            reply.headers.get("connection").is_some_and(|it| it == "close")
        };
        assert!(!is_last());
        started.wait();
        (2..).find(|_| is_last()).unwrap()
    };
    let written: u64 = std::thread::scope(|scope| {
        let writers = [(); 4].map(|()| scope.spawn(write_until_told));
        started.wait();
        kill_process(pid, Signal::TERM).unwrap();
        writers.map(|writer| writer.join().unwrap()).iter().sum()
    });
    cluster.node(1).post("/kept/_refresh", json!(null)).ok();
    assert_eq!(cluster.node(1).get("/kept/_count").ok()["count"], written);
}

#[test]
fn stopping_the_cluster_waits_for_no_idle_client_and_answers_a_request_that_outlasts_it() {
    let cluster = Cluster::start(1);
    let [mut busy, mut endless, idle] = [(); 3].map(|()| Connection::used(cluster.node(0)));
    endless.send(&slow("10m"));
    // A service manager signals the nodes as well as their parent.
    kill_process(cluster.pid(0), Signal::TERM).unwrap();
    wait_until("the last reply", || busy.send(INFO).reply() == (200, true));

    let start = Instant::now();
    kill_process(cluster.parent_pid(), Signal::TERM).unwrap();
    idle.wait_for_close();
    assert!(start.elapsed() < Duration::from_secs(4), "{:?}", start.elapsed());
    assert_eq!(endless.reply(), (503, true));
}
