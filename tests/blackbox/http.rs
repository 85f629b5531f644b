//! Tests of what every endpoint shares: URL parameters, media types, compression and errors.

use std::io::{Read, Write};
use std::net::TcpStream;

use flate2::read::GzDecoder;
use serde_json::{Value, json};

use crate::harness::{Cluster, gzip, shared};

const JSON: (&str, &str) = ("content-type", "application/json");

#[test]
fn the_root_says_what_this_is_and_which_api_it_speaks() {
    let response = shared().node(0).get("/");
    assert_eq!(response.headers["x-elastic-product"], "Elasticsearch");
    let version = &response.ok()["version"];
    assert_eq!(version["sakuin_version"], env!("CARGO_PKG_VERSION"));
    // Hibernate Search, among others, refuses to start with a distribution that it does not know.
    assert_eq!(version.get("distribution"), None);
    assert!(version["number"].as_str().unwrap().starts_with("9."));

    let older = Cluster::start_with(1, &["--api-version", "8.17.0"]);
    assert_eq!(older.node(0).get("/").ok()["version"]["number"], "8.17.0");
}

#[test]
fn an_unknown_parameter_is_refused_before_anything_changes() {
    let node = shared().node(0);
    node.put("/http-typo?timeuot=1s", Value::Null).fails(400, "unrecognized parameter: [timeuot]");
    assert_eq!(node.send("HEAD", "/http-typo", "").status, 404);
    node.post("/_refresh", json!({"a": 1})).fails(400, "does not support having a body");
    assert!(node.get("/_cat/health?format=JSON").ok().is_array());
    node.get("/?format=yaml").fails(400, "[yaml]");
    node.get("/?pretty=maybe").fails(400, "maybe");
}

#[test]
fn a_request_with_no_endpoint_is_told_why() {
    let node = shared().node(0);
    let wrong_method = node.delete("/_cluster/health");
    wrong_method.fails(405, "allowed: [GET]");
    assert_eq!(wrong_method.headers["allow"], "GET");
    node.put("/_ingest/pipeline/p", json!({})).fails(400, "(ingest pipelines) is not supported");
    node.get("/_ingest/pipeline").fails(400, "(ingest pipelines) is not supported");
    node.get("/a/b/c/d").fails(400, "no handler found for uri [/a/b/c/d]");
}

#[test]
fn replies_are_indented_and_filtered_but_errors_stay_whole() {
    let node = shared().node(1);
    let reply = node.get("/?pretty&filter_path=**.build_flavor").text();
    assert_eq!(reply, "{\n  \"version\" : {\n    \"build_flavor\" : \"default\"\n  }\n}\n");
    node.get("/http-missing?filter_path=nothing").fails(404, "index_not_found_exception");
}

#[test]
fn vendor_media_types_are_echoed_and_forms_are_refused() {
    let node = shared().node(0);
    let vendor = "application/vnd.elasticsearch+json; compatible-with=8";
    let headers = [("accept", vendor), ("content-type", vendor), ("x-opaque-id", "mine")];
    let response = node.try_send("PUT", "/http-vendor", &headers, b"{}").unwrap();
    response.ok();
    assert_eq!(response.headers["content-type"], vendor.replace(' ', ""));
    assert_eq!(response.headers["x-opaque-id"], "mine");

    let form = [("content-type", "text/plain")];
    node.try_send("PUT", "/http-form", &form, b"{}").unwrap().fails(406, "[text/plain]");
}

#[test]
fn bodies_are_compressed_both_ways() {
    let node = shared().node(2);
    let note = "words ".repeat(30_000);
    let body = gzip(json!({"mappings": {"_meta": {"note": note}}}).to_string().as_bytes());
    let compressed = [JSON, ("content-encoding", "gzip")];
    node.try_send("PUT", "/http-gzip", &compressed, &body).unwrap().ok();

    let response = node.try_send("GET", "/http-gzip", &[("accept-encoding", "gzip")], b"").unwrap();
    assert_eq!(response.headers["content-encoding"], "gzip");
    let reply: Value = serde_json::from_reader(GzDecoder::new(&response.body[..])).unwrap();
    assert_eq!(reply["http-gzip"]["mappings"]["_meta"]["note"], note);

    let cut = node.try_send("PUT", "/http-cut", &compressed, &body[..body.len() / 2]).unwrap();
    cut.fails(400, "not valid [gzip]");
}

#[test]
fn a_body_over_the_limit_is_refused_unread() {
    let address = shared().node(0).url.trim_start_matches("http://");
    let mut stream = TcpStream::connect(address).unwrap();
    let head = "POST /_bulk HTTP/1.1\r\ncontent-length: 104857601\r\nexpect: 100-continue\r\n\r\n";
    stream.write_all(head.as_bytes()).unwrap();
    let mut status = [0; 12];
    stream.read_exact(&mut status).unwrap();
    assert_eq!(&status, b"HTTP/1.1 413");
}

#[test]
fn ids_are_decoded_and_source_stands_in_for_a_body() {
    let node = shared().node(0);
    let path = "/http-ids/_doc/a%2Fb+c%20%E7%B4%A2";
    assert_eq!(node.put(&format!("{path}?refresh"), json!({"n": 1})).ok()["_id"], "a/b+c 索");
    let head = shared().node(1).send("HEAD", path, "");
    assert_eq!((head.status, head.body.len()), (200, 0));
    node.get("/http-ids/_doc/%FF").fails(400, "not valid UTF-8");

    let none = "%7B%22query%22:%7B%22match_none%22:%7B%7D%7D%7D";
    let count = format!("/http-ids/_count?source={none}&source_content_type=application/json");
    assert_eq!(node.get(&count).ok()["count"], 0);
}

#[test]
fn a_running_node_passes_its_probes() {
    for probe in ["/_health/live", "/_health/ready"] {
        assert_eq!(shared().node(1).get(probe).status, 200);
    }
}
