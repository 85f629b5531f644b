//! Tests of the timeouts for slow clients, and of the limit on connections.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::json;

use super::start;
use crate::harness::{Client, WAIT_TIMEOUT, wait_for, wait_until};

fn connect(client: &Client, sent: &str) -> TcpStream {
    let mut stream = TcpStream::connect(client.url.trim_start_matches("http://")).unwrap();
    stream.set_read_timeout(Some(WAIT_TIMEOUT)).unwrap();
    stream.write_all(sent.as_bytes()).unwrap();
    stream
}

/// All that arrives until the server closes the connection.
fn rest(mut stream: TcpStream) -> String {
    let mut text = String::new();
    stream.read_to_string(&mut text).unwrap();
    text
}

#[test]
fn a_client_that_stalls_in_a_head_or_a_body_is_cut_off() {
    let cluster = start(1, &["http.client_timeout=2s"]);
    let stalled = [
        "",
        "GET / HTTP/1.1\r\nhost: loc",
        "POST /_search HTTP/1.1\r\ncontent-type: application/json\r\ncontent-length: 9\r\n\r\n{",
    ];
    let [silent, head, body] = stalled.map(|sent| connect(cluster.node(0), sent)).map(rest);
    assert_eq!([silent, head], ["", ""]);
    assert!(
        body.starts_with("HTTP/1.1 408") && body.contains("[2s] ([http.client_timeout])"),
        "{body}"
    );

    // The server's own slowness is not held against a client.
    let wait =
        "GET /_cluster/health?wait_for_nodes=2&timeout=3s HTTP/1.1\r\nconnection: close\r\n\r\n";
    assert!(rest(connect(cluster.node(0), wait)).contains(r#""timed_out":true"#));
}

#[test]
fn a_client_that_stops_reading_is_cut_off() {
    let cluster = start(1, &["http.client_timeout=2s"]);
    let node = cluster.node(0);
    node.put("/large", json!({"mappings": {"enabled": false}})).ok();
    node.put("/large/_doc/1", json!({"text": "a".repeat(1 << 20)})).ok();
    let mut stream = connect(node, &"GET /large/_doc/1 HTTP/1.1\r\n\r\n".repeat(100));
    wait_until("the server to close", || stream.write_all(b"\r\n").is_err());
}

#[test]
fn past_the_limit_on_connections_only_probes_are_served() {
    let cluster = start(1, &["http.max_connections=4", "http.client_timeout=10m"]);
    let ask = |path: &str| {
        rest(connect(cluster.node(0), &format!("GET {path} HTTP/1.1\r\nconnection: close\r\n\r\n")))
    };
    let mut held = Vec::new();
    let refusal = wait_for("a refusal", || {
        held.push(connect(cluster.node(0), ""));
        Some(ask("/")).filter(|reply| held.len() >= 4 && reply.starts_with("HTTP/1.1 429"))
    });
    assert!(refusal.contains("retry-after: 1") && refusal.contains("[4] ([http.max_connections])"));
    held.extend((0..200).map(|_| connect(cluster.node(0), "")));
    assert!(ask("/_health/live").starts_with("HTTP/1.1 200"));
    drop(held);
    wait_until("room", || ask("/").starts_with("HTTP/1.1 200"));
}
